"""Frames, arrays, lists and dicts as named columns.

A column is a list, a numpy array, a pyarrow array or a polars Series: whichever needs no copy.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from holdout._client.errors import InvalidFile
from holdout._models.libraries import installed, is_a
from holdout._models.tables import Table
from holdout._models.uploads.arrays import as_array, is_array, join_batches

Columns = dict[str, Any]

UNNAMED = "value"


def is_frame(data: object) -> bool:
    return (
        isinstance(data, Table)
        or is_a(data, "pandas", "DataFrame")
        or is_a(data, "polars", "DataFrame", "LazyFrame")
        or is_a(data, "pyarrow", "Table", "RecordBatch")
        or is_a(data, "datasets", "Dataset")
    )


def columns_of(data: Any, *, rows: int | None = None, width: int | None = None) -> Columns:
    """Return `data` as columns, without a pandas index. `rows` and `width` hint at its shape."""
    if is_a(data, "datasets", "DatasetDict", "IterableDatasetDict"):
        raise InvalidFile(f"This dataset has the splits {', '.join(data)}. Pass one of them.")
    if is_frame(data):
        return _of_frame(data)
    if is_a(data, "pandas", "Series", "Index") or is_a(data, "polars", "Series"):
        name = UNNAMED if data.name in (None, "") else data.name
        return _of_column(_column(data), name, width)
    if is_a(data, "pyarrow", "Array", "ChunkedArray"):
        return _of_column(data, UNNAMED, width)
    if is_array(data):
        return _of_array(as_array(data), width)
    if isinstance(data, Mapping):
        return named((name, _column(values)) for name, values in data.items())
    if not is_sequence(data):
        raise InvalidFile(
            f"Expected a path, data frame, array, list or dict, but got {type(data).__name__}."
        )
    return _of_list(list(data), rows, width)


def named(pairs: Iterable[tuple[Any, Any]]) -> Columns:
    """Return the columns under their names as text. Refuses a name that is there twice."""
    texts = [(_name(name), column) for name, column in pairs]
    for name, count in Counter(name for name, _ in texts).items():
        if count > 1:
            raise InvalidFile(f"{count} columns are called {name!r}. Give each its own name.")
    return dict(texts)


def is_keyed_by_id(data: Mapping[Any, Any], id_columns: Sequence[str]) -> bool:
    """Tell {id: value} from {column: values}, which both may hold lists of one length."""
    if not all(isinstance(key, str) and is_sequence(values) for key, values in data.items()):
        return True
    keys = {key.casefold() for key in data}
    if keys >= {name.casefold() for name in id_columns or ["id"]}:
        return False
    if id_columns or not all(hasattr(values, "__len__") for values in data.values()):
        return bool(id_columns)
    # Nothing is known of the set. A table is longer than it is wide, and q1, q2, q3 are ids.
    lengths = {len(values) for values in data.values()}
    numbered = all(key[-1:].isdigit() for key in keys)
    return len(lengths) != 1 or lengths.pop() <= len(keys) or numbered


def as_list(column: Any) -> list[Any]:
    if isinstance(column, list):
        return column
    if is_a(column, "numpy", "ndarray"):
        # In nanoseconds, tolist() gives integers.
        return list((column.astype("M8[us]") if column.dtype.kind == "M" else column).tolist())
    return list(column.to_list() if is_a(column, "polars", "Series") else column.to_pylist())


def is_sequence(value: object) -> bool:
    if isinstance(value, str | bytes | bytearray | Mapping | set | frozenset):
        return False
    return (isinstance(value, Iterable) or is_array(value)) and getattr(value, "ndim", 1) != 0


def _name(name: Any) -> str:
    if isinstance(name, tuple):
        return " ".join(filter(None, map(str, name)))
    return str(name)


def _of_frame(frame: Any) -> Columns:
    if isinstance(frame, Table):
        if installed("pyarrow"):
            return _of_frame(frame.to_arrow())
        return {name: frame[name] for name in frame.columns}
    if is_a(frame, "pandas", "DataFrame"):
        return named((name, _column(series)) for name, series in frame.items())
    if is_a(frame, "polars", "DataFrame", "LazyFrame"):
        return dict(frame.lazy().collect().to_dict())
    if is_a(frame, "datasets", "Dataset"):
        return _of_dataset(frame)
    return named(zip(frame.column_names, frame.columns, strict=True))


def _of_dataset(dataset: Any) -> Columns:
    import pyarrow.compute as pc

    # Slicing applies select() and shuffle(), which `dataset.data` knows nothing of.
    columns = _of_frame(dataset.with_format("arrow")[:])
    for name, feature in dataset.features.items():
        # Classes stay the numbers that a model predicts; -1 marks a row with no label.
        if is_a(feature, "datasets", "ClassLabel"):
            columns[name] = pc.if_else(pc.less(columns[name], 0), None, columns[name])
    return columns


def _column(values: Any) -> Any:
    if is_a(values, "pandas", "Series", "Index"):
        return _pandas_column(values)
    if is_a(values, "polars", "Series"):
        return values.to_list() if str(values.dtype) == "Object" else values
    if is_a(values, "pyarrow", "Array", "ChunkedArray"):
        return values
    if not is_array(values):
        return list(values)
    array = as_array(values)
    if isinstance(array, list) or (array.ndim == 1 and array.dtype.kind in "biuf"):
        return array
    return as_list(array)


def _pandas_column(series: Any) -> Any:
    """Return a Series as a column with null for NaN, as in pandas' own Parquet files."""
    import pandas as pd

    dtype = series.dtype
    if is_a(dtype, "numpy", "dtype") and dtype.kind in "biuf" and not series.hasnans:
        return as_array(series.to_numpy())
    has_arrow_type = dtype.kind in "biufM" or isinstance(dtype, pd.StringDtype)
    if has_arrow_type and not isinstance(dtype, pd.SparseDtype) and installed("pyarrow"):
        import pyarrow as pa

        return pa.array(series, from_pandas=True)
    values = series.astype(object).to_numpy(copy=True)
    values[pd.isna(values)] = None
    return values.tolist()


def _of_column(column: Any, name: Any, width: int | None) -> Columns:
    if width is not None and width > 1:
        return _of_list(as_list(column), len(column), width)
    return {_name(name): column}


def _of_array(array: Any, width: int | None) -> Columns:
    if isinstance(array, list):
        return _of_list(array, len(array), width)
    if array.dtype.names:
        return {name: _column(array[name]) for name in array.dtype.names}
    if array.ndim == 1:
        if array.dtype.kind == "O":
            return _of_list(array.tolist(), len(array), width)
        return {UNNAMED: _column(array)}

    import numpy as np

    # Transposing a band of rows at a time stays in the cache, which is several times faster.
    by_column = np.empty(array.shape[::-1], array.dtype)
    for start in range(0, len(array), 256):
        by_column[:, start : start + 256] = array[start : start + 256].T
    return named(enumerate(map(_column, by_column)))


def _of_list(values: list[Any], rows: int | None, width: int | None) -> Columns:
    kinds = set(map(type, values))
    if not values or any(issubclass(kind, str | int | float) for kind in kinds):
        return {UNNAMED: values}
    if is_array(values[0]) and all(hasattr(kind, "__array__") for kind in kinds):
        if is_a(values[0], "numpy", "generic"):
            return {UNNAMED: values}
        if rows is None and all(tuple(value.shape) == (width,) for value in values):
            rows = len(values)
        return columns_of(join_batches(values, rows), rows=rows, width=width)
    if all(issubclass(kind, Mapping) for kind in kinds):
        names = dict.fromkeys(name for record in values for name in record)
        return named((name, [record.get(name) for record in values]) for name in names)
    if all(issubclass(kind, list | tuple) for kind in kinds):
        return _of_rows(values, width)
    return {UNNAMED: values}


def _of_rows(rows: list[Any], width: int | None) -> Columns:
    """Split named tuples and equally long rows of floats. Other lists are values, like tags."""
    if fields := getattr(rows[0], "_fields", None):
        return named(zip(fields, map(list, zip(*rows, strict=True)), strict=True))
    lengths = set(map(len, rows))
    if width is not None and len(lengths) > 1:
        raise InvalidFile(
            f"Expected {width} values in each row, but rows hold {min(lengths)} to {max(lengths)}."
        )
    if width is None and (len(lengths) > 1 or not any(isinstance(v, float) for v in rows[0])):
        return {UNNAMED: rows}
    columns = [list(column) for column in zip(*rows, strict=True)]
    return {UNNAMED: columns[0]} if len(columns) == 1 else named(enumerate(columns))
