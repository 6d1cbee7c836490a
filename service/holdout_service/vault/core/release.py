"""The one way out for scores. It is the same for entrants, reviewers and custodians."""

import sys
from dataclasses import dataclass, field, replace
from typing import Literal, Protocol

from sqlalchemy import select

from holdout.protocol.actions import Role
from holdout_service.messages import Note
from holdout_service.metrics import Score
from holdout_service.store.schema import Look, Release, Submission, TestSet
from holdout_service.store.schema.base import Json
from holdout_service.vault.core.access import Access
from holdout_service.vault.core.leaks import loses_rank
from holdout_service.vault.core.state import is_closed_for_good, is_over

Scores = dict[str, Score]
Slices = dict[str, dict[str, Scores]]  # by column, then by its value
SliceRows = dict[str, dict[str, int]]
Rows = Literal["all", "public", "private"]
Withheld = Literal["deferred", "ladder", "leak", "plan", "rescored"]

_WHY_WITHHELD: dict[Withheld, str] = {
    "deferred": "The score is recorded, and withheld until the reveal.",
    "ladder": "The score does not beat its entrant's best by its standard error, so it waits for "
    "the reveal.",
    "leak": "A score without a rank is not on the ladder. It waits for the reveal.",
    "plan": "The score is withheld until its plan is complete, and for good if that is abandoned.",
    "rescored": "It was scored again after an amendment. Until closing, only custodians see that.",
}
_NEVER_COMPLETED = "Its plan can no longer be completed, so the score is never released."

# A look's signed score is its first metric's value with higher as better. Where that metric
# could not be computed it is this, which sorts last and gets no rank.
FAILED = -sys.float_info.max


@dataclass(frozen=True)
class Released:
    """What a caller may know of a look. While it is withheld, that is only a note of why."""

    scores: Scores | None = None
    private_scores: Scores | None = None
    slices: Slices | None = None
    slice_rows: SliceRows | None = None
    withheld: Withheld | None = None
    notes: list[Note] = field(default_factory=list)
    has_failed: bool = False  # The first metric of `deciding` could not be computed.

    @property
    def deciding(self) -> Scores | None:
        """The scores that rank: the private ones, once they are revealed."""
        return self.scores if self.private_scores is None else self.private_scores


class ReleaseFlags(Protocol):
    """What decides whether a look is released: a `Look`, or a row of `RELEASE_FLAGS`."""

    @property
    def is_shown(self) -> bool: ...
    @property
    def is_held(self) -> bool: ...
    @property
    def is_inherited(self) -> bool: ...


RELEASE_FLAGS = (Look.is_shown, Look.is_held, Look.is_inherited)


def release(access: Access, look: Look) -> Released:
    """Return what the caller may know of a look."""
    if why := _why_withheld(access, look):
        is_lost = why == "plan" and (look.is_inherited or is_over(access.test_set))
        message = _NEVER_COMPLETED if is_lost else _WHY_WITHHELD[why]
        return Released(withheld=why, notes=[Note("withheld", message)])
    test_set = access.test_set
    is_revealed = test_set.revealed_at is not None
    private_scores = look.private_scores if is_revealed else None
    hides_rows = _hides_private_rows(test_set)
    shows_slices = why_no_slices(access) is None
    notes = [note for note in look.score_notes if not hides_rows or note["code"] == "metric_failed"]
    return Released(
        scores=_scores(look.scores),
        private_scores=None if private_scores is None else _scores(private_scores),
        slices=_slices(look.slices) if shows_slices and look.slices else None,
        slice_rows=_slice_rows(test_set, look) if shows_slices else None,
        notes=[Note.parse(note) for note in notes],
        has_failed=(look.signed_score if private_scores is None else look.private_signed_score)
        == FAILED,
    )


def release_of(access: Access, submission: Submission) -> Released:
    """Return `release` of a submission's look. A ladder also withholds a leaked score."""
    test_set, released = access.test_set, release(access, submission.look)
    is_on_ladder = test_set.release is Release.LADDER and test_set.revealed_at is None
    if not (is_on_ladder and loses_rank(submission.leak)):
        return released
    if submission.look.is_shown:
        message = "It was shown, so later scores must still beat it to be shown before the reveal."
        return replace(released, notes=[*released.notes, Note("leak_on_ladder", message)])
    return Released(withheld="leak", notes=[Note("withheld", _WHY_WITHHELD["leak"])])


def shown_rows(test_set: TestSet) -> Rows:
    """Return which rows `scores` are computed on."""
    return "public" if test_set.private_rows else "all"


def deciding_rows(test_set: TestSet) -> Rows:
    """Return which rows ranks, comparisons and the means of plans are computed on."""
    return "private" if test_set.private_rows and test_set.revealed_at else shown_rows(test_set)


def _slice_rows(test_set: TestSet, look: Look) -> SliceRows | None:
    """Return the slices' sizes. As they count private rows, unserved columns await the reveal."""
    served = test_set.tables.get("inputs", {})
    return {
        column: counts
        for column, counts in (look.slice_rows or {}).items()
        if column in served or not _hides_private_rows(test_set)
    } or None


def _hides_private_rows(test_set: TestSet) -> bool:
    """Return whether it is still secret which rows are private. Slices would hint at that."""
    return test_set.private_rows > 0 and test_set.revealed_at is None


def names_slices(test_set: TestSet) -> bool:
    """Return whether a verdict may name the slice that fails, to all who have a role."""
    return test_set.open_slices or not _hides_private_rows(test_set)


def why_no_slices(access: Access) -> str | None:
    """Return why the caller's released scores come without slices, or None if they have them."""
    test_set = access.test_set
    if test_set.open_slices or not test_set.layout.get("slices"):
        return None
    if _hides_private_rows(test_set):
        return "Slices are shown at the reveal, since they hint at which rows are private."
    if not (access.oversees or is_closed_for_good(test_set)):
        return "Slices are shown once a custodian has closed the set."
    return None


def releases(access: Access, look: ReleaseFlags) -> bool:
    return _why_withheld(access, look) is None


def _why_withheld(access: Access, look: ReleaseFlags) -> Withheld | None:
    test_set = access.test_set
    if look.is_held:
        return "plan"
    if not look.is_shown and test_set.revealed_at is None:
        return "ladder" if test_set.release is Release.LADDER else "deferred"
    if look.is_inherited and not shows_rescored(access):
        return "rescored"
    return None


def shows_rescored(access: Access) -> bool:
    """Return whether the caller sees the scores that an amendment computed again.

    Beside the old ones, they would tell the corrected labels, or be a free look.
    """
    return Role.CUSTODIAN in access.roles or is_closed_for_good(access.test_set)


def has_reveal(is_competition: bool, private_rows: int, policy: Release) -> bool:
    """Return whether a set with these rules keeps anything back until it is revealed."""
    return is_competition or private_rows > 0 or policy != Release.NOW


def awaits_reveal(test_set: TestSet) -> bool:
    withholds = has_reveal(test_set.is_competition, test_set.private_rows, test_set.release)
    return withholds and test_set.revealed_at is None


def policy_shows(access: Access, entrant: str, signed_score: float, standard_error: float) -> bool:
    """Return whether the release policy shows a new look before the reveal."""
    test_set = access.test_set
    if test_set.release is not Release.LADDER:
        return test_set.release is Release.NOW
    own = (Look.test_set_id == test_set.id) & (Look.entrant == entrant)
    # An inherited score is withheld, and whether a new one beats it would help to bisect it.
    seen = Look.is_shown & ~Look.is_held & ~Look.is_inherited
    best = max(access.session.scalars(select(Look.signed_score).where(own, seen)), default=None)
    # Its own standard error: a paired one shrinks with the edit, and so gives way to small ones.
    return best is None or signed_score > best + standard_error


def _scores(stored: Json) -> Scores:
    return {metric: Score(**score) for metric, score in stored.items()}


def _slices(stored: Json) -> Slices:
    return {
        column: {value: _scores(scores) for value, scores in parts.items()}
        for column, parts in stored.items()
    }
