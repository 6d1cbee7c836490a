"""Scores, intervals and paired comparisons, as pure functions on validated arrays."""

from holdout_service.metrics.arrays import Bools, Floats, Ints, Predicted, Takes, Truth, Values
from holdout_service.metrics.definition import Better, Family, Metric, mean_of_rows, metric
from holdout_service.metrics.intervals import Estimate
from holdout_service.metrics.noise import interval_for, optimism, rough_interval, rows_to_tell_apart
from holdout_service.metrics.resampling import bootstrap
from holdout_service.metrics.resolution import METHOD, released
from holdout_service.metrics.rounding import Score, default_digits, rounded, rounded_difference
from holdout_service.metrics.sample import Measured, Resampled, Sample
from holdout_service.metrics.scoring import Scored, compare, score, score_slice, scores_by_method_1
from holdout_service.metrics.slices import slice_rows
from holdout_service.metrics.support import unsupported

__all__ = [
    "METHOD",
    "Better",
    "Bools",
    "Estimate",
    "Family",
    "Floats",
    "Ints",
    "Measured",
    "Metric",
    "Predicted",
    "Resampled",
    "Sample",
    "Score",
    "Scored",
    "Takes",
    "Truth",
    "Values",
    "bootstrap",
    "compare",
    "default_digits",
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
    "unsupported",
]
