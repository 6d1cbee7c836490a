"""Whether labels can support a metric. No reason given here holds a label or a class's count."""

import logging

import numpy as np

from holdout_service.metrics.arrays import Ints, Task, Truth
from holdout_service.metrics.definition import CLASSIFICATION, Metric
from holdout_service.metrics.sample import scored_class

logger = logging.getLogger(__name__)


def unsupported(metric: Metric, truth: Truth) -> str | None:
    """Why these labels cannot support the metric, as a sentence, or None if they can."""
    if truth.weights is not None and not truth.weights.all():
        truth = truth.take(np.flatnonzero(truth.weights))
    if unit_count(truth) < 2:
        return f"{metric.name} needs at least two {unit_name(truth)} to show its noise."
    try:
        reason = metric.check(truth) if metric.check else None
    except Exception as error:
        log_failure(metric, error)
        reason = "failed while checking these labels: tell the vault's operator"
    return reason and f"{metric.name} {reason}."


def log_failure(metric: Metric, error: BaseException) -> None:
    # The error's own text may quote a label.
    logger.error("The metric %s failed with %s.", metric.name, type(error).__name__)


def unit_count(truth: Truth) -> int:
    """How many independent units the rows form."""
    return len(truth) if truth.groups is None else int(np.count_nonzero(np.bincount(truth.groups)))


def unit_name(truth: Truth) -> str:
    if truth.groups is not None:
        return "groups"
    return "queries" if truth.task is Task.RANKING else "rows"


def class_sizes(truth: Truth) -> Ints:
    """The number of rows in each class. Empty for a task without classes."""
    if truth.task not in CLASSIFICATION:
        return np.zeros(0, dtype=np.int64)
    labels = np.asarray(truth.values)
    if truth.task is Task.MULTILABEL:
        return np.asarray(labels.sum(axis=0))
    return np.bincount(labels, minlength=truth.class_count)


def rarest_class(truth: Truth) -> int:
    """The rows of the rarest class that occurs, or all rows for a task without classes."""
    sizes = class_sizes(truth)
    return int(sizes[sizes > 0].min(initial=len(truth)))


def needs_two_classes(truth: Truth) -> str | None:
    sizes = class_sizes(truth)
    if ((sizes > 0) & (sizes < len(truth))).any():
        return None
    return "needs labels that differ from row to row"


def needs_positive_rows(truth: Truth) -> str | None:
    if (np.asarray(truth.values) == scored_class(truth.positive)).any():
        return None
    return "needs rows of the positive class"
