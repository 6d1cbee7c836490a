"""The validated arrays that metrics take, with one row per test row (in ranking, per query).

| task               | `Truth.values`                  | `Predicted.values`          | `.scores` |
|--------------------|---------------------------------|-----------------------------|-----------|
| binary             | class indexes, (rows,)          | the same                    | (rows,)   |
| multiclass         | class indexes, (rows,)          | the same                    | (rows, k) |
| multilabel         | booleans, (rows, k)             | the same                    | (rows, k) |
| regression         | float64, (rows, targets)        | the same                    |           |
| ranking            | List(Struct(document, grade))   | List(String), best first    |           |
| text               | List(String) of references      | String, or a list of samples|           |
| spans              | List(String) of tags            | the same, of equal lengths  |           |
| forecasting        | float64, (rows,)                | (rows, 1 + quantiles)       |           |

Lists and strings are polars Series, the rest numpy arrays. A binary score points to the positive
class, or to the second class if none is positive. A (rows, k) matrix of scores may be float32, so
that a large one is never widened whole. In regression, `.scores` is set only where quantiles have
columns of their own: it holds `.values`, and then as many columns for each quantile that is scored.
A multilabel set with many classes, and only built-in metrics on them, has a List(Int32) of class
indexes in place of its booleans.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

if TYPE_CHECKING:
    from holdout_service.metrics.task import ScoredTask

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
Values = NDArray[Any] | pl.Series


class Takes(StrEnum):
    """What a metric needs from a prediction file. A task may have a word of its own."""

    CLASS = "classes"
    SCORE = "scores"  # any finite numbers: only their order counts
    PROBABILITY = "probabilities"
    NUMBER = "numbers"
    RANKING = "rankings"
    TEXT = "texts"
    SAMPLES = "samples"  # several texts for each row
    TAGS = "tags"
    BOXES = "boxes"  # with scores, of which only the order counts
    OUTLINES = "outlines"  # the same, each with a mask


@dataclass(frozen=True, eq=False, repr=False)
class Truth:
    """A test set's labels. It has no repr, so that no traceback or log line shows one."""

    task: "ScoredTask"
    values: Values
    class_count: int = 0
    positive: int | None = None
    weights: Floats | None = None
    groups: Ints | None = None  # codes from 0; some may be unused after `take`
    options: Mapping[str, Any] = field(default_factory=dict)  # the task's own
    context: Floats | None = None  # (rows, n): what a history says of each row, such as a scale

    def __len__(self) -> int:
        return len(self.values)

    def take(self, rows: Ints) -> Self:
        return replace(
            self,
            values=self.values[rows],
            weights=None if self.weights is None else self.weights[rows],
            groups=None if self.groups is None else self.groups[rows],
            context=None if self.context is None else self.context[rows],
        )


@dataclass(frozen=True, eq=False, repr=False)
class Predicted:
    """Predictions in the labels' row order. A part that no metric takes may be None."""

    values: Values | None = None
    scores: Floats | None = None

    def suits(self, takes: str) -> bool:
        """Whether it has that part. It may not, if it was sent to a set with other metrics."""
        part = self.scores if takes in (Takes.SCORE, Takes.PROBABILITY) else self.values
        return part is not None

    def take(self, rows: Ints) -> Self:
        return replace(
            self,
            values=None if self.values is None else _taken(self.values, rows),
            scores=None if self.scores is None else self.scores.take(rows, axis=0),
        )


def _taken(values: Values, rows: Ints) -> Values:
    """Return these rows. numpy's `take` is twice as fast as its indexing."""
    return values[rows] if isinstance(values, pl.Series) else values.take(rows, axis=0)
