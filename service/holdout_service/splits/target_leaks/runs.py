"""Runs of like labels along a column: whoever knows a neighbour's label then knows a row's own."""

import math
from dataclasses import dataclass

import numpy as np
import polars as pl

from holdout_service.splits.arrays import (
    Bools,
    Floats,
    Ints,
    SeededDraws,
    codes,
    count_distinct,
    hashes,
    sort_order,
)
from holdout_service.splits.cells import as_text

# SeededDraws must explain the runs less than once in e⁷ tables.
EVIDENCE = 7


@dataclass(frozen=True, repr=False)
class Relations:
    """What explains like labels in neighbouring rows. Each array has shape (rows,).

    Rows of one of the `units` are in the same part, so they are not compared. Rows of one of the
    `owners` show that to everyone, so only what their order adds counts.
    """

    units: Ints | None = None
    owners: Ints | None = None
    times: Floats | None = None


def orders_of(column: pl.Series) -> list[Ints]:
    """The rows sorted by a column. Text is also sorted so that `row9` comes before `row10`.

    >>> [order.tolist() for order in orders_of(pl.Series(["r10", "r9"]))]
    [[0, 1], [1, 0]]
    """
    keys = _sort_keys(column)
    if count_distinct(hashes(column)) == len(column):
        orders = [sort_order(keys)]
    else:  # Tied values must not keep the file's order, which nobody is shown.
        shuffled = np.argsort(SeededDraws(0).order(len(column)))
        orders = [shuffled[sort_order(keys.gather(shuffled))]]
    if keys.dtype == pl.String and (lengths := keys.str.len_bytes()).n_unique() > 1:
        orders.append(orders[0][sort_order(lengths.gather(orders[0]))])
    return orders


def _sort_keys(column: pl.Series) -> pl.Series:
    if column.dtype.is_numeric() or column.dtype.is_temporal():
        return column
    text = as_text(column)
    if not any(part.cast(pl.Float64, strict=False).has_nulls() for part in (text.head(10), text)):
        return text.cast(pl.Float64)
    return column if text.equals(column, check_dtypes=True) else text  # The copy is let go.


def share_in_order(values: Floats) -> float:
    """The share of the steps between unequal neighbours that go the more common way.

    >>> share_in_order(np.array([5.0, 4.0, 4.0, 3.0, 2.0, 9.0]))
    0.75
    """
    steps = np.diff(values)
    up, down = np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)
    return float(max(up, down) / (up + down)) if up + down else 1.0


def classes_of(target: pl.Series, *, continuous: bool) -> Ints:
    """Number a target's classes. A continuous one is cut in two at its median."""
    if not continuous:
        return codes(target)
    numbers = target.cast(pl.Float64).to_numpy()
    above = numbers > (median := np.median(numbers))
    return np.asarray(above if above.any() else numbers == median, np.int64)


def run_strength(classes: Ints, order: Ints, relations: Relations, tests: int = 1) -> float:
    """Cohen's kappa of neighbours in `order`, or 0 if luck explains it in so many `tests`.

    >>> run_strength(np.arange(200) // 10 % 2, np.arange(200), Relations()) > 0.75
    True
    >>> run_strength(np.array([0, 0, 0, 1, 1, 1]), np.arange(6), Relations())
    0.0
    """
    left, right = order[:-1], order[1:]
    if relations.units is not None:
        apart = relations.units[left] != relations.units[right]
        left, right = left[apart], right[apart]
    owners, within = relations.owners, np.zeros(len(left), np.bool_)
    if owners is not None:
        within = owners[left] == owners[right]
    narrow = classes.astype(np.min_scalar_type(classes.max(initial=0)))
    pairs = narrow[left], narrow[right]

    # Pairs of one owner are compared with that owner's rows, and the others with each other.
    expected = variance = 0.0
    if others := np.count_nonzero(~within):
        ends = sum(np.bincount(side[~within], minlength=classes.max() + 1) for side in pairs)
        shares = np.asarray(ends) / (2 * others)
        squares, cubes = (shares**2).sum(), (shares**3).sum()
        expected += others * (1 - squares)
        variance += others * (squares + squares**2 - 2 * cubes)
    if owners is not None and within.any():
        changes, spread = _chance_by_owner(classes, owners)
        expected += changes[owners[left[within]]].sum()
        variance += spread[owners[left[within]]].sum()

    avoided = expected - np.count_nonzero(pairs[0] != pairs[1])
    if avoided <= 0 or variance <= 0:
        return 0.0
    # Bennett's bound, since a normal tail is too thin for rare classes. Two rare rows that meet
    # avoid two changes.
    excess = 2 * avoided / variance
    evidence = variance / 4 * ((1 + excess) * math.log1p(excess) - excess)
    return float(avoided / expected) if evidence >= EVIDENCE + math.log(tests) else 0.0


def agreement_by_value(classes: Ints, column: pl.Series) -> tuple[float, float]:
    """Cohen's kappa of rows with the same value, and of those with neighbouring values.

    Each is 0 where the pairs are too few to tell.

    >>> agreement_by_value(np.arange(400) // 4 % 2, pl.Series(np.arange(400) // 4))
    (1.0, -1.0)
    """
    order = orders_of(column)[0]
    values, classes = codes(column)[order], classes[order]
    is_same, differ = values[1:] == values[:-1], classes[1:] != classes[:-1]
    chance = 1 - ((np.bincount(classes) / len(classes)) ** 2).sum()

    def kappa(pairs: Bools) -> float:
        expected = chance * pairs.sum()
        return float(1 - differ[pairs].sum() / expected) if expected >= 2 * EVIDENCE else 0.0

    return kappa(is_same), kappa(~is_same)


def _chance_by_owner(classes: Ints, owners: Ints) -> tuple[Floats, Floats]:
    """For each owner, how likely two of its rows differ in class, and a pair's variance."""
    sizes = np.bincount(owners)
    cells, counts = np.unique(owners * (classes.max() + 1) + classes, return_counts=True)
    owner = cells // (classes.max() + 1)
    shares = counts / sizes[owner]
    squares, cubes = (np.bincount(owner, shares**power, len(sizes)) for power in (2, 3))
    return (1 - squares) * sizes / np.maximum(sizes - 1, 1), squares + squares**2 - 2 * cubes
