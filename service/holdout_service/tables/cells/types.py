"""The types that a data frame library would give to columns of text."""

from collections.abc import Collection
from functools import partial

import polars as pl
import polars.selectors as cs

from holdout_service.tables.cells.numbers import as_numbers
from holdout_service.tables.cells.values import (
    MISSING_WORDS,
    as_booleans,
    as_text,
    columns_where,
    is_empty,
)

_WIDE = 50
_PLAIN = (
    (pl.Float64, r"^-?(0|[1-9]\d{0,17})(\.\d+)?([eE][+-]?\d+)?$"),
    (pl.Int64, r"^-?(0|[1-9]\d{0,17})$"),
)


def typed(frame: pl.DataFrame, keep_text: Collection[str] = ()) -> pl.DataFrame:
    """Give text columns their natural types. Columns named in `keep_text` become text.

    >>> typed(pl.DataFrame({"n": ["1", "NA"], "x": ["0,5", "2"], "zip": ["001", "2"]})).rows()
    [(1, 0.5, '001'), (None, 2.0, '2')]
    """
    plain = _plain_types(frame.select(cs.string())) if frame.width > _WIDE else {}

    def natural(cells: pl.Series) -> pl.Series:
        return cells.cast(plain[cells.name]) if cells.name in plain else _natural(cells)

    return pl.DataFrame([as_text(c) if c.name in keep_text else natural(c) for c in frame])


def _plain_types(texts: pl.DataFrame) -> dict[str, type[pl.DataType]]:
    """The columns of numbers as a program writes them, all found at once."""
    types: dict[str, type[pl.DataType]] = {}
    for dtype, pattern in _PLAIN if texts.width else ():
        fitting = columns_where(texts, partial(_matches, pattern))
        types |= {name: dtype for name in fitting if texts[name].count()}
    return types


def _matches(pattern: str, cells: pl.Series) -> pl.Series:
    return cells.str.contains(f"(?-u){pattern}").fill_null(True)


def _natural(cells: pl.Series) -> pl.Series:
    if cells.dtype != pl.String:
        return cells
    # The first rows show most text to be no numbers.
    if len(cells) > 1000 and present(cells.head(1000)).str.contains(r"^\p{L}{9}|\p{L} ").any():
        return cells
    filled = present(cells)
    if is_empty(filled) or filled.str.contains(r"^[+-]?0\d").any():
        return cells
    if filled.str.contains(r"^[+-]?\d+$").all():
        whole = filled.cast(pl.Int64, strict=False)
        return whole if whole.null_count() == filled.null_count() else cells
    if filled.str.contains("(?i)^(true|false)$").all():
        return as_booleans(filled)
    numbers = as_numbers(filled, signs=False)
    return numbers if numbers.null_count() == filled.null_count() else cells


def present(cells: pl.Series) -> pl.Series:
    """Text with null for the words that stand for a missing number."""
    is_missing = pl.first().str.to_lowercase().is_in(["", *MISSING_WORDS])
    return cells.to_frame().select(pl.when(~is_missing).then(pl.first())).to_series()
