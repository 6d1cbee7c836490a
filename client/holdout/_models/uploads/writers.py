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
        return _parquet(columns) or _json_records(columns)
    except UnicodeError:
        raise InvalidFile(
            "Some text is not valid Unicode. Decode it with its encoding, then send it again."
        ) from None


def write_json(data: Any) -> bytes:
    return _json(plain(data))


def _json(data: Any) -> bytes:
    """Return JSON in which bytes are their text if all of them are UTF-8, and else base64."""

    def dump(spell: Callable[[bytes], str]) -> bytes:
        def as_text(value: Any) -> str:
            return spell(value) if isinstance(value, bytes) else str(value)

        return json.dumps(data, separators=(",", ":"), default=as_text).encode()

    try:
        return dump(bytes.decode)
    except UnicodeDecodeError:
        return dump(to_base64)


def _json_records(columns: Columns) -> bytes:
    rows = zip(*(plain(as_list(column)) for column in columns.values()), strict=True)
    return _json([dict(zip(columns, row, strict=True)) for row in rows])


def _parquet(columns: Columns) -> bytes | None:
    """Return None if no library writes Parquet, or a column has no type that it can hold."""
    typed = {
        name: _in_one_type(column) if isinstance(column, list) else column
        for name, column in columns.items()
    }
    if any(column is None for column in typed.values()):
        return None
    # Page boundaries follow chunks, and equal tables must give equal bytes: both join theirs.
    file = io.BytesIO()
    if installed("pyarrow") and not any(is_a(c, "polars", "Series") for c in typed.values()):
        import pyarrow as pa
        import pyarrow.parquet as pq

        table = pa.table(typed).combine_chunks()
        pq.write_table(table, file, use_dictionary=False, write_statistics=False)
    elif installed("polars"):
        import polars as pl

        frame = pl.DataFrame({name: pl.Series(column) for name, column in typed.items()})
        frame.rechunk().write_parquet(file, compression="snappy", statistics=False)
    return file.getvalue() or None


def _in_one_type(values: list[Any]) -> list[Any] | None:
    """Return mixed scalars as floats or text, and None for mixed lists, records or bytes.

    Left to infer a type, the libraries would round integers or cut times off.
    """
    if not _types(values) <= _SCALARS:
        values = plain(values)
    if _have_one_type(values):
        return values
    types = _types(values)
    if types & {list, dict, bytes}:
        return None
    if types == {int, float} and all(abs(v) <= 2**53 for v in values if type(v) is int):
        return [None if value is None else float(value) for value in values]
    # Among words, NaN is what pandas leaves for a missing one.
    return [None if v is None or (v != v and str in types) else str(v) for v in values]


def _have_one_type(values: list[Any]) -> bool:
    types = _types(values)
    if types == {list}:
        return _have_one_type([item for value in values if value for item in value])
    if types == {dict}:
        records = [value for value in values if value is not None]
        keys = records[0].keys()
        are_alike = bool(keys) and all(record.keys() == keys for record in records)
        return are_alike and all(_have_one_type([r[key] for r in records]) for key in keys)
    if types == {int}:
        return all(abs(value) < 2**63 for value in values if value)
    return len(types) <= 1


def _types(values: list[Any]) -> set[type]:
    return set(map(type, values)) - {type(None)}


def plain(value: Any) -> Any:
    """Return `value` in Python's own scalars, lists and dicts. Stored digests rest on this."""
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
