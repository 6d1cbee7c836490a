"""ROC AUC and average precision, which depend only on the order of scores."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from holdout_service.metrics.arrays import Bools, Floats, Ints, Takes, Task
from holdout_service.metrics.definition import SHARE, Better, Metric, metric
from holdout_service.metrics.sample import Measured, Sample, blocks, divide
from holdout_service.metrics.support import needs_two_classes

COLUMNS_AT_ONCE = 16  # one cache line of a float32 row


@dataclass(frozen=True, eq=False, repr=False)
class _Side:
    """The positive or the negative rows, by rising score."""

    scores: Floats
    rows: Ints | None
    weights: Floats | None

    @property
    def total(self) -> float:
        return len(self.scores) if self.weights is None else float(self.weights.sum())

    def weight_before(self, places: Ints) -> Floats | Ints:
        if self.weights is None:
            return places
        return np.concatenate(([0.0], np.cumsum(self.weights)))[places]

    def weighted(self, values: Floats) -> Floats:
        return values if self.weights is None else values * self.weights


class _Curve:
    """Where each positive row stands among the negative ones."""

    def __init__(
        self, chosen: Bools, scores: Floats, weights: Floats | None, anonymous: bool
    ) -> None:
        def side(mask: Bools) -> _Side:
            own = np.compress(mask, scores)
            if anonymous:  # sorting values is several times faster than sorting their indexes
                own.sort()
                return _Side(own, None, None)
            order = np.argsort(own)
            rows = np.flatnonzero(mask)[order]
            return _Side(own[order], rows, None if weights is None else weights[rows])

        self.positives, self.negatives = side(chosen), side(~chosen)
        self.below, self.not_above = _places(self.positives.scores, self.negatives.scores)

    def passed(self, places: Ints, amounts: Floats | None) -> Floats | Ints:
        """For each negative row, the amounts of the positive rows placed before it."""
        steps = np.bincount(places, amounts, minlength=len(self.negatives.scores) + 1)
        return np.cumsum(steps, out=steps)[:-1]

    def result(self, value: float, of_positives: Floats, of_negatives: Floats) -> Measured:
        if self.positives.rows is None:
            return Measured(value, np.concatenate((of_positives, of_negatives)))
        slopes = np.empty(len(of_positives) + len(of_negatives))
        slopes[self.positives.rows], slopes[self.negatives.rows] = of_positives, of_negatives
        return Measured(value, slopes)


def _places(needles: Floats, among: Floats) -> tuple[Ints, Ints]:
    """For each needle, how many of `among` are below it, and how many not above. Both are sorted."""
    below, not_above = np.zeros((2, len(needles)), dtype=np.intp)
    for rows in blocks(len(needles), 16):
        # A short run of needles needs only a short run of the others, which stays in cache.
        block = needles[rows]
        start = np.searchsorted(among, block[0])
        near = among[start : np.searchsorted(among, block[-1], "right")]
        places = np.searchsorted(near, block)
        below[rows] = start + places
        if len(near) and (near.take(places, mode="clip") == block).any():
            places = np.searchsorted(near, block, "right")
        not_above[rows] = start + places
    return below, not_above


def _auc(curve: _Curve) -> Measured:
    positives, negatives = curve.positives, curve.negatives
    pairs = 2 * positives.total * negatives.total  # doubled, so that a tie counts 1 and a win 2
    wins = (negatives.weight_before(curve.below) + negatives.weight_before(curve.not_above)) / pairs
    losses = curve.passed(curve.below, positives.weights)
    losses = (losses + curve.passed(curve.not_above, positives.weights)) / -pairs
    value = float(positives.weighted(wins).sum())
    wins -= value / positives.total
    losses += (1 - value) / negatives.total
    return curve.result(value, wins, losses)


def _average_precision(curve: _Curve) -> Measured:
    positives, negatives = curve.positives, curve.negatives
    first_tied, past_tied = _places(positives.scores, positives.scores)
    found = positives.total - positives.weight_before(first_tied)
    flagged = found + (negatives.total - negatives.weight_before(curve.below))
    precision = divide(found, flagged)
    value = float(positives.weighted(precision).sum()) / positives.total
    stake = positives.weighted(divide(1, flagged))
    lifted = np.cumsum(stake * (1 - precision))[past_tied - 1]
    lowered = curve.passed(curve.below, stake * precision)
    return curve.result(
        value, (precision - value + lifted) / positives.total, -lowered / positives.total
    )


def _binary_curve(sample: Sample) -> _Curve:
    return _Curve(sample.positives, sample.scores(), sample.weights, sample.anonymous)


def _of_positive(area: Callable[[_Curve], Measured], sample: Sample) -> Measured:
    curve = sample.shared(_binary_curve)
    return area(curve) if curve.positives.total and curve.negatives.total else sample.zero()


def _columns(sample: Sample) -> Iterator[tuple[Bools, Floats]]:
    multilabel = sample.truth.task is Task.MULTILABEL
    for start in range(0, sample.scores(slice(1)).shape[1], COLUMNS_AT_ONCE):
        block = sample.scores(columns=slice(start, start + COLUMNS_AT_ONCE))
        for column, scores in enumerate(np.ascontiguousarray(block.T), start):
            yield sample.labels[:, column] if multilabel else sample.labels == column, scores


def _one_against_rest(
    area: Callable[[_Curve], Measured], by_size: bool, sample: Sample
) -> Measured:
    """The mean over the classes that some rows have and some lack."""
    total = shares = 0.0
    slopes, memberships = np.zeros((2, len(sample)))
    for chosen, scores in _columns(sample):
        curve = _Curve(chosen, scores, sample.weights, anonymous=False)
        if not (curve.positives.total and curve.negatives.total):
            continue
        part, share = area(curve), curve.positives.total if by_size else 1
        total += share * part.value
        shares += share
        slopes += share * part.slopes
        if by_size:  # a row's weight also moves its classes' shares
            slopes[chosen] += part.value
            memberships[chosen] += 1
    if not shares:
        return sample.zero()
    return Measured(total / shares, (slopes - memberships * total / shares) / shares)


def _variants(name: str, title: str, area: Callable[[_Curve], Measured]) -> tuple[Metric, ...]:
    define = partial(
        metric, takes=Takes.SCORE, better=Better.HIGHER, bounds=SHARE, check=needs_two_classes
    )
    several = {Task.MULTICLASS, Task.MULTILABEL}
    plain = f"{title}; with several classes, the mean of each against the rest."
    by_size = f"{title} of each class against the rest, averaged by class size."
    return (
        define(name, description=plain, needs_positive=True)(partial(_of_positive, area)),
        define(name, description=plain, tasks=several)(partial(_one_against_rest, area, False)),
        define(f"{name}_weighted", description=by_size, tasks=several)(
            partial(_one_against_rest, area, True)
        ),
    )


METRICS = (
    *_variants("roc_auc", "Area under the ROC curve", _auc),
    *_variants("average_precision", "Average precision", _average_precision),
)
