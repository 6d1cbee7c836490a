"""Rounding to a test set's digits. `resolution` decides where a look must be coarser still."""

import math
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Annotated

from pydantic import Field

from holdout_service.metrics.definition import Metric
from holdout_service.metrics.intervals import Estimate


@dataclass(frozen=True)
class Score:
    """A value with its 95% interval, as it may be shown."""

    value: float
    low: float
    high: float
    step: Annotated[
        float | None,
        Field(
            exclude_if=lambda step: step is None,
            description="What the value is rounded to, where that follows its noise.",
        ),
    ] = None

    def stored(self) -> dict[str, float]:
        return {key: number for key, number in vars(self).items() if number is not None}


def default_digits(rows: int) -> int:
    if rows <= 10_000:
        return 3
    return 4 if rows <= 1_000_000 else 5


def rounded(estimate: Estimate, metric: Metric, digits: int | None) -> Score:
    """The value on its step, and the bounds rounded outward on that step. None keeps all digits."""
    return inside_bounds(on_digits(estimate, metric, digits), metric)


def inside_bounds(score: Score, metric: Metric) -> Score:
    floor, ceiling = map(float, metric.bounds)
    return replace(score, low=max(score.low, floor), high=min(score.high, ceiling))


def on_digits(estimate: Estimate, metric: Metric, digits: int | None) -> Score:
    if digits is None:
        return Score(estimate.value, estimate.low, estimate.high)
    size = estimate.value or estimate.high - estimate.low
    step = digit_step(size, metric, digits)
    value = round(as_decimal(estimate.value) / step) * step
    # 9.9996 becomes 10.00, and bounds on the finer step would show that it came from below.
    step = digit_step(float(value) or size, metric, digits)
    return outward(value, as_decimal(estimate.low), as_decimal(estimate.high), step)


def rounded_difference(
    estimate: Estimate, a: Score, b: Score, metric: Metric, digits: int | None
) -> Score:
    """The difference of two released scores, with the paired margin in whole steps around it.

    Bounds rounded from the exact difference would give away its next digit.
    """
    if digits is None:
        return Score(a.value - b.value, estimate.low, estimate.high)
    margin = max(estimate.high - estimate.value, estimate.value - estimate.low)
    step = digit_step(max(abs(a.value), abs(b.value)) or margin, metric, digits)
    value = as_decimal(a.value) - as_decimal(b.value)
    # At least one step, which is as much as the rounding itself can have moved the difference.
    reach = (
        max(1, math.ceil(as_decimal(margin) / step)) * step if a.value or b.value or margin else 0
    )
    if a.step or b.step:
        coarser = max(step, as_decimal(a.step or 0), as_decimal(b.step or 0))
        # Off the coarser grid, the two roundings can have moved the difference one step more.
        reach = (_few_steps(as_decimal(margin) / coarser) + bool(value % coarser)) * coarser
    span = as_decimal(metric.bounds[1] - metric.bounds[0])
    return outward(value, max(value - reach, -span), min(value + reach, span), step)


def _few_steps(needed: Decimal) -> int:
    """Enough steps, on a scale that rises by quarters, since a margin tells of labels too."""
    steps = 1
    while steps < needed:
        steps += max(1, steps // 4)
    return steps


def digit_step(size: float, metric: Metric, digits: int) -> Decimal:
    """digits + 1 significant digits, and without units at most `digits` decimals."""
    exponent = as_decimal(size).adjusted() - digits
    if not metric.has_units:
        percent = metric.bounds == (0, 100)  # 27.3 of 100 says as much as 0.273 of 1
        exponent = max(exponent, (2 if percent else 0) - digits)
    return Decimal(1).scaleb(exponent)


def outward(value: Decimal, low: Decimal, high: Decimal, step: Decimal) -> Score:
    low, high = math.floor(low / step) * step, math.ceil(high / step) * step
    return Score(float(value), float(low), float(high))


def as_decimal(number: float) -> Decimal:
    """The shortest decimal that gives this float, so that 0.3 is not rounded down to 0.299."""
    return Decimal(repr(float(number)))
