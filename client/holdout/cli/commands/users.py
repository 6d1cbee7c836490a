"""Users."""

from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Unpack

import typer
from rich.cells import cell_len, set_cell_size

from holdout._client.options import ReadOptions
from holdout._client.replies import Json, Note
from holdout._views.blocks import Notes, Table, Verbatim
from holdout._views.words import format_time
from holdout.cli.commands.tokens import also_revoked, secret_once
from holdout.cli.connection import connect
from holdout.cli.files import upload, writable
from holdout.cli.options import ExpiresAt, Order, Search, argument, option, switch
from holdout.cli.replies import Reply, list_reply
from holdout.cli.terminal import Block, command, next_step
from holdout.protocol.wording import counted

User = Annotated[str, argument("USER", "The user's name.")]


def add_user(
    name: User,
    admin: Annotated[bool, switch("--admin", "Let them manage users and tokens.")] = False,
    expires_at: ExpiresAt = None,
) -> Reply:
    """Add a user, and show their token this once.

    holdout user add ada
    """
    vault = connect()
    user = vault.users.add(name, admin=admin, expires_at=expires_at)
    return Reply(user, secret_once(f"Added {user['name']}. Their token", user["token"], vault.url))


def import_users(
    file: Annotated[str, argument("FILE", "A table with the columns user and, if any, team.")],
    grant: Annotated[str | None, option("--grant", "NAME", "Let them submit to this set.")] = None,
    out: Annotated[
        str | None, option("--out", "FILE", "Write the tokens to a new CSV file, unshown.")
    ] = None,
    expires_at: ExpiresAt = None,
    new_tokens: Annotated[
        bool, switch("--new-tokens", "If the tokens were lost: replace those that nobody has used.")
    ] = False,
    user_column: Annotated[str | None, option("--user-column", "COL", "Default: found.")] = None,
    team_column: Annotated[str | None, option("--team-column", "COL", "Default: found.")] = None,
    **reading: Unpack[ReadOptions],
) -> Reply:
    """Add the users and teams of a table, and give the new users' tokens this once.

    All of the table is taken, or none of it. Users and teams that exist are kept as they are.

    holdout user import people.csv --grant cup --out tokens.csv
    """
    table, path = upload(file), None if out is None else writable(out)
    if path and path.is_file() and path.stat().st_size:
        message = f"{out} exists, and tokens in it could not be shown again. Name a new file."
        raise typer.BadParameter(message, param_hint="--out")
    vault = connect()
    people = vault.users.add_from(
        table,
        grant=grant,
        expires_at=expires_at,
        new_tokens=new_tokens,
        user_column=user_column,
        team_column=team_column,
        **reading,
    )
    reply = people.raw
    if path:
        try:
            people.save(path)
        except OSError as error:  # The tokens are shown instead, or they would be lost.
            note = asdict(Note("not_saved", f"Cannot write {path}: {error.strerror}."))
            reply, path = reply | {"notes": [*reply["notes"], note]}, None
    return Reply(reply, _imported(reply, grant, path, vault.url))


def list_users(search: Search = None, sort: Order = None) -> Reply:
    """List all users.

    holdout user list --search example.org --sort name
    """
    users = connect().users.list(search=search, sort=sort)
    rows = ([it["name"], _standing(it), format_time(it["created_at"])] for it in users)
    return list_reply(users, [Table(["user", "is", "added"], rows) if users else "None matches."])


def disable_user(name: User) -> Reply:
    """Stop a user's tokens from working, and end their sign-ins. Their history stays.

    holdout user disable ada
    """
    return _change(name, disabled=True)


def enable_user(name: User) -> Reply:
    """Let a disabled user in again.

    holdout user enable ada
    """
    return _change(name, disabled=False)


def promote_user(name: User) -> Reply:
    """Make a user an admin, who manages users and tokens.

    holdout user promote ada
    """
    return _change(name, admin=True)


def demote_user(name: User) -> Reply:
    """Make an admin a plain user.

    holdout user demote ada
    """
    return _change(name, admin=False)


def unbind_user(name: User) -> Reply:
    """Forget who a user is at the single sign-on provider, so that they can be bound anew.

    It ends their single sign-ons, and the tokens that were made in them.

    holdout user unbind ada@example.org
    """
    user = connect().users.unbind(name)
    if not user["issuers"]:
        return Reply(user, [f"{user['name']} is not bound to anyone at a provider."])
    done = f"{user['name']} is unbound. Their next single sign-on binds them anew."
    return Reply(user, [done, *also_revoked(user["revoked"])])


def _imported(reply: Json, grant: str | None, path: Path | None, url: str) -> Iterator[Block]:
    people = reply["items"]
    users, new = {it["name"] for it in people}, [it for it in people if it["token"]]
    teams = {it["team"] for it in people} - {None}
    in_teams = f" in {counted(len(teams), 'team')}" if teams else ""
    replaces = any(note["code"] == "tokens_replaced" for note in reply["notes"])
    let_in = f" They may submit to {grant}." if grant else ""
    are_new = f"{len(new):,} of them {'with a new token' if replaces else 'new'}"
    yield f"Imported {counted(len(users), 'user')}{in_teams}, {are_new}.{let_in}"
    if new and path:
        yield f"Their tokens are in {path}, and cannot be shown again."
    elif new:
        yield "Their tokens are shown this once:"
        width = max(cell_len(it["name"]) for it in new)
        for it in new:
            team = f"  {it['team']}" if it["team"] else ""
            yield Verbatim(f"  {set_cell_size(it['name'], width)}  {it['token']}{team}")
    yield Notes(reply["notes"])
    if new:
        yield from next_step("Send each their own token, to enter here", command("login", url))


def _change(name: str, **change: bool) -> Reply:
    user = connect().users.change(name, **change)
    return Reply(user, [f"{user['name']} is now {_standing(user)}."])


def _standing(user: Json) -> str:
    return ("an admin" if user["admin"] else "a user") + (", disabled" if user["disabled"] else "")
