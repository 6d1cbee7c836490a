"""Columns as Parquet where a library writes it, else as JSON. CSV would lose "" against null."""

import io
import json
from collections.abc import Callable, Mapping, Set
from datetime import date, datetime
from enum import Enum
from typing import Any

from holdout._client.errors import InvalidFile
from holdout._models.libraries import installed, is_a
from holdout._models.uploads.columns import Columns, as_list
from holdout.protocol.encodings import to_base64

_SCALARS = {str, bytes, int, float, bool, type(None), date, datetime}


def write(columns: Columns) -> bytes:
    if not any(map(len, columns.values())):
        raise InvalidFile("There are no rows to send.")
    try:
        return _write(columns)
    except UnicodeError:
        raise InvalidFile(
            "Some text is not valid Unicode. Decode it with its encoding, then send it again."
        ) from None


def write_json(data: Any) -> bytes:
    return _json(plain(data))


def _json(data: Any) -> bytes:
    """Bytes go as their text if all of them are text, as numpy's names are, and else in base64."""

    def dump(spell: Callable[[bytes], str]) -> bytes:
        def as_text(value: Any) -> str:
            return spell(value) if isinstance(value, bytes) else str(value)

        return json.dumps(data, separators=(",", ":"), default=as_text).encode()

    try:
        return dump(bytes.decode)
    except UnicodeDecodeError:
        return dump(to_base64)


def _write(columns: Columns) -> bytes:
    typed = {
        name: _of_one_type(column) if isinstance(column, list) else column
        for name, column in columns.items()
    }
    if all(column is not None for column in typed.values()):
        from_polars = any(is_a(column, "polars", "Series") for column in typed.values())
        if installed("pyarrow") and not from_polars:
            return _arrow_parquet(typed)
        if installed("polars"):
            return _polars_parquet(typed)
    rows = zip(*(plain(as_list(column)) for column in columns.values()), strict=True)
    return _json([dict(zip(columns, row, strict=True)) for row in rows])


def _arrow_parquet(columns: Columns) -> bytes:
    import pyarrow as pa
    import pyarrow.parquet as pq

    file = io.BytesIO()
    # Page boundaries follow chunks, and equal tables must give equal bytes.
    table = pa.table(columns).combine_chunks()
    pq.write_table(table, file, use_dictionary=False, write_statistics=False)
    return file.getvalue()


def _polars_parquet(columns: Columns) -> bytes:
    import polars as pl

    file = io.BytesIO()
    frame = pl.DataFrame({name: pl.Series(column) for name, column in columns.items()})
    frame.rechunk().write_parquet(file, compression="snappy", statistics=False)
    return file.getvalue()


def _of_one_type(values: list[Any]) -> list[Any] | None:
    """The values in one Parquet type, with nothing rounded; None if only JSON can hold them."""
    kinds = set(map(type, values))
    if not kinds <= _SCALARS | {list}:
        values = plain(values)
        kinds = set(map(type, values))
    kinds.discard(type(None))

    if kinds == {list}:
        items = [item for value in values if value for item in value]
        if (typed := _of_one_type(items)) is None:
            return None
        if typed is items:
            return values
        rest = iter(typed)
        return [value and [next(rest) for _ in value] for value in values]
    if kinds == {dict}:
        return _records_of_one_type(values)
    if kinds & {list, dict} or kinds > {bytes}:
        return None
    if int in kinds:
        largest = max(abs(value) for value in values if type(value) is int)
        if kinds == {int} and largest < 2**63:
            return values
        if kinds == {int, float} and largest <= 2**53:
            return [None if value is None else float(value) for value in values]
    elif len(kinds) <= 1:
        return values
    # Text, as a CSV file would have it. Among words, NaN is what pandas leaves for a missing one.
    return [None if v is None or (v != v and str in kinds) else str(v) for v in values]


def _records_of_one_type(records: list[Any]) -> list[Any] | None:
    """Records that all have the same fields, such as an image's `bytes` and `path`."""
    keys = next(record for record in records if record is not None).keys()
    if not keys or any(record is not None and record.keys() != keys for record in records):
        return None
    fields = [_of_one_type([record and record[key] for record in records]) for key in keys]
    if any(field is None for field in fields):
        return None
    rows = zip(records, zip(*filter(None, fields), strict=True), strict=True)
    return [record and dict(zip(keys, row, strict=True)) for record, row in rows]


def plain(value: Any) -> Any:
    """`value` in Python's own scalars, lists and dicts."""
    if type(value) in _SCALARS:
        return value
    if isinstance(value, float):  # numpy's float64 is one, and comes by the million.
        return float(value)
    if isinstance(value, list | tuple):
        return [item if type(item) in _SCALARS else plain(item) for item in value]
    if is_a(value, "numpy", "generic"):
        return _from_numpy(value)
    if isinstance(value, Mapping):
        texts = {_key(key): plain(item) for key, item in value.items()}
        if len(texts) < len(value):
            raise InvalidFile("Two keys of a dict read the same as text, like 1 and '1'. Drop one.")
        return texts
    if isinstance(value, Set):
        return sorted(map(plain, value), key=str)
    if isinstance(value, Enum):
        return plain(value.value)
    if isinstance(value, bytes | bytearray | memoryview):
        return bytes(value)
    if is_a(value, "pandas.api.typing", "NAType", "NaTType"):
        return None
    if is_a(value, "pandas", "Timestamp"):
        return value.to_pydatetime(warn=False)
    if hasattr(value, "tolist"):
        return plain(value.tolist())
    if hasattr(value, "__array__"):
        return plain(value.__array__())
    if " at 0x" in (text := str(value)) and not isinstance(value, str):  # No more than an address.
        raise InvalidFile(
            f"A cell is of type {type(value).__name__}. Cells take text, numbers, times and lists."
        )
    return text


def _key(key: Any) -> str:
    return key.decode() if isinstance(key, bytes) else str(plain(key))


def _from_numpy(scalar: Any) -> Any:
    if scalar.dtype.kind == "f":
        return float(scalar)
    return plain((scalar.astype("M8[us]") if scalar.dtype.kind == "M" else scalar).item())
