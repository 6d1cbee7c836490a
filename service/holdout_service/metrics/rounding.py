"""Rounding for release. Each digit of a score is information about the labels."""

import math
from dataclasses import dataclass
from decimal import Decimal

from holdout_service.metrics.definition import Metric
from holdout_service.metrics.intervals import Estimate


@dataclass(frozen=True)
class Score:
    """A value with its 95% interval, as it may be shown."""

    value: float
    low: float
    high: float


def default_digits(rows: int) -> int:
    if rows <= 10_000:
        return 3
    return 4 if rows <= 1_000_000 else 5


def rounded(estimate: Estimate, metric: Metric, digits: int | None) -> Score:
    """The value on its step, and the bounds rounded outward on that step. None keeps all digits."""
    if digits is None:
        return Score(estimate.value, estimate.low, estimate.high)
    size = estimate.value or estimate.high - estimate.low
    step = _step(size, metric, digits)
    value = round(_decimal(estimate.value) / step) * step
    # 9.9996 becomes 10.00, and bounds on the finer step would show that it came from below.
    step = _step(float(value) or size, metric, digits)
    return _outward(value, _decimal(estimate.low), _decimal(estimate.high), step)


def rounded_difference(
    estimate: Estimate, a: Score, b: Score, metric: Metric, digits: int | None
) -> Score:
    """The difference of two released scores, with the paired margin in whole steps around it.

    Bounds rounded from the exact difference would give away its next digit.
    """
    if digits is None:
        return Score(a.value - b.value, estimate.low, estimate.high)
    margin = max(estimate.high - estimate.value, estimate.value - estimate.low)
    step = _step(max(abs(a.value), abs(b.value)) or margin, metric, digits)
    value = _decimal(a.value) - _decimal(b.value)
    # At least one step, which is as much as the rounding itself can have moved the difference.
    reach = max(1, math.ceil(_decimal(margin) / step)) * step if a.value or b.value or margin else 0
    span = _decimal(metric.bounds[1] - metric.bounds[0])
    return _outward(value, max(value - reach, -span), min(value + reach, span), step)


def _step(size: float, metric: Metric, digits: int) -> Decimal:
    """digits + 1 significant digits, and without units at most `digits` decimals."""
    exponent = _decimal(size).adjusted() - digits
    if not metric.has_units:
        percent = metric.bounds == (0, 100)  # 27.3 of 100 says as much as 0.273 of 1
        exponent = max(exponent, (2 if percent else 0) - digits)
    return Decimal(1).scaleb(exponent)


def _outward(value: Decimal, low: Decimal, high: Decimal, step: Decimal) -> Score:
    low, high = math.floor(low / step) * step, math.ceil(high / step) * step
    return Score(float(value), float(low), float(high))


def _decimal(number: float) -> Decimal:
    """The shortest decimal that gives this float, so that 0.3 is not rounded down to 0.299."""
    return Decimal(repr(float(number)))
