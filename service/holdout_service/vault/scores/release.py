"""The one way out for scores. It is the same for entrants, reviewers and custodians."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Protocol

from sqlalchemy import func, select

from holdout.protocol.actions import Role
from holdout_service.messages import Note
from holdout_service.metrics import Estimate, Metric, Score, rounded
from holdout_service.store.schema import Look, Release, TestSet
from holdout_service.store.schema.base import Json
from holdout_service.vault.access import Access
from holdout_service.vault.sets.state import is_closed_for_good

Scores = dict[str, Score]
Slices = dict[str, dict[str, Scores]]


@dataclass(frozen=True)
class Released:
    scores: Scores | None = None
    private_scores: Scores | None = None
    slices: Slices | None = None
    notes: list[Note] = field(default_factory=list)


class Gated(Protocol):
    """A look, or a row of its `GATES`."""

    @property
    def is_shown(self) -> bool: ...
    @property
    def is_held(self) -> bool: ...
    @property
    def is_inherited(self) -> bool: ...


GATES = (Look.is_shown, Look.is_held, Look.is_inherited)


def releasable(
    estimates: Mapping[str, Estimate], metrics: Sequence[Metric], digits: int | None
) -> Json:
    """Round estimates as they are stored, so that nothing finer exists to leak later."""
    return {
        metric.name: asdict(rounded(estimates[metric.name], metric, digits))
        for metric in metrics
        if metric.name in estimates
    }


def release(access: Access, look: Look) -> Released:
    test_set = access.test_set
    if not releases(access, look):
        return Released(notes=[_why_withheld(test_set, look)])
    is_revealed = test_set.revealed_at is not None
    # Slices of the public rows, or a note on them, would hint at which rows those are.
    hides_rows = test_set.private_rows > 0 and not is_revealed
    may_see_slices = access.oversees or is_closed_for_good(test_set)
    shows_slices = test_set.open_slices or (may_see_slices and not hides_rows)
    notes = [it for it in look.score_notes if not hides_rows or it["code"] == "metric_failed"]
    return Released(
        scores=_scores(look.scores),
        private_scores=_scores(look.private_scores)
        if is_revealed and look.private_scores
        else None,
        slices=_slices(look.slices) if shows_slices and look.slices else None,
        notes=[Note(**note) for note in notes],
    )


def releases(access: Access, look: Gated) -> bool:
    test_set = access.test_set
    if look.is_inherited and not shows_rescored(access):
        return False
    return not look.is_held and (look.is_shown or test_set.revealed_at is not None)


def shows_rescored(access: Access) -> bool:
    """Old and new scores of the same predictions would tell the corrected labels."""
    return Role.CUSTODIAN in access.roles or is_closed_for_good(access.test_set)


def has_reveal(is_competition: bool, private_rows: int, policy: Release) -> bool:
    """Whether a set with these rules keeps anything back until it is revealed."""
    return is_competition or private_rows > 0 or policy != Release.NOW


def awaits_reveal(test_set: TestSet) -> bool:
    withholds = has_reveal(test_set.is_competition, test_set.private_rows, test_set.release)
    return withholds and test_set.revealed_at is None


def policy_shows(access: Access, entrant: str, merit: float, standard_error: float) -> bool:
    """Whether a new look is shown before the reveal. `merit` is unrounded; higher is better."""
    test_set = access.test_set
    if test_set.release is not Release.LADDER:
        return test_set.release is Release.NOW
    best = access.session.scalar(
        select(func.max(Look.merit)).where(
            Look.test_set_id == test_set.id, Look.entrant == entrant, Look.is_shown, ~Look.is_held
        )
    )
    # Its own standard error: a paired one shrinks with the edit, and so gives way to small ones.
    return best is None or merit > best + standard_error


def _why_withheld(test_set: TestSet, look: Look) -> Note:
    if look.is_held:
        why = "The score is withheld unless every arm of its plan is scored."
    elif look.is_inherited and not is_closed_for_good(test_set):
        why = "It was scored again on corrected labels. Until closing, only custodians see that."
    elif test_set.release is Release.LADDER:
        why = "The score does not beat your best by its standard error, so it waits for the reveal."
    else:
        why = "The score is recorded, and withheld until the reveal."
    return Note("withheld", why)


def _scores(stored: Json) -> Scores:
    return {metric: Score(**score) for metric, score in stored.items()}


def _slices(stored: Json) -> Slices:
    return {
        column: {value: _scores(scores) for value, scores in parts.items()}
        for column, parts in stored.items()
    }
