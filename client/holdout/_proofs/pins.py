"""The keys that this client trusts. A vault's is pinned the first time that a token is used."""

import hashlib
import logging
import os
from urllib.parse import quote

from holdout._client.errors import VerificationFailed, error_for
from holdout._client.files import StrPath
from holdout._client.http import Connection
from holdout._client.replies import Note
from holdout._proofs import memory
from holdout.protocol.checkpoints import VerifierKey
from holdout.protocol.codes import Code
from holdout.protocol.evidence.opening import key_from

_FOLDER = "keys"
_logger = logging.getLogger("holdout")


def read_key(key: StrPath) -> VerifierKey:
    try:
        return key_from(os.fspath(key))
    except ValueError as error:
        raise error_for({"code": Code.INVALID_REQUEST, "detail": str(error)}) from None


def _pins(login: str | None = None) -> dict[str, tuple[str, VerifierKey]]:
    """Each login's address and key."""
    pins = {}
    for name, text in memory.recall(_FOLDER, login).items():
        try:
            key, url = text.splitlines()
            pins[name] = url, VerifierKey.parse(key)
        except ValueError:
            raise VerificationFailed(
                f"{memory.place(_FOLDER, name)} holds no key. Delete it, and log in again."
            ) from None
    return pins


def pinned_keys() -> set[VerifierKey]:
    return {key for _, key in _pins().values()}


def checkpoints_of(key: VerifierKey) -> str:
    """The folder for what that key has signed."""
    return f"checkpoints/{quote(key.name, safe='')}-{key.id.hex()}"


def forget_vault(key: VerifierKey) -> None:
    """For a throwaway vault, which should leave nothing behind and be trusted no longer."""
    for login, (_, pinned) in _pins().items():
        if pinned == key:
            memory.forget(_FOLDER, login)
    memory.forget_folder(checkpoints_of(key))


def _login_of(connection: Connection) -> str:
    # By token too: a vault that is set up anew at the same address comes with new tokens.
    return hashlib.sha256(f"{connection.url} {connection.token}".encode()).hexdigest()[:32]


def trusted_key(connection: Connection) -> VerifierKey:
    """The key pinned for this login. On first use, the one that the vault shows."""
    for _, key in _pins(_login_of(connection)).values():
        return key
    key, notes = pin_key(connection)
    for note in notes:
        _logger.warning(note.message)
    return key


def pin_key(connection: Connection, key: StrPath | None = None) -> tuple[VerifierKey, list[Note]]:
    """Ask the vault for its key and keep it. It must be `key`, or else fit the earlier pins."""
    try:
        shown = VerifierKey.parse(str(connection.get("/key").get("key")))
    except ValueError:
        raise VerificationFailed(f"The vault at {connection.url} shows no valid key.") from None
    if key is not None and read_key(key) != shown:
        raise VerificationFailed(
            f"The vault at {connection.url} has the key {shown}, and not the one that you gave. "
            "Check the address, and ask its operator.",
            cause="other_key",
        )
    notes = [] if key is not None else _compare_with_pins(connection, shown)
    memory.remember(_FOLDER, _login_of(connection), f"{shown}\n{connection.url}\n")
    return shown, notes


def _compare_with_pins(connection: Connection, shown: VerifierKey) -> list[Note]:
    url, pins = connection.url, _pins()
    for login, (_, pinned) in pins.items():
        if pinned != shown and (login == _login_of(connection) or pinned.name == shown.name):
            raise VerificationFailed(
                f"The key of the vault at {url} has changed from {pinned} to {shown}. A vault's "
                "key never changes, so ask its operator. To trust the new one, run "
                f"`holdout login {url} --key KEY`.",
                cause="key_changed",
            )
    earlier = {key for address, key in pins.values() if address == url}
    if earlier and shown not in earlier:
        message = f"The vault at {url} is not the one that you used there before. Its key: {shown}"
        return [Note("other_vault", message)]
    return []
