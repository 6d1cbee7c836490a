"""The types that a data frame library would give to columns of text."""

from collections.abc import Collection, Iterator

import numpy as np
import polars as pl

from holdout_service.splits.stacks import by_column, stacks
from holdout_service.tables.arrays import Bools, Ints
from holdout_service.tables.cells.numbers import as_numbers
from holdout_service.tables.cells.values import MISSING_WORDS, as_booleans, as_text, is_empty

_WIDE = 50
_WHOLE = r"-?(0|[1-9]\d{0,17})"
_EXPONENT = r"([eE][+-]?\d+)?"


def typed(frame: pl.DataFrame, keep_text: Collection[str] = ()) -> pl.DataFrame:
    """Give text columns their natural types. Columns named in `keep_text` become text.

    >>> typed(pl.DataFrame({"n": ["1", "NA"], "x": ["0,5", "2"], "zip": ["001", "2"]})).rows()
    [(1, 0.5, '001'), (None, 2.0, '2')]
    """
    texts = [cells for cells in frame if cells.dtype == pl.String and cells.name not in keep_text]
    plain = dict(_plain_columns(texts)) if len(texts) > _WIDE else {}

    def natural(cells: pl.Series) -> pl.Series:
        return plain[cells.name] if cells.name in plain else _natural(cells)

    return pl.DataFrame([as_text(c) if c.name in keep_text else natural(c) for c in frame])


def _plain_columns(texts: list[pl.Series]) -> Iterator[tuple[str, pl.Series]]:
    """Type many columns at once, as `_natural` would: words, and what a program writes."""
    for places, stack in stacks(texts):
        is_open, rows = np.ones(len(places), np.bool_), len(stack) // len(places)
        for fits, cells in _readings(stack, len(places)):
            for at in np.flatnonzero(fits & is_open).tolist():
                name = texts[places[at]].name
                yield name, cells.slice(at * rows, rows).alias(name)
            is_open &= ~fits
            if not is_open.any():
                break


def _readings(stack: pl.Series, columns: int) -> Iterator[tuple[Bools, pl.Series]]:
    """Yield the columns that a reading fits, with all cells read so. The first one counts."""
    filled = present(stack)

    def count(cells: pl.Series) -> Ints:
        return np.asarray(by_column(cells.fill_null(False), columns).sum(axis=1))

    def every(pattern: str) -> Bools:
        return np.asarray(count(filled.str.contains(f"(?-u)^(?:{pattern})$")) == sizes)

    sizes = count(filled.is_not_null())
    yield sizes == 0, stack
    yield every(_WHOLE), filled.cast(pl.Int64, strict=False)
    yield every(rf"{_WHOLE}(\.\d+)?{_EXPONENT}"), filled.cast(pl.Float64, strict=False)
    yield every("(?i)true|false"), filled.str.to_lowercase() == "true"
    is_word = filled.str.contains(r"^[A-Za-z]") & ~filled.str.contains(
        r"(?i)^(i\W*n\W*f|n\W*a\W*n)"
    )
    yield count(is_word) > 0, stack
    is_decimal = count(filled.str.contains(r"^-?0,|,(\d\d?|\d{4,})$")) > 0
    with_points = filled.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    yield is_decimal & every(rf"{_WHOLE}(,\d+)?{_EXPONENT}"), with_points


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
