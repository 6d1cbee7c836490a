"""Scores and paired comparisons. Neither fails on valid arrays, whatever a metric does."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from holdout_service import work
from holdout_service.messages import Note
from holdout_service.metrics.arrays import Floats, Ints, Predicted, Truth
from holdout_service.metrics.definition import Metric
from holdout_service.metrics.intervals import Estimate, difference, estimate
from holdout_service.metrics.rounding import Score, on_digits
from holdout_service.metrics.sample import Measured, Resampled, Result, Sample, dot
from holdout_service.metrics.support import log_failure, unsupported

LARGEST = 1e140  # leaves room to square and add; NaN is not below it either
SLACK = 1e-6  # for floating point

_BYTES_PER_ITEM = 100


@dataclass(frozen=True)
class Scored:
    estimates: dict[str, Estimate]  # without the metrics that could not be computed
    notes: list[Note]


def score(metrics: Sequence[Metric], truth: Truth, predicted: Predicted) -> Scored:
    """Each metric's unrounded value and interval, by name."""
    reserve_memory(metrics, truth, predicted)
    return _score(metrics, Sample(truth, predicted))


def score_slice(
    metrics: Sequence[Metric], truth: Truth, predicted: Predicted, rows: Ints
) -> dict[str, Estimate]:
    """Scores on some rows, without the metrics that those rows cannot support."""
    sample = Sample(truth, predicted, rows)
    supported = [metric for metric in metrics if not unsupported(metric, sample.truth)]
    return _score(supported, sample).estimates


def compare(metric: Metric, truth: Truth, a: Predicted, b: Predicted) -> Estimate | None:
    """The paired difference a − b, or None if the metric fails on either."""
    reserve_memory([metric], truth, a, b)
    first, second = Sample(truth, a, paired=True), Sample(truth, b, paired=True)
    of_a, of_b = measure(metric, first), measure(metric, second)
    return difference(metric, first, of_a, of_b) if of_a and of_b else None


def scores_by_method_1(
    metrics: Sequence[Metric], truth: Truth, predicted: Predicted, digits: int | None
) -> dict[str, Score]:
    """What version 0.1.0 logged, so that its exports can be checked. A failure counted as 0."""
    sample, scores = Sample(truth, predicted), {}
    for metric in metrics:
        unchecked = replace(metric, bounds=(-math.inf, math.inf), counts_hits=False)
        measured = measure(unchecked, sample) or sample.zero()
        exact = estimate(metric, sample, measured, plain=True)
        scores[metric.name] = on_digits(exact, metric, digits)
    return scores


def reserve_memory(metrics: Sequence[Metric], truth: Truth, *predictions: Predicted) -> None:
    """Reserve the memory to score lists, which their number of rows says nothing about."""
    values = (truth.values, *(predicted.values for predicted in predictions))
    columns = (cells for cells in values if isinstance(cells, pl.Series))
    items = sum(int(cells.list.len().sum()) for cells in columns if cells.dtype == pl.List)
    work.reserve("scored items", work.coarse(items) * _BYTES_PER_ITEM)
    work.reserve("scoring", max(truth.task.scoring_bytes(metrics, each) for each in predictions))


def _score(metrics: Sequence[Metric], sample: Sample) -> Scored:
    scored = Scored({}, [])
    for metric in metrics:
        work.checkpoint()
        if measured := measure(metric, sample):
            scored.estimates[metric.name] = estimate(metric, sample, measured)
        note = measured.note if measured else _failure_note(metric, sample)
        if note and note not in scored.notes:
            scored.notes.append(note)
    return scored


def _is_undefined(metric: Metric, sample: Sample) -> bool:
    return metric.needs_varied_predictions and not np.ptp(sample.predictions, axis=0).all()


def _failure_note(metric: Metric, sample: Sample) -> Note:
    if _is_undefined(metric, sample):
        message = f"A target's predictions are all equal, so {metric.name} has no value."
        return Note("constant_predictions", message)
    message = f"{metric.name} could not be computed, so it has no value. Tell the vault's operator."
    return Note("metric_failed", message)


def measure(metric: Metric, sample: Sample) -> Result | None:
    """Return None if the metric fails. An error would spend no look, and so be a free query."""
    if _is_undefined(metric, sample):
        return None
    try:
        with np.errstate(all="ignore"):
            return _checked(metric.measure(sample), metric, sample)
    except (Exception, SystemExit) as error:
        # The server's own trouble must not cost a look. But a plug-in's may hang on the labels.
        if isinstance(error, MemoryError) and sample.truth.task.has_built_in(metric.name):
            raise
        log_failure(metric, error)
        return None


def _checked(result: Result, metric: Metric, sample: Sample) -> Result:
    """Return the result in a form that no later step can fail on, or raise."""
    value = float(result.value)
    if not abs(value) < LARGEST:
        raise FloatingPointError("A metric must give finite numbers.")
    if not isinstance(result.note, Note | None):
        raise TypeError("A metric's note must be a Note.")
    is_plug_in = not sample.truth.task.has_built_in(metric.name)
    # Clipped, a loss below 0 would pass for a perfect one.
    if is_plug_in and not metric.bounds[0] - SLACK <= value <= metric.bounds[1] + SLACK:
        raise ArithmeticError("A metric must keep to its bounds.")
    if isinstance(result, Resampled):
        return Resampled(value, _checked_replicates(result, metric), result.note)
    measured = Measured(value, *_checked_influences(result, sample), result.note)
    if result.bias > 0 and not is_plug_in:
        measured = replace(measured, bias=result.bias)
    if is_plug_in and metric.counts_hits:  # A count keeps all its digits.
        of_rows = value + measured.influences * len(sample)
        if (np.minimum(np.abs(of_rows), np.abs(of_rows - 1)) > SLACK).any():
            raise ArithmeticError("A metric that counts hits must give 0 or 1 for each row.")
    return measured


def _checked_influences(measured: Measured, sample: Sample) -> tuple[Floats, Floats | None]:
    influences = np.asarray(measured.influences, dtype=np.float64)
    repeats = None if measured.repeats is None else np.asarray(measured.repeats, dtype=np.float64)
    if repeats is None:
        fits = influences.shape == (len(sample),)
    else:
        covers_rows = repeats.sum() == len(sample) and repeats.min() >= 0
        fits = sample.anonymous and repeats.shape == influences.shape and covers_rows
    if not fits:
        raise ValueError("A metric must give one influence for each row.")
    if not dot(influences, influences) < LARGEST**2:
        raise FloatingPointError("A metric must give finite numbers.")
    return influences, repeats


def _checked_replicates(resampled: Resampled, metric: Metric) -> Floats:
    replicates = np.asarray(resampled.replicates, dtype=np.float64)
    if metric.counts_hits:
        raise ValueError("A metric that counts hits must give each row's.")
    if replicates.ndim != 1 or (np.abs(replicates) >= LARGEST).any():
        raise FloatingPointError("A metric must give a finite number or NaN for each resample.")
    if 2 * np.count_nonzero(np.isnan(replicates)) >= len(replicates):
        raise ArithmeticError("A metric must have a value on most resamples.")
    return replicates
