"""Parquet. pyarrow reads it in place, and tells its unpacked size before it is unpacked."""

from collections import defaultdict
from typing import Any

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from holdout_service.tables.formats.arrow import as_series, as_table, text_bytes
from holdout_service.tables.memory import reserve_parsing
from holdout_service.tables.reading import Reading
from holdout_service.tables.table import Table

_NARROW_FROM_CELLS = 2**24
_BATCH_CELLS = 2**22
_BATCH_BYTES = 2**28


def read(data: bytes | bytearray, reading: Reading) -> Table:
    file = pq.ParquetFile(pa.BufferReader(data), pre_buffer=False)
    rows, header = file.metadata.num_rows, file.schema_arrow.names
    reading.require_shape(rows, file.metadata.num_columns)
    _require_size(data, file.metadata, reading)

    is_huge = reading.expected.are_predictions and rows * len(header) > _NARROW_FROM_CELLS
    narrow = is_huge and len(header) > 20
    # A few columns at a time, so that a wide file never stands in memory as float64.
    step = max(1, _BATCH_CELLS // max(rows, 1))
    distinct = list(dict.fromkeys(header))
    columns: list[tuple[str, pl.Series]] = []
    for start in range(0, len(distinct), step):
        batch = file.read(distinct[start : start + step])
        for name, array in zip(batch.column_names, batch.columns, strict=True):
            is_narrowed = narrow and pa.types.is_float64(array.type)
            columns.append((name, as_series(array.cast(pa.float32()) if is_narrowed else array)))
    pa.default_memory_pool().release_unused()
    return as_table(columns)


def _require_size(data: bytes | bytearray, metadata: Any, reading: Reading) -> None:
    size = longest = 0
    worst_cases: dict[str, int] = defaultdict(int)
    for group in map(metadata.row_group, range(metadata.num_row_groups)):
        for number, chunk in enumerate(map(group.column, range(group.num_columns))):
            width = 4 if chunk.physical_type in ("BOOLEAN", "INT32", "FLOAT") else 8
            width = max(width, metadata.schema.column(number).length or 0)
            size += max(chunk.total_uncompressed_size, chunk.num_values * width)
            if chunk.physical_type == "BYTE_ARRAY" and chunk.has_dictionary_page:
                worst_case = chunk.total_uncompressed_size * chunk.num_values
                worst_cases[chunk.path_in_schema] += worst_case
            if "DELTA_BYTE_ARRAY" in chunk.encodings:
                longest = max(longest, chunk.total_uncompressed_size)
    reading.require_size(size)

    # One long text, stored once, may stand in every row.
    if size + sum(worst_cases.values()) > reading.negligible_bytes:
        coded = pq.ParquetFile(pa.BufferReader(data), read_dictionary=list(worst_cases))
        for group in range(metadata.num_row_groups):
            for column in coded.read_row_group(group, list(worst_cases)).columns:
                size += sum(map(text_bytes, column.chunks))
        reading.require_size(size)

    # Or each text may repeat the start of the one before, which only reading them shows.
    if longest * metadata.num_rows > reading.negligible_bytes:
        rows, size = max(1, min(reading.limits.max_unpacked_bytes, _BATCH_BYTES) // longest), 0
        reserve_parsing(min(rows, metadata.num_rows), longest)
        for batch in pq.ParquetFile(pa.BufferReader(data)).iter_batches(rows):
            reading.require_size(size := size + batch.get_total_buffer_size())
