"""Scores and paired comparisons. Neither fails on valid arrays, whatever a metric does."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from holdout_service.messages import Note
from holdout_service.metrics.arrays import Ints, Predicted, Truth
from holdout_service.metrics.definition import Metric
from holdout_service.metrics.intervals import Estimate, difference, estimate
from holdout_service.metrics.sample import Measured, Sample, dot
from holdout_service.metrics.support import log_failure, unsupported

LARGEST = 1e140  # leaves room to square and add; NaN is not below it either
_FAILED = "metric_failed"


@dataclass(frozen=True)
class Scored:
    estimates: dict[str, Estimate]
    notes: list[Note]
    failed: set[str]  # the metrics that could not be computed, and count as 0


def score(metrics: Sequence[Metric], truth: Truth, predicted: Predicted) -> Scored:
    """Each metric's unrounded value and interval, by name."""
    return _score(metrics, Sample(truth, predicted))


def score_slice(
    metrics: Sequence[Metric], truth: Truth, predicted: Predicted, rows: Ints
) -> dict[str, Estimate]:
    """Scores on some rows, without the metrics that those rows cannot support."""
    sample = Sample(truth, predicted, rows)
    supported = [metric for metric in metrics if not unsupported(metric, sample.truth)]
    return _score(supported, sample).estimates


def compare(metric: Metric, truth: Truth, a: Predicted, b: Predicted) -> Estimate:
    """The paired difference a − b."""
    first, second = Sample(truth, a, paired=True), Sample(truth, b, paired=True)
    return difference(metric, first, measure(metric, first), measure(metric, second))


def _score(metrics: Sequence[Metric], sample: Sample) -> Scored:
    scored = Scored({}, [], set())
    for metric in metrics:
        measured = measure(metric, sample)
        scored.estimates[metric.name] = estimate(metric, sample, measured)
        if measured.note and measured.note.code == _FAILED:
            scored.failed.add(metric.name)
        if measured.note and measured.note not in scored.notes:
            scored.notes.append(measured.note)
    return scored


def measure(metric: Metric, sample: Sample) -> Measured:
    """A failure that spent no look would be a free question about the labels, so it scores 0."""
    try:
        with np.errstate(all="ignore"):
            return _checked(metric.measure(sample), sample)
    except MemoryError:
        raise  # The server's trouble must not become a spec's score for good.
    except Exception as error:
        log_failure(metric, error)
        message = f"{metric.name} could not be computed and counts as 0. Tell the vault's operator."
        return sample.zero(Note(_FAILED, message))


def _checked(measured: Measured, sample: Sample) -> Measured:
    slopes, repeats = measured.slopes, measured.repeats
    rows = len(slopes) if repeats is None or not sample.anonymous else repeats.sum()
    if rows != len(sample):
        raise ValueError("A metric must give one slope for each row.")
    if not (abs(measured.value) < LARGEST and dot(slopes, slopes) < LARGEST**2):
        raise FloatingPointError("A metric must give finite numbers.")
    return measured
