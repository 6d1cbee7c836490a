"""What a metric is given, and what it gives back."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from types import EllipsisType
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from holdout_service.messages import Note
from holdout_service.metrics.arrays import Bools, Floats, Ints, Predicted, Truth

T = TypeVar("T")

BLOCK_CELLS = 1 << 16  # temporaries of this size stay in the processor's cache


@dataclass(frozen=True, eq=False, repr=False)
class Measured:
    """A metric's value, and its derivative by each row's weight in `Sample.weights`.

    For an anonymous sample the influences may come in any order, and one may stand for as many
    rows as `repeats` says. A note may rest on the predictions, but never on the labels.
    """

    value: float
    influences: Floats
    repeats: Floats | None = None
    note: Note | None = None
    bias: float = (
        0.0  # by about how much so few rows raise the value. The interval reaches past it.
    )


@dataclass(frozen=True, eq=False, repr=False)
class Resampled:
    """A value without influences, and what it comes to on each resample of the units.

    The resamples must depend on nothing but the rows and their groups. Two files' replicates are
    then paired, and a score can be computed again. `bootstrap` gives such.
    """

    value: float
    replicates: Floats
    note: Note | None = None


Result = Measured | Resampled


class Sample:
    """The rows being scored, and the work that their metrics share.

    `labels` and `predictions` are the `values` of `Truth` and `Predicted`, normalised.
    """

    def __init__(
        self, truth: Truth, predicted: Predicted, rows: Ints | None = None, *, paired: bool = False
    ) -> None:
        self.truth = truth if rows is None else truth.take(rows)
        # Nothing later needs to know which influence is which row's.
        self.anonymous = truth.weights is None and truth.groups is None and not paired
        self.has_scores = predicted.scores is not None
        self._predicted = predicted
        self._rows = rows
        self._shared: dict[object, Any] = {}

    def __len__(self) -> int:
        return len(self.truth)

    @cached_property
    def labels(self) -> Any:
        return self.truth.task.normalised(self.truth.values, self.truth)

    @cached_property
    def as_sent(self) -> Any:
        """The predictions before they are normalised."""
        values: Any = self._predicted.values
        return values if self._rows is None else values[self._rows]

    @cached_property
    def predictions(self) -> Any:
        return self.truth.task.normalised_predictions(self.as_sent, self.truth)

    @cached_property
    def positives(self) -> Bools:
        """Which rows have the class that a lone score points to."""
        return np.asarray(self.labels == scored_class(self.truth.positive))

    @cached_property
    def weights(self) -> Floats | None:
        """The weights, scaled to a mean of 1."""
        weights = self.truth.weights
        return None if weights is None else weights.astype(np.float64) / weights.mean(dtype=float)

    def scores(self, rows: slice = slice(None), columns: slice | EllipsisType = ...) -> Floats:
        """Part of the scores. Asking block by block means that a large matrix is never copied."""
        scores: Any = self._predicted.scores
        return np.asarray(scores[rows if self._rows is None else self._rows[rows], columns])

    def shared(self, work: Callable[["Sample"], T]) -> T:
        """`work(self)`, done once however many metrics ask."""
        if work not in self._shared:
            self._shared[work] = work(self)
        result: T = self._shared[work]
        return result

    def totals(self, table: NDArray[Any]) -> Floats:
        """The weighted sum of each column of a (rows, columns) table."""
        if self.weights is None:
            return np.asarray(table.sum(axis=0), dtype=np.float64)
        return np.asarray(np.einsum("i,ij->j", self.weights, table))

    def mean(self, values: NDArray[Any], *, out: Floats | None = None) -> Measured:
        """The weighted mean of one number per row. The influences may be written to `out`."""
        total = values.sum(dtype=float) if self.weights is None else dot(self.weights, values)
        value = float(total) / len(self)
        influences = np.subtract(values, value, out=out, dtype=np.float64)
        influences /= len(self)
        return Measured(value, influences)

    def ratio(self, top: NDArray[Any], bottom: NDArray[Any]) -> Measured:
        """One weighted sum over another."""
        over, under = self.mean(top), self.mean(bottom)
        if not under.value:
            return self.zero()
        value = over.value / under.value
        return Measured(value, (over.influences - value * under.influences) / under.value)

    def zero(self, note: Note | None = None) -> Measured:
        """The result for 0/0."""
        return Measured(0.0, np.zeros(len(self)), note=note)


def scored_class(positive: int | None) -> int:
    """Return the class that a lone score points to: the positive one, or else the second."""
    return 1 if positive is None else positive


def blocks(rows: int, width: int = 1) -> Iterator[slice]:
    step = max(1, BLOCK_CELLS // max(1, width))
    return (slice(start, start + step) for start in range(0, rows, step))


def dot(a: NDArray[Any], b: NDArray[Any]) -> float:
    # `a @ b` would wake BLAS threads, which go on spinning on cores that requests need.
    return float(np.einsum("i,i->", a, b))


def divide(top: ArrayLike, bottom: ArrayLike) -> Floats:
    """Division in which anything over 0 is 0."""
    quotient = np.zeros(np.broadcast(top, bottom).shape)
    np.divide(top, bottom, out=quotient, where=np.not_equal(bottom, 0))
    return quotient
