"""Seeded draws and numberings of rows that no library's version or hash seed can change."""

from collections.abc import Callable, Collection

import numpy as np
import polars as pl
from numpy.typing import NDArray

from holdout_service.lazy import csgraph, sparse

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]
Bools = NDArray[np.bool_]
Hashes = NDArray[np.uint64]

_ROWS_AT_ONCE = 2**16


class SeededDraws:
    """Seeded draws. numpy keeps a bit generator's raw stream stable, but not Generator's."""

    def __init__(self, seed: int) -> None:
        self._bits = np.random.PCG64(seed % 2**256)

    def uniform(self, count: int) -> Floats:
        """Draw `count` numbers from [0, 1)."""
        return (self._bits.random_raw(count) >> np.uint64(11)) / 2.0**53

    def order(self, count: int) -> Ints:
        """Shuffle 0 … count − 1."""
        # With the index in its low bits no two keys tie, so any sorting algorithm agrees.
        low = np.uint64(2 ** count.bit_length() - 1)
        keys = self._bits.random_raw(count) & ~low | np.arange(count, dtype=np.uint64)
        return np.asarray(np.sort(keys) & low, np.int64)


def without(table: pl.DataFrame, names: Collection[str | None]) -> pl.DataFrame:
    """Return the other columns. Unlike `drop`, this takes no name for a pattern such as `*`."""
    return pl.DataFrame([column for column in table if column.name not in names])


def first_equal_row(frame: pl.DataFrame) -> Ints:
    """Return for each row the index of the first row with the same values. Null equals null.

    >>> first_equal_row(pl.DataFrame({"x": ["b", "a", "b"]})).tolist()
    [0, 1, 0]
    """
    # Renamed, since a column may be called `row`, or `*`, which polars takes for all of them.
    names = [str(position) for position in range(frame.width)]
    plain = frame.rename(dict(zip(frame.columns, names, strict=True))).with_row_index("row")
    return plain.select(pl.col("row").first().over(names)).to_series().to_numpy().astype(np.int64)


def renumber(first_rows: Ints) -> Ints:
    """Turn each row's first equal row into codes 0, 1, 2, … in order of appearance."""
    is_first = first_rows == np.arange(len(first_rows))
    return np.cumsum(is_first, dtype=np.int64)[first_rows] - 1


def codes(values: pl.Series) -> Ints:
    """Number the distinct values 0, 1, 2, … in order of appearance."""
    return renumber(first_equal_row(values.to_frame()))


def hashes(values: pl.Series, key: Callable[[pl.Series], pl.Series] | None = None) -> Hashes:
    """Hash each value, or its `key`. A few rows are done at a time, so no copy of them is made.

    The hashes may differ in another version of polars.
    """
    hashed = np.empty(len(values), np.uint64)
    for start in range(0, len(values), _ROWS_AT_ONCE):
        some = values.slice(start, _ROWS_AT_ONCE)
        hashed[start : start + _ROWS_AT_ONCE] = (key(some) if key else some).hash().to_numpy()
    return hashed


def count_distinct(hashed: Hashes) -> int:
    """Sort hashes in place and count the distinct ones, in a tenth of the memory of `n_unique`.

    >>> count_distinct(hashes(pl.Series(["a", "b", "a", None])))
    3
    """
    hashed.sort()
    return len(hashed) - int(np.count_nonzero(hashed[1:] == hashed[:-1]))


def sort_order(values: pl.Series) -> Ints:
    """Return the rows in the order of their values. Equal ones keep theirs, and nulls come first.

    Much text is sorted in ranges. At once, it would take more memory than the text itself.
    """
    if values.dtype != pl.String or len(values) <= _ROWS_AT_ONCE or values.has_nulls():
        return values.arg_sort().to_numpy().astype(np.int64)
    bounds = values.gather_every(len(values) // 1024).sort().gather_every(64)
    ranges = np.empty(len(values), np.uint8)
    for start in range(0, len(values), _ROWS_AT_ONCE):
        some = slice(start, start + _ROWS_AT_ONCE)
        ranges[some] = bounds.search_sorted(values[some]).to_numpy()
    order = np.argsort(ranges, kind="stable")
    for rows in np.split(order, np.bincount(ranges).cumsum()[:-1]):
        rows[:] = rows[values.gather(rows).arg_sort().to_numpy()]
    return order


def merge(first_rows: Ints, left: Ints, right: Ints) -> Ints:
    """Join the sets of each `left` and `right` row. A set goes by its first row's index.

    >>> merge(np.array([0, 1, 1, 3]), np.array([2]), np.array([0])).tolist()
    [0, 0, 0, 3]
    """
    if not len(left):
        return first_rows
    rows = len(first_rows)
    links = (np.ones(len(left), np.bool_), (first_rows[left], first_rows[right]))
    count, components = csgraph.connected_components(
        sparse.coo_array(links, shape=(rows, rows)), directed=False
    )
    first_of_component = np.full(count, rows)
    np.minimum.at(first_of_component, components, np.arange(rows))
    merged: Ints = first_of_component[components[first_rows]]
    return merged
