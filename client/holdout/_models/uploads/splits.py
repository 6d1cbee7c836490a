"""Features with their targets, as shards, a pair (X, y) or a DatasetDict, turned into files."""

import math
import re
from collections.abc import Callable, Sequence
from typing import Any

from holdout._client.errors import InvalidFile
from holdout._client.requests import File
from holdout._models.libraries import is_a
from holdout._models.uploads import are_shards, as_upload
from holdout._models.uploads.arrays import is_array, to_numpy
from holdout._models.uploads.columns import UNNAMED, Columns, columns_of, is_frame, named
from holdout._models.uploads.ids import columns_with_ids
from holdout._models.uploads.writers import write

_UNLABELLED_SPLITS = ("unsupervised", "unlabeled", "unlabelled")


def split_files(
    data: Any,
    test_data: Any,
    target: str | Sequence[str] | None,
    as_file: Callable[[Any], File] = as_upload,
) -> tuple[list[tuple[str, File]], str | Sequence[str] | None]:
    """Return a request's parts and the targets' names, which a pair (X, y) may bring."""
    if isinstance(target, int):  # A frame that was read without a header numbers its columns.
        target = str(target)
    if is_a(data, "sklearn.utils", "Bunch"):
        data = data.data, data.target
    if is_a(data, "datasets", "DatasetDict"):
        data, test_data = _of_splits(data, test_data)
    tables = [("data", shard) for shard in shards_of(data)]
    tables += [] if test_data is None else [("test", test_data)]
    files = []
    for part, table in tables:
        if is_pair(table):
            targets = _targets(table[1], target)
            target = list(targets)
            files.append((part, as_table(_keeping_index(table[0]), targets)))
        else:
            files.append((part, as_file(_keeping_index(table))))
    return files, target


def _of_splits(splits: Any, test_data: Any) -> tuple[list[Any], Any]:
    """Return a DatasetDict's labelled splits to learn from, and its test split."""
    tests = [name for name in splits if "test" in re.split(r"[\W_]", name.lower())]
    if test_data is None and len(tests) > 1:
        raise InvalidFile(
            f"This dataset has the splits {', '.join(tests)}. Pick one as test_data=."
        )
    if test_data is None and tests:
        test_data = splits[tests[0]]
    others = (rows for name, rows in splits.items() if name not in (*tests, *_UNLABELLED_SPLITS))
    return [rows for rows in others if rows is not test_data], test_data


def is_pair(data: object) -> bool:
    """Whether it is (X, y). Frames with the same columns are shards, such as (train, dev)."""
    if not (isinstance(data, tuple) and len(data) == 2) or _are_paths(data):
        return False
    return not (all(map(is_frame, data)) and column_names(data[0]) == column_names(data[1]))


def shards_of(data: Any) -> list[Any]:
    return list(data) if not is_pair(data) and are_shards(data) else [data]


def column_names(frame: Any) -> list[str]:
    names = frame.column_names if hasattr(type(frame), "column_names") else frame.columns
    return list(map(str, names))


def as_table(features: Any, targets: Columns) -> File:
    """Return a file of the features and `targets`. An array of any shape gives x0, x1 and so on."""
    if is_array(features):
        array = to_numpy(features)
        flat = array.reshape(len(array), math.prod(array.shape[1:]))
        columns = {f"x{n}": column for n, column in enumerate(columns_of(flat).values())}
    else:
        is_indexed = is_a(features, "pandas", "DataFrame")
        columns = columns_with_ids(features, None, (), None) if is_indexed else columns_of(features)
    lengths = {len(column) for column in (*columns.values(), *targets.values())}
    if len(lengths) > 1:
        raise InvalidFile(
            f"X and y have {min(lengths):,} and {max(lengths):,} rows. Give each row one target."
        )
    return write(named([*columns.items(), *targets.items()]))


def _keeping_index(data: Any) -> Any:
    """Call a pandas frame's unnamed index of names or dates "index", so that it is sent."""
    if not is_a(data, "pandas", "DataFrame") or data.index.names != [None] or "index" in data:
        return data
    return data if data.index.dtype.kind in "iu" else data.rename_axis("index")


def _are_paths(data: Sequence[object]) -> bool:
    return all(isinstance(part, str) or hasattr(type(part), "__fspath__") for part in data)


def _targets(values: Any, names: str | Sequence[str] | None) -> Columns:
    columns = columns_of(values)
    if names is None:
        return {
            "target" if name == UNNAMED else f"y{name}" if name.isdigit() else name: column
            for name, column in columns.items()
        }
    names = [names] if isinstance(names, str) else names
    if len(names) != len(columns):
        raise InvalidFile(f"target= has {len(names)} name(s), and y has {len(columns)} column(s).")
    return dict(zip(names, columns.values(), strict=True))
