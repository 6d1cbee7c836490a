"""Metrics on forecasts. All but wape and crps score each series, and then average the series.

`Truth.context` has each row's series, and that series' mean absolute and mean squared change over
a season. The predictions have a column for the plain forecast, and one for each of the options'
`quantiles`.
"""

from collections.abc import Iterable

import numpy as np

from holdout_service.metrics.arrays import Bools, Floats, Takes, Truth
from holdout_service.metrics.definition import LOSS, SHARE, Better, Family, Metric, Traits, metric
from holdout_service.metrics.sample import Measured, Sample, divide, dot
from holdout_service.metrics.support import unit_count

SCALED = ("mase", "rmsse")


def _context(truth: Truth) -> Floats:
    assert truth.context is not None
    return truth.context


def _needs_scales(truth: Truth) -> str | None:
    if unit_count(truth.take(np.flatnonzero(_context(truth)[:, 1]))) > 1:
        return None
    return "needs the series' history, over more than a season and with some change between seasons"


def _needs_volume(truth: Truth) -> str | None:
    return None if np.asarray(truth.values).any() else "needs labels that are not all 0"


_ERROR = Traits(takes=Takes.NUMBER, better=Better.LOWER, bounds=LOSS, has_units=True)
_SCALED = Traits(takes=Takes.NUMBER, better=Better.LOWER, bounds=LOSS, check=_needs_scales)
_RELATIVE = Traits(takes=Takes.NUMBER, better=Better.LOWER, bounds=LOSS, check=_needs_volume)


def _over_series(
    sample: Sample, losses: Floats, *, counts: Bools | bool = True, root: bool = False
) -> Measured:
    """Return the mean over series of each one's mean loss, or of its `root`.

    A series weighs as much as its rows do on average, so a longer one counts for no more.
    """
    series = _context(sample.truth)[:, 0].astype(np.intp)
    weights = (np.ones(len(sample)) if sample.weights is None else sample.weights) * counts
    sizes, totals = np.bincount(series), np.bincount(series, weights)
    means, shares = divide(np.bincount(series, weights * losses), totals), divide(totals, sizes)
    if not shares.any():
        return sample.zero()
    scores = np.sqrt(means) if root else means
    value = dot(shares, scores) / shares.sum()
    within = (losses - means[series]) * (divide(0.5, scores)[series] if root else 1)
    influences = ((scores - value)[series] + within) / (sizes * shares.sum())[series]
    return Measured(value, influences * counts)


def _errors(sample: Sample) -> Floats:
    return np.asarray(np.abs(sample.predictions[:, 0] - sample.labels))


def _forecasts(sample: Sample, quantile: float) -> Floats:
    return np.asarray(sample.predictions[:, 1 + sample.truth.options["quantiles"].index(quantile)])


def _pinball_losses(sample: Sample, quantile: float) -> Floats:
    shortfall = sample.labels - _forecasts(sample, quantile)
    return np.asarray(np.maximum(quantile * shortfall, (quantile - 1) * shortfall))


@metric("mase", **_SCALED)
def mase(sample: Sample) -> Measured:
    """Mean absolute error, over that of repeating the last season in the series' history."""
    scales = _context(sample.truth)[:, 1]
    return _over_series(sample, divide(sample.shared(_errors), scales), counts=scales > 0)


@metric("rmsse", **_SCALED)
def rmsse(sample: Sample) -> Measured:
    """Root mean squared error, over that of repeating the last season in the series' history."""
    scales = _context(sample.truth)[:, 2]
    losses = divide(np.square(sample.shared(_errors)), scales)
    return _over_series(sample, losses, counts=scales > 0, root=True)


@metric("wape", **_RELATIVE)
def wape(sample: Sample) -> Measured:
    """All absolute errors over all absolute labels; 0.1 is 10%."""
    return sample.ratio(sample.shared(_errors), np.abs(sample.labels))


@metric("smape", takes=Takes.NUMBER, better=Better.LOWER, bounds=(0, 2))
def smape(sample: Sample) -> Measured:
    """Each series' error relative to the mean size of label and forecast, from 0 to 2."""
    sizes = np.abs(sample.labels) + np.abs(sample.predictions[:, 0])
    return _over_series(sample, divide(2 * sample.shared(_errors), sizes))


@metric("mae", **_ERROR)
def mae(sample: Sample) -> Measured:
    """Each series' mean absolute error."""
    return _over_series(sample, sample.shared(_errors))


@metric("rmse", **_ERROR)
def rmse(sample: Sample) -> Measured:
    """Each series' root mean squared error."""
    return _over_series(sample, np.square(sample.shared(_errors)), root=True)


@metric("crps", **_RELATIVE)
def crps(sample: Sample) -> Measured:
    """Twice the mean pinball loss of the set's quantiles, over the mean absolute label."""
    quantiles = sample.truth.options["of_crps"]
    losses = np.sum([_pinball_losses(sample, quantile) for quantile in quantiles], axis=0)
    return sample.ratio(2 * losses / len(quantiles), np.abs(sample.labels))


def _pinball(name: str, quantile: float) -> Metric:
    @metric(name, **_ERROR)
    def pinball(sample: Sample) -> Measured:
        """Each series' pinball loss of forecasts of a quantile, for any quantile."""
        return _over_series(sample, _pinball_losses(sample, quantile))

    return pinball


def _coverage(name: str, level: float) -> Metric:
    @metric(name, takes=Takes.NUMBER, better=Better.HIGHER, bounds=SHARE)
    def coverage(sample: Sample) -> Measured:
        """The share of labels within a central interval, for any level. It never ranks."""
        low, high = (_forecasts(sample, quantile) for quantile in _ends(level))
        return _over_series(sample, 1.0 * ((low <= sample.labels) & (sample.labels <= high)))

    return coverage


def _ends(level: float) -> tuple[float, float]:
    return round((1 - level) / 2, 9), round((1 + level) / 2, 9)


def quantiles_of(name: str, of_crps: Iterable[float]) -> Iterable[float]:
    """Return the quantiles that a metric scores. By name, since it may be a missing plug-in."""
    stem, _, number = name.partition("@")
    if stem == "pinball":
        return [float(number)]
    return _ends(float(number)) if stem == "coverage" else of_crps if stem == "crps" else ()


def _is_share(number: float) -> bool:
    return 0 < number < 1


METRICS: tuple[Metric | Family, ...] = (
    *(mase, rmsse, wape, smape, mae, rmse, crps),
    Family("pinball@{}", _pinball, (0.9,), "between 0 and 1", _is_share),
    Family("coverage@{}", _coverage, (0.9,), "between 0 and 1", _is_share),
)
ALIASES = {"wape": "wmape nd", "crps": "wql", "pinball@0.5": "pinball"}
REWRITES = ((r"^(pinball|quantile)(_loss)?", "pinball"), (r"^(pinball|coverage)_(?=\d)", r"\1@"))
