"""Python's values, as a JSON parser gives them, in a typed column."""

import json
from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa

from holdout_service import work

_DTYPES: dict[frozenset[type], type[pl.DataType]] = {
    frozenset(): pl.String,
    frozenset({str}): pl.String,
    frozenset({bool}): pl.Boolean,
    frozenset({int}): pl.Int64,
    frozenset({float}): pl.Float64,
    frozenset({int, float}): pl.Float64,
}
_MOST_FIELDS, _DEEPEST = 10_000, 16


def series_of(values: Sequence[Any], fields: int = _MOST_FIELDS, depth: int = 0) -> pl.Series:
    """Values in one type, or as text if they are mixed. No integer is rounded.

    Records with more `fields` in all, or nested too deeply, are text too: each field is a column.
    """
    work.checkpoint()
    kinds = frozenset(map(type, values)) - {type(None)}
    if kinds - {str} == {list} and depth < _DEEPEST:
        lists = [[value] if isinstance(value, str) else value for value in values]
        items = list(chain.from_iterable(filter(None, lists)))
        return _lists(lists, series_of(items, fields, depth + 1))
    if kinds == {dict} and depth < _DEEPEST:
        keys = list(dict.fromkeys(chain.from_iterable(filter(None, values))))
        is_dense = 0 < len(keys) * len(values) <= 4 * sum(map(len, filter(None, values)))
        if is_dense and len(keys) <= fields:
            parts = ([(value or {}).get(key) for value in values] for key in keys)
            columns = (series_of(part, fields // len(keys), depth + 1) for part in parts)
            return pl.DataFrame(dict(zip(keys, columns, strict=True))).to_struct()
    is_long = int in kinds and any(type(value) is int and abs(value) > 2**53 for value in values)
    if kinds in _DTYPES and not is_long:
        return pl.Series(values, dtype=_DTYPES[kinds])
    return pl.Series([_as_text(value) for value in values], dtype=pl.String)


def _lists(values: list[list[Any] | None], items: pl.Series) -> pl.Series:
    lengths = pl.Series([None if value is None else len(value) for value in values], dtype=pl.Int64)
    ends = lengths.fill_null(0).cum_sum()
    offsets = pa.array(np.concatenate([[0], ends.to_numpy()]))
    mask = lengths.is_null().to_arrow()
    return pl.Series(pa.LargeListArray.from_arrays(offsets, items.to_arrow(), mask=mask))


def _as_text(value: Any) -> str | None:
    if value is None:
        return None
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
