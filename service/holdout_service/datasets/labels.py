"""A test set: its public layout, its ids, and the answers that stay sealed."""

import hashlib
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from holdout_service.datasets.digests import canonical_pieces
from holdout_service.ids.row_ids import RowIds, keys_of
from holdout_service.messages import Note
from holdout_service.metrics import Bools, Floats, Ints, Truth, Values
from holdout_service.splits.arrays import sort_order
from holdout_service.tasks import TASKS
from holdout_service.tasks.base.layout import Layout


@dataclass(frozen=True, eq=False, repr=False)
class Answers:
    """All that is secret about a test set's rows. It has no repr, so that no log shows it."""

    truth: Truth
    slices: dict[str, pl.Series]
    private: Bools | None = None
    group_values: pl.Series | None = None

    def take(self, rows: Ints) -> Self:
        return type(self)(
            self.truth.take(rows),
            {name: cells[rows] for name, cells in self.slices.items()},
            None if self.private is None else self.private[rows],
            None if self.group_values is None else self.group_values[rows],
        )


@dataclass(frozen=True, eq=False, repr=False)
class Labels:
    layout: Layout
    ids: RowIds
    answers: Answers
    notes: list[Note]
    source_rows: Ints  # for each sealed row, its row in the table that it was read from
    table_rows: int

    def take(self, rows: Ints) -> Self:
        """Some of the rows, with the class list of all."""
        return replace(
            self,
            layout=self.layout.model_copy(update={"rows": len(rows)}),
            ids=self.ids.take(rows),
            answers=self.answers.take(rows),
            source_rows=self.source_rows[rows],
        )

    def digest(self) -> bytes:
        """SHA-256 of the ids and labels, whatever the file's format and, with ids, its order."""
        return self._digest

    @cached_property
    def _digest(self) -> bytes:
        layout, values = self.layout, self.answers.truth.values
        parts = [TASKS[layout.task].canonical_labels(layout, values)]
        order = np.arange(layout.rows)
        if layout.id_columns:
            parts.insert(0, keys := keys_of(self.ids.columns))
            order = sort_order(keys)
        digest = hashlib.sha256()
        for part in parts:
            for piece in canonical_pieces(part, order):
                digest.update(piece)
        return digest.digest()


def truth_of(layout: Layout, values: Values, weights: Floats | None, groups: Ints | None) -> Truth:
    task, class_count = TASKS[layout.task], len(layout.classes or ())
    options = task.scoring_options(layout)
    return Truth(task, values, class_count, layout.positive_index(), weights, groups, options)
