"""Runs of like labels along a column: whoever knows a neighbour's label then knows a row's own."""

import math
from dataclasses import dataclass

import numpy as np
import polars as pl

from holdout_service.splits.arrays import Bools, Floats, Ints, SeededDraws, codes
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
    if column.dtype.is_numeric() or column.dtype.is_temporal():
        keys = [[column]]
    elif not (numbers := (text := as_text(column)).cast(pl.Float64, strict=False)).has_nulls():
        keys = [[numbers]]
    elif (lengths := text.str.len_bytes()).n_unique() > 1:
        keys = [[text], [lengths, text]]
    else:
        keys = [[text]]
    # Tied values must not keep the file's order, which nobody is shown.
    ties = (
        [] if column.n_unique() == len(column) else [pl.Series(SeededDraws(0).order(len(column)))]
    )
    tables = [pl.DataFrame({str(n): by for n, by in enumerate([*key, *ties])}) for key in keys]
    orders = [table.select(pl.arg_sort_by(table.columns)).to_series() for table in tables]
    return [order.to_numpy().astype(np.int64) for order in orders]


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
    owners = np.arange(len(classes)) if relations.owners is None else relations.owners
    within: Bools = owners[left] == owners[right]

    # Pairs of one owner are compared with that owner's rows, and the others with each other.
    expected = variance = 0.0
    if len(ends := classes[np.concatenate([left[~within], right[~within]])]):
        shares = np.bincount(ends) / len(ends)
        squares, cubes = (shares**2).sum(), (shares**3).sum()
        expected += len(ends) / 2 * (1 - squares)
        variance += len(ends) / 2 * (squares + squares**2 - 2 * cubes)
    if within.any():
        changes, spread = _chance_by_owner(classes, owners)
        expected += changes[owners[left[within]]].sum()
        variance += spread[owners[left[within]]].sum()

    avoided = expected - np.count_nonzero(classes[left] != classes[right])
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
