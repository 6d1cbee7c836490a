"""What a metric is, and the decorators that define one."""

import math
from collections.abc import Callable, Collection
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, Required, TypedDict, Unpack

import numpy as np

from holdout_service.metrics.arrays import Takes, Truth
from holdout_service.metrics.sample import Measured, Result, Sample, blocks

Bounds = tuple[float, float]
Measure = Callable[[Sample], Result]
Check = Callable[[Truth], str | None]

SHARE: Bounds = (0, 1)
CORRELATION: Bounds = (-1, 1)
LOSS: Bounds = (0, math.inf)


class Better(StrEnum):
    HIGHER = "higher"
    LOWER = "lower"


@dataclass(frozen=True, kw_only=True, eq=False)
class Metric:
    """A measure and its traits. `version` goes up with any change that can move a score."""

    name: str
    measure: Measure
    description: str
    takes: str  # one of `Takes`, or a task's own word
    better: Better
    version: int = 1
    bounds: Bounds = (-math.inf, math.inf)  # they decide the scale that intervals are built on
    has_units: bool = False  # those of the labels, so a number of decimals means nothing
    counts_hits: bool = False  # a share of rows that are simply right or wrong
    needs_positive: bool = False
    needs_order: bool = False  # it measures distance along the class list
    needs_varied_predictions: bool = False
    quantile: float | None = None  # the one that it scores, which may have its own column
    lowest_prediction: float | None = None
    check: Check | None = None  # why given labels cannot support it, if so
    misreads: Callable[[Truth], bool] | None = None  # whether this outdated version misreads them
    tasks: frozenset[str] = frozenset()  # those that a plug-in is for; none leaves it to `takes`


class Traits(TypedDict, total=False):
    """The fields of `Metric` that a definition sets."""

    takes: Required[str]
    better: Required[Better]
    version: int
    bounds: Bounds
    has_units: bool
    counts_hits: bool
    needs_positive: bool
    needs_order: bool
    needs_varied_predictions: bool
    lowest_prediction: float | None
    check: Check | None


@dataclass(frozen=True)
class Family:
    """Metrics whose names differ by one number, such as `ndcg@5` and `ndcg@10`."""

    template: str  # the name, with {} for the number
    build: Callable[[str, float], Metric]
    examples: tuple[float, ...]
    rule: str = "a whole number from 1"
    accepts: Callable[[float], bool] = lambda number: number >= 1 and number == int(number)

    def member(self, number: float) -> Metric:
        return self.build(
            self.template.format(np.format_float_positional(number, trim="-")), number
        )


def metric(
    name: str, *, tasks: Collection[str] = (), description: str = "", **traits: Unpack[Traits]
) -> Callable[[Measure], Metric]:
    """Define a metric by a function from a `Sample` to a `Measured` or a `Resampled`.

    The description is by default the first line of the function's docstring.
    """

    def define(measure: Measure) -> Metric:
        return Metric(
            name=name,
            measure=measure,
            description=description or (measure.__doc__ or "").strip().partition("\n")[0],
            tasks=frozenset(tasks),
            **traits,
        )

    return define


def mean_of_rows(
    name: str, *, tasks: Collection[str] = (), description: str = "", **traits: Unpack[Traits]
) -> Callable[[Callable[[Any, Any], Any]], Metric]:
    """Define a metric that is the mean of one number per row, or per row and column.

    The function gets a block of labels and the same block of predictions, shaped as `arrays`
    says. Scores come as float64, and beside binary scores a label is 1.0 for the positive class
    and otherwise 0.0. Weights, groups and the interval are applied to the result.
    """

    def define(per_row: Callable[[Any, Any], Any]) -> Metric:
        def measure(sample: Sample) -> Measured:
            values = np.empty(len(sample))
            for rows in blocks(len(sample), _width(sample, traits["takes"])):
                block = np.asarray(per_row(*_block(sample, traits["takes"], rows)))
                if block.ndim > 1:
                    block = block.mean(axis=1)
                # Reshaped, so that one number cannot fill them all.
                values[rows] = block.reshape(values[rows].shape)
            return sample.mean(values, out=values)

        measure.__doc__ = per_row.__doc__
        return metric(name, tasks=tasks, description=description, **traits)(measure)

    return define


def _width(sample: Sample, takes: str) -> int:
    return math.prod(_block(sample, takes, slice(1))[1].shape)


def _block(sample: Sample, takes: str, rows: slice) -> tuple[Any, Any]:
    if takes not in (Takes.SCORE, Takes.PROBABILITY):
        return _read_only(sample.labels[rows]), _read_only(sample.predictions[rows])
    labels = sample.truth.task.labels_beside_scores(sample, rows)
    return _read_only(labels), _read_only(sample.scores(rows).astype(np.float64, copy=False))


def _read_only(view: Any) -> Any:
    """Lock an array, or a plug-in that wrote to it would change the scores that follow."""
    if isinstance(view, np.ndarray):
        view.flags.writeable = False
    return view
