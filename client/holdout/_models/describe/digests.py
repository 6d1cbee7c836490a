"""Digests of files and of data in memory. They depend on the content alone."""

import hashlib
import json
import math
import os
import struct
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from holdout._client.errors import InvalidFile, InvalidPipeline
from holdout._client.files import StrPath, local_path
from holdout._models.libraries import installed, is_a
from holdout._models.uploads import are_shards
from holdout._models.uploads.arrays import is_array, to_numpy
from holdout._models.uploads.columns import as_list, is_frame
from holdout._models.uploads.ids import columns_with_ids
from holdout._models.uploads.writers import plain

_BLOCK = 2**16


def digest(chunks: Iterable[bytes | bytearray]) -> str:
    total = hashlib.sha256()
    for chunk in chunks:
        total.update(chunk)
    return f"sha256:{total.hexdigest()}"


def describe_files(files: Iterable[StrPath]) -> dict[str, str]:
    """Return each file's digest by its name, with as many of its folders as make that unique."""
    # Not resolve(): a model cache links each well-named file to one that is named by a hash.
    paths = {Path(os.path.abspath(local_path(file))) for file in files}  # noqa: PTH100
    tails = Counter(path.parts[-n:] for path in paths for n in range(1, len(path.parts)))
    digests = {}
    for path in sorted(paths):
        ends = (path.parts[-n:] for n in range(1, len(path.parts)))
        name = next((end for end in ends if tails[end] == 1), path.parts[1:])
        digests["/".join(name)] = _path_digest(path)
    return digests


def describe_data(data: Any) -> dict[str, Any]:
    """Return the digest of a path, a frame or an array, or of each part of shards or (X, y)."""
    if isinstance(data, str | os.PathLike):
        return {"digest": _path_digest(local_path(data))}
    if isinstance(data, bytes):
        return {"digest": digest([data])}
    if are_shards(data) or (isinstance(data, tuple) and all(map(_is_data, data))):
        return {"parts": [describe_data(part) for part in data]}
    if not _is_data(data) and not isinstance(data, tuple):
        raise InvalidPipeline(
            f"Cannot digest a {type(data).__name__} as training data. Pass a path, a frame, an "
            "array, a list, or a tuple such as (X, y)."
        )
    try:
        if is_array(data) and installed("numpy"):
            return {"digest": digest(_array_chunks(data)), "rows": int(data.shape[0])}
        columns = columns_with_ids(data, None, (), None)
        rows = next(map(len, columns.values()), 0)
        return {"digest": digest(_table_chunks(columns, rows)), "rows": rows}
    except InvalidFile as error:
        raise InvalidPipeline(f"Cannot digest the data. {error}") from None


def _is_data(data: Any) -> bool:
    is_column = hasattr(data, "to_list") or hasattr(data, "to_pylist")
    return is_frame(data) or is_array(data) or is_column or isinstance(data, list | Mapping)


def _path_digest(path: Path) -> str:
    try:
        if not path.is_dir():
            with path.open("rb") as file:
                return f"sha256:{hashlib.file_digest(file, 'sha256').hexdigest()}"
        names = sorted(child.name for child in path.iterdir())
    except OSError as error:
        raise InvalidPipeline(f"Cannot read {str(path)!r}: {error.strerror}.") from None
    # Hidden files and Python's caches come and go without an edit.
    kept = [name for name in names if not name.startswith(".") and name != "__pycache__"]
    return digest([_json([[name, _path_digest(path / name)] for name in kept])])


def _array_chunks(array: Any) -> Iterator[bytes]:
    yield _json(list(array.shape))
    if is_a(array, "scipy.sparse", "spmatrix", "sparray"):
        matrix = array.tocsr(copy=True)
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
        parts = [matrix.indptr, matrix.indices, matrix.data]
    else:
        parts = [to_numpy(array).reshape(-1)]
    for part in parts:
        yield from _column_chunks(part)


def _table_chunks(columns: Mapping[str, Any], rows: int) -> Iterator[bytes]:
    yield _json([rows, *columns])
    for column in columns.values():
        yield from _column_chunks(column)


def _column_chunks(column: Any) -> Iterator[bytes]:
    """Yield numbers and times as little-endian doubles, and the rest as JSON, block by block.

    Libraries and their versions disagree on dtypes, so only values count: 1 is 1.0, NaN is null.
    """
    for start in range(0, len(column), _BLOCK):
        block = column[start : start + _BLOCK]
        yield _packed_by_numpy(block) or _packed(as_list(block))


def _packed_by_numpy(block: Any) -> bytes | None:
    """Return the same bytes as `_packed` but faster, or None if the block is not numeric."""
    if isinstance(block, list) or not installed("numpy"):
        return None
    import numpy as np

    dtype = str(block.dtype if hasattr(block, "dtype") else block.type).lower()
    if not dtype.startswith(("int", "uint", "float", "double", "timestamp", "datetime")):
        return None
    numbers = np.asarray(block)
    if numbers.dtype.kind == "M":
        numbers = np.where(np.isnat(numbers), np.nan, numbers.astype("M8[us]").astype(np.int64))
    numbers = numbers.astype("<f8")
    if (np.abs(numbers) >= 2**53).any():
        return None
    numbers[np.isnan(numbers)] = np.nan  # NaN has many bit patterns.
    return b"#" + bytes(numbers.data)


def _packed(values: list[Any]) -> bytes:
    kinds = set(map(type, values))
    if not kinds <= {str, type(None)}:
        values = list(map(_comparable, values))
    if all(
        v is None or isinstance(v, float) or (isinstance(v, int) and abs(v) < 2**53) for v in values
    ):
        return b"#" + struct.pack(
            f"<{len(values)}d", *(math.nan if v is None else v for v in values)
        )
    return _json(values)


def _comparable(value: Any) -> Any:
    if isinstance(value, bytes):
        return value.hex()
    if isinstance(value, dict):
        return sorted(([str(key), _comparable(item)] for key, item in value.items()), key=str)
    value = plain(value)
    if isinstance(value, datetime):
        since = value.replace(tzinfo=value.tzinfo or UTC) - datetime.fromtimestamp(0, UTC)
        return since // timedelta(microseconds=1)
    return None if value != value else value


def _json(value: Any) -> bytes:
    return json.dumps(value, separators=(",", ":"), sort_keys=True, default=str).encode()
