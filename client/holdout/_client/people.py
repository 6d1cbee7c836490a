"""Users, teams and tokens. Each call returns the API's reply."""

import csv
import io
import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, Literal, Unpack

from holdout._client.files import StrPath, save_file
from holdout._client.http import Connection
from holdout._client.options import ReadOptions
from holdout._client.replies import Json, Note, parse_notes
from holdout._client.requests import given, path_of
from holdout._views.sets import left_sets
from holdout.protocol.spreadsheets import text_cell

Records = list[Json]
Sort = Literal["newest", "oldest", "name"]


class NotedRecords(Records):
    """A list that also has the reply's `notes`."""

    notes: list[Note]
    raw: Json

    def __init__(self, raw: Json) -> None:
        super().__init__(raw["items"])
        self.raw, self.notes = raw, parse_notes(raw["notes"])


class Imported(NotedRecords):
    """Each person's `name`, `team` and `token`, which is None for a user who keeps their own."""

    def save(self, path: StrPath) -> Path:
        """Write a CSV file for a mail merge, which only its owner can read, and return the path."""
        keys = ("name", "team", "token")
        rows = ([text_cell(person[key] or "") for key in keys] for person in self)
        table = io.StringIO()
        csv.writer(table).writerows([["user", "team", "token"], *rows])
        return save_file(path, table.getvalue().encode(), private=True)


@dataclass(frozen=True)
class Users:
    """The vault's users, which an admin manages."""

    _connection: Connection

    def add(
        self, name: str, *, admin: bool = False, expires_at: datetime | str | None = None
    ) -> Json:
        """Add a user, and return them with their `token`. It is shown this once."""
        request = given(name=name, admin=admin, expires_at=expires_at)
        return self._connection.request("POST", "/users", body=request, once=True)

    def add_from(
        self,
        table: Any,
        *,
        grant: str | None = None,
        expires_at: datetime | str | None = None,
        new_tokens: bool = False,
        user_column: str | None = None,
        team_column: str | None = None,
        **reading: Unpack[ReadOptions],
    ) -> Imported:
        """Add the users and teams of a table with the columns `user` and, optionally, `team`.

        `table` is a path, a frame, records or a list of names. `grant` names a test set of the
        caller's that they may submit to. All of the table is taken, or none of it.

        If an import's tokens were lost, repeat it with `new_tokens`. Whoever has not used theirs
        gets a new one in its place, and the others keep theirs.
        """
        from holdout._models.uploads import as_upload

        if isinstance(table, list | tuple) and all(isinstance(name, str) for name in table):
            table = [{"user": name} for name in table]
        query = given(
            grant=grant,
            expires_at=expires_at,
            new_tokens=new_tokens or None,
            user_column=user_column,
            team_column=team_column,
            **reading,
        )
        file = as_upload(table)
        return Imported(
            self._connection.request("POST", "/user-imports", query=query, file=file, once=True)
        )

    def list(self, *, search: str | None = None, sort: Sort | None = None) -> Records:
        """List each user's `name`, and whether they are an `admin`, `disabled` or `bound`.

        `search` is words that the name holds, in any case. By default the oldest come first.
        """
        return [*self._connection.items("/users", search=search or None, sort=sort)]

    def change(
        self,
        name: str,
        *,
        admin: bool | None = None,
        disabled: bool | None = None,
        transfer_to: str | None = None,
        transfer_reason: str | None = None,
    ) -> Json:
        """Promote, demote, enable or disable a user. Disabling stops their tokens and sign-ins.

        `transfer_to` gets the sets that are left with no custodian who can log in. Without it they
        are in a warning, and in `orphaned`. An admin who takes them needs a `transfer_reason`.
        """
        change = given(admin=admin, disabled=disabled)
        change |= given(transfer_to=transfer_to, transfer_reason=transfer_reason)
        user = self._connection.request("PATCH", path_of("users", name), body=change)
        if user["orphaned"]:
            warnings.warn(f"{left_sets(user, None)} Repeat this with transfer_to.", stacklevel=2)
        return user

    def unbind(self, name: str) -> Json:
        """Forget who a user is at the single sign-on provider, so that they can be bound anew.

        It ends their single sign-ons and the tokens made in them, which the reply has as `revoked`.
        """
        return self._connection.request("DELETE", path_of("users", name, "binding"))


@dataclass(frozen=True)
class Teams:
    """The vault's teams. An admin changes them, and anyone lists their own."""

    _connection: Connection

    def add(self, name: str, members: Iterable[str] = ()) -> Json:
        """Add a team, and return its `name` and `members`."""
        request = {"name": name, "members": [members] if isinstance(members, str) else members}
        return self._connection.request("POST", "/teams", body=request, once=True)

    def list(self, *, search: str | None = None, sort: Sort | None = None) -> Records:
        """List teams. `search` is words that a team's name holds, or a member's."""
        return [*self._connection.items("/teams", search=search or None, sort=sort)]

    def join(self, team: str, user: str) -> Json:
        """Put a user in a team, and so give them its roles. Returns the team."""
        return self._connection.request("PUT", path_of("teams", team, "members", user))

    def leave(self, team: str, user: str) -> Json:
        """Take a user out of a team, and return the team."""
        return self._connection.request("DELETE", path_of("teams", team, "members", user))


@dataclass(frozen=True)
class Tokens:
    """The caller's tokens or, for an admin, any `user`'s."""

    _connection: Connection

    def create(
        self,
        *,
        user: str | None = None,
        label: str | None = None,
        expires_at: datetime | str | None = None,
        test_set: str | None = None,
    ) -> Json:
        """Create a token, with its secret as `token`. With `test_set`, it opens that set alone."""
        request = given(user=user, label=label, expires_at=expires_at, test_set=test_set)
        return self._connection.request("POST", "/tokens", body=request, once=True)

    def list(self, *, user: str | None = None) -> Records:
        """List tokens, without their secrets."""
        return [*self._connection.items("/tokens", user=user)]

    def revoke(self, token_id: str) -> Json:
        """End a token at once. `token_id` is its `id` in `list`, not its secret.

        Those that its user made with it end too, except this client's. They are in `also_revoked`.
        """
        return self._connection.request("DELETE", path_of("tokens", token_id))
