"""What Parquet and Feather share: pyarrow reads both, and their columns have types."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import polars as pl
import pyarrow as pa

from holdout_service.tables.table import Table, with_header


def as_series(array: Any) -> pl.Series:
    _require_valid(array)
    if pa.types.is_float16(array.type):
        array = array.cast(pa.float32())
    if not pa.types.is_dictionary(array.type):
        return pl.Series(array)
    chunks = array.chunks or [array.combine_chunks()]
    return pl.concat(pl.Series(part.dictionary).gather(pl.Series(part.indices)) for part in chunks)


def as_table(columns: Sequence[tuple[str, pl.Series]]) -> Table:
    frame = pl.DataFrame({str(n): cells for n, (_, cells) in enumerate(columns)})
    table = with_header(Table.of_rows(frame), [name.strip() for name, _ in columns])
    return replace(table, has_types=True).stripped()


def text_bytes(array: Any) -> int:
    """The size of an array's texts once each row has its own. A file may store one for many."""
    if pa.types.is_dictionary(array.type):
        used = _sizes(array.dictionary).gather(pl.Series(array.indices))
        return int(array.dictionary.get_total_buffer_size() + used.sum())
    if pa.types.is_struct(array.type):
        return sum(map(text_bytes, array.flatten()))
    if pa.types.is_nested(array.type):
        return text_bytes(array.values)
    is_view = array.type in (pa.string_view(), pa.binary_view())
    return int(_sizes(array).sum()) if is_view else 0


def _sizes(texts: Any) -> pl.Series:
    _require_valid(texts)
    cells = pl.Series(texts)
    if cells.dtype.is_numeric() or cells.dtype.is_temporal() or cells.dtype == pl.Boolean:
        return pl.zeros(len(cells), pl.Int64, eager=True)
    return cells.cast(pl.Binary).bin.size().cast(pl.Int64)


def _require_valid(array: Any) -> None:
    """Raise if text is not UTF-8, which neither pyarrow nor polars checks unasked."""
    array.validate(full=True)
    if "\N{REPLACEMENT CHARACTER}" in str(array.type):  # polars would panic, on standard error
        raise ValueError("A field's name is not UTF-8.")
