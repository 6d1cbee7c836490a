"""Metrics that judge each row's probabilities or scores on their own."""

import numpy as np

from holdout_service.metrics.arrays import Bools, Floats, Ints, Takes, Task, Truth
from holdout_service.metrics.definition import LOSS, SHARE, Better, Family, Metric, mean_of_rows

CLIP = 2.0**-52


@mean_of_rows(
    "log_loss",
    tasks={Task.BINARY, Task.MULTILABEL},
    takes=Takes.PROBABILITY,
    better=Better.LOWER,
    bounds=LOSS,
)
def log_loss(labels: Floats, predictions: Floats) -> Floats:
    """Minus the natural logarithm of the probability given to the truth."""
    # p for a label of 1 and 1 − p for 0, without a branch that the processor cannot predict.
    return _surprise(np.abs((1.0 - labels) - predictions))


@mean_of_rows(
    "log_loss",
    description=log_loss.description,
    tasks={Task.MULTICLASS},
    takes=Takes.PROBABILITY,
    better=Better.LOWER,
    bounds=LOSS,
)
def multiclass_log_loss(labels: Ints, predictions: Floats) -> Floats:
    return _surprise(_own(labels, predictions))


@mean_of_rows(
    "brier",
    tasks={Task.BINARY, Task.MULTILABEL},
    takes=Takes.PROBABILITY,
    better=Better.LOWER,
    bounds=SHARE,
)
def brier(labels: Floats, predictions: Floats) -> Floats:
    """The squared gap between probability and truth; in a multiclass task, summed over classes."""
    return np.square(predictions - labels)


@mean_of_rows(
    "brier",
    description=brier.description,
    tasks={Task.MULTICLASS},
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
        tasks={Task.MULTICLASS},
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


def _surprise(probabilities: Floats) -> Floats:
    return -np.log(np.clip(probabilities, CLIP, 1 - CLIP))


METRICS: tuple[Metric | Family, ...] = (
    log_loss,
    multiclass_log_loss,
    brier,
    multiclass_brier,
    Family("accuracy@{}", _top_k_accuracy, (5,)),
)
