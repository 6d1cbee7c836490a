"""Appending to a log, under the lock on its head."""

import secrets
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from itertools import compress
from typing import Any, NamedTuple

from pydantic_core import to_jsonable_python
from sqlalchemy import bindparam, select, update
from sqlalchemy.orm import Session

from holdout.protocol import leaves
from holdout.protocol.actions import AFTER_ERASURE, Action, Outcome
from holdout.protocol.codes import Code
from holdout.protocol.merkle import HASH_BYTES, Frontier
from holdout_service.messages import Refusal
from holdout_service.store.bulk import Values, insert_all
from holdout_service.store.prepared import PreparedQuery, take_row
from holdout_service.store.schema import Entry, LogHead, Opens
from holdout_service.store.schema.encrypted import ToEncrypt, unlocked_with

VAULT_LOG = "vault"

_LOCK = select(LogHead).where(LogHead.id == bindparam("id")).with_for_update()
_IS_LOG = LogHead.id == bindparam("log")
_LOCK_QUICKLY = PreparedQuery(select(LogHead.__table__).where(_IS_LOG).with_for_update())
_ADVANCE = PreparedQuery(
    update(LogHead)
    .where(_IS_LOG)
    .values(size=bindparam("new_size"), frontier=bindparam("new_frontier"))
)


@dataclass(frozen=True)
class Event:
    """An entry before it has its place and time."""

    action: Action
    outcome: Outcome = Outcome.OK
    body: Mapping[str, Any] = field(default_factory=dict)
    opens: Opens = Opens.ALWAYS
    actor: str | None = None
    token: str | None = None
    issuer: str | None = None
    entrant: str | None = None
    spec: str | None = None
    look: int | None = None


def split_hashes(joined: bytes) -> list[bytes]:
    return [joined[at : at + HASH_BYTES] for at in range(0, len(joined), HASH_BYTES)]


def frontier_of(head: LogHead) -> Frontier:
    return Frontier(head.size, split_hashes(head.frontier))


def create_log(session: Session, log_id: str) -> LogHead:
    head = LogHead(
        id=log_id, size=0, frontier=b"", key_id=unlocked_with(session.get_bind().dialect)
    )
    session.add(head)
    session.flush()
    return head


def lock_log(session: Session, log_id: str) -> LogHead:
    """Hold the log until the transaction ends. To hold several, lock the vault's own first."""
    return require_current_key(session, session.scalars(_LOCK, {"id": log_id}).one())


def require_current_key(session: Session, head: LogHead) -> LogHead:
    """Stop a server that has missed a renewal of the keys: what it stored would be lost."""
    own = unlocked_with(session.get_bind().dialect)
    if own and head.key_id not in (None, own):
        raise Refusal(
            Code.UNAVAILABLE,
            "The vault's keys have been replaced since this server started, and nothing was "
            "stored or spent. Its operator has to restart it.",
            cause="keys_renewed",
        )
    return head


def append(session: Session, head: LogHead, time: datetime, events: Iterable[Event]) -> int:
    """Add events to a locked log. Returns the index of the first."""
    return append_drafts(session, head, time, map(draft_entry, events))


class DraftEntry(NamedTuple):
    """All of an entry that can be made before the lock is taken. Append it only once."""

    version: int
    leaf_end: str  # what follows the leaf's time
    columns: Values


def draft_entry(event: Event) -> DraftEntry:
    salt = secrets.token_bytes(leaves.SALT_BYTES)
    values = to_jsonable_python(event.body)
    body = leaves.as_text(values)
    # These are copied into columns, for filters.
    fields = {"action": event.action, "outcome": event.outcome, "actor": event.actor}
    subject = {"entrant": event.entrant, "spec": event.spec, "look": event.look}
    rest = {
        **fields,
        "token": event.token,
        "issuer": event.issuer,
        **subject,
        "commitment": leaves.commitment(salt, body),
    }
    columns = {
        "salt": ToEncrypt(salt) if event.opens.holds_score else salt,
        "body": ToEncrypt(body) if event.opens.holds_score else body,
        "opens": event.opens,
        **fields,
        **subject,
    }
    version = event.action.kind.version_for(event.outcome, values)
    return DraftEntry(version, leaves.as_text(rest).removeprefix("{"), columns)


def append_drafts(
    session: Session, head: LogHead, time: datetime, drafts: Iterable[DraftEntry]
) -> int:
    """Add entries to a locked log, in one statement. Returns the index of the first."""
    first, tree, timestamp = head.size, frontier_of(head), leaves.timestamp(time)
    shared, rows = {"log_id": head.id, "time": time}, []
    for index, (version, leaf_end, columns) in enumerate(drafts, first):
        leaf = f'{{"version":{version},"index":{index},"time":"{timestamp}",{leaf_end}'
        subtrees = b"".join(tree.append(leaf.encode()))
        rows.append({**columns, **shared, "index": index, "leaf": leaf, "subtrees": subtrees})
    insert_all(session, Entry, rows)
    head.size, head.frontier = tree.size, b"".join(tree.subtrees)
    return first


def lock_and_append(
    session: Session, log_id: str, clock: Callable[[], datetime], drafts: Sequence[DraftEntry]
) -> list[bool]:
    """Do as `lock_log` and `append_drafts`, for less, in a transaction that does nothing else.

    Returns which were appended. A read that erasing overtook is not: its body may quote the set.
    """
    (values,) = _LOCK_QUICKLY.rows(session, log=log_id)
    head = require_current_key(session, take_row(LogHead, iter(values)))
    taken = [not head.is_erased or _may_follow_erasure(**draft.columns) for draft in drafts]
    append_drafts(session, head, clock(), compress(drafts, taken))
    _ADVANCE.rows(session, log=log_id, new_size=head.size, new_frontier=head.frontier)
    return taken


def _may_follow_erasure(action: Action, outcome: Outcome, **_: object) -> bool:
    return outcome is Outcome.REFUSED or action in AFTER_ERASURE
