"""Flags for each row and class, held sparsely: a list of each row's class indexes, rising."""

import numpy as np
import polars as pl
import pyarrow as pa

from holdout_service.metrics import Bools, Ints, Values
from holdout_service.tables.cells.lists import items_of
from holdout_service.tasks.base.classes.names import NO_CLASS, one_hot


def flagged(flags: Values) -> tuple[Ints, Ints]:
    """Return the row and the class of each flag that is set, in lists or in a matrix."""
    if isinstance(flags, pl.Series):
        indexes, rows = items_of(flags)
        return rows, indexes.to_numpy()
    rows, columns = np.nonzero(flags)
    return rows, columns


def index_lists(rows: int, at_rows: Ints, at_classes: Ints) -> pl.Series:
    """The sparse twin of `one_hot`.

    >>> index_lists(3, np.array([2, 0, 0, 0]), np.array([1, 7, 4, 7])).to_list()
    [[4, 7], [], [1]]
    """
    known = at_classes != NO_CLASS
    keys = np.sort(at_rows[known].astype(np.int64) << 32 | at_classes[known])
    keys = keys[np.diff(keys, prepend=-1) != 0]
    offsets = np.append(0, np.bincount(keys >> 32, minlength=rows).cumsum())
    return pl.Series(pa.LargeListArray.from_arrays(offsets, keys.astype(np.int32)))


def as_sparse(flags: Values) -> pl.Series:
    return flags if isinstance(flags, pl.Series) else index_lists(len(flags), *flagged(flags))


def as_dense(flags: Values, classes: int) -> Bools:
    return one_hot(len(flags), classes, *flagged(flags)) if isinstance(flags, pl.Series) else flags


def without_rows(lists: pl.Series, is_gone: Bools) -> pl.Series:
    """Return the lists with null in those rows."""
    return pl.select(pl.when(pl.Series(~is_gone)).then(lists)).to_series()


def mapped(lists: pl.Series, class_map: Bools) -> pl.Series:
    """Return the lists with each class replaced by those that it stands for."""
    rows, indexes = flagged(lists)
    origins, classes = flagged(as_sparse(class_map).gather(indexes))
    return index_lists(len(lists), rows[origins], classes)
