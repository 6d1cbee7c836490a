"""A subscription to a test set's notices."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Self

from holdout._client.errors import HoldoutError
from holdout._client.http import Connection
from holdout._client.replies import Json, Note, from_reply, parse_notes, parse_time
from holdout._client.requests import path_of
from holdout._views.notices import outcome_of_test


@dataclass(frozen=True)
class Subscription:
    """An address that gets notices. `state` is `active`, `retrying` or `stopped`.

    `problem` says why it is not active. A webhook's `secret` is there only after `notify`.
    """

    test_set: str
    id: str
    user: str
    host: str
    format: str
    on: list[str]
    state: str
    problem: Json | None
    failures: int
    retry_at: datetime | None
    delivered: int
    delivered_at: datetime | None
    notes: list[Note]
    secret: str | None = field(repr=False)
    raw: Json = field(repr=False)
    _connection: Connection = field(repr=False, compare=False)

    @classmethod
    def _parse(cls, connection: Connection, raw: Json) -> Self:
        times = {key: parse_time(raw[key]) for key in ("retry_at", "delivered_at")}
        notes = parse_notes(raw.get("notes", ()))
        return from_reply(cls, raw, **times, notes=notes, _connection=connection)

    def test(self) -> None:
        """Post a test message, and raise a `HoldoutError` unless the receiver takes it."""
        tested = self._send("POST", "test")
        if not tested["delivered"]:
            told = outcome_of_test(tested)
            cause = tested["problem"]["cause"]
            raise HoldoutError(told, {"code": "not_delivered", "detail": told, "cause": cause})

    def resume(self) -> Self:
        """Go on now with the first notice that did not arrive, as the caller's present token."""
        return self._parse(self._connection, self._send("POST", "resume"))

    def remove(self) -> None:
        """End it, and have the vault forget its address."""
        self._send("DELETE")

    def _send(self, method: str, *parts: str) -> Json:
        path = path_of("test-sets", self.test_set, "subscriptions", self.id, *parts)
        return self._connection.request(method, path)
