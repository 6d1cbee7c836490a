"""Which columns of a labels file name its rows, where the sealer does not say."""

import re
from collections import Counter

import polars as pl

from holdout_service.ids.respelling import are_dates
from holdout_service.tables import names
from holdout_service.tables.cells.values import as_booleans, as_text
from holdout_service.tables.reading import ValueType
from holdout_service.tables.table import Table
from holdout_service.tasks import Task


def guess_ids(
    table: Table, free: list[str], task: Task | None, *, has_target: bool, has_inputs: bool
) -> tuple[str, ...]:
    frame = table.frame
    if not free or (len(free) == 1 and not has_target):
        return ()
    if table.is_keyed:
        return (frame.columns[0],)
    is_pair = sum(names.fold(name) not in names.ASIDE for name in free) + has_target == 2
    is_pair = is_pair and not has_inputs
    free = _without_ids_of_pairs(free)
    if not free:
        return ()
    for name in filter(names.suggests_id, free):
        if is_pair or _are_distinct(frame[name]):
            return (name,)
    if not has_inputs and len(key := _key_of_several(table, free, has_target=has_target)) > 1:
        return key
    if is_pair and not has_target and names.fold(free[0]) in names.TARGET:
        free = free[::-1]
    first = frame[free[0]]
    is_content = first.dtype.is_nested() or first.dtype.is_float() or first.dtype == pl.Binary
    if is_content or not _are_distinct(first):
        return ()
    text = as_text(first)
    if names.fold(first.name) in names.TEXT:
        return ()
    if text.str.contains(r"^[+-]?\d*[.,]0*[1-9]\d*([eE][+-]?\d+)?$|\s\S+\s\S+\s").any():
        return ()  # measurements or sentences
    may_be_flags = task is not None and task.value_type is ValueType.SET and not table.has_header
    if may_be_flags and not as_booleans(first).has_nulls():
        return ()
    is_code = free[0] == frame.columns[0] and not text.str.contains(r"^[+-]?\d+$|\s").any()
    is_code = is_code and not are_dates(text)  # Beside other columns, a day is a feature.
    is_code = is_code and (frame.width > 2 or not has_inputs)
    # A file without lines or names is an array, whose every column is a target.
    is_array = not table.has_header and table.has_nulls and first.dtype.is_numeric()
    return (free[0],) if (is_pair or is_code) and not is_array else ()


def _without_ids_of_pairs(free: list[str]) -> list[str]:
    """Leave out columns such as `#1 ID` and `#2 ID`, which name a row's two texts."""
    stems = [re.sub(r"\d", "", name) if names.suggests_id(name) else None for name in free]
    counts = Counter(filter(None, stems))
    return [name for name, stem in zip(free, stems, strict=True) if counts[stem or ""] < 2]


def _key_of_several(table: Table, free: list[str], *, has_target: bool) -> tuple[str, ...]:
    """Return the id and date columns, if together they tell the rows apart."""
    frame = table.frame
    if not any(map(names.suggests_id, free)):
        return ()
    key = tuple(n for n in free[:10] if names.suggests_id(n) or _are_days(frame[n]))
    is_key = len(key) > 1 and (has_target or len(key) < len(free))
    return key if is_key and frame[list(key)].n_unique() == frame.height else ()


def _are_days(cells: pl.Series) -> bool:
    return not cells.has_nulls() and are_dates(as_text(cells))


def names_rows(cells: pl.Series, is_group: bool) -> bool:
    return cells.n_unique() == len(cells) if is_group else _are_distinct(cells)


def _are_distinct(cells: pl.Series) -> bool:
    """Whether nearly all cells differ. A few repeats are a fault that must be named."""
    # Hashes of texts are counted several times as fast.
    return (cells.hash() if cells.dtype == pl.String else cells).n_unique() > 0.9 * len(cells)
