"""Which addresses the vault may call. An address is a secret, so no message quotes one."""

import re
from collections.abc import Collection
from typing import TYPE_CHECKING

from holdout.protocol.codes import Code
from holdout.protocol.notices import Format
from holdout.protocol.wording import listing
from holdout_service.limits import NOTICE_HOST
from holdout_service.messages import Refusal

if TYPE_CHECKING:
    from httpx import URL

_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_HOST = re.compile(r"[a-z0-9_-]+(\.[a-z0-9_-]+)*|[0-9a-f:]+")
_CHATS = ("hooks.slack.com", "hooks.slack-gov.com", "chat.googleapis.com")
_CHAT_PATH = re.compile(r".*/slack|.*/hooks/[a-z0-9]{26}")  # Discord's and Mattermost's


def _parse(address: str) -> "URL":
    import httpx  # The parser that will call it. It is slow to import.

    try:
        url = httpx.URL(address)
        is_whole = _HOST.fullmatch(url.raw_host.decode()) and 0 <= (url.port or 0) < 2**16
        if url.scheme in ("http", "https") and is_whole and not re.search(r"[\s\\]", address):
            return url
    except (httpx.InvalidURL, ValueError):
        pass
    raise Refusal(
        Code.INVALID_REQUEST,
        "Give the receiver's whole address, which starts with https://.",
        cause="bad_address",
    )


def allowed_host(address: str, allowed: Collection[str]) -> str:
    """Return the entry of the operator's list that allows this address, or refuse it."""
    url = _parse(address)
    host, is_encrypted = url.raw_host.decode(), url.scheme == "https"
    port = url.port if url.port is not None else 443 if is_encrypted else 80
    is_listed = False
    for entry in allowed:
        rule = NOTICE_HOST.fullmatch(entry)
        assert rule
        name = rule["name"].strip("[]")
        is_named = host.endswith(f".{name}") if rule["below"] else host == name
        if is_named and int(rule["port"] or port) == port:
            if is_encrypted or rule["scheme"] == "http" or host in _LOOPBACK:
                return entry
            is_listed = True
    if is_listed:
        raise Refusal(
            Code.NOT_ALLOWED,
            "Plain HTTP would show the address and the notices to the network. Give an https:// "
            "address, or ask the vault's operator to put http:// before its host in "
            "HOLDOUT_NOTICE_HOSTS.",
            cause="plain_http",
        )
    calls = f"only {listing(list(allowed))}" if allowed else "no host yet"
    raise Refusal(
        Code.NOT_ALLOWED,
        f"This vault may call {calls}. Ask its operator to add the address's host to "
        "HOLDOUT_NOTICE_HOSTS, and to restart the server.",
        cause="host_not_allowed",
    )


def usual_format(address: str) -> Format:
    """
    >>> usual_format("https://chat.invalid/api/webhooks/1/a/slack"), usual_format("https://a.invalid")
    ('slack', 'webhook')
    """
    url = _parse(address)
    return (
        "slack" if url.raw_host.decode() in _CHATS or _CHAT_PATH.fullmatch(url.path) else "webhook"
    )
