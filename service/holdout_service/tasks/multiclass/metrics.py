"""Metrics on a row's scores for all classes, of which it has one."""

import numpy as np

from holdout_service.metrics.arrays import Bools, Floats, Ints, Takes, Truth
from holdout_service.metrics.definition import LOSS, SHARE, Better, Family, Metric, mean_of_rows
from holdout_service.tasks.base.classes.metrics import agreement, curves, overlap
from holdout_service.tasks.base.classes.metrics.probabilities import brier, log_loss, surprise


@mean_of_rows(
    "log_loss",
    description=log_loss.description,
    takes=Takes.PROBABILITY,
    better=Better.LOWER,
    bounds=LOSS,
)
def multiclass_log_loss(labels: Ints, predictions: Floats) -> Floats:
    return surprise(_own(labels, predictions))


@mean_of_rows(
    "brier",
    description=brier.description,
    takes=Takes.PROBABILITY,
    better=Better.LOWER,
    bounds=(0, 2),
)
def multiclass_brier(labels: Ints, predictions: Floats) -> Floats:
    gaps = predictions.copy()
    gaps[np.arange(len(labels)), labels] -= 1
    return np.asarray(np.einsum("ij,ij->i", gaps, gaps))


def _top_k_accuracy(name: str, k: float) -> Metric:
    def needs_more_classes(truth: Truth) -> str | None:
        return None if truth.class_count > k else "is always 1 with so few classes: use a smaller k"

    @mean_of_rows(
        name,
        takes=Takes.SCORE,
        better=Better.HIGHER,
        bounds=SHARE,
        counts_hits=True,
        check=needs_more_classes,
    )
    def top_k(labels: Ints, scores: Floats) -> Bools:
        """The share of rows whose class is among the k highest scores, for any k."""
        own = _own(labels, scores)[:, None]
        # As in scikit-learn, the later class wins a tie.
        later = np.arange(scores.shape[1]) > labels[:, None]
        return np.asarray(((scores > own) | ((scores == own) & later)).sum(axis=1) < k)

    return top_k


def _own(labels: Ints, scores: Floats) -> Floats:
    return scores[np.arange(len(labels)), labels]


METRICS: tuple[Metric | Family, ...] = (
    *agreement.METRICS,
    overlap.balanced_accuracy,
    *overlap.OVER_CLASSES,
    *curves.AGAINST_REST,
    multiclass_log_loss,
    multiclass_brier,
    Family("accuracy@{}", _top_k_accuracy, (5,)),
)
