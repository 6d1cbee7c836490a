"""Users, teams and tokens."""

import warnings
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any, Unpack

import typer
from rich.cells import cell_len, set_cell_size

from holdout._client.options import ReadOptions
from holdout._client.replies import Json, Note
from holdout._views.blocks import Column, Notes, Table, Verbatim
from holdout._views.sets import left_sets
from holdout._views.words import format_time, listed
from holdout.cli.connection import connect
from holdout.cli.files import upload, writable
from holdout.cli.options import ExpiresAt, Order, Search, account_list, argument, option, switch
from holdout.cli.replies import Reply, list_reply
from holdout.cli.terminal import Block, command, next_step
from holdout.protocol.wording import counted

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
    return Reply(user, _secret_once(f"Added {user['name']}. Their token", user["token"], vault.url))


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
    rows = ([user["name"], _status(user), format_time(user["created_at"])] for user in users)
    return list_reply(users, [Table(["user", "is", "added"], rows) if users else "None matches."])


def disable_user(
    name: User,
    transfer_to: Annotated[
        str | None, option("--transfer-to", "USER", "Gets the sets that only they look after.")
    ] = None,
    transfer_reason: Annotated[
        str | None,
        option("--transfer-reason", "TEXT", "For those sets' logs. Needed if you take them."),
    ] = None,
) -> Reply:
    """Stop a user's tokens from working, and end their sign-ins. Their history stays.

    It names the test sets that are left with no custodian who can log in.

    holdout user disable ada --transfer-to grace
    """
    with warnings.catch_warnings(action="ignore"):  # The view says it.
        user = connect().users.change(
            name, disabled=True, transfer_to=transfer_to, transfer_reason=transfer_reason
        )
    view: list[Block] = [f"{user['name']} is now {_status(user)}."]
    if transfer_to or user["orphaned"]:
        view.append(left_sets(user, transfer_to))
    if user["orphaned"]:
        later = command("user", "disable", name, "--transfer-to", "USER")
        view += next_step("Hand them over", later)
    return Reply(user, view)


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
    return Reply(user, [done, *_also_revoked(user["revoked"])])


def _imported(reply: Json, grant: str | None, path: Path | None, url: str) -> Iterator[Block]:
    people = reply["items"]
    users, new = (
        {person["name"] for person in people},
        [person for person in people if person["token"]],
    )
    teams = {person["team"] for person in people} - {None}
    in_teams = f" in {counted(len(teams), 'team')}" if teams else ""
    replaces = any(note["code"] == "tokens_replaced" for note in reply["notes"])
    let_in = f" They may submit to {grant}." if grant else ""
    are_new = f"{len(new):,} of them {'with a new token' if replaces else 'new'}"
    yield f"Imported {counted(len(users), 'user')}{in_teams}, {are_new}.{let_in}"
    if new and path:
        yield f"Their tokens are in {path}, and cannot be shown again."
    elif new:
        yield "Their tokens are shown this once:"
        width = max(cell_len(person["name"]) for person in new)
        for person in new:
            team = f"  {person['team']}" if person["team"] else ""
            yield Verbatim(f"  {set_cell_size(person['name'], width)}  {person['token']}{team}")
    yield Notes(reply["notes"])
    if new:
        yield from next_step("Send each their own token, to enter here", command("login", url))


def _change(name: str, **change: Any) -> Reply:
    user = connect().users.change(name, **change)
    return Reply(user, [f"{user['name']} is now {_status(user)}."])


def _status(user: Json) -> str:
    return ("an admin" if user["admin"] else "a user") + (", disabled" if user["disabled"] else "")


def add_team(
    name: Team, members: Annotated[list[str] | None, argument("[USER]...", "Its members.")] = None
) -> Reply:
    """Add a team.

    holdout team add owls ada grace
    """
    return _team(connect().teams.add(name, account_list(members)))


def list_teams(search: Search = None, sort: Order = None) -> Reply:
    """List your teams or, for an admin, all. A search also finds a member's teams.

    holdout team list --search ada
    """
    teams = connect().teams.list(search=search, sort=sort)
    rows = ([team["name"], ", ".join(team["members"])] for team in teams)
    nothing = "None matches." if search else "There are no teams."
    return list_reply(teams, [Table(["team", "members"], rows) if teams else nothing])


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


def _team(team: Json) -> Reply:
    members = team["members"]
    has = counted(len(members), "member") + (f": {listed(members)}" if members else "")
    return Reply(team, [f"{team['name']} has {has}."])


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
    until = f" until {format_time(token['expires_at'])}" if token["expires_at"] else ""
    made = f"Created token {token['id']} for {token['user']}{until}. It"
    return Reply(token, _secret_once(made, token["token"], vault.url))


def list_tokens(user: Owner = None) -> Reply:
    """List tokens, without their secrets.

    holdout token list
    """
    tokens = connect().tokens.list(user=user)
    times = ("expires_at", "revoked_at", "created_at")
    rows = (
        [
            token["id"],
            token["label"],
            token["test_set"],
            token["issuer"],
            *(format_time(token[key]) for key in times),
        ]
        for token in tokens
    )
    issuer, created = Column("issuer", spare=True), Column("created", spare=True)
    columns: list[Column | str] = ["id", "label", "only for", issuer, "expires", "revoked", created]
    return list_reply(tokens, [Table(columns, rows)])


def revoke_token(token_id: Annotated[str, argument("ID", "From `holdout token list`.")]) -> Reply:
    """End a token at once, and those that its user made with it, except the one in use.

    holdout token revoke 3f9a1c0e5b72
    """
    token = connect().tokens.revoke(token_id)
    done = f"Revoked token {token['id']} of {token['user']}."
    return Reply(token, [done, *_also_revoked(token["also_revoked"]), Notes(token["notes"])])


def _also_revoked(tokens: list[Json]) -> Iterator[Block]:
    if tokens:
        yield ""
        rows = ([token["id"], token["label"], format_time(token["created_at"])] for token in tokens)
        yield Table(["also revoked", "label", "created"], rows)


def _secret_once(subject: str, token: str, url: str) -> Iterator[Block]:
    yield f"{subject} is shown this once:"
    yield Verbatim(f"  {token}")
    yield from next_step("Its holder enters it here", command("login", url))
