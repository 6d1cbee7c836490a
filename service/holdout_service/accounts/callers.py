"""The authenticated caller of a request, and the transaction that logs what they change."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, TypedDict, Unpack

from sqlalchemy.orm import Session

from holdout.protocol.actions import Action, Outcome
from holdout.protocol.codes import Code
from holdout_service import work
from holdout_service.audit.appending import (
    VAULT_LOG,
    DraftEntry,
    Event,
    append,
    append_drafts,
    draft_entry,
    lock_log,
)
from holdout_service.messages import Refusal
from holdout_service.runtime import Runtime
from holdout_service.store.bulk import NewRows
from holdout_service.store.schema import LogHead, Opens, Token

Body = Mapping[str, Any]


class EventFields(TypedDict, total=False):
    action: Action
    outcome: Outcome
    opens: Opens
    entrant: str | None
    spec: str | None
    look: int | None


@dataclass(eq=False)
class Caller:
    """One authenticated request.

    `log_id`, `entrant` and `spec` are filled in as they become known, so that a refusal at any
    point is logged in the right place. No reply leaves while `is_logged` is false.
    """

    runtime: Runtime
    token: Token
    action: Action
    log_id: str = VAULT_LOG
    entrant: str | None = None
    spec: str | None = None
    is_logged: bool = False
    sent_uploads: set[str] = field(default_factory=set)  # the hashes of those that stood for files

    @property
    def name(self) -> str:
        return self.token.user

    @property
    def is_admin(self) -> bool:
        return self.token.account.is_admin and self.token.test_set is None

    def require_admin(self) -> None:
        self.require_whole_vault()
        if not self.is_admin:
            raise Refusal(Code.NOT_ALLOWED, "Only an admin can do this. Ask the vault's admin.")

    def require_whole_vault(self) -> None:
        if self.token.test_set is not None:
            raise Refusal(
                Code.NOT_ALLOWED,
                f"This token is limited to the test set {self.token.test_set}. "
                "Use a token without that limit.",
                cause="limited_token",
            )

    def event(self, body: Body | None = None, **fields: Unpack[EventFields]) -> Event:
        known: EventFields = {"action": self.action, "entrant": self.entrant, "spec": self.spec}
        return Event(
            body=body or {},
            actor=self.name,
            token=self.token.id,
            issuer=self.token.issuer,
            **(known | fields),
        )

    def log(self, body: Body | None = None, **fields: Unpack[EventFields]) -> None:
        """Log a request that changes nothing. Hold no connection while calling this."""
        self.runtime.recorder.record(self.log_id, self.event(body, **fields))
        self.is_logged = True

    @contextmanager
    def reading(self) -> Iterator[Session]:
        """Give a session to read with, and log the read afterwards."""
        with self.runtime.database.read() as session:
            yield session
        self.log()

    @contextmanager
    def locked(self, after: str | None = None) -> Iterator["Transaction"]:
        """Give a transaction under the log's lock. The change and its entry commit together.

        `after` names a log whose lock is taken first.
        """
        with work.uninterrupted(), self.runtime.database.write() as session:
            if after:
                lock_log(session, after)
            head = lock_log(session, self.log_id)
            size = head.size
            yield Transaction(self, session, head, self.runtime.clock())
            if head.size == size:
                raise RuntimeError("a write without a log entry")
        self.is_logged = True


@dataclass(frozen=True)
class Batch:
    """New rows and their log entries. Making them needs no lock, and storing them few queries."""

    caller: Caller
    now: datetime
    rows: NewRows = field(default_factory=NewRows)
    entries: list[DraftEntry] = field(default_factory=list)

    def log(self, body: Body | None = None, **fields: Unpack[EventFields]) -> None:
        self.entries.append(draft_entry(self.caller.event(body, **fields)))


@dataclass(frozen=True)
class Transaction:
    caller: Caller
    session: Session
    head: LogHead
    now: datetime

    def log(self, body: Body | None = None, **fields: Unpack[EventFields]) -> int:
        """Append an entry, and return its index."""
        return append(self.session, self.head, self.now, [self.caller.event(body, **fields)])

    def store(self, batch: Batch) -> None:
        batch.rows.insert(self.session)
        append_drafts(self.session, self.head, self.now, batch.entries)

    @contextmanager
    def batch(self) -> Iterator[Batch]:
        """Give a batch that is stored when the block ends. Until then, queries do not see it."""
        batch = Batch(self.caller, self.now)
        yield batch
        self.store(batch)

    def also(self, head: LogHead) -> "Transaction":
        """Return the same transaction, logging to another log whose lock it holds."""
        return Transaction(self.caller, self.session, head, self.now)
