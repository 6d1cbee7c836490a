"""Whether one model is shown to be worse than another, on all rows or on any of many slices."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal

from holdout_service import work
from holdout_service.metrics.arrays import Ints, Predicted, Truth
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
        return Gap(decisive_difference(metric, first, of_a, of_b, tail, to_pass=not among))
    return Gap(None, "b" if of_a else "a" if of_b else "both")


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
