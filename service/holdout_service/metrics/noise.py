"""What to expect from luck: sizing a test set, rough intervals and a leader's optimism."""

import math

from holdout.protocol.codes import Code
from holdout_service.lazy import special
from holdout_service.messages import Note, Refusal
from holdout_service.metrics.arrays import Truth
from holdout_service.metrics.intervals import Z_95, wilson
from holdout_service.metrics.rounding import Score
from holdout_service.metrics.support import unit_count, unit_name
from holdout_service.metrics.task import rarest_class

FEW_ROWS = 50
FEW_GROUPS = 30
FEW_IN_A_CLASS = 30
POWER = 0.8


def rough_interval(truth: Truth) -> Note | None:
    """A warning for a set so small that its intervals may cover less than 95%."""
    if truth.groups is not None and unit_count(truth) < FEW_GROUPS:
        shortage = f"fewer than {FEW_GROUPS} {unit_name(truth)}"
    elif len(truth) < FEW_ROWS:
        shortage = f"fewer than {FEW_ROWS} {unit_name(truth)}"
    elif rarest_class(truth) < FEW_IN_A_CLASS:
        shortage = f"fewer than {FEW_IN_A_CLASS} rows in some class"
    else:
        return None
    message = f"This test set has {shortage}, so its intervals are rough and may be too narrow."
    return Note("rough_interval", message)


def optimism(score: Score, looks: int) -> float:
    """What luck gives the best of `looks` equal, independent models, by Blom's approximation."""
    if looks <= 1:
        return 0.0
    se = (score.high - score.low) / 3.92
    return se * float(special.ndtri((looks - 0.375) / (looks + 0.25)))


def interval_for(rows: int, accuracy: float) -> Score:
    """The interval that this accuracy would get on so many independent rows."""
    _require(rows >= 1, "The number of rows must be at least 1.")
    _require_accuracies(accuracy)
    return Score(accuracy, *wilson(accuracy, rows))


def rows_to_tell_apart(
    accuracy_a: float, accuracy_b: float, disagreement: float | None = None
) -> int:
    """The rows that a paired comparison at the 5% level needs to find this gap 80% of the time.

    `disagreement` is the share of rows that exactly one of the two models gets right. By default
    they err independently. Real models tend to share their errors, and then need fewer rows.

    >>> rows_to_tell_apart(0.90, 0.91), rows_to_tell_apart(0.90, 0.91, disagreement=0.05)
    (13498, 3923)
    """
    _require_accuracies(accuracy_a, accuracy_b)
    gap, both = abs(accuracy_a - accuracy_b), accuracy_a + accuracy_b
    _require(gap > 1e-9, "No number of rows tells equal accuracies apart. Give two that differ.")
    if disagreement is None:
        disagreement = both - 2 * accuracy_a * accuracy_b
    most = min(both, 2 - both)
    _require(
        gap - 1e-12 <= disagreement <= most + 1e-12,
        f"With these accuracies, the disagreement must lie between {gap:.6g} and {most:.6g}.",
    )
    spread = math.sqrt(max(disagreement - gap**2, 0))
    return math.ceil(
        ((Z_95 * math.sqrt(disagreement) + float(special.ndtri(POWER)) * spread) / gap) ** 2
    )


def _require_accuracies(*accuracies: float) -> None:
    within = all(0 <= accuracy <= 1 for accuracy in accuracies)
    _require(within, "An accuracy must lie between 0 and 1: write 0.9 for 90%.")


def _require(condition: bool, message: str) -> None:
    if not condition:
        raise Refusal(Code.INVALID_REQUEST, message)
