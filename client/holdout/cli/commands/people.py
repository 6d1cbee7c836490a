"""Users, teams and tokens."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated

import typer
from rich.cells import cell_len, set_cell_size

from holdout._results import Json
from holdout.cli.connection import connect
from holdout.cli.options import (
    Encoding,
    ExpiresAt,
    account_list,
    argument,
    option,
    switch,
    upload,
    writable,
)
from holdout.cli.replies import Reply, listing
from holdout.cli.terminal import Block, Rows, Verbatim, command, next_step
from holdout.cli.views.words import counted, listed, notes, when

User = Annotated[str, argument("USER", "The user's name.")]
Team = Annotated[str, argument("TEAM", "The team's name.")]
Owner = Annotated[str | None, option("--user", "USER", "For an admin: whose. Default: yours.")]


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
    return Reply(user, _secret(f"Added {user['name']}. Their token", user["token"], vault.url))


def import_users(
    file: Annotated[str, argument("FILE", "A table with the columns user and, if any, team.")],
    grant: Annotated[str | None, option("--grant", "NAME", "Let them submit to this set.")] = None,
    out: Annotated[
        str | None, option("--out", "FILE", "Write the tokens to a new CSV file, unshown.")
    ] = None,
    expires_at: ExpiresAt = None,
    user_column: Annotated[str | None, option("--user-column", "COL", "Default: found.")] = None,
    team_column: Annotated[str | None, option("--team-column", "COL", "Default: found.")] = None,
    encoding: Encoding = None,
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
        user_column=user_column,
        team_column=team_column,
        encoding=encoding,
    )
    reply = people.raw
    if path:
        try:
            people.save(path)
        except OSError as error:  # The tokens are shown instead, or they would be lost.
            note = {"code": "not_saved", "message": f"Cannot write {path}: {error.strerror}."}
            reply, path = reply | {"notes": [*reply["notes"], note]}, None
    return Reply(reply, _imported(reply, grant, path, vault.url))


def list_users() -> Reply:
    """List all users.

    holdout user list
    """
    users = connect().users.list()
    rows = ([it["name"], _standing(it), when(it["created_at"])] for it in users)
    return listing(users, [Rows(["user", "is", "added"], rows)])


def disable_user(name: User) -> Reply:
    """Stop a user's tokens from working. Their history stays.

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


def add_team(
    name: Team, members: Annotated[list[str] | None, argument("[USER]...", "Its members.")] = None
) -> Reply:
    """Add a team.

    holdout team add owls ada grace
    """
    return _team(connect().teams.add(name, account_list(members)))


def list_teams() -> Reply:
    """List your teams or, for an admin, all.

    holdout team list
    """
    teams = connect().teams.list()
    rows = ([it["name"], ", ".join(it["members"])] for it in teams)
    return listing(teams, [Rows(["team", "members"], rows) if teams else "There are no teams."])


def join_team(team: Team, user: User) -> Reply:
    """Put a user in a team, and so give them its roles.

    holdout team join owls ada
    """
    return _team(connect().teams.join(team, user))


def leave_team(team: Team, user: User) -> Reply:
    """Take a user out of a team.

    holdout team leave owls ada
    """
    return _team(connect().teams.leave(team, user))


def create_token(
    user: Owner = None,
    label: Annotated[str | None, option("--label", "TEXT", "What it is for.")] = None,
    test_set: Annotated[str | None, option("--test-set", "NAME", "The only set it opens.")] = None,
    expires_at: ExpiresAt = None,
) -> Reply:
    """Create a token, and show it this once.

    holdout token create --label ci --test-set churn --expires-at 2027-06-30
    """
    vault = connect()
    token = vault.tokens.create(user=user, label=label, expires_at=expires_at, test_set=test_set)
    until = f" until {when(token['expires_at'])}" if token["expires_at"] else ""
    made = f"Created token {token['id']} for {token['user']}{until}. It"
    return Reply(token, _secret(made, token["token"], vault.url))


def list_tokens(user: Owner = None) -> Reply:
    """List tokens, without their secrets.

    holdout token list
    """
    tokens = connect().tokens.list(user=user)
    times = ("expires_at", "revoked_at", "created_at")
    rows = (
        [it["id"], it["label"], it["test_set"], it["issuer"], *(when(it[key]) for key in times)]
        for it in tokens
    )
    headers = ["id", "label", "only for", "issuer", "expires", "revoked", "created"]
    return listing(tokens, [Rows(headers, rows, spare=["issuer", "created"])])


def revoke_token(token_id: Annotated[str, argument("ID", "From `holdout token list`.")]) -> Reply:
    """End a token at once.

    holdout token revoke 3f9a1c0e5b72
    """
    token = connect().tokens.revoke(token_id)
    return Reply(token, [f"Revoked token {token['id']} of {token['user']}."])


def _imported(reply: Json, grant: str | None, path: Path | None, url: str) -> Iterator[Block]:
    people = reply["items"]
    users, new = {it["name"] for it in people}, [it for it in people if it["token"]]
    teams = {it["team"] for it in people} - {None}
    in_teams = f" in {counted(len(teams), 'team')}" if teams else ""
    let_in = f" They may submit to {grant}." if grant else ""
    yield f"Imported {counted(len(users), 'user')}{in_teams}, {len(new):,} of them new.{let_in}"
    if new and path:
        yield f"Their tokens are in {path}, and cannot be shown again."
    elif new:
        yield "Their tokens are shown this once:"
        width = max(cell_len(it["name"]) for it in new)
        for it in new:
            team = f"  {it['team']}" if it["team"] else ""
            yield Verbatim(f"  {set_cell_size(it['name'], width)}  {it['token']}{team}")
    yield from notes(reply["notes"])
    if new:
        yield from next_step("Send each their own token, to enter here", command("login", url))


def _secret(subject: str, token: str, url: str) -> Iterator[Block]:
    yield f"{subject} is shown this once:"
    yield Verbatim(f"  {token}")
    yield from next_step("Its holder enters it here", command("login", url))


def _change(name: str, **change: bool) -> Reply:
    user = connect().users.change(name, **change)
    return Reply(user, [f"{user['name']} is now {_standing(user)}."])


def _standing(user: Json) -> str:
    return ("an admin" if user["admin"] else "a user") + (", disabled" if user["disabled"] else "")


def _team(team: Json) -> Reply:
    members = team["members"]
    has = f"{counted(len(members), 'member')}{': ' * bool(members)}{listed(members)}"
    return Reply(team, [f"{team['name']} has {has}."])


Commands = dict[str, Callable[..., Reply]]

USER_COMMANDS: Commands = {
    "add": add_user,
    "import": import_users,
    "list": list_users,
    "disable": disable_user,
    "enable": enable_user,
    "promote": promote_user,
    "demote": demote_user,
}
TEAM_COMMANDS: Commands = {
    "add": add_team,
    "list": list_teams,
    "join": join_team,
    "leave": leave_team,
}
TOKEN_COMMANDS: Commands = {"create": create_token, "list": list_tokens, "revoke": revoke_token}
