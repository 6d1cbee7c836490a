"""Metrics on numbers. With several targets, each is scored alone and the scores are averaged."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import wraps

import numpy as np

from holdout_service.messages import Note
from holdout_service.metrics.arrays import Floats, Ints, Predicted, Takes, Truth
from holdout_service.metrics.definition import (
    CORRELATION,
    LOSS,
    Better,
    Family,
    Measure,
    Metric,
    Traits,
    mean_of_rows,
    metric,
)
from holdout_service.metrics.sample import Measured, Result, Sample, divide

SMALLEST_RANGE = 1e-30  # a smaller spread of labels could make R² overflow
EPSILON = 2.0**-52

_CONSTANT = Note(
    "constant_predictions", "A target's predictions are all equal, so its correlation counts as 0."
)


def _needs_spread(truth: Truth) -> str | None:
    varied = (np.ptp(np.asarray(truth.values), axis=0) > SMALLEST_RANGE).all()
    return None if varied else "needs labels that differ from row to row"


def _needs_divisors(truth: Truth) -> str | None:
    usable = np.asarray(truth.values).all()
    return None if usable else "divides by each label, which these do not allow: use smape or mae"


def _needs_logarithms(truth: Truth) -> str | None:
    usable = (np.asarray(truth.values) >= 0).all()
    return None if usable else "is for labels that are never negative: use rmse"


_ERROR = Traits(takes=Takes.NUMBER, better=Better.LOWER, bounds=LOSS, has_units=True)
_CORRELATION = Traits(
    takes=Takes.NUMBER,
    better=Better.HIGHER,
    bounds=CORRELATION,
    version=2,
    needs_varied_predictions=True,
    check=_needs_spread,
)


def _average(parts: Sequence[Measured]) -> Measured:
    """The plain mean of several results on the same rows."""
    if len(parts) == 1:
        return parts[0]
    return Measured(
        float(np.mean([part.value for part in parts])),
        np.mean([part.influences for part in parts], axis=0),
        note=next((part.note for part in parts if part.note), None),
    )


def _per_target(measure: Callable[[Sample, Floats, Floats], Measured]) -> Measure:
    @wraps(measure)
    def averaged(sample: Sample) -> Measured:
        targets = zip(sample.labels.T, sample.predictions.T, strict=True)
        return _average([measure(sample, *target) for target in targets])

    return averaged


@mean_of_rows("mae", **_ERROR)
def mae(labels: Floats, predictions: Floats) -> Floats:
    """Mean absolute error."""
    return np.abs(predictions - labels)


@mean_of_rows("mse", **_ERROR)
def mse(labels: Floats, predictions: Floats) -> Floats:
    """Mean squared error."""
    return np.square(predictions - labels)


@metric("rmse", **_ERROR)
@_per_target
def rmse(sample: Sample, labels: Floats, predictions: Floats) -> Measured:
    """Root mean squared error."""
    return _root_mean_square(sample, predictions - labels)


@metric(
    "rmsle",
    takes=Takes.NUMBER,
    better=Better.LOWER,
    bounds=LOSS,
    lowest_prediction=0.0,
    check=_needs_logarithms,
)
@_per_target
def rmsle(sample: Sample, labels: Floats, predictions: Floats) -> Measured:
    """Root mean squared error of log(1 + value)."""
    return _root_mean_square(sample, np.log1p(predictions) - np.log1p(labels))


@mean_of_rows("mape", takes=Takes.NUMBER, better=Better.LOWER, bounds=LOSS, check=_needs_divisors)
def mape(labels: Floats, predictions: Floats) -> Floats:
    """Mean absolute error relative to the label; 0.1 is 10%."""
    return np.abs(predictions - labels) / np.maximum(np.abs(labels), EPSILON)


@mean_of_rows("smape", takes=Takes.NUMBER, better=Better.LOWER, bounds=(0, 2))
def smape(labels: Floats, predictions: Floats) -> Floats:
    """Mean absolute error relative to the mean size of label and prediction, from 0 to 2."""
    return divide(2 * np.abs(predictions - labels), np.abs(labels) + np.abs(predictions))


def _pinball(name: str, quantile: float) -> Metric:
    @mean_of_rows(name, **_ERROR)
    def pinball(labels: Floats, predictions: Floats) -> Floats:
        """The pinball loss of predictions of a quantile, for any quantile."""
        shortfall = labels - predictions
        return np.maximum(quantile * shortfall, (quantile - 1) * shortfall)

    def measure(sample: Sample) -> Result:
        return pinball.measure(_at_quantile(sample, quantile))

    return replace(pinball, measure=measure, quantile=quantile)


def _at_quantile(sample: Sample, quantile: float) -> Sample:
    """Return the same rows, with the predictions of this quantile if it has its own."""
    if not sample.has_scores:
        return sample
    width = sample.labels.shape[1]
    start = width * (1 + sample.truth.options["quantiles"].index(quantile))
    own = Predicted(sample.scores(columns=slice(start, start + width)))
    return Sample(sample.truth, own, paired=not sample.anonymous)


@metric("r2", takes=Takes.NUMBER, better=Better.HIGHER, bounds=(-math.inf, 1), check=_needs_spread)
@_per_target
def r2(sample: Sample, labels: Floats, predictions: Floats) -> Measured:
    """R²: the share of the labels' variance that the predictions explain."""
    if np.ptp(labels) <= SMALLEST_RANGE:
        return sample.zero()
    unexplained = sample.ratio(np.square(predictions - labels), np.square(_centred(sample, labels)))
    return Measured(1 - unexplained.value, -unexplained.influences)


@metric("pearson", **_CORRELATION)
@_per_target
def pearson(sample: Sample, labels: Floats, predictions: Floats) -> Measured:
    """Pearson's linear correlation."""
    if not np.ptp(predictions):
        return sample.zero(_CONSTANT)
    return _correlation(
        sample, _standardised(sample, labels)[0], _standardised(sample, predictions)[0]
    )


@metric("spearman", **_CORRELATION)
@_per_target
def spearman(sample: Sample, labels: Floats, predictions: Floats) -> Measured:
    """Spearman's rank correlation; ties share their mean rank."""
    if not np.ptp(predictions):
        return sample.zero(_CONSTANT)
    weights = np.ones(len(sample)) if sample.weights is None else sample.weights
    x_levels, y_levels = (np.unique(each, return_inverse=True)[1] for each in (labels, predictions))
    x, x_spread = _standardised(sample, _sum_below(x_levels, weights))
    y, y_spread = _standardised(sample, _sum_below(y_levels, weights))
    direct = _correlation(sample, x, y)
    # A row's weight also lifts the rank of every row above it. These amounts add up to 0, so the
    # sum above a row is minus the sum below it.
    through_x = divide(_sum_below(x_levels, weights * (y - direct.value * x)), x_spread)
    through_y = divide(_sum_below(y_levels, weights * (x - direct.value * y)), y_spread)
    return Measured(direct.value, direct.influences - (through_x + through_y) / len(sample))


def _root_mean_square(sample: Sample, errors: Floats) -> Measured:
    squared = sample.mean(np.square(errors))
    root = math.sqrt(squared.value)
    return Measured(root, squared.influences / (2 * root)) if root else sample.zero()


def _centred(sample: Sample, values: Floats) -> Floats:
    shifted = values - values[0]  # exactly 0 for equal values, which their mean need not give
    return np.asarray(shifted - np.average(shifted, weights=sample.weights))


def _standardised(sample: Sample, values: Floats) -> tuple[Floats, float]:
    """The values with mean 0 and variance 1, and their former standard deviation."""
    centred = _centred(sample, values)
    size = float(np.abs(centred).max())
    scaled = divide(centred, size)  # so that squares of tiny numbers do not vanish
    spread = math.sqrt(np.average(np.square(scaled), weights=sample.weights))
    return divide(scaled, spread), size * spread


def _correlation(sample: Sample, x: Floats, y: Floats) -> Measured:
    product = x * y
    value = float(np.average(product, weights=sample.weights))
    return Measured(value, (product - value * (x * x + y * y) / 2) / len(sample))


def _sum_below(levels: Ints, amounts: Floats) -> Floats:
    """For each row, the amounts of the rows on lower levels, and half of those on its own."""
    totals = np.bincount(levels, amounts)
    return np.asarray(np.cumsum(totals) - totals / 2)[levels]


METRICS: tuple[Metric | Family, ...] = (
    mae,
    mse,
    rmse,
    rmsle,
    mape,
    smape,
    Family("pinball@{}", _pinball, (0.9,), "between 0 and 1", lambda quantile: 0 < quantile < 1),
    r2,
    pearson,
    spearman,
    # Under version 1, constant predictions score 0.
    *(replace(each, version=1, needs_varied_predictions=False) for each in (pearson, spearman)),
)

ALIASES = {
    "mae": "mean_absolute_error",
    "mape": "mean_absolute_percentage_error",
    "mse": "mean_squared_error",
    "pearson": "pearsonr pearson_r pearson_correlation",
    "pinball@0.5": "pinball",
    "r2": "r² r^2 r_squared",
    "rmse": "root_mean_squared_error",
    "rmsle": "root_mean_squared_log_error",
    "spearman": "spearmanr spearman_rho spearman_correlation",
}
REWRITES = ((r"^(mean_)?(pinball|quantile)(_loss)?", "pinball"), (r"^pinball_(?=\d)", "pinball@"))
