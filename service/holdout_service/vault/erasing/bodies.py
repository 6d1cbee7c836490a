"""Destroying the bodies of a log's entries, wherever they may hold free text.

A key is known to hold none, or it goes. The rest of such a body is restated as its remains.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from sqlalchemy import bindparam, func, literal, select, update
from sqlalchemy.orm import Session

from holdout.protocol import leaves
from holdout.protocol.actions import KINDS, SCORINGS, TEXTLESS, Outcome
from holdout.protocol.codes import Code
from holdout.protocol.evidence.bodies import Body
from holdout.protocol.evidence.entries import open_entry
from holdout.protocol.evidence.erasure import Remains
from holdout.protocol.evidence.replay import replay
from holdout.protocol.evidence.rules import SetState
from holdout.protocol.faults import Fault, UpgradeNeeded
from holdout_service.messages import Refusal
from holdout_service.store.schema import Entry, Opens
from holdout_service.store.schema.encrypted import ToEncrypt
from holdout_service.vault.core.access import Access, Locked
from holdout_service.vault.core.visibility import body_opener
from holdout_service.vault.evidence.records import ENTRY_ROWS, EntryRow, record_of

_PAGE_ENTRIES = 1000
# Besides those that verifiers check: hashes, ids, users, and words of the vault's own.
_PLAIN_KEYS = frozenset(
    {"code", "cause", "problems", "task", "release", "metrics", "metric", "failed", "kind"}
    | {"fingerprints", "sha256", "replaces", "successor", "test_set"}
    | {"job", "step", "plan", "finals", "from", "entrant", "scored_by", "scored_at"}
)
_PLAIN_PARTS = {
    "amends": ("id", "size", "root"),
    "leak": ("rows", "of", "ranked", "found_later"),
}
_REWRITE = update(Entry).where(Entry.log_id == bindparam("log"), Entry.index == bindparam("number"))
_WITHOUT_BODIES = ENTRY_ROWS.with_only_columns(
    *(column for column in ENTRY_ROWS.selected_columns if column.key not in ("salt", "body")),
    literal(b"").label("salt"),
    literal("").label("body"),
)


@dataclass(frozen=True)
class Restated:
    remains: str  # their digest
    broken: int | None  # the first entry that failed a check, which erasing must not hide


def looks_spent(session: Session, log_id: str) -> int:
    spent = Entry.action.in_(SCORINGS), Entry.outcome == Outcome.OK
    return session.scalars(select(func.count()).where(Entry.log_id == log_id, *spent)).one()


def erase_bodies(access: Locked) -> Restated:
    """Check the log as a verifier would, for the last time, and take its free text out."""
    session, test_set = access.session, access.test_set
    is_public = body_opener(Access(access.caller, session, test_set, frozenset(), None, access.now))
    state, remains, broken = SetState(is_whole=True), Remains(), None
    for rows in _pages(session, test_set.id, access.tx.head.size):
        changes = []
        for row in rows:
            body = None
            try:
                record = dict(record_of(session, row, lambda _: True))
                leaf, body = open_entry(record, row.number)
                if broken is None:
                    replay(state, leaf, body, record.get("pipeline"))  # type: ignore[arg-type]
            except Fault:
                broken = row.number if broken is None else broken
            except UpgradeNeeded:
                message = "A later version of Holdout has written to this set. Erase it with that."
                raise Refusal(Code.CONFLICT, message) from None
            is_shown = row.opens is not Opens.IN_CONFIDENCE and is_public(row)
            opens, salt, text = _erased(row, body, is_shown=is_shown)
            if opens is Opens.AS_REMAINS:
                remains.add(row.number, text)
            if opens is not row.opens:
                stored = {"salt": salt, "body": text}
                if row.opens.holds_score:
                    stored = {key: value and ToEncrypt(value) for key, value in stored.items()}
                changes.append({"log": row.log_id, "number": row.number, "opens": opens, **stored})
        if changes:
            session.connection().execute(_REWRITE, changes)
    return Restated(remains.digest, broken)


def _pages(session: Session, log_id: str, size: int) -> Iterator[list[EntryRow]]:
    def read(start: int, end: int) -> list[EntryRow]:
        within = Entry.log_id == log_id, Entry.index >= start, Entry.index < end
        try:
            return list(session.execute(ENTRY_ROWS.where(*within)))
        except Refusal:  # A score that cannot be decrypted must not keep a set from being erased.
            if end - start == 1:
                return list(session.execute(_WITHOUT_BODIES.where(*within)))
            return read(start, middle := (start + end) // 2) + read(middle, end)

    return (read(start, start + _PAGE_ENTRIES) for start in range(0, size, _PAGE_ENTRIES))


def _erased(row: EntryRow, body: Body | None, *, is_shown: bool) -> tuple[Opens, Any, Any]:
    """Return how an entry opens from now on, with its salt and its body."""
    # What was withheld or in confidence goes whole: pipelines, warnings and unreleased scores.
    if body is None or not is_shown:
        return Opens.NEVER, b"", ""
    if row.action in TEXTLESS or (kept := without_text(row.action, body)) == body:
        return Opens.ALWAYS, row.salt, row.body
    return Opens.AS_REMAINS, b"", leaves.as_text(kept)


def without_text(action: str, body: Body) -> Body:
    """
    >>> without_text("top_up", {"looks": 2, "reason": "Ada asked", "unheard_of": ["Ada"]})
    {'looks': 2}
    """
    checked, kept = KINDS[action].body if action in KINDS else {}, {}
    for key, value in body.items():
        if key in _PLAIN_PARTS and isinstance(value, dict):
            kept[key] = {part: value[part] for part in _PLAIN_PARTS[key] if part in value}
        elif key in checked or key in _PLAIN_KEYS or not value or isinstance(value, int):
            kept[key] = value
    return kept
