"""Precision, recall, F-beta and Jaccard: four ratios, each under several averages."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from holdout_service.metrics.arrays import Floats, Takes
from holdout_service.metrics.definition import SHARE, Better, Family, Metric, Traits, metric
from holdout_service.metrics.sample import Measured, Sample, divide, dot
from holdout_service.tasks.base.classes.metrics.confusion import Margins, margins


@dataclass(frozen=True)
class Ratio:
    """Hits over a blend of the three margins."""

    title: str
    hits: float = 0
    actual: float = 0
    predicted: float = 0

    def bottom(self, hits: Floats, actual: Floats, predicted: Floats) -> Floats:
        return np.asarray(self.hits * hits + self.actual * actual + self.predicted * predicted)


_TRAITS = Traits(takes=Takes.CLASS, better=Better.HIGHER, bounds=SHARE)
_PRECISION = Ratio("Precision", predicted=1)
_RECALL = Ratio("Recall", actual=1)
_JACCARD = Ratio("Intersection over union", hits=-1, actual=1, predicted=1)


def blend(ratio: Ratio, table: Margins, shares: Floats, *, by_size: bool = False) -> Measured:
    """The mean of the classes' ratios, each counting for its share."""
    bottom = ratio.bottom(table.hits, table.actual, table.predicted)
    values, total = divide(table.hits, bottom), shares.sum()
    value = float(divide(dot(shares, values), total))
    by_top = divide(shares, bottom * total)
    by_bottom = -by_top * values
    by_share = divide(values - value, total) if by_size else 0
    return table.chain(
        value,
        by_top + ratio.hits * by_bottom,
        ratio.actual * by_bottom + by_share,
        ratio.predicted * by_bottom,
    )


def _macro(ratio: Ratio, sample: Sample) -> Measured:
    table = margins(sample)
    return blend(ratio, table, table.in_play)


def _weighted(ratio: Ratio, sample: Sample) -> Measured:
    table = margins(sample)
    return blend(ratio, table, table.actual, by_size=True)


def _micro(ratio: Ratio, sample: Sample) -> Measured:
    table = margins(sample)
    bottom = ratio.bottom(table.hits, table.actual, table.predicted).sum()
    value = float(divide(table.hits.sum(), bottom))
    by_top = divide(np.ones(len(table.hits)), bottom)
    by_bottom = -by_top * value
    return table.chain(
        value,
        by_top + ratio.hits * by_bottom,
        ratio.actual * by_bottom,
        ratio.predicted * by_bottom,
    )


def averaged(
    suffix: str, wording: str, measure: Callable[[Ratio, Sample], Measured], **traits: Any
) -> list[Metric | Family]:
    """Return the four ratios under one average, which `measure` takes."""

    def define(ratio: Ratio, name: str) -> Metric:
        description = f"{ratio.title} {wording}."
        return metric(name, description=description, **_TRAITS, **traits)(partial(measure, ratio))

    def f_beta(name: str, beta: float) -> Metric:
        title = "F1" if beta == 1 else f"F-beta (any beta; here {beta:g})"
        return define(Ratio(title, 0, beta**2 / (1 + beta**2), 1 / (1 + beta**2)), name)

    named = (("precision", _PRECISION), ("recall", _RECALL), ("jaccard", _JACCARD))
    return [
        Family(f"f{{}}{suffix}", f_beta, (1, 2), "above 0", lambda beta: beta > 0),
        *(define(ratio, name + suffix) for name, ratio in named),
    ]


@metric("balanced_accuracy", **_TRAITS)
def balanced_accuracy(sample: Sample) -> Measured:
    """Mean recall of the classes that occur in the labels."""
    table = margins(sample)
    return blend(_RECALL, table, np.sign(table.actual))


OVER_CLASSES = (
    *averaged("_macro", "per class, averaged equally", _macro),
    *averaged("_micro", "over all classes' counts together", _micro),
    *averaged("_weighted", "per class, averaged by class size", _weighted),
)
