"""Putting each row's id beside its values: from `ids=`, a dict's keys or a pandas index."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from holdout._client.errors import InvalidFile
from holdout._models.libraries import is_a
from holdout._models.uploads.columns import (
    Columns,
    as_list,
    columns_of,
    is_frame,
    is_keyed_by_id,
    is_sequence,
    named,
)


def columns_with_ids(
    data: Any, ids: Any, id_columns: Sequence[str], names: Sequence[str] | None
) -> Columns:
    """Return the id columns, if any, then the values, under `names` if those are given."""
    is_dict = isinstance(data, Mapping) and not is_a(data, "datasets", "DatasetDict")
    if is_dict and is_keyed_by_id(data, id_columns):
        if ids is None:
            ids, data = list(data), list(data.values())
        elif not all(map(is_sequence, data.values())):
            raise InvalidFile("This dict's keys are its ids already. Leave out ids=.")

    keys = {} if ids is None else _given_ids(ids, id_columns)
    rows = next(map(len, keys.values()), None)
    values = columns_of(data, rows=rows, width=None if names is None else len(names))
    if names is not None:
        values = _renamed(values, names, "columns= has")
    if ids is None and is_a(data, "pandas", "DataFrame", "Series"):
        keys = _index_ids(data.index, values, id_columns)

    if len(lengths := {len(column) for column in values.values()}) > 1:
        raise InvalidFile(
            f"The columns hold from {min(lengths):,} to {max(lengths):,} values. "
            "Give each one value for every row."
        )
    if rows is not None and lengths - {rows}:
        raise InvalidFile(
            f"There are {rows:,} ids for {lengths.pop():,} rows. Give one id for every row."
        )
    return keys | _without_repeated_ids(values, keys)


def _given_ids(ids: Any, id_columns: Sequence[str]) -> Columns:
    if not (is_sequence(ids) or is_frame(ids)):
        raise InvalidFile("ids= takes the ids themselves, one for each row, such as inputs['id'].")
    if is_a(ids, "pandas", "MultiIndex"):
        ids = ids.to_frame(index=False)
    columns = columns_of(ids)
    if len(columns) == 1:
        (column,) = columns.values()
        if isinstance(column, list) and column and isinstance(column[0], tuple | list):
            columns = columns_of(column, width=len(column[0]))

    if not id_columns:
        if len(columns) == 1:
            return _renamed(columns, ["id"], "ids= has")
        return {f"id{int(name) + 1}" if name.isdigit() else name: c for name, c in columns.items()}
    found = _find(id_columns, columns)
    if len(found) == len(id_columns):
        return {name: columns[found[name]] for name in id_columns}
    if len(columns) == 1 and len(id_columns) == 2:  # A series may have its steps beside it.
        id_columns = id_columns[:1]
    return _renamed(columns, id_columns, f"This set's ids ({', '.join(id_columns)}) have")


def _index_ids(index: Any, values: Columns, id_columns: Sequence[str]) -> Columns:
    """Return a pandas index's named levels, or all of it as the ids if no column holds them."""
    levels = {
        name: column
        for level, name in enumerate(index.names)
        if name is not None and not _find([str(name)], values)
        for column in columns_of(index.get_level_values(level)).values()
    }
    keys = named(levels.items())
    if not id_columns or _find(id_columns, keys | values) or index.nlevels != len(id_columns):
        return keys
    if not keys and _holds_positions(index):
        if len(values) > 1 and index.is_monotonic_increasing:
            return {}  # One of the columns may hold the ids, under another name.
        # Ids may be 0, 1, 2... as well, in another order, and every row would then find a match.
        raise InvalidFile(
            f"There is no column {id_columns[0]!r}, and the index only counts the rows. Pass the "
            f"ids, as in ids=inputs[{id_columns[0]!r}], or ids=data.index if those are the ids."
        )
    return _given_ids(index, id_columns)


def _holds_positions(index: Any) -> bool:
    return bool(
        index.dtype.kind in "iu"
        and (index.min(), index.max()) == (0, len(index) - 1)
        and index.is_unique
    )


def _without_repeated_ids(values: Columns, keys: Columns) -> Columns:
    repeated = _find(keys, values)
    for key, name in repeated.items():
        if list(map(str, as_list(keys[key]))) != list(map(str, as_list(values[name]))):
            raise InvalidFile(
                f"The column {name!r} differs from the ids given beside it. Rename or drop it."
            )
    return {name: column for name, column in values.items() if name not in repeated.values()}


def _find(names: Iterable[str], columns: Columns) -> dict[str, str]:
    """Map each of `names` that is among the columns to its spelling there."""
    spellings = {name.strip().casefold(): name for name in columns}
    return {name: spellings[name.casefold()] for name in names if name.casefold() in spellings}


def _renamed(columns: Columns, names: Sequence[str], subject: str) -> Columns:
    if len(names) != len(columns):
        raise InvalidFile(
            f"{subject} {len(names)} column name(s), but {len(columns)} column(s) were given."
        )
    return named(zip(names, columns.values(), strict=True))
