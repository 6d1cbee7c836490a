"""What a successor takes over from the set that it amends, so that no budget is refilled."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from sqlalchemy import inspect, select
from sqlalchemy.orm import undefer

from holdout.protocol.actions import Action, Outcome
from holdout_service.store.schema import Base, Binding, Entrant, Look, Opens, Spec, Submission
from holdout_service.store.schema.base import Json
from holdout_service.vault.core.access import Locked
from holdout_service.vault.core.contents import Contents, DraftedPart, predictions_part
from holdout_service.vault.core.leaks import Leak, loses_rank
from holdout_service.vault.core.ranking import settle_finals
from holdout_service.vault.core.roles import give_role, grants_on
from holdout_service.vault.core.scoring import file_fingerprint, log_score, look_fingerprint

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
    _inherit_submissions(old, new, _inherit_specs(old, new), rescored, dropped)
    if old.test_set.closed_at:
        new.test_set.closed_at = new.now
        new.log(action=Action.CLOSE)
    if old.test_set.revealed_at:
        new.test_set.revealed_at = new.now
        new.log({"finals": settle_finals(new)}, action=Action.REVEAL)


def _inherit_people(old: Locked, new: Locked) -> None:
    session, old_id, new_id = old.session, old.test_set.id, new.test_set.id
    entrants = session.scalars(select(Entrant).where(Entrant.test_set_id == old_id)).all()
    for entrant in entrants:
        session.merge(copy_of(entrant, test_set_id=new_id, reserved_looks=0))
    for binding in session.scalars(select(Binding).where(Binding.test_set_id == old_id)).all():
        session.merge(copy_of(binding, test_set_id=new_id))
    for account, role in grants_on(old.session, old.test_set):
        give_role(new.tx, new.test_set, [account], role)
    for entrant in entrants:
        if entrant.extra_looks:
            body = {"looks": entrant.extra_looks, "reason": "Inherited from the amended set."}
            new.log(body, action=Action.TOP_UP, entrant=entrant.name)
        if entrant.disqualified_for:
            body = {"reason": entrant.disqualified_for, "undo": False}
            new.log(body, action=Action.DISQUALIFY, entrant=entrant.name)


def _inherit_specs(old: Locked, new: Locked) -> dict[int, Spec]:
    query = select(Spec).where(Spec.test_set_id == old.test_set.id).options(undefer(Spec.pipeline))
    copies = {}
    for spec in old.session.scalars(query.order_by(Spec.id)).all():
        copies[spec.id] = copy_of(spec, id=None, test_set_id=new.test_set.id, plan_id=None)
        new.session.add(copies[spec.id])
        frozen = {"frozen_by": spec.frozen_by, "frozen_at": spec.frozen_at}
        new.log(
            {"name": spec.name, **spec.declared, **frozen},
            action=Action.INHERIT,
            opens=Opens.IN_CONFIDENCE,
            entrant=spec.entrant,
            spec=spec.hash,
        )
    return copies


def _inherit_submissions(
    old: Locked,
    new: Locked,
    specs: Mapping[int, Spec],
    rescored: Mapping[int, Rescored],
    dropped: Sequence[str],
) -> None:
    contents = Contents.of(new)
    query = select(Submission).join(Spec).where(Spec.test_set_id == old.test_set.id)
    copies: dict[int, tuple[Look, bytes, bool]] = {}
    taken: set[bytes] = set()
    for earlier in old.session.scalars(query.order_by(Submission.entry)).all():
        spec, kept = specs[earlier.spec_id], None
        if earlier.look_id not in copies:
            converted = rescored[earlier.look_id]
            look = converted.look
            for column in ("entrant", "number", "spent_at", "is_shown", "is_held"):
                setattr(look, column, getattr(earlier.look, column))
            look.test_set_id, look.is_inherited = new.test_set.id, True
            of_file = file_fingerprint(new, converted.digest)
            look.fingerprint = look_fingerprint(new, of_file, spec)
            if look.fingerprint in taken or not converted.is_reusable:
                # No file matches this one, so none gets its scores under another spec.
                look.fingerprint = look_fingerprint(new, b"%b:%d" % (of_file, look.number), spec)
            taken.add(look.fingerprint)
            kept = contents.commit({predictions_part(look): converted.predictions})
            copies[earlier.look_id] = look, of_file, converted.is_whole
        look, of_file, is_whole = copies[earlier.look_id]
        notes = [note for note in earlier.notes if note["code"] not in _OWN_NOTES]
        leak = _leak(earlier.leak, dropped, new.test_set.layout["rows"])
        submission = Submission(
            spec=spec,
            look=look,
            fingerprint=of_file,
            scored_by=earlier.scored_by,
            scored_at=earlier.scored_at,
            by_custodian=earlier.by_custodian,
            notes=[*notes, _RESCORED] if is_whole else [*notes, _RESCORED, _UNSCORED],
            is_final=earlier.is_final and not (dropped and old.test_set.revealed_at is None),
            leak=leak,
        )
        scored = {"scored_by": earlier.scored_by, "scored_at": earlier.scored_at}
        outcome = Outcome.OK if kept else Outcome.KNOWN
        submission.entry = log_score(new, submission, outcome, kept, Action.RESCORE, scored)
        new.session.add(submission)
        new.session.flush()


def _leak(earlier: Json | None, dropped: Sequence[str], rows: int) -> Json | None:
    """Predictions that may rest on what is now dropped cannot rank beside those that do not."""
    if not dropped or loses_rank(earlier):
        return earlier
    return Leak(rows=rows, of=rows, ranked=False, dropped=list(dropped)).model_dump()
