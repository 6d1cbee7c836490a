"""Work on the cells of many columns in few calls.

A call to polars costs as much as a thousand cells do, so a wide table is not read column by column.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

Cellwise = Callable[[pl.Series], pl.Series]  # gives one value for each cell, from that cell alone

_STACKED_CELLS = 2**17


def stacks(columns: Iterable[pl.Series]) -> Iterator[tuple[list[int], pl.Series]]:
    """Yield columns of one type and length end to end, with their places. A long one is alone."""
    alike: dict[object, list[tuple[int, pl.Series]]] = defaultdict(list)
    for place, column in enumerate(columns):
        alike[column.dtype, len(column)].append((place, column))
    for group in alike.values():
        step = max(1, _STACKED_CELLS // max(1, len(group[0][1])))
        for start in range(0, len(group), step):
            places, (first, *others) = zip(*group[start : start + step], strict=True)
            stack = first.clone()
            for column in others:
                stack.append(column)
            yield list(places), stack.rechunk() if others else stack


def by_column(cells: pl.Series, columns: int) -> NDArray[Any]:
    """Return a stack's cells as a (columns, rows) matrix."""
    return cells.to_numpy().reshape(columns, len(cells) // columns)


def changed(columns: Iterable[pl.Series], change: Cellwise) -> list[pl.Series]:
    """Return the columns, under their names, with `change` made to each cell.

    >>> changed([pl.Series("a", ["x"]), pl.Series("b", ["y"])], lambda cells: cells + "!")[1][0]
    'y!'
    """
    columns = list(columns)
    for places, stack in stacks(columns):
        cells, rows = change(stack), len(stack) // len(places)
        for number, place in enumerate(places):
            columns[place] = cells.slice(number * rows, rows).alias(columns[place].name)
    return columns


def totals(columns: Iterable[pl.Series], count: Cellwise) -> NDArray[np.int64]:
    """Return each column's sum of `count`, which gives booleans or whole numbers. Null is 0."""
    columns = list(columns)
    sums = np.zeros(len(columns), np.int64)
    for places, stack in stacks(columns):
        sums[places] = by_column(count(stack).fill_null(strategy="zero"), len(places)).sum(axis=1)
    return sums


def matching(columns: Iterable[pl.Series], pattern: str) -> list[pl.Series]:
    """Return the columns of text in which the regex finds something in every filled cell.

    >>> [c.name for c in matching(pl.DataFrame({"a": ["1", None], "b": ["1", "x"]}), r"\\d")]
    ['a']
    """
    found = [column for column in columns if column.dtype == pl.String]
    for rows in (10, None):  # The first rows rule most out.
        heads = found if rows is None else (column.head(rows) for column in found)
        misses = totals(heads, lambda cells: ~cells.str.contains(pattern))
        found = [column for column, missed in zip(found, misses, strict=True) if not missed]
    return found
