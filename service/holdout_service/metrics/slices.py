"""Which rows form the slices of a set's columns.

Scores of slices can be added and subtracted. No such sum may come down to a few rows.
"""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

import numpy as np
import polars as pl

from holdout.protocol.wording import POOL
from holdout_service.lazy import csgraph, sparse
from holdout_service.metrics.arrays import Bools, Floats, Ints

SMALLEST_SLICE = 50
EMPTY = "(empty)"


def slice_rows(
    columns: Mapping[str, pl.Series], weights: Floats | None = None
) -> dict[str, dict[str, Ints]]:
    """By column, each value's rows, sorted by value. The rest are pooled, and come last.

    Earlier columns come first: a later one pools the values that would isolate a few rows.
    """
    found: dict[str, dict[str, Ints]] = {}
    # A row without weight would fill a slice and hide nothing in it.
    counted = None if weights is None or weights.all() else np.flatnonzero(weights)
    earlier: list[Ints] = []  # for each column, each row's slice as a number
    for name, column in columns.items():
        if counted is not None:
            column = column.gather(counted)
        slices = _large_values(column)
        if earlier and slices:
            slices = _beside(earlier, slices)
        earlier.append(_numbered(slices, len(column)))
        if len(pool := np.flatnonzero(earlier[-1] == 0)) >= SMALLEST_SLICE:
            slices[POOL] = pool
        found[name] = slices if counted is None else {v: counted[r] for v, r in slices.items()}
    return found


def slice_sizes(column: pl.Series, slices: Collection[str]) -> dict[str, int]:
    """The rows of `column` in each of `slices`, where the pool takes all other values.

    Pass the whole column: counts of the public rows would tell which rows those are.
    """
    counts = dict(_names(column).rename("name").value_counts().iter_rows())
    sizes = {name: counts[name] for name in slices if name != POOL}
    if POOL in slices:
        sizes[POOL] = len(column) - sum(sizes.values())
    return sizes


def _names(column: pl.Series) -> pl.Series:
    return column.cast(pl.String).fill_null(EMPTY).replace("", EMPTY)


def _large_values(column: pl.Series) -> dict[str, Ints]:
    slices = (
        pl.DataFrame({"name": _names(column)})
        .with_row_index("rows")
        .group_by("name")
        .agg("rows", size=pl.len())
        .filter(pl.col("size") >= SMALLEST_SLICE, pl.col("name") != POOL)
        .sort("size", "name")
    )
    # Leaving a small pool out would not hide it: its score is the whole set's less the others'.
    # So the smallest slice joins it.
    if 0 < len(column) - slices["size"].sum() < SMALLEST_SLICE:
        slices = slices.slice(1)
    slices = slices.sort("name")
    return {
        name: rows.to_numpy().astype(np.intp)
        for name, rows in zip(slices["name"], slices["rows"], strict=True)
    }


def _numbered(slices: Mapping[str, Ints], rows: int) -> Ints:
    """Each row's slice, counted from 1. The pool is 0."""
    numbers = np.zeros(rows, dtype=np.intp)
    for number, members in enumerate(slices.values(), start=1):
        numbers[members] = number
    return numbers


def _beside(earlier: list[Ints], slices: dict[str, Ints]) -> dict[str, Ints]:
    """Return the slices that can be released beside those of the earlier columns.

    Slices leave the pool one by one. Take a cell, the rows that agree in all earlier columns. No
    sum of the scores so far can tell its rows in the slice from its rows that stay in the pool. So
    any sum with the new slice rests on at least the fewer of the two, in every cell.
    """
    numbers = _numbered(slices, len(earlier[0]))
    cells = earlier[0]
    for column in earlier[1:]:
        cells = np.unique(cells * (column.max() + 1) + column, return_inverse=True)[1]
    table = _crossed(numbers, cells).tocsr()  # the rows of each slice in each cell
    families = [_families(numbers, column) for column in earlier]

    def admitted(order: Iterable[int]) -> Bools:
        is_admitted, pooled = np.zeros(len(slices) + 1, dtype=bool), np.bincount(cells)
        waiting = [np.bincount(family) for family in families]
        for number in order:
            own = slice(table.indptr[number], table.indptr[number + 1])
            touched, sizes = table.indices[own], table.data[own]
            # The last of its family is the family's score less the others', and tells nothing new.
            is_known = any(
                left[family[number]] == 1 for left, family in zip(waiting, families, strict=True)
            )
            if is_known or np.minimum(sizes, pooled[touched] - sizes).sum() >= SMALLEST_SLICE:
                is_admitted[number] = True
                pooled[touched] -= sizes
                for left, family in zip(waiting, families, strict=True):
                    left[family[number]] -= 1
        return is_admitted

    # Small ones first suits columns that cross, and large ones first those that nest.
    sizes = np.bincount(numbers)
    rising = 1 + np.argsort(sizes[1:], kind="stable")
    best = max(admitted(rising), admitted(rising[::-1]), key=lambda kept: sizes[kept].sum())
    return {name: rows for (name, rows), kept in zip(slices.items(), best[1:], strict=True) if kept}


def _families(numbers: Ints, other: Ints) -> Ints:
    """For each slice, its family: the fewest slices that together equal some of the other's."""
    count = numbers.max() + 1
    links = _crossed(numbers, count + other)
    links.resize(links.shape[1], links.shape[1])
    return np.asarray(csgraph.connected_components(links, directed=False)[1][:count])


def _crossed(a: Ints, b: Ints) -> Any:
    return sparse.coo_array((np.ones(len(a), dtype=np.intp), (a, b)))
