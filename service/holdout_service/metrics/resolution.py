"""Rounding that follows a score's own noise, so that a look tells a few bits whatever the file.

A submitter who chooses how much each row counts can make any fixed number of digits spell out
labels. But whatever the labels can move, the margin measures. So a value that is cut to a fraction
of its margin has few outcomes, and so has a margin that is cut to a few levels. The bounds are
then worked out from those two alone. tests/metrics/test_leakage.py measures the rest.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from decimal import Decimal
from enum import Enum, auto
from typing import NamedTuple

from holdout_service.metrics.arrays import Takes, Truth
from holdout_service.metrics.definition import Metric
from holdout_service.metrics.intervals import Estimate
from holdout_service.metrics.rounding import (
    Score,
    as_decimal,
    digit_step,
    inside_bounds,
    outward,
    rounded,
)

METHOD = 2  # of intervals and rounding. The log names it, so that a score can be recomputed.


class _Grain(Enum):
    DIGITS = auto()  # no row can be made to count for much more than another
    FINE = auto()
    COARSE = auto()


class _Band(NamedTuple):
    """The fewer rows carry a margin, the more it tells of them, and the fewer levels it gets."""

    below: float  # degrees of freedom
    levels: float  # of the margin, in a factor of ten
    steps: float  # of the value, in one margin, at most


_FINE = (_Band(6, 2.5, 6), _Band(24, 5, 6), _Band(150, 10, 7), _Band(math.inf, 20, 8))
_COARSE = (_Band(24, 2.5, 2), _Band(150, 5, 2), _Band(math.inf, 10, 2))


def released(
    estimates: Mapping[str, Estimate],
    metrics: Sequence[Metric],
    truth: Truth,
    digits: int | None,
    *,
    of_slice: bool = False,
) -> dict[str, Score]:
    """A look's scores as they may leave the vault. None for `digits` keeps them exact.

    Only the first loss is fine, and only on all rows, or each further loss and slice would tell
    as much again.
    """
    losses = [metric for metric in metrics if is_loss(metric)]

    def grain(metric: Metric) -> _Grain:
        if not is_loss(metric):
            return _Grain.DIGITS
        return _Grain.FINE if metric is losses[0] and not of_slice else _Grain.COARSE

    return {
        metric.name: _cut(estimates[metric.name], metric, truth, digits, grain(metric))
        for metric in metrics
        if metric.name in estimates
    }


def is_loss(metric: Metric) -> bool:
    """Whether the size of a prediction sets how much its row counts, as a rank cannot."""
    if metric.takes not in tuple(Takes):  # Of a task's own word, the worst must be assumed.
        return not metric.counts_hits
    is_unbounded_score = metric.takes == Takes.SCORE and math.isinf(
        metric.bounds[1] - metric.bounds[0]
    )
    return metric.takes in (Takes.PROBABILITY, Takes.NUMBER, Takes.SAMPLES) or is_unbounded_score


def _cut(
    estimate: Estimate, metric: Metric, truth: Truth, digits: int | None, grain: _Grain
) -> Score:
    spread = estimate.spread
    # Groups make even a count's bounds depend on which rows are right.
    is_plain_count = grain is _Grain.DIGITS and truth.groups is None
    if digits is None or is_plain_count or spread is None or not spread.margin:
        return rounded(estimate, metric, digits)

    bands = _COARSE if grain is _Grain.COARSE else _FINE
    band = next(band for band in bands if spread.freedom < band.below)
    margin = 10 ** (round(math.log10(spread.margin) * band.levels) / band.levels)

    floor, ceiling = metric.bounds
    # Within its distance from the range's ends, so that no score is rounded to a perfect one.
    room = min(estimate.value - floor, ceiling - estimate.value)
    wanted = _round_step(min(margin / band.steps, room / 2.5))
    if grain is _Grain.DIGITS:
        wanted = Decimal(0)
    step = max(wanted, digit_step(estimate.value or margin, metric, digits))
    value = round(as_decimal(estimate.value) / step) * step

    # The rounding is an error of its own, which the interval must hold too.
    spread = replace(spread, margin=math.hypot(margin, wanted))
    centre = min(max(float(value), floor + float(step) / 2), ceiling - float(step) / 2)
    low, high = map(as_decimal, spread.around(centre, metric))
    last_digit = max(
        Decimal(1).scaleb(as_decimal(margin / 20).adjusted()),
        digit_step(float(value) or margin, metric, digits),
    )
    score = outward(value, min(low, value), max(high, value), min(last_digit, step))
    return replace(inside_bounds(score, metric), step=float(step))


def _round_step(least: float) -> Decimal:
    """The smallest of 1, 2 or 5 times a power of ten that is at least this.

    >>> float(_round_step(0.0031)), float(_round_step(20)), float(_round_step(51))
    (0.005, 20.0, 100.0)
    """
    size = as_decimal(float(f"{least:.9g}"))  # Processors differ in a power's last bit.
    return min(step for n in (1, 2, 5, 10) if (step := Decimal(n).scaleb(size.adjusted())) >= size)
