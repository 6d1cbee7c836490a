"""Which vault, and as whom."""

import json
import os
import sys
from dataclasses import asdict
from select import select
from typing import Annotated

import typer

from holdout._client.login import forget_login, save_login, tidy_url
from holdout._client.replies import Json
from holdout._views.blocks import Facts, Heading, Notes, Verbatim
from holdout._views.text import clean
from holdout._views.words import format_time, listed
from holdout.cli.connection import connect
from holdout.cli.files import text_file
from holdout.cli.options import Key, argument, option
from holdout.cli.questions import ask
from holdout.cli.replies import Reply
from holdout.cli.terminal import Block, command, next_step

_VARIABLES = ("HOLDOUT_URL", "HOLDOUT_TOKEN")


def login(
    url: Annotated[str, argument("URL", "The vault's address.")],
    token_file: Annotated[
        str | None, option("--token-file", "FILE", "A file that holds the token.")
    ] = None,
    key: Key = None,
) -> Reply:
    """Save a token for a vault, and use that vault from now on.

    The token comes from --token-file, standard input, HOLDOUT_TOKEN or a hidden prompt, in that
    order. It is never an argument, which other users of a machine could see. The vault's public key
    is pinned, so that a changed one is noticed; with --key it must be that one.

    holdout login https://vault.example.org
    holdout login http://127.0.0.1:8000 --token-file admin.token
    """
    from holdout._proofs.pins import pin_key  # Most commands need no cryptography.

    url = tidy_url(url)
    token = _token(url) if token_file is None else _token_in(token_file)
    vault = connect(url=url, token=token, retries=1)  # a mistyped address fails soon
    identity = vault.whoami()
    pinned, remarks = pin_key(vault._connection, key)
    saved = save_login(vault.url, vault.token)
    view = [*_identity(identity, vault.url), "", f"The token is saved in {saved}."]
    view += [
        "This key of the vault is pinned:",
        Verbatim(f"  {pinned}"),
        Notes(list(map(asdict, remarks))),
    ]
    chosen = dict(zip(_VARIABLES, (vault.url, vault.token), strict=True))
    view += _overridden(
        [name for name in _VARIABLES if os.environ.get(name) not in (None, chosen[name])]
    )
    return Reply(identity, [*view, *next_step("See your test sets", command("list"))])


def logout() -> Reply:
    """Forget the saved tokens.

    They stay valid: `holdout token revoke` ends one.

    holdout logout
    """
    forget_login()
    overrides = _overridden([name for name in _VARIABLES if os.environ.get(name)])
    return Reply({"logged_in": False}, ["Logged out. No token is saved any more.", *overrides])


def whoami() -> Reply:
    """Show the vault in use, and who you are there.

    holdout whoami
    """
    vault = connect()
    identity = vault.whoami()
    return Reply(identity, _identity(identity, vault.url))


def _token_in(file: str) -> str:
    if token := text_file(file).strip():
        return token
    raise typer.BadParameter(f"{file} is empty.", param_hint="--token-file")


def _token(url: str) -> str:
    is_terminal = sys.stdin.isatty()
    piped = b"" if is_terminal else _piped()
    token = piped.decode(json.detect_encoding(piped), "replace").strip()
    token = token or os.environ.get("HOLDOUT_TOKEN", "")
    if not token and is_terminal:
        token = ask(f"Token for {clean(url)} (hidden): ", hidden=True).strip()
    if not token:
        raise typer.BadParameter(
            f"no token came. Run `{command('login', url)} --token-file FILE`, or set HOLDOUT_TOKEN."
        )
    return token


def _piped() -> bytes:
    # A CI job's standard input is often a pipe that stays open and silent.
    can_do_without = os.environ.get("HOLDOUT_TOKEN") and os.name == "posix"
    if can_do_without and not sys.stdin.seekable() and not select([sys.stdin], [], [], 2)[0]:
        return b""
    return sys.stdin.buffer.read(4096)


def _identity(identity: Json, url: str) -> list[Block]:
    token = identity["token"]
    return [
        Heading(f"You are {identity['name']} at {url}"),
        Facts(
            ("admin", "yes" if identity["admin"] else None),
            ("teams", listed(identity["teams"])),
            ("token", token["id"] + (f" ({token['label']})" if token["label"] else "")),
            ("expires", format_time(token["expires_at"])),
            ("limited to", token["test_set"]),
        ),
    ]


def _overridden(variables: list[str]) -> list[Block]:
    return [f"{name} is set, and comes before any saved login." for name in variables]
