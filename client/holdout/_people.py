"""Users, teams and tokens. Each call returns the API's reply."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from holdout._http import Connection, given, path_of
from holdout._results import Json
from holdout._uploads import as_upload

Records = list[Json]


@dataclass(frozen=True)
class Users:
    """For an admin."""

    _connection: Connection

    def add(
        self, name: str, *, admin: bool = False, expires_at: datetime | str | None = None
    ) -> Json:
        """The new user, with their `token`. It is shown this once."""
        request = given(name=name, admin=admin, expires_at=expires_at)
        return self._connection.request("POST", "/users", body=request, once=True)

    def add_from(
        self,
        table: Any,
        *,
        grant: str | None = None,
        expires_at: datetime | str | None = None,
        encoding: str | None = None,
    ) -> Records:
        """Add the users and teams of a table with the columns `user` and, optionally, `team`.

        `grant` names a test set of the caller's that they may submit to.
        """
        query = {"grant": grant, "expires_at": expires_at, "encoding": encoding}
        reply = self._connection.request(
            "POST", "/user-imports", query=query, file=as_upload(table), once=True
        )
        return list(reply["items"])

    def list(self) -> Records:
        return [*self._connection.items("/users")]

    def change(self, name: str, *, admin: bool | None = None, disabled: bool | None = None) -> Json:
        """A disabled user's tokens stop working, and their history stays."""
        change = given(admin=admin, disabled=disabled)
        return self._connection.request("PATCH", path_of("users", name), body=change)


@dataclass(frozen=True)
class Teams:
    """An admin changes them; anyone lists their own."""

    _connection: Connection

    def add(self, name: str, members: Iterable[str] = ()) -> Json:
        request = {"name": name, "members": members}
        return self._connection.request("POST", "/teams", body=request, once=True)

    def list(self) -> Records:
        return [*self._connection.items("/teams")]

    def join(self, team: str, user: str) -> Json:
        return self._connection.request("PUT", path_of("teams", team, "members", user))

    def leave(self, team: str, user: str) -> Json:
        return self._connection.request("DELETE", path_of("teams", team, "members", user))


@dataclass(frozen=True)
class Tokens:
    """One's own or, for an admin, any `user`'s."""

    _connection: Connection

    def create(
        self,
        *,
        user: str | None = None,
        label: str | None = None,
        expires_at: datetime | str | None = None,
        test_set: str | None = None,
    ) -> Json:
        """The new token, with its secret as `token`. With `test_set`, it opens that set alone."""
        request = given(user=user, label=label, expires_at=expires_at, test_set=test_set)
        return self._connection.request("POST", "/tokens", body=request, once=True)

    def list(self, *, user: str | None = None) -> Records:
        return [*self._connection.items("/tokens", user=user)]

    def revoke(self, token_id: str) -> Json:
        return self._connection.request("DELETE", path_of("tokens", token_id))
