"""Whether one model is shown to be worse than another, on all rows or on any of many slices."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import polars as pl

from holdout_service import work
from holdout_service.lazy import special
from holdout_service.metrics.arrays import Ints, Predicted, Takes, Truth
from holdout_service.metrics.definition import Better, Metric
from holdout_service.metrics.intervals import Z_95, Estimate, decisive_difference
from holdout_service.metrics.rounding import Score
from holdout_service.metrics.sample import Sample
from holdout_service.metrics.scoring import measure, reserve_memory
from holdout_service.metrics.support import unsupported

Verdict = Literal["pass", "fail", "unclear"]
SliceKey = tuple[str, str]  # a column and one of its values

TAIL = 0.025  # the chance that an interval misses on one side
_Z_80 = 0.8416212335729143  # the normal quantile at 0.8
_SWAPS = 64


@dataclass(frozen=True)
class Gap:
    """The difference a − b. Where the metric has no value for a side, that is `failed` instead."""

    difference: Estimate | None
    failed: Literal["a", "b", "both"] | None = None

    def reversed(self) -> "Gap":
        """The difference b − a."""
        if found := self.difference:
            return Gap(Estimate(-found.value, -found.high, -found.low, found.se))
        return Gap(None, "b" if self.failed == "a" else "a" if self.failed == "b" else "both")


def gap(metric: Metric, truth: Truth, a: Predicted, b: Predicted, among: int = 0) -> Gap:
    """The gap on all rows, or on one of `among` slices, whose intervals then hold at once."""
    reserve_memory([metric], truth, a, b)
    first = Sample(truth, a, paired=True)
    of_a, of_b = measure(metric, first), measure(metric, Sample(truth, b, paired=True))
    if of_a and of_b:
        tail = TAIL / max(among, 1)  # Bonferroni
        found = decisive_difference(metric, first, of_a, of_b, tail, to_pass=not among)
        is_by_class = metric.takes == Takes.CLASS and not metric.counts_hits
        if is_by_class and not (among and found.low <= 0 <= found.high):
            reach = -float(special.stdtrit(_SWAPS, tail)) * _swapped_noise(metric, truth, a, b)
            if not among:  # It must not pass on rows of a rare class that happen to be missing.
                reach = max(reach, -math.log(tail) * _cost_of_a_rare_miss(metric, truth))
            span = metric.bounds[1] - metric.bounds[0]
            low, high = max(found.value - reach, -span), min(found.value + reach, span)
            found = replace(found, low=min(found.low, low), high=max(found.high, high))
        return Gap(found)
    return Gap(None, "b" if of_a else "a" if of_b else "both")


def _swapped_noise(metric: Metric, truth: Truth, a: Predicted, b: Predicted) -> float:
    """The gap's standard error if each unit's two predictions had been dealt out by a coin.

    Influences miss it where a class has a row or two: its recall of 0 or 1 shows no noise at all.
    """
    join: Any = pl.concat if isinstance(a.values, pl.Series) else np.concatenate
    both, rows = Predicted(join([a.values, b.values])), np.arange(len(truth))
    units = rows if truth.groups is None else np.unique(truth.groups, return_inverse=True)[1]
    coins, squares = np.random.default_rng(0), 0.0
    for _ in range(_SWAPS):
        work.checkpoint()
        swapped = coins.integers(2, size=len(rows))[units]
        sides = (both.take(rows + len(rows) * side) for side in (swapped, 1 - swapped))
        first, second = (measure(metric, Sample(truth, side)) for side in sides)
        squares += (first.value - second.value) ** 2 if first and second else 0
    return math.sqrt(squares / _SWAPS)


def _cost_of_a_rare_miss(metric: Metric, truth: Truth) -> float:
    """What a perfect model loses by taking one row of the rarest class for the commonest."""
    labels = truth.values
    if isinstance(labels, pl.Series) or labels.ndim > 1:
        return 0.0
    classes, firsts, counts = np.unique(labels, return_index=True, return_counts=True)
    order, missed = np.argsort(counts, kind="stable"), labels.copy()
    missed[firsts[order[0]]] = classes[order[-1]]
    best, found = (measure(metric, Sample(truth, Predicted(each))) for each in (labels, missed))
    return abs(best.value - found.value) if best and found else 0.0


def slice_gaps(
    metric: Metric, truth: Truth, a: Predicted, b: Predicted, slices: Mapping[SliceKey, Ints]
) -> dict[SliceKey, Gap]:
    """The gap in each slice whose labels support the metric."""
    usable = {
        key: rows for key, rows in slices.items() if not unsupported(metric, truth.take(rows))
    }
    gaps = {}
    for key, rows in usable.items():
        work.checkpoint()
        gaps[key] = gap(metric, truth.take(rows), a.take(rows), b.take(rows), among=len(usable))
    return gaps


def worse_by(amount: float, metric: Metric) -> float:
    """The difference a − b at which a is worse than b by this amount."""
    return -amount if metric.better is Better.HIGHER else amount


def judge(interval: Estimate | Score, limit: float, better: Better) -> Verdict:
    """Pass an interval that lies on the limit's good side, and fail one that lies beyond it.

    >>> [judge(Score(0.85, 0.8, 0.9), limit, Better.HIGHER) for limit in (0.8, 0.9, 0.91)]
    ['pass', 'unclear', 'fail']
    """
    if better is Better.HIGHER:
        return "pass" if interval.low >= limit else "fail" if interval.high < limit else "unclear"
    return "pass" if interval.high <= limit else "fail" if interval.low > limit else "unclear"


def judge_gap(found: Gap, margin: float, metric: Metric) -> Verdict:
    """Whether a is no worse than b by more than the margin. Having no value is worse than any."""
    if found.difference is None:
        return "fail" if found.failed == "a" else "unclear"
    return judge(found.difference, worse_by(margin, metric), metric.better)


def clearest_failure(
    gaps: Mapping[SliceKey, Gap], margin: float, metric: Metric
) -> SliceKey | None:
    """Of the slices on which a is shown to be worse than b, the one with the worst best case."""

    def least_loss(key: SliceKey) -> float:
        if (difference := gaps[key].difference) is None:
            return math.inf
        return -difference.high if metric.better is Better.HIGHER else difference.low

    failing = [key for key, found in gaps.items() if judge_gap(found, margin, metric) == "fail"]
    return max(failing, key=least_loss, default=None)


def agreeing(shown: Score, verdict: Verdict, limit: float, better: Better) -> Score:
    """Move a bound that rounding carried over the limit back to it. The verdict tells as much.

    >>> agreeing(Score(0.0, -0.011, 0.011), "pass", -0.01, Better.HIGHER).low
    -0.01
    """
    if verdict == "unclear":
        return replace(shown, low=min(shown.low, limit), high=max(shown.high, limit))
    keep = max if (verdict == "pass") == (better is Better.HIGHER) else min
    value, low, high = (keep(number, limit) for number in (shown.value, shown.low, shown.high))
    return replace(shown, value=value, low=low, high=high)


def rows_to_settle(interval: Score, limit: float, rows: int) -> int | None:
    """The rows on which an interval would clear the limit 80% of the time, if its value is true.

    None if the value is the limit. Pass a released interval, or the count tells further digits.

    >>> rows_to_settle(Score(0.0, -0.02, 0.02), -0.01, 1000)
    8200
    """
    if math.isclose(interval.value, limit, rel_tol=1e-9):
        return None
    reach = (
        interval.value - interval.low if limit < interval.value else interval.high - interval.value
    )
    needed = rows * (reach / (interval.value - limit) * (Z_95 + _Z_80) / Z_95) ** 2
    return int(float(f"{needed:.2g}"))
