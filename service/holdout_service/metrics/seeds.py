"""The mean of several seeds' scores. Its noise comes from the test rows and from the seeds."""

import math
import statistics
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from holdout_service.lazy import special
from holdout_service.metrics.arrays import Predicted, Truth
from holdout_service.metrics.definition import Metric
from holdout_service.metrics.intervals import Z_95, Estimate, difference, estimate, replicates_of
from holdout_service.metrics.rounding import Score
from holdout_service.metrics.sample import Measured, Resampled, Result, Sample
from holdout_service.metrics.scoring import measure


class OverSeeds:
    """One arm's runs on the same rows. Influences, or replicates, are averaged over them."""

    def __init__(self, metrics: Sequence[Metric], truth: Truth, runs: Iterable[Predicted]) -> None:
        self._means: dict[str, Result] = {}
        failed = set()
        for count, predicted in enumerate(runs, start=1):
            self._sample = Sample(truth, predicted, paired=True)
            for metric in metrics:
                if result := measure(metric, self._sample):
                    earlier = self._means.get(metric.name, result)
                    self._means[metric.name] = _blended(earlier, result, 1 / count)
                else:
                    failed.add(metric.name)
        self._means = {name: mean for name, mean in self._means.items() if name not in failed}

    def has(self, metric: Metric) -> bool:
        """Whether the metric could be computed for every run."""
        return metric.name in self._means

    def mean(self, metric: Metric, scores: Sequence[Score], digits: int | None) -> Estimate:
        """The mean of the runs' released `scores`."""
        if any(score.step for score in scores):
            # A margin from the rows would give back what the runs' own bounds were cut to hide.
            # A mean's noise is at most the mean of its parts' noise.
            value, low, high = np.mean([(s.value, s.low, s.high) for s in scores], axis=0).tolist()
            by_rows = Estimate(value, low, high, (high - low) / (2 * Z_95))
        else:
            # Rounded scores without a step are counts, or date from method 1.
            by_rows = estimate(metric, self._sample, self._means[metric.name], plain=bool(digits))
        return _with_seed_noise(by_rows, [score.value for score in scores], *metric.bounds)

    def minus(self, other: "OverSeeds", metric: Metric, gaps: Sequence[float]) -> Estimate:
        """The mean of `gaps`, the differences of released scores seed by seed."""
        ours, theirs = self._means[metric.name], other._means[metric.name]
        span = metric.bounds[1] - metric.bounds[0]
        return _with_seed_noise(difference(metric, self._sample, ours, theirs), gaps, -span, span)


def _blended(mean: Result, run: Result, share: float) -> Result:
    """Return a running mean with one more run, which makes up `share` of it."""

    def blend(old: Any, new: Any) -> Any:
        return old + (new - old) * share

    value = blend(mean.value, run.value)
    if isinstance(mean, Measured) and isinstance(run, Measured):
        return Measured(value, blend(mean.influences, run.influences))
    return Resampled(value, blend(replicates_of(mean), replicates_of(run)))


def _with_seed_noise(
    by_rows: Estimate, values: Sequence[float], floor: float, ceiling: float
) -> Estimate:
    """Add the seeds' margin in squares. Noise that both hold counts twice, which errs wide."""
    mean, runs = statistics.fmean(values), len(values)
    se = statistics.stdev(values) / math.sqrt(runs) if runs > 1 else 0.0
    by_seeds = se and float(special.stdtrit(runs - 1, 0.975)) * se
    low = mean - math.hypot(by_rows.value - by_rows.low, by_seeds)
    high = mean + math.hypot(by_rows.high - by_rows.value, by_seeds)
    return Estimate(mean, max(low, floor), min(high, ceiling), math.hypot(by_rows.se, se))
