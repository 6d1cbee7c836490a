"""Equal rows in training and test data, and whether they are copies or only alike by chance."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from holdout_service.lazy import special
from holdout_service.splits.arrays import Bools, Floats, Ints, codes, renumber
from holdout_service.splits.cells import as_text
from holdout_service.splits.stacks import stacks
from holdout_service.splits.train_leaks.contained import LONG
from holdout_service.splits.units import first_copies

# A column with this few values says little about a row, and such columns often go together.
FEW_VALUES = 10
# A row is distinctive if it expects fewer equals than this among the others.
RARE = 1e-5
# How seldom honest data may show as many equal rows as are called a leak.
FALSE_ALARMS = 1e-5


@dataclass(frozen=True)
class Copies:
    """The rows of both sides that are copies, and how many more test rows chance explains."""

    train: Bools
    test: Bools
    doubtful: int


def find_copies(
    stacked: pl.DataFrame, test_rows: int, train_rows: int, is_distinctive: Bools | None = None
) -> Copies:
    """`stacked` has the test rows, the training rows, and then any that the set itself gave out.

    What equals one of those is no copy. `is_distinctive` marks the test rows that nothing but a
    copy would equal. By default that is judged from their cells.
    """
    values = renumber(first_copies(stacked))
    parts = np.split(values, [test_rows, test_rows + train_rows])
    in_test, in_train, in_given = (np.bincount(part, minlength=len(values)) for part in parts)
    of_test, of_train, of_given = parts
    is_shared = (in_test > 0) & (in_train > 0) & (in_given == 0)

    added = np.maximum(in_train - in_given, 0)
    if len(of_given) and np.array_equal(added, in_test) and np.count_nonzero(added) > 1:
        # The whole table that was split, even if it has so few possible rows that all recur.
        earlier = pl.Series(of_train).to_frame("value").select(pl.int_range(pl.len()).over("value"))
        is_added = earlier.to_series().to_numpy() >= in_given[of_train]
        return Copies(is_added, np.ones(test_rows, np.bool_), 0)
    if not is_shared.any():
        return Copies(is_shared[of_train], is_shared[of_test], 0)

    equals, distinctive = _expected_equals(stacked[: test_rows + train_rows], test_rows)
    is_copy = np.zeros(len(values), np.bool_)
    is_copy[of_test[distinctive if is_distinctive is None else is_distinctive]] = True
    chances, test_share = np.minimum(equals, 1), test_rows / (test_rows + train_rows)
    # Most of what was added to the set's own rows are test rows, which no other data would be.
    is_most = len(of_given) > 0 and 2 * in_train[is_shared].sum() > added.sum()
    if (is_most and is_shared.sum() > chances.sum()) or _exceeds_chance(
        in_test, in_train, chances.sum(), test_share
    ):
        is_copy[:] = True
    doubtful = int((is_shared & ~is_copy)[of_test].sum())
    is_copy &= is_shared
    return Copies(is_copy[of_train], is_copy[of_test], doubtful)


def _exceeds_chance(in_test: Ints, in_train: Ints, independent: float, test_share: float) -> bool:
    """Whether values are on both sides more often than if the same rows were divided at random.

    The arrays count each value's rows. `independent` is how many test rows would have an equal if
    the columns were unrelated.
    """
    is_shared = (in_test > 0) & (in_train > 0)
    sizes = (in_test + in_train)[in_test + in_train > 1]
    repeats = in_test[in_test > 1].sum()
    usual = max(independent, repeats)
    is_all = in_test[is_shared].sum() == in_test.sum() > 2 * usual
    # Training data that was cleared of its own duplicates is not divided at random. Only the test
    # rows' own repeats then show how usual equal rows are, and those may be few by luck.
    if in_train.max() == 1 and independent > 1e-9:
        usual = max(usual, (repeats + 2) * max(1, 1 / test_share - 1))
    if not is_shared.any() or not (is_all or in_test[is_shared].sum() > 5 * usual):
        return False
    on_both_sides = 1 - test_share**sizes - (1 - test_share) ** sizes
    return bool(special.bdtrc(is_shared.sum() - 1, len(sizes), on_both_sides.mean()) < FALSE_ALARMS)


def _expected_equals(stacked: pl.DataFrame, test_rows: int) -> tuple[Floats, Bools]:
    """Each test row's equals in training if columns were unrelated, and if it is distinctive."""
    rows, train_rows = stacked.height, stacked.height - test_rows
    # Frequencies come from the larger side alone, since copies would make their values common.
    larger = slice(test_rows, rows) if train_rows > test_rows else slice(test_rows)
    by_all, by_varied = np.full((2, test_rows), float(train_rows))
    has_content, variety = np.zeros(test_rows, np.bool_), dict.fromkeys(stacked.columns, 0)
    for column, values in _coded(stacked):
        counts = np.bincount(values[larger], minlength=rows)
        share = np.maximum(counts[values[:test_rows]], 1) / counts.sum()
        by_all *= np.where(counts[values[:test_rows]] > 1, share, share * _novelty(counts))
        variety[column.name] = int(np.count_nonzero(counts))
        if variety[column.name] > FEW_VALUES:
            by_varied *= share
        if not has_content.all():
            has_content |= _is_content(column[:test_rows], variety[column.name] / counts.sum())
    is_rare = (by_varied < RARE) & ~has_content
    if is_rare.any() and _is_crowded(stacked, max(variety, key=variety.__getitem__)):
        return by_all, has_content
    return by_all, has_content | is_rare


def _coded(frame: pl.DataFrame) -> Iterator[tuple[pl.Series, Ints]]:
    """Yield each column with its distinct values numbered from 0."""
    for places, stack in stacks(frame):
        for place, shared in zip(places, codes(stack).reshape(len(places), -1), strict=True):
            own = shared if len(places) == 1 else np.unique(shared, return_inverse=True)[1]
            yield frame.to_series(place), own


def _is_crowded(rows: pl.DataFrame, column: str) -> bool:
    """Whether rows often differ in that column alone. The others then go together, so a row is
    not as rare as its values make it seem."""
    distinct = rows.unique()
    return distinct.height - distinct.drop(column).n_unique() > 1 + distinct.height / 1000


def _novelty(counts: Ints) -> float:
    """How much rarer a value that was seen once is than it looks, by Good and Turing's estimate."""
    return min(1.0, (2 * np.sum(counts == 2) + 1) / max(1, np.sum(counts == 1)))


def _is_content(cells: pl.Series, distinct_share: float) -> Bools:
    """Long texts in a column of free text, and precise measurements that hardly ever repeat."""
    if cells.dtype == pl.String and cells.n_unique() > len(cells) / 3:
        return (as_text(cells).str.len_chars() >= LONG).fill_null(False).to_numpy()
    if cells.dtype.is_float() and distinct_share > 0.99:
        gap = (cells - cells.round_sig_figs(5)).abs()
        return (gap > 2e-7 * cells.abs()).fill_null(False).to_numpy()
    if cells.dtype.is_integer() and distinct_share > 0.99:
        return (cells.abs() >= 10**6).fill_null(False).to_numpy()
    return np.zeros(len(cells), np.bool_)
