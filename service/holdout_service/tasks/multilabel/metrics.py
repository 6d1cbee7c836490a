"""Metrics on a flag for each row and class."""

from dataclasses import replace

from holdout_service.metrics.arrays import Takes
from holdout_service.metrics.definition import SHARE, Better, metric
from holdout_service.metrics.sample import Measured, Sample, divide
from holdout_service.tasks.base.classes.metrics import agreement, curves, overlap, probabilities
from holdout_service.tasks.base.classes.metrics.confusion import label_margins


@metric("subset_accuracy", **agreement.HITS)
def subset_accuracy(sample: Sample) -> Measured:
    """The share of rows with every label right."""
    hits, actual, predicted = label_margins(sample).by_row()
    return sample.mean(actual + predicted == 2 * hits)


@metric("hamming_loss", takes=Takes.CLASS, better=Better.LOWER, bounds=SHARE)
def hamming_loss(sample: Sample) -> Measured:
    """The share of single labels that are wrong."""
    hits, actual, predicted = label_margins(sample).by_row()
    return sample.mean((actual + predicted - 2 * hits) / sample.truth.class_count)


def _per_row(ratio: overlap.Ratio, sample: Sample) -> Measured:
    hits, actual, predicted = label_margins(sample).by_row()
    return sample.mean(divide(hits, ratio.bottom(hits, actual, predicted)))


METRICS = (
    replace(subset_accuracy, name="accuracy", description=agreement.accuracy.description),
    subset_accuracy,
    hamming_loss,
    *overlap.OVER_CLASSES,
    *overlap.averaged("_samples", "per row, averaged", _per_row),
    *curves.AGAINST_REST,
    *probabilities.OF_EACH_CLASS,
)
