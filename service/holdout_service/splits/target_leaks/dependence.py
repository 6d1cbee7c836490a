"""How closely each of many columns follows a target.

Each measure takes the columns' values, shape (columns, rows), and several versions of the target,
shape (versions, rows). It returns scores of shape (columns, versions): 1 for a perfect match, about
0 for none, and 0 where chance alone would have made fewer than `evidence` mistakes, so that a match
means nothing. Rows come shuffled, so that tied values are in no order.
"""

import numpy as np

from holdout_service.splits.arrays import Bools, Floats, Ints


def beyond_chance(mistakes: Ints, expected: Floats | float, evidence: float) -> Floats:
    """The share of the mistakes expected by chance that were not made."""
    by_chance = np.reshape(expected, (-1, 1))
    return np.where(by_chance >= evidence, 1 - mistakes / np.maximum(by_chance, evidence), 0)


def matches_beyond_chance(matches: Bools, controls: Bools, evidence: float) -> Floats:
    """Compare each row's match to its own label with its matches to other rows' labels.

    Both have shape (columns, versions, rows).
    """
    return beyond_chance((~matches).sum(axis=2), (~controls).sum(axis=2).mean(axis=1), evidence)


def same_value_same_class(values: Floats, classes: Ints, evidence: float) -> Floats:
    """Do rows with equal values have equal classes, as after a relabelling?"""
    order = np.argsort(values, kind="stable")
    tied, ordered = ~_changes(np.take_along_axis(values, order, 1)), classes.take(order, axis=1)
    kinds = int(classes[0].max()) + 1
    cells = (np.arange(len(values))[:, None] * kinds + ordered[0, :, :-1])[tied]
    sizes = np.bincount(cells, minlength=len(values) * kinds).reshape(-1, kinds)
    return beyond_chance((_changes(ordered) & tied).sum(axis=2).T, _chance_changes(sizes), evidence)


def order_separates_classes(values: Floats, classes: Ints, evidence: float) -> Floats:
    """Does sorting by the values put each class in one run?"""
    ordered = classes.take(np.argsort(values, kind="stable"), axis=1)
    sizes = np.bincount(classes[0])
    needed = np.count_nonzero(sizes) - 1
    changes = np.maximum(_changes(ordered).sum(axis=2).T - needed, 0)
    return beyond_chance(changes, _chance_changes(sizes) - needed, evidence)


def rank_correlation(values: Floats, target_ranks: Floats, evidence: float) -> Floats:
    """Spearman's correlation without its sign, over the rows that have a value."""
    known = np.isfinite(values)
    ranks, ties = _ranks(np.where(known, values, np.inf))
    count = np.maximum(known.sum(axis=1, keepdims=True), 1)
    ranks = (ranks - (count + 1) / 2) * known

    def sums(weights: Floats | Bools, targets: Floats) -> Floats:
        return np.asarray(np.einsum("cr,vr->cv", weights, targets))

    squares = sums(known, target_ranks**2) - sums(known, target_ranks) ** 2 / count
    spread = np.sqrt((ranks**2).sum(axis=1, keepdims=True) * np.maximum(squares, 0))
    by_chance = count - (ties * known).sum(axis=1, keepdims=True) / count
    is_telling = (2 * count >= values.shape[1]) & (by_chance >= 2 * evidence)
    return np.where(is_telling, np.abs(sums(ranks, target_ranks)) / np.maximum(spread, 1e-9), 0)


def distinct_counts(values: Floats) -> Ints:
    return np.asarray(_changes(np.sort(values)).sum(axis=1) + 1)


def _ranks(values: Floats) -> tuple[Floats, Floats]:
    """Return each value's mean rank in its column, from 1, and how many values share it."""
    order = np.argsort(values)
    is_first = np.ones(values.shape, np.bool_)
    is_first[:, 1:] = _changes(np.take_along_axis(values, order, 1))
    starts = np.flatnonzero(is_first)
    sizes = np.diff(starts, append=values.size)
    ranks, ties = np.empty((2, *values.shape))
    for out, of_run in ((ranks, starts % values.shape[1] + (sizes + 1) / 2), (ties, sizes)):
        np.put_along_axis(out, order, np.repeat(of_run, sizes).reshape(values.shape), 1)
    return ranks, ties


def _changes(values: Floats | Ints) -> Bools:
    return np.asarray(values[..., 1:] != values[..., :-1])


def _chance_changes(sizes: Ints) -> Floats:
    """How many neighbours would differ in a random order, given the classes' sizes."""
    rows = sizes.sum(axis=-1)
    return np.asarray(rows - (sizes**2).sum(axis=-1) / np.maximum(rows, 1))
