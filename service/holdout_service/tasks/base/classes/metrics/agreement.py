"""Metrics on predicted classes that treat all classes together."""

import math

import numpy as np

from holdout_service.messages import Note
from holdout_service.metrics.arrays import Floats, Predicted, Takes
from holdout_service.metrics.definition import (
    CORRELATION,
    SHARE,
    Better,
    Traits,
    metric,
)
from holdout_service.metrics.sample import Measured, Sample, dot
from holdout_service.tasks.base.classes.metrics.confusion import Confusion, needs_two_classes

HITS = Traits(takes=Takes.CLASS, better=Better.HIGHER, bounds=SHARE, counts_hits=True)
_BEYOND_CHANCE = Traits(
    takes=Takes.CLASS, better=Better.HIGHER, bounds=CORRELATION, check=needs_two_classes
)


@metric("accuracy", **HITS)
def accuracy(sample: Sample) -> Measured:
    """The share of rows that are right."""
    table = sample.shared(Confusion)
    value = float(table.hits.sum() / table.actual.sum())
    return Measured(value, (table.right - value) / len(sample), table.repeats)


@metric("mcc", **_BEYOND_CHANCE)
def mcc(sample: Sample) -> Measured:
    """Matthews correlation between labels and predictions."""
    table, rows = sample.shared(Confusion), len(sample)
    if (table.predictions == table.predictions[0]).all():
        message = "Every row has the same predicted class, so mcc counts as 0."
        return sample.zero(Note("constant_predictions", message))
    actual, predicted = table.actual / table.actual.sum(), table.predicted / table.predicted.sum()
    label_spread, prediction_spread = dot(actual, 1 - actual), dot(predicted, 1 - predicted)
    if not (scale := math.sqrt(label_spread * prediction_spread)):
        return sample.zero()
    value = (float(table.hits.sum()) / rows - dot(actual, predicted)) / scale
    by_actual = value * actual / label_spread - predicted / scale
    by_predicted = value * predicted / prediction_spread - actual / scale
    influences = table.right / scale + by_actual[table.labels] + by_predicted[table.predictions]
    return _from_shares(value, influences, table, rows)


@metric("kappa", **_BEYOND_CHANCE)
def kappa(sample: Sample) -> Measured:
    """Cohen's kappa: agreement beyond chance."""
    table, rows = sample.shared(Confusion), len(sample)
    return _kappa(sample, 1 - table.right, 1 - table.predicted / rows, 1 - table.actual / rows)


@metric(
    "kappa_quadratic",
    takes=Takes.CLASS,
    better=Better.HIGHER,
    bounds=CORRELATION,
    needs_order=True,
    check=needs_two_classes,
)
def kappa_quadratic(sample: Sample) -> Measured:
    """Cohen's kappa where an error costs its squared distance along the class list."""
    last = sample.truth.class_count - 1
    if (is_invalid := sample.predictions > last).any():  # They count as the farthest class.
        farthest = np.where(sample.labels > last / 2, 0, last)
        valid = Predicted(np.where(is_invalid, farthest, sample.predictions))
        sample = Sample(sample.truth, valid, paired=not sample.anonymous)
    table = sample.shared(Confusion)
    places = np.arange(len(table.actual), dtype=np.float64)

    def cost_against(margin: Floats) -> Floats:
        squares = np.square(places - dot(margin, places) / len(sample))
        return squares + dot(margin, squares) / len(sample)

    costs = np.square(places[table.labels] - places[table.predictions])
    return _kappa(sample, costs, cost_against(table.predicted), cost_against(table.actual))


def _kappa(sample: Sample, costs: Floats, of_label: Floats, of_prediction: Floats) -> Measured:
    """1 − cost/chance, given each pair's cost and what each label or prediction costs by chance."""
    table, rows = sample.shared(Confusion), len(sample)
    chance = dot(table.actual, of_label) / rows
    if chance <= 1e-14:
        return sample.zero()
    ratio = float(np.average(costs, weights=table.weights)) / chance
    influences = (
        ratio * (of_label[table.labels] + of_prediction[table.predictions]) - costs
    ) / chance
    return _from_shares(1 - ratio, influences, table, rows)


def _from_shares(value: float, influences: Floats, table: Confusion, rows: int) -> Measured:
    """Turn derivatives by shares of the total weight into derivatives by weights."""
    centred = influences - np.average(influences, weights=table.weights)
    return Measured(value, centred / rows, table.repeats)


METRICS = (accuracy, mcc, kappa, kappa_quadratic)
