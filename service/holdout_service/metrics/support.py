"""Whether labels can support a metric. No reason given here holds a label or a class's count."""

import logging

import numpy as np

from holdout_service.metrics.arrays import Truth
from holdout_service.metrics.definition import Metric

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
    return truth.task.row_noun if truth.groups is None else truth.task.group_noun
