"""ROC AUC and average precision, which depend only on the order of scores."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from holdout_service.metrics.arrays import Bools, Floats, Ints, Takes
from holdout_service.metrics.definition import SHARE, Better, Metric, Traits, metric
from holdout_service.metrics.sample import Measured, Sample, blocks, divide
from holdout_service.tasks.base.classes.metrics.confusion import needs_two_classes

COLUMNS_AT_ONCE = 16  # one cache line of a float32 row


class _Side:
    """The positive or the negative rows, by rising score."""

    def __init__(
        self, mask: Bools, scores: Floats, weights: Floats | None, anonymous: bool
    ) -> None:
        self.rows: Ints | None = None
        if anonymous:  # sorting values is several times faster than sorting their indexes
            self.scores = _selected(mask, scores)
            self.scores.sort()
        else:
            rows = np.flatnonzero(mask)
            self.rows = rows[np.argsort(scores[rows])]
            self.scores = scores[self.rows]
        self.weights = None if weights is None else weights[self.rows]
        self._before = None if self.weights is None else np.cumsum(np.append(0.0, self.weights))
        self.total = float(len(self.scores) if self._before is None else self._before[-1])

    def weight_before(self, places: Ints) -> Floats | Ints:
        return places if self._before is None else self._before[places]

    def weighted(self, values: Floats) -> Floats:
        return values if self.weights is None else values * self.weights


class Curve:
    """Where each positive row stands among the negative ones."""

    def __init__(
        self, chosen: Bools, scores: Floats, weights: Floats | None, anonymous: bool
    ) -> None:
        self.positives = _Side(chosen, scores, weights, anonymous)
        self.negatives = _Side(~chosen, scores, weights, anonymous)

    def standings(self) -> Iterator[tuple[slice, Ints, Ints]]:
        """For runs of positives, how many negatives are below each, and how many not above."""
        among = self.negatives.scores
        for run in blocks(len(self.positives.scores), 16):
            # A short run of positives spans a short run of negatives, which stays in cache.
            scores = self.positives.scores[run]
            start = np.searchsorted(among, scores[0])
            near = among[start : np.searchsorted(among, scores[-1], "right")]
            below = start + np.searchsorted(near, scores)
            not_above = below.copy()
            tied = np.flatnonzero(among.take(below, mode="clip") == scores)
            not_above[tied] = start + np.searchsorted(near, scores[tied], "right")
            yield run, below, not_above

    def result(self, value: float, influences: Floats) -> Measured:
        """`influences` holds the positives' and then the negatives', each by rising score."""
        if self.positives.rows is None:
            return Measured(value, influences)
        by_row, count = np.empty(len(influences)), len(self.positives.rows)
        by_row[self.positives.rows], by_row[self.negatives.rows] = (
            influences[:count],
            influences[count:],
        )
        return Measured(value, by_row)


def _selected(mask: Bools, values: Floats) -> Floats:
    """`values[mask]`, three times as fast for a mask without a pattern."""
    selected, filled = np.empty(np.count_nonzero(mask), values.dtype), 0
    for rows in blocks(len(mask)):
        block = np.compress(mask[rows], values[rows])
        selected[filled : filled + len(block)] = block
        filled += len(block)
    return selected


def _auc(curve: Curve) -> Measured:
    positives, negatives = curve.positives, curve.negatives
    # One array is filled in place, since fresh memory costs more than the arithmetic does.
    # Its spare last cell takes the positives that are above every negative.
    influences = np.zeros(len(positives.scores) + len(negatives.scores) + 1)
    wins, losses = np.split(influences, [len(positives.scores)])
    for run, below, not_above in curve.standings():
        wins[run] = negatives.weight_before(below) + negatives.weight_before(not_above)
        for places in (below, not_above):
            np.subtract.at(
                losses, places, 1.0 if positives.weights is None else positives.weights[run]
            )
    np.cumsum(losses, out=losses)

    pairs = 2 * positives.total * negatives.total  # doubled, since a tie counted 1 and a win 2
    value = float(positives.weighted(wins).sum()) / pairs
    influences /= pairs
    wins -= value / positives.total
    losses += (1 - value) / negatives.total
    return curve.result(value, influences[:-1])


def _average_precision(curve: Curve) -> Measured:
    positives, negatives = curve.positives, curve.negatives
    below = np.concatenate([below for _, below, _ in curve.standings()])
    found = positives.total - positives.weight_before(
        np.searchsorted(positives.scores, positives.scores)
    )
    flagged = found + (negatives.total - negatives.weight_before(below))
    precision = divide(found, flagged)
    value = float(positives.weighted(precision).sum()) / positives.total

    # A row's weight moves the precision of every positive whose score is not above its own.
    stake = positives.weighted(divide(1, flagged))
    last_tied = np.searchsorted(positives.scores, positives.scores, "right") - 1
    lifts = np.cumsum(stake * (1 - precision))[last_tied]
    drops = np.cumsum(np.bincount(below, stake * precision, len(negatives.scores) + 1))[:-1]
    return curve.result(value, np.append(precision - value + lifts, -drops) / positives.total)


def _columns(sample: Sample) -> Iterator[tuple[Bools, Floats]]:
    are_flags = sample.labels.ndim == 2
    for start in range(0, sample.scores(slice(1)).shape[1], COLUMNS_AT_ONCE):
        block = sample.scores(columns=slice(start, start + COLUMNS_AT_ONCE))
        for column, scores in enumerate(np.ascontiguousarray(block.T), start):
            yield sample.labels[:, column] if are_flags else sample.labels == column, scores


def _one_against_rest(area: Callable[[Curve], Measured], by_size: bool, sample: Sample) -> Measured:
    """The mean over the classes that some rows have and some lack."""
    total = shares = 0.0
    influences, memberships = np.zeros((2, len(sample)))
    for chosen, scores in _columns(sample):
        curve = Curve(chosen, scores, sample.weights, anonymous=False)
        if not (curve.positives.total and curve.negatives.total):
            continue
        part, share = area(curve), curve.positives.total if by_size else 1
        total += share * part.value
        shares += share
        influences += share * part.influences
        if by_size:  # a row's weight also moves its classes' shares
            influences[chosen] += part.value
            memberships[chosen] += 1
    if not shares:
        return sample.zero()
    return Measured(total / shares, (influences - memberships * total / shares) / shares)


AREAS = (
    ("roc_auc", "Area under the ROC curve", _auc),
    ("average_precision", "Average precision", _average_precision),
)
TRAITS = Traits(takes=Takes.SCORE, better=Better.HIGHER, bounds=SHARE, check=needs_two_classes)


def description(title: str) -> str:
    return f"{title}; with several classes, the mean of each against the rest."


def _against_rest() -> Iterator[Metric]:
    for name, title, area in AREAS:
        equally = metric(name, description=description(title), **TRAITS)
        yield equally(partial(_one_against_rest, area, False))
        weighted = f"{title} of each class against the rest, averaged by class size."
        by_size = metric(f"{name}_weighted", description=weighted, **TRAITS)
        yield by_size(partial(_one_against_rest, area, True))


AGAINST_REST = tuple(_against_rest())
