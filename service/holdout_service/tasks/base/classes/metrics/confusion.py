"""The counts behind every metric on predicted classes."""

from abc import ABC, abstractmethod

import numpy as np
import polars as pl

from holdout_service.metrics.arrays import Floats, Ints, Truth
from holdout_service.metrics.sample import BLOCK_CELLS, Measured, Sample, blocks
from holdout_service.tasks.base.classes.sparse import flagged


class Margins(ABC):
    """Per class, the weight of rows that are right (`hits`), that have it, and that predict it."""

    hits: Floats
    actual: Floats
    predicted: Floats
    in_play: Floats  # 1 for each class that a macro average counts, else 0

    @abstractmethod
    def chain(
        self, value: float, by_hits: Floats, by_actual: Floats, by_predicted: Floats
    ) -> Measured:
        """The result, given the value's derivatives by the three margins."""


class Confusion(Margins):
    """Pairs of label and prediction: the rows, or for an anonymous sample the matrix's cells.

    Invalid answers are one class more, which no row has and no macro average counts.
    """

    def __init__(self, sample: Sample) -> None:
        self.labels: Ints = sample.labels
        self.predictions: Ints = sample.predictions
        classes = max(sample.truth.class_count, int(self.predictions.max()) + 1)
        self.weights = sample.weights
        self.repeats: Floats | None = None
        if sample.anonymous and classes**2 <= BLOCK_CELLS:
            counts = np.zeros(classes**2)
            for rows in blocks(len(sample)):
                cells = self.labels[rows].astype(np.intp) * classes
                cells += self.predictions[rows].astype(np.intp)
                counts += np.bincount(cells, minlength=classes**2)
            filled = np.flatnonzero(counts)
            self.labels, self.predictions = np.divmod(filled, classes)
            self.weights = self.repeats = counts[filled]

        def total(indexes: Ints, weights: Floats | None) -> Floats:
            return np.bincount(indexes, weights, minlength=classes).astype(np.float64)

        self.right = (self.labels == self.predictions).astype(np.float64)
        self.hits = total(self.labels, self.right * (1 if self.weights is None else self.weights))
        self.actual = total(self.labels, self.weights)
        self.predicted = total(self.predictions, self.weights)
        self.in_play = np.zeros(classes)
        self.in_play[self.labels] = self.in_play[self.predictions] = 1
        self.in_play[sample.truth.class_count :] = 0

    def chain(
        self, value: float, by_hits: Floats, by_actual: Floats, by_predicted: Floats
    ) -> Measured:
        influences = by_hits[self.labels] * self.right + by_actual[self.labels]
        return Measured(value, influences + by_predicted[self.predictions], self.repeats)


class LabelMargins(Margins):
    """The margins where a row can count for several classes."""

    @abstractmethod
    def by_row(self) -> list[Floats]:
        """Return how many classes each row has right, has, and predicts."""


class LabelTables(LabelMargins):
    def __init__(self, sample: Sample) -> None:
        self.tables = (sample.labels & sample.predictions, sample.labels, sample.predictions)
        self.hits, self.actual, self.predicted = map(sample.totals, self.tables)
        self.in_play = np.ones(len(self.hits))

    def by_row(self) -> list[Floats]:
        return [table.sum(axis=1) for table in self.tables]

    def chain(
        self, value: float, by_hits: Floats, by_actual: Floats, by_predicted: Floats
    ) -> Measured:
        parts = zip(self.tables, (by_hits, by_actual, by_predicted), strict=True)
        return Measured(value, np.sum([np.einsum("ij,j->i", *part) for part in parts], axis=0))


class LabelLists(LabelMargins):
    """The same from sparse flags: each table is the rows and classes of the flags that are set."""

    def __init__(self, sample: Sample) -> None:
        self.rows, classes, weights = len(sample), sample.truth.class_count, sample.weights
        sides = flagged(sample.labels), flagged(sample.predictions)
        actual, predicted = (rows * classes + indexes for rows, indexes in sides)
        hits = np.intersect1d(actual, predicted, assume_unique=True)
        self.tables = (np.divmod(hits, classes), *sides)
        self.hits, self.actual, self.predicted = (
            np.bincount(indexes, None if weights is None else weights[rows], classes).astype(float)
            for rows, indexes in self.tables
        )
        self.in_play = np.ones(classes)

    def by_row(self) -> list[Floats]:
        return [np.bincount(rows, minlength=self.rows).astype(float) for rows, _ in self.tables]

    def chain(
        self, value: float, by_hits: Floats, by_actual: Floats, by_predicted: Floats
    ) -> Measured:
        parts = zip(self.tables, (by_hits, by_actual, by_predicted), strict=True)
        sums = [np.bincount(rows, by[indexes], self.rows) for (rows, indexes), by in parts]
        return Measured(value, np.sum(sums, axis=0))


def label_margins(sample: Sample) -> LabelMargins:
    is_sparse = any(isinstance(side, pl.Series) for side in (sample.labels, sample.predictions))
    return sample.shared(LabelLists) if is_sparse else sample.shared(LabelTables)


def margins(sample: Sample) -> Margins:
    """Return the margins of labels that are class indexes, or a flag for each class."""
    are_flags = isinstance(sample.labels, pl.Series) or sample.labels.ndim == 2
    return label_margins(sample) if are_flags else sample.shared(Confusion)


def needs_two_classes(truth: Truth) -> str | None:
    sizes = truth.task.class_sizes(truth)
    if ((sizes > 0) & (sizes < len(truth))).any():
        return None
    return "needs labels that differ from row to row"
