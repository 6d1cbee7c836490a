"""Scores, intervals and paired comparisons, as pure functions on validated arrays."""

from holdout_service.metrics.arrays import (
    Bools,
    Floats,
    Ints,
    Normalisation,
    Predicted,
    Takes,
    Task,
    Tokenizer,
    Truth,
    Values,
)
from holdout_service.metrics.definition import Better, Metric, mean_of_rows, metric
from holdout_service.metrics.intervals import Estimate
from holdout_service.metrics.noise import interval_for, optimism, rough_interval, rows_to_tell_apart
from holdout_service.metrics.registry import (
    MetricInfo,
    catalogue,
    default_metrics,
    find_metric,
    tasks_of,
)
from holdout_service.metrics.resolution import METHOD, released
from holdout_service.metrics.rounding import Score, default_digits, rounded, rounded_difference
from holdout_service.metrics.sample import Measured, Sample
from holdout_service.metrics.scoring import Scored, compare, score, score_slice, scores_by_method_1
from holdout_service.metrics.slices import slice_rows
from holdout_service.metrics.support import unsupported
from holdout_service.metrics.text import MAX_ANSWER_CHARACTERS

__all__ = [
    "MAX_ANSWER_CHARACTERS",
    "METHOD",
    "Better",
    "Bools",
    "Estimate",
    "Floats",
    "Ints",
    "Measured",
    "Metric",
    "MetricInfo",
    "Normalisation",
    "Predicted",
    "Sample",
    "Score",
    "Scored",
    "Takes",
    "Task",
    "Tokenizer",
    "Truth",
    "Values",
    "catalogue",
    "compare",
    "default_digits",
    "default_metrics",
    "find_metric",
    "interval_for",
    "mean_of_rows",
    "metric",
    "optimism",
    "released",
    "rough_interval",
    "rounded",
    "rounded_difference",
    "rows_to_tell_apart",
    "score",
    "score_slice",
    "scores_by_method_1",
    "slice_rows",
    "tasks_of",
    "unsupported",
]
