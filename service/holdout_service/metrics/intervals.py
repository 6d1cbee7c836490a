"""From influences or replicates to a 95% interval, as docs/reference/statistics.md says."""

import math
from dataclasses import dataclass, replace

import numpy as np

from holdout_service.lazy import special
from holdout_service.metrics.arrays import Floats, Takes
from holdout_service.metrics.definition import CORRELATION, Better, Bounds, Metric
from holdout_service.metrics.sample import Measured, Resampled, Result, Sample, blocks, dot
from holdout_service.metrics.support import unit_count
from holdout_service.metrics.task import rarest_class

Z_95 = 1.959963984540054  # the normal quantile at 0.975
UNSEEN_ROWS = 3.69  # −ln 0.025: the most events to expect where none was seen
ROUNDING_NOISE = 1e-13  # a standard error this small, relative to the value, is really 0

# Set by the simulations in tests/metrics/test_coverage.py.
TAIL_WEIGHT = 1.4
LEAST_BY_CHANCE = 1.5  # a correlation's margin, in the standard errors of normal data
HEAVIEST_TAIL = 0.8  # Hill's index; at 1 the mean would be infinite

_WIDEST = 1e150  # in place of infinity, which JSON lacks
_LIMITED = (Takes.CLASS, Takes.PROBABILITY)


@dataclass(frozen=True)
class Spread:
    """How far an interval reaches, before it is bent to fit the metric's range."""

    margin: float
    freedom: float  # the degrees of freedom behind the margin
    miss: float = 0.0  # the least reach on the worse side, whatever the predictions
    bias: float = 0.0  # how much lower the lower bound is, for a value that few rows raise

    def around(self, value: float, metric: Metric) -> Bounds:
        low = high = value
        if metric.bounds[0] < value < metric.bounds[1]:
            low, high = _transformed(value, self.margin, metric.bounds)
        if metric.better is Better.LOWER:
            high = max(high, value + self.miss)
        else:
            low = min(low, value - self.miss)
        return _inside(metric.bounds, value, low - self.bias, high)


@dataclass(frozen=True)
class Estimate:
    """An unrounded value with its 95% interval. It stays in the vault."""

    value: float
    low: float
    high: float
    se: float
    spread: Spread | None = None  # None where the bounds follow from the value


@dataclass(frozen=True)
class _Noise:
    se: float
    freedom: float
    units: int
    effective_units: float  # fewer where the units' weights differ

    @property
    def margin(self) -> float:
        return self.se and float(special.stdtrit(self.freedom, 0.975)) * self.se


def estimate(metric: Metric, sample: Sample, measured: Result, *, plain: bool = False) -> Estimate:
    """Return the value with its interval. `plain` gives the t interval of method 1."""
    floor, ceiling = metric.bounds
    value = float(min(max(measured.value, floor), ceiling))
    if isinstance(measured, Resampled):
        influence, noise = None, _resampled_noise(sample, measured.replicates, abs(value))
    else:
        influence = _unit_influence(sample, measured.influences)
        noise = _noise(metric, sample, influence, measured.repeats, abs(value), plain=plain)
    margin = noise.margin if floor < value < ceiling else 0.0

    spread = None
    if metric.counts_hits and sample.anonymous:
        low, high = wilson(value, len(sample))
        if margin:
            spread = Spread(_wilson_margin(value * (1 - value), len(sample), Z_95), noise.freedom)
    elif not margin and _is_bounded(metric):
        rarest = rarest_class(sample.truth) if plain else sample.shared(_rarest_units)
        low, high = _without_spread(value, min(rarest, noise.units), metric.bounds)
    elif plain:
        low, high = Spread(margin, noise.freedom).around(value, metric)
    else:
        if metric.takes == Takes.NUMBER and metric.bounds == CORRELATION:
            # Where a few predictions stand out, their rows alone set the value and hide its noise.
            margin = max(margin, LEAST_BY_CHANCE * (1 - value**2) / math.sqrt(len(sample)))
        elif _is_bounded(metric):
            margin = min(margin, _widest_margin(metric, sample, value, noise))
        elif margin and influence is not None and metric.takes not in _LIMITED:
            # Only predictions that have no limits can be wrong by any amount.
            margin = math.hypot(margin, _unseen_tail(metric, influence))
        bias = measured.bias if isinstance(measured, Measured) else 0.0
        spread = Spread(margin, noise.freedom, _unseen_miss(metric, sample, noise), bias)
        low, high = spread.around(value, metric)
    if spread and influence is None:
        # Replicates do not show how few rows carry the margin, so it is released as if one did.
        spread = replace(spread, freedom=1)
    return Estimate(value, *_inside(metric.bounds, value, low, high), noise.se, spread)


def difference(metric: Metric, sample: Sample, a: Result, b: Result) -> Estimate:
    """The paired difference a − b, from influences that are in the rows' order."""
    gap, (noise, _) = float(a.value - b.value), _paired_noise(metric, sample, a, b)
    floor, ceiling = metric.bounds
    span, margin = float(ceiling - floor), noise.margin
    if not noise.se and math.isfinite(span):
        units = min(sample.shared(_rarest_units), noise.units)
        margin = _full_scale(metric.bounds) * UNSEEN_ROWS / units
    return Estimate(gap, max(gap - margin, -span), min(gap + margin, span), noise.se)


def decisive_difference(
    metric: Metric, sample: Sample, a: Result, b: Result, tail: float, *, to_pass: bool
) -> Estimate:
    """The difference a − b, with bounds that each miss at most `tail` of the time.

    Where two models differ on few rows, a set that happens to hold fewer also shows less noise, so
    a t interval errs on one side. A model passes on what the rows do not show, so `to_pass` allows
    for such rows on both sides. A slice fails on what they do show, and needs only their skew,
    unless one unseen row could outweigh them all.
    """
    gap, (noise, influence) = float(a.value - b.value), _paired_noise(metric, sample, a, b)
    if abs(gap) <= ROUNDING_NOISE * max(abs(a.value), abs(b.value)):
        gap = 0.0
    se, freedom, units = noise.se, noise.freedom, noise.effective_units
    if metric.takes == Takes.SCORE or not (se or metric.counts_hits):
        # A curve's noise is that of its rarest class, which a slice may hold only once or twice.
        curves = max(1, sample.truth.task.curve_count(sample.truth)) if se else 1
        rare = min(units, curves * sample.shared(_rarest_units))
        se, freedom = se * math.sqrt(rare / max(rare - 1, 1)), min(freedom, rare - 1)
        units = units if se else rare
    least = se and (-float(special.stdtrit(freedom, tail)) * se if freedom > 0 else math.inf)
    if _is_bounded(metric) and (to_pass or not se):
        least = max(least, _full_scale(metric.bounds) * -math.log(tail) / units)

    def reach(side: int) -> float:
        """A score interval: moving the gap by d takes d/size more units, each with its noise."""
        if not se or influence is None:
            return least
        shares = side * influence / noise.se
        if to_pass or not _is_bounded(metric):
            shares = np.abs(shares)
        size = noise.se * dot(shares, shares * shares) / dot(shares, shares)
        z = -float(special.ndtri(tail))
        return max(least, z**2 * size / 2 + math.hypot(z**2 * size / 2, z * se))

    span = min(float(metric.bounds[1] - metric.bounds[0]), _WIDEST)
    return Estimate(gap, max(gap - reach(-1), -span), min(gap + reach(1), span), noise.se)


def _paired_noise(
    metric: Metric, sample: Sample, a: Result, b: Result
) -> tuple[_Noise, Floats | None]:
    size = max(abs(a.value), abs(b.value))
    if isinstance(a, Measured) and isinstance(b, Measured):
        influence = _unit_influence(sample, a.influences - b.influences)
        return _noise(metric, sample, influence, None, size), influence
    return _resampled_noise(sample, np.subtract(replicates_of(a), replicates_of(b)), size), None


def wilson(share: float, rows: int) -> Bounds:
    """Wilson's 95% interval for a share of rows.

    >>> [round(bound, 4) for bound in wilson(0.9, 100)]
    [0.8256, 0.9448]
    """
    pull = Z_95**2 / rows
    centre = (share + pull / 2) / (1 + pull)
    margin = math.sqrt(pull * share * (1 - share) + pull**2 / 4) / (1 + pull)
    return (centre - margin if share > 0 else 0.0), (centre + margin if share < 1 else 1.0)


def _noise(
    metric: Metric,
    sample: Sample,
    influence: Floats,
    repeats: Floats | None,
    size: float,
    *,
    plain: bool = False,
) -> _Noise:
    units = len(sample) if sample.truth.groups is None else len(influence)
    effective = float(units)
    if not plain and units > 1 and (shares := sample.shared(_unit_shares)) is not None:
        # A heavy unit pulls the value towards itself, which hides part of its own influence.
        influence = influence * np.sqrt((1 - 1 / units) / np.maximum(1 - shares, ROUNDING_NOISE))
        effective = max(2.0, 1 / dot(shares, shares))
    squares = dot(influence, influence if repeats is None else influence * repeats)
    if _is_bounded(metric):
        size = _full_scale(metric.bounds)
    if units < 2 or math.sqrt(squares) <= ROUNDING_NOISE * size:
        return _Noise(0.0, effective - 1, units, effective)

    # Σu⁴/S², from shares of S so that no fourth power overflows.
    concentration = 0.0
    for rows in blocks(len(influence)):
        share = np.square(influence[rows]) / squares
        concentration += dot(share, share if repeats is None else share * repeats[rows])
    excess = concentration - 1 / units
    freedom = min(effective - 1, 2 / excess) if excess > 0 else effective - 1
    return _Noise(math.sqrt(squares * units / (units - 1)), freedom, units, effective)


def _resampled_noise(sample: Sample, replicates: Floats, size: float) -> _Noise:
    units, shares = unit_count(sample.truth), sample.shared(_unit_shares)
    effective = float(units) if shares is None else max(2.0, 1 / dot(shares, shares))
    defined = replicates[~np.isnan(replicates)]
    se = 0.0
    if units > 1 and len(defined) > 1:
        se = float(defined.std(ddof=1)) * math.sqrt(effective / (effective - 1))
    return _Noise(se if se > ROUNDING_NOISE * size else 0.0, effective - 1, units, effective)


def replicates_of(result: Result) -> Floats | float:
    """Return the replicates. A result without noise, as for 0/0, is the same on all of them."""
    return result.replicates if isinstance(result, Resampled) else result.value


def _unit_influence(sample: Sample, influences: Floats) -> Floats:
    return _by_unit(sample, influences if sample.weights is None else influences * sample.weights)


def _unit_shares(sample: Sample) -> Floats | None:
    """Each unit's share of the total weight, or None where all are plain rows."""
    if sample.weights is None and sample.truth.groups is None:
        return None
    weights = np.ones(len(sample)) if sample.weights is None else sample.weights
    return _by_unit(sample, weights) / len(sample)


def _by_unit(sample: Sample, amounts: Floats) -> Floats:
    groups = sample.truth.groups
    if groups is None:
        return amounts
    return np.asarray(np.bincount(groups, amounts)[np.bincount(groups) > 0], dtype=np.float64)


def _unseen_tail(metric: Metric, influence: Floats) -> float:
    """The loss that lies beyond the worst unit, from Hill's estimate of the tail."""
    units = len(influence)
    count = min(max(5, int(0.7 * math.sqrt(units))), units // 2)
    if metric.better is Better.LOWER:
        worst = np.partition(influence, -count - 1)[-count - 1 :]
    else:
        worst = -np.partition(influence, count)[count::-1]
    # Influences are losses less their mean, and Hill's estimate needs about the losses back.
    worst = worst + sum(np.abs(influence[rows]).sum() for rows in blocks(units)) / units
    if (start := float(worst[0])) <= 0:
        return 0.0
    index = float(np.log(worst[1:] / start).mean()) * (1 + 1 / math.sqrt(count))
    index = min(index, HEAVIEST_TAIL)
    return TAIL_WEIGHT * start * math.pow(count, index) * index / (1 - index)


def _unseen_miss(metric: Metric, sample: Sample, noise: _Noise) -> float:
    """What the hard rows would cost that a good model's test set may happen to lack."""
    # Wilson's interval sees to this for classes, and a miss has no known size for numbers.
    if metric.takes in (Takes.CLASS, Takes.NUMBER) or metric.has_units:
        return 0.0
    rows = noise.effective_units
    if metric.takes == Takes.SCORE:  # A curve gives a rare class as much say as any other.
        curves = sample.truth.task.curve_count(sample.truth)
        rows = min(rows, max(1, curves) * sample.shared(_rarest_units))
    # A coin flip costs a quarter in the Brier score, and a little under 1 in the log loss.
    cost = _full_scale(metric.bounds) / 4 if _is_bounded(metric) else 1
    return UNSEEN_ROWS * cost / rows


def _widest_margin(metric: Metric, sample: Sample, value: float, noise: _Noise) -> float:
    """Return Wilson's margin for rows that are each wholly right or wholly wrong.

    No bounded score varies more than they do, however few rows carry its noise.
    """
    floor, ceiling = metric.bounds
    span = ceiling - floor
    variance = (value - floor) * (ceiling - value) / span**2
    like_rows = variance / (noise.se / span) ** 2
    rows = min(sample.shared(_rarest_units), noise.effective_units, like_rows)
    t = float(special.stdtrit(noise.effective_units - 1, 0.975))
    return span * _wilson_margin(variance, rows, t)


def _wilson_margin(variance: float, rows: float, quantile: float) -> float:
    """The margin that gives Wilson's interval, which is symmetric on the special.logit scale."""
    return 2 * math.asinh(quantile / (2 * math.sqrt(rows * variance))) * variance


def _inside(bounds: Bounds, value: float, low: float, high: float) -> Bounds:
    """Clamp bounds that floating point has put outside the range, or past the value."""
    return float(max(bounds[0], min(low, value))), float(min(bounds[1], max(high, value)))


def _transformed(value: float, margin: float, bounds: Bounds) -> Bounds:
    """value ± margin, taken on a scale that has no bounds."""
    floor, ceiling = bounds
    if math.isfinite(span := ceiling - floor):
        # On [−1, 1] this special.logit is twice atanh, which gives the same interval.
        share = (value - floor) / span
        reach = margin * span / (value - floor) / (ceiling - value)
        low, high = floor + span * special.expit(special.logit(share) + np.array([-reach, reach]))
        return low, high
    if math.isfinite(floor):
        factor = math.exp(min(margin / (value - floor), 100))
        return floor + (value - floor) / factor, floor + (value - floor) * factor
    if math.isfinite(ceiling):
        low, high = _transformed(-value, margin, (-ceiling, math.inf))
        return -high, -low
    return value - margin, value + margin


def _without_spread(value: float, rows: int, bounds: Bounds) -> Bounds:
    """Return Wilson's interval for rows that all agree, which other rows need not do."""
    floor, ceiling = bounds
    if floor != -ceiling:
        low, high = wilson((value - floor) / (ceiling - floor), rows)
        return floor + low * (ceiling - floor), floor + high * (ceiling - floor)
    low, high = (ceiling * bound for bound in wilson(abs(value) / ceiling, rows))
    if abs(value) <= ROUNDING_NOISE:
        return -high, high
    return (low, high) if value > 0 else (-high, -low)


def _rarest_units(sample: Sample) -> int:
    return sample.truth.task.rarest_units(sample.truth)


def _is_bounded(metric: Metric) -> bool:
    return math.isfinite(metric.bounds[1] - metric.bounds[0])


def _full_scale(bounds: Bounds) -> float:
    return max(abs(bounds[0]), abs(bounds[1]))
