"""The validated arrays that metrics take, with one row per test row (in ranking, per query).

| task               | `Truth.values`                  | `Predicted.values`          | `.scores` |
|--------------------|---------------------------------|-----------------------------|-----------|
| binary             | class indexes, (rows,)          | the same                    | (rows,)   |
| multiclass         | class indexes, (rows,)          | the same                    | (rows, k) |
| multilabel         | booleans, (rows, k)             | the same                    | (rows, k) |
| regression         | float64, (rows, targets)        | the same                    |           |
| ranking            | List(Struct(document, grade))   | List(String), best first    |           |
| text               | List(String) of references      | String                      |           |
| spans              | List(String) of tags            | the same, of equal lengths  |           |

The first four are numpy arrays and the rest polars Series. A binary score points to the positive
class, or to the second class if none is positive. A (rows, k) matrix of scores may be float32, so
that a large one is never widened whole. In regression, `.scores` is set only where quantiles have
columns of their own: it holds `.values`, and then as many columns for each of `Truth.quantiles`.
"""

from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
Values = NDArray[Any] | pl.Series


class Task(StrEnum):
    BINARY = "binary"
    MULTICLASS = "multiclass"
    MULTILABEL = "multilabel"
    REGRESSION = "regression"
    RANKING = "ranking"
    TEXT = "text"
    SPANS = "spans"


class Takes(StrEnum):
    """What a metric needs from a prediction file."""

    CLASS = "classes"
    SCORE = "scores"  # any finite numbers: only their order counts
    PROBABILITY = "probabilities"
    NUMBER = "numbers"
    RANKING = "rankings"
    TEXT = "texts"
    TAGS = "tags"


class Normalisation(StrEnum):
    """What is done to answers and references before they are compared."""

    NONE = "none"
    LOWERCASE = "lowercase"
    SQUAD = "squad"  # lower case, without punctuation, articles or repeated spaces
    STANDARD = "standard"  # SQuAD's for token_f1, and none for any other metric


class Tokenizer(StrEnum):
    """How text is cut into words. The values are sacrebleu's names."""

    USUAL = "13a"
    INTERNATIONAL = "intl"
    CHINESE = "zh"
    JAPANESE = "ja-mecab"
    KOREAN = "ko-mecab"
    CHARACTERS = "char"
    NONE = "none"


@dataclass(frozen=True, eq=False, repr=False)
class Truth:
    """A test set's labels. It has no repr, so that no traceback or log line shows one."""

    task: Task
    values: Values
    class_count: int = 0
    positive: int | None = None
    weights: Floats | None = None
    groups: Ints | None = None  # codes from 0; some may be unused after `take`
    normalisation: Normalisation = Normalisation.NONE
    tokenizer: Tokenizer | None = None
    quantiles: tuple[float, ...] = ()  # those that the set's metrics score, from the lowest up

    def __len__(self) -> int:
        return len(self.values)

    def take(self, rows: Ints) -> Self:
        return replace(
            self,
            values=self.values[rows],
            weights=None if self.weights is None else self.weights[rows],
            groups=None if self.groups is None else self.groups[rows],
        )


@dataclass(frozen=True, eq=False, repr=False)
class Predicted:
    """Predictions in the labels' row order. A part that no metric takes may be None."""

    values: Values | None = None
    scores: Floats | None = None

    def suits(self, takes: Takes) -> bool:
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
    """numpy's `take` is twice as fast as its indexing."""
    return values[rows] if isinstance(values, pl.Series) else values.take(rows, axis=0)
