"""A test set's row ids, and the order in which they may be shown."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from holdout_service.metrics import Floats, Ints
from holdout_service.tables.cells.values import as_text

KEY_JOINER = "\x1f"


@dataclass(frozen=True, eq=False, repr=False)
class RowIds:
    """All that a prediction file is checked against, row by row. It holds no label."""

    rows: int
    columns: pl.DataFrame
    lengths: Ints | None = None  # in a spans task, each row's number of tokens
    context: Floats | None = None  # (rows, n): what a public history says of each row

    def __len__(self) -> int:
        return self.rows

    def frame(self) -> pl.DataFrame:
        """The id columns as text, in sealed row order. It has none if rows match by position."""
        return self.columns.clone()

    def take(self, rows: Ints) -> Self:
        columns = self.columns[rows] if self.columns.width else self.columns
        lengths = None if self.lengths is None else self.lengths[rows]
        context = None if self.context is None else self.context[rows]
        return type(self)(len(rows), columns, lengths, context)


def id_text(frame: pl.DataFrame, columns: Sequence[str]) -> pl.DataFrame:
    """The id columns of a file as text, with null for an empty id."""
    texts = [as_text(frame[name]) for name in columns]
    return pl.DataFrame([t.replace("", None) if (t == "").any() else t for t in texts])


def keys_of(columns: pl.DataFrame) -> pl.Series:
    """One text for each row's id, however many columns it has."""
    if columns.width == 1:
        return columns.to_series().alias("key")
    return columns.select(key=pl.concat_str(pl.all(), separator=KEY_JOINER)).to_series()


def public_order(ids: RowIds) -> Ints:
    """The rows sorted by id, numbers as numbers. A file's own order may follow its labels."""
    if not ids.columns.width:
        return np.arange(ids.rows)
    criteria = []
    for text in ids.columns:
        numbers = text.cast(pl.Float64, strict=False)
        # Text breaks ties, such as "1" and "01", or long ids that floats cannot tell apart.
        criteria += [text] if numbers.null_count() == len(text) else [numbers, text]
    ordering = pl.DataFrame({str(n): cells for n, cells in enumerate(criteria)})
    order = ordering.select(pl.arg_sort_by(ordering.columns, nulls_last=True))
    return order.to_series().to_numpy()
