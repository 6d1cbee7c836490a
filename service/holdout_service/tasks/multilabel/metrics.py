"""Metrics on a flag for each row and class."""

from dataclasses import replace

import numpy as np

from holdout_service.metrics.arrays import Bools, Takes
from holdout_service.metrics.definition import SHARE, Better, mean_of_rows
from holdout_service.metrics.sample import Measured, Sample, divide
from holdout_service.tasks.base.classes.metrics import agreement, curves, overlap, probabilities
from holdout_service.tasks.base.classes.metrics.confusion import LabelTables


@mean_of_rows("subset_accuracy", **agreement.HITS)
def subset_accuracy(labels: Bools, predictions: Bools) -> Bools:
    """The share of rows with every label right."""
    return np.asarray((labels == predictions).all(axis=1))


@mean_of_rows("hamming_loss", takes=Takes.CLASS, better=Better.LOWER, bounds=SHARE)
def hamming_loss(labels: Bools, predictions: Bools) -> Bools:
    """The share of single labels that are wrong."""
    return labels ^ predictions


def _per_row(ratio: overlap.Ratio, sample: Sample) -> Measured:
    hits, actual, predicted = (table.sum(axis=1) for table in sample.shared(LabelTables).tables)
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
