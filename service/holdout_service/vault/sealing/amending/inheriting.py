"""What a successor takes over from the set that it amends, so that no budget is refilled."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from operator import itemgetter
from typing import Any, TypeVar

from sqlalchemy import ColumnElement, delete, insert, inspect, literal, select

from holdout.protocol.actions import Action, Outcome
from holdout_service.store.bulk import insert_all, values_of
from holdout_service.store.schema import Base, Binding, Entrant, Job, Look, Opens, Spec, Submission
from holdout_service.store.schema.base import Json
from holdout_service.vault.core.access import Locked
from holdout_service.vault.core.contents import (
    Contents,
    DraftedPart,
    Fingerprints,
    predictions_part,
)
from holdout_service.vault.core.gates import carry_rule, log_promotion, production
from holdout_service.vault.core.leaks import Leak, loses_rank
from holdout_service.vault.core.ranking import settle_finals
from holdout_service.vault.core.roles import give_role, grants_on
from holdout_service.vault.core.scoring import add_score_entries, file_fingerprint, look_fingerprint
from holdout_service.vault.core.subscriptions import carry_subscriptions

Row = TypeVar("Row", bound=Base)

_RESCORED = {
    "code": "rescored",
    "message": "These predictions were sent to an earlier version of this set, and scored again "
    "when that was amended.",
}

_UNSCORED = {
    "code": "unscored_predictions",
    "message": "These predictions lack what a metric of the amended set takes, so it has no value.",
}
_OWN_NOTES = {_RESCORED["code"], _UNSCORED["code"]}


@dataclass(frozen=True, repr=False)
class Rescored:
    """An old look under the successor's rules. The last three are those of `Converted`."""

    look: Look
    predictions: DraftedPart
    digest: bytes
    is_reusable: bool
    is_whole: bool


def copy_of(row: Row, **changes: Any) -> Row:
    """Return a new row with the same columns, but for `changes`."""
    columns = {column.key: getattr(row, column.key) for column in inspect(type(row)).column_attrs}
    return type(row)(**(columns | changes))


def inherit(
    old: Locked,
    new: Locked,
    rescored: Mapping[int, Rescored],
    dropped: Sequence[str],
) -> None:
    """`rescored` has every old look, by its id. Plans stay with the old set."""
    _inherit_people(old, new)
    _inherit_specs(old, new)
    _inherit_submissions(old, new, rescored, dropped)
    # They have all ended. What was encrypted with the old set's key stays with that set.
    _copy_rows(old, new, Job, ~Job.on_dev, lease=None, outcome=None, logs=None)
    carry_rule(old, new)
    if spec := production(old):
        log_promotion(new, spec, "Inherited from the amended set.")
    if old.test_set.closed_at:
        new.test_set.closed_at = new.now
        new.log(action=Action.CLOSE)
    if old.test_set.revealed_at:
        new.test_set.revealed_at = new.now
        new.log({"finals": settle_finals(new)}, action=Action.REVEAL)
    carry_subscriptions(old.test_set, new)  # Last, so that nothing inherited is announced again.


def _copy_rows(
    old: Locked, new: Locked, table: type[Base], *which: ColumnElement[bool], **changes: Any
) -> None:
    """Copy the old set's rows of a table, in their order, within the database."""
    changes["test_set_id"], columns = new.test_set.id, table.__table__.c
    kept = [column for column in columns if column.name not in ("id", *changes)]
    values = [literal(value, columns[name].type) for name, value in changes.items()]
    rows = select(*kept, *values).where(columns.test_set_id == old.test_set.id, *which)
    rows = rows.order_by(*table.__table__.primary_key)
    names = [*(column.name for column in kept), *changes]
    new.session.execute(insert(table).from_select(names, rows))


def _inherit_people(old: Locked, new: Locked) -> None:
    session = old.session
    for table in (Entrant, Binding):  # The amender's, who has them on the old set too.
        session.execute(delete(table).filter_by(test_set_id=new.test_set.id))
    _copy_rows(old, new, Entrant, reserved_looks=0)
    _copy_rows(old, new, Binding)
    for role, grants in groupby(grants_on(session, old.test_set), itemgetter(1)):
        give_role(new.tx, new.test_set, [account for account, _ in grants], role)
    is_changed = (Entrant.extra_looks != 0) | Entrant.disqualified_for.is_not(None)
    changed = select(Entrant).filter_by(test_set_id=old.test_set.id).where(is_changed)
    with new.tx.batch() as batch:
        for entrant in session.scalars(changed):
            if entrant.extra_looks:
                body = {"looks": entrant.extra_looks, "reason": "Inherited from the amended set."}
                batch.log(body, action=Action.TOP_UP, entrant=entrant.name)
            if entrant.disqualified_for:
                body = {"reason": entrant.disqualified_for, "undo": False}
                batch.log(body, action=Action.DISQUALIFY, entrant=entrant.name)


def _inherit_specs(old: Locked, new: Locked) -> None:
    _copy_rows(old, new, Spec, plan_id=None)
    query = select(Spec).where(Spec.test_set_id == old.test_set.id)
    with new.tx.batch() as batch:
        for spec in old.session.scalars(query.order_by(Spec.id)):
            frozen = {"frozen_by": spec.frozen_by, "frozen_at": spec.frozen_at}
            batch.log(
                {"name": spec.name, **spec.declared, **frozen},
                action=Action.INHERIT,
                opens=Opens.IN_CONFIDENCE,
                entrant=spec.entrant,
                spec=spec.hash,
            )


def _inherit_submissions(
    old: Locked, new: Locked, rescored: Mapping[int, Rescored], dropped: Sequence[str]
) -> None:
    session = old.session
    query = select(Submission).join(Spec).where(Spec.test_set_id == old.test_set.id)
    submissions = session.scalars(query.order_by(Submission.entry)).all()
    of_files, stored = _inherit_looks(new, submissions, rescored)
    specs = select(Spec.entrant, Spec.hash, Spec.id).filter_by(test_set_id=new.test_set.id)
    looks = select(Look.entrant, Look.number, Look.id).filter_by(test_set_id=new.test_set.id)
    spec_ids, look_ids = (
        {row[:2]: row[2] for row in session.execute(ids)} for ids in (specs, looks)
    )
    with new.tx.batch() as batch:
        for earlier in submissions:
            spec, converted = earlier.spec, rescored[earlier.look_id]
            notes = [note for note in earlier.notes if note["code"] not in _OWN_NOTES]
            submission = Submission(
                spec=spec,  # the old one, for what the entries say of it
                spec_id=spec_ids[spec.entrant, spec.hash],
                look=converted.look,
                look_id=look_ids[converted.look.entrant, converted.look.number],
                fingerprint=of_files[earlier.look_id],
                scored_by=earlier.scored_by,
                scored_at=earlier.scored_at,
                by_custodian=earlier.by_custodian,
                ran=earlier.ran,
                notes=[*notes, _RESCORED] if converted.is_whole else [*notes, _RESCORED, _UNSCORED],
                entry=new.tx.head.size + len(batch.entries),
                is_final=earlier.is_final and not (dropped and old.test_set.revealed_at is None),
                leak=_leak(earlier.leak, dropped, new.test_set.layout["rows"]),
            )
            batch.rows.add(submission)
            part = predictions_part(converted.look)
            kept = {part: stored.pop(part)} if part in stored else None  # by its first submission
            outcome = Outcome.OK if kept else Outcome.KNOWN
            scored = {"scored_by": earlier.scored_by, "scored_at": earlier.scored_at}
            add_score_entries(
                batch, new.test_set, submission, outcome, kept, Action.RESCORE, scored
            )


def _inherit_looks(
    new: Locked, submissions: Sequence[Submission], rescored: Mapping[int, Rescored]
) -> tuple[dict[int, bytes], Fingerprints]:
    """Store the looks. Returns their files' fingerprints by the old ids, and those of the parts."""
    of_files: dict[int, bytes] = {}
    taken: set[bytes] = set()
    rows, parts = [], {}
    for earlier in submissions:
        if earlier.look_id in of_files:
            continue
        converted, spec = rescored[earlier.look_id], earlier.spec
        look = converted.look
        for column in ("entrant", "number", "spent_at", "is_shown", "is_held"):
            setattr(look, column, getattr(earlier.look, column))
        look.test_set_id, look.is_inherited = new.test_set.id, True
        of_file = of_files[earlier.look_id] = file_fingerprint(new, converted.digest)
        look.fingerprint = look_fingerprint(new, of_file, spec)
        if look.fingerprint in taken or not converted.is_reusable:
            # No file matches this one, so none gets its scores under another spec.
            look.fingerprint = look_fingerprint(new, b"%b:%d" % (of_file, look.number), spec)
        taken.add(look.fingerprint)
        rows.append(values_of(look))
        parts[predictions_part(look)] = converted.predictions
    insert_all(new.session, Look, rows)
    return of_files, Contents.of(new).commit(parts)


def _leak(earlier: Json | None, dropped: Sequence[str], rows: int) -> Json | None:
    """Predictions that may rest on what is now dropped cannot rank beside those that do not."""
    if not dropped or loses_rank(earlier):
        return earlier
    return Leak(rows=rows, of=rows, ranked=False, dropped=list(dropped)).model_dump()
