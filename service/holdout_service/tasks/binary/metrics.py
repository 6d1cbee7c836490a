"""Metrics of the positive class."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from holdout_service.metrics.arrays import Truth
from holdout_service.metrics.definition import Metric, metric
from holdout_service.metrics.sample import Measured, Sample, scored_class
from holdout_service.tasks.base.classes.metrics import agreement, curves, overlap, probabilities
from holdout_service.tasks.base.classes.metrics.confusion import margins
from holdout_service.tasks.base.classes.metrics.curves import Curve


def _needs_positive_rows(truth: Truth) -> str | None:
    if (np.asarray(truth.values) == scored_class(truth.positive)).any():
        return None
    return "needs rows of the positive class"


def _ratio(ratio: overlap.Ratio, sample: Sample) -> Measured:
    shares = np.arange(sample.truth.class_count) == scored_class(sample.truth.positive)
    return overlap.blend(ratio, margins(sample), shares.astype(np.float64))


def _curve(sample: Sample) -> Curve:
    return Curve(sample.positives, sample.scores(), sample.weights, sample.anonymous)


def _area_metric(name: str, title: str, area: Callable[[Curve], Measured]) -> Metric:
    @metric(name, description=curves.description(title), **curves.TRAITS)
    def of_positive(sample: Sample) -> Measured:
        curve = sample.shared(_curve)
        return area(curve) if curve.positives.total and curve.negatives.total else sample.zero()

    return replace(of_positive, needs_positive=True)


METRICS = (
    *agreement.METRICS,
    overlap.balanced_accuracy,
    *overlap.averaged(
        "", "of the positive class", _ratio, needs_positive=True, check=_needs_positive_rows
    ),
    *overlap.OVER_CLASSES,
    *(_area_metric(*area) for area in curves.AREAS),
    *probabilities.OF_EACH_CLASS,
)
