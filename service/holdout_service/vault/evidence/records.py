"""An entry as receipts and exports hold it: only texts that its proof covers."""

from collections.abc import Sequence
from typing import Any, NotRequired

from sqlalchemy import Row, bindparam, select
from sqlalchemy.orm import Session
from typing_extensions import TypedDict  # pydantic needs this one before Python 3.12

from holdout.protocol.actions import FREEZES, Outcome
from holdout_service.audit.proving import inclusion_proofs
from holdout_service.store.schema import Entry, Opens, Spec
from holdout_service.vault.core.visibility import OPENING_COLUMNS, IsOpen


class Record(TypedDict):
    leaf: str
    salt: str | None
    body: str | None
    pipeline: NotRequired[str | None]
    proof: NotRequired[list[str]]
    remains: NotRequired[str]


# Plain rows, which cost a fraction of what mapped objects do.
ENTRY_ROWS = select(
    *(Entry.log_id, Entry.index.label("number"), Entry.leaf, Entry.salt, Entry.body),
    *(Entry.action, Entry.outcome, Entry.spec, *OPENING_COLUMNS),
).order_by(Entry.index)

EntryRow = Row[*tuple[Any, ...]]

_PIPELINE = select(Spec.pipeline).where(
    Spec.test_set_id == bindparam("log_id"),
    Spec.entrant == bindparam("entrant"),
    Spec.hash == bindparam("spec"),
)


def record_of(session: Session, row: EntryRow, is_open: IsOpen) -> Record:
    if row.opens is Opens.AS_REMAINS:
        return Record(leaf=row.leaf, salt=None, body=None, remains=row.body)
    if row.opens is Opens.NEVER or not is_open(row):
        return Record(leaf=row.leaf, salt=None, body=None)
    record = Record(leaf=row.leaf, salt=row.salt.hex(), body=row.body)
    if row.action in FREEZES and row.outcome == Outcome.OK:
        spec = {"log_id": row.log_id, "entrant": row.entrant, "spec": row.spec}
        record["pipeline"] = session.scalar(_PIPELINE, spec)
    return record


def proved_records(
    session: Session, rows: Sequence[EntryRow], size: int, is_open: IsOpen
) -> list[Record]:
    if not rows:
        return []
    proofs = inclusion_proofs(session, rows[0].log_id, [row.number for row in rows], size)
    return [
        {**record_of(session, row, is_open), "proof": proof}
        for row, proof in zip(rows, proofs, strict=True)
    ]
