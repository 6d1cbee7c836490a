"""How closely one column follows a target.

Each measure takes the column's values, shape (rows,), and several versions of the target, shape
(versions, rows). It returns a score a version: 1 for a perfect match, about 0 for none, and 0
where chance alone would have made fewer than `evidence` mistakes, so that a match means nothing.
Rows come shuffled, so that tied values are in no order.
"""

import numpy as np
import polars as pl

from holdout_service.splits.arrays import Bools, Floats, Ints


def beyond_chance(mistakes: Floats | Ints, expected: float, evidence: float) -> Floats:
    """The share of the mistakes expected by chance that were not made."""
    return 1 - mistakes / expected if expected >= evidence else np.zeros(len(mistakes))


def matches_beyond_chance(matches: Bools, controls: Bools, evidence: float) -> Floats:
    """Compare each row's match to its own label with its matches to other rows' labels."""
    return beyond_chance((~matches).sum(axis=1), float((~controls).sum(axis=1).mean()), evidence)


def same_value_same_class(values: Floats, classes: Ints, evidence: float) -> Floats:
    """Do rows with equal values have equal classes, as after a relabelling?"""
    order = np.argsort(values, kind="stable")
    tied = values[order][1:] == values[order][:-1]
    left, right = classes[:, order[:-1][tied]], classes[:, order[1:][tied]]
    return beyond_chance((left != right).sum(axis=1), _chance_changes(left[0]), evidence)


def order_separates_classes(values: Floats, classes: Ints, evidence: float) -> Floats:
    """Does sorting by the values put each class in one run?"""
    ordered = classes[:, np.argsort(values, kind="stable")]
    needed = np.count_nonzero(np.bincount(classes[0])) - 1
    changes = np.maximum((ordered[:, 1:] != ordered[:, :-1]).sum(axis=1) - needed, 0)
    return beyond_chance(changes, _chance_changes(classes[0]) - needed, evidence)


def rank_correlation(values: Floats, target_ranks: Floats, evidence: float) -> Floats:
    """Spearman's correlation without its sign, over the rows that have a value."""
    known = np.isfinite(values)
    ranks, targets = pl.Series(values[known]).rank().to_numpy(), target_ranks[:, known]
    if known.mean() < 0.5 or _chance_changes(ranks.astype(np.int64)) < 2 * evidence:
        return np.zeros(len(targets))
    ranks, targets = ranks - ranks.mean(), targets - targets.mean(axis=1, keepdims=True)
    spread = np.sqrt((ranks**2).sum() * (targets**2).sum(axis=1))
    correlation: Floats = np.abs((targets * ranks).sum(axis=1)) / np.maximum(spread, 1e-9)
    return correlation


def _chance_changes(classes: Ints) -> float:
    """How many neighbours would differ in a random order."""
    return len(classes) - float((np.bincount(classes) ** 2).sum()) / max(len(classes), 1)
