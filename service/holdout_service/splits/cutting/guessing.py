"""How many guesses it would take a submitter to hit all of a test part's labels at once.

A draw that depends on a digest of the labels confirms a right guess to whoever can repeat it.
"""

import numpy as np
import polars as pl

from holdout_service.lazy import special
from holdout_service.splits.arrays import Floats, Ints, SeededDraws
from holdout_service.splits.cells import as_text
from holdout_service.splits.target_leaks.runs import share_in_order

SAFE_BITS = 64
# Assumed of a model on inputs that nearest neighbours make nothing of, such as text or images.
LEAST_ERROR = 0.02
SORTED = 0.9
SAMPLED_ROWS, PROBED_ROWS, COMPARED_COLUMNS = 1500, 300, 64


def are_guessable(classes: Ints, ids: pl.DataFrame, features: pl.DataFrame, count: float) -> bool:
    """Whether the labels of `count` of these rows could be guessed, and the guess be checked.

    `classes` numbers each row's label, and all rows are in the file's order.

    >>> rare, none = (np.arange(1000) < 30).astype(int), pl.DataFrame()
    >>> are_guessable(rare, none, none, 100), are_guessable(rare, none, none, 1000)
    (True, False)
    """
    bits_a_row = _entropy_in_bits(np.bincount(classes) / len(classes))
    if count * bits_a_row < SAFE_BITS:
        return True
    # To repeat the draw takes the file's order too, and that is the harder guess.
    if not any(_is_sorted(column) for column in (*ids, *features)):
        return False
    # The best model makes at least half the mistakes of the nearest neighbour (Cover and Hart).
    error = _neighbours_error(classes, features) / 2
    return count * _entropy_in_bits(np.array([error, 1 - error])) < SAFE_BITS


def _entropy_in_bits(shares: Floats) -> float:
    # scipy.stats has this too, but importing it would add a fifth to a server's start.
    return float(special.entr(shares).sum() / np.log(2))


def _is_sorted(column: pl.Series) -> bool:
    column = column.head(SAMPLED_ROWS)
    if column.dtype.is_nested() or column.dtype == pl.Binary or column.n_unique() < 10:
        return False
    orders = [_numbers(column)]
    if column.dtype == pl.String:  # `row9` comes before `row10`.
        orders.append(_numbers(column.str.pad_start(40, " ")))
    return any(share_in_order(order) >= SORTED for order in orders)


def _neighbours_error(classes: Ints, features: pl.DataFrame) -> float:
    """How often the most similar other row has another label, by Gower's distance on ranks."""
    rows = SeededDraws(0).order(len(classes))[:SAMPLED_ROWS]
    columns = [column.gather(rows) for column in features]
    if not 0 < len(columns) <= COMPARED_COLUMNS or any(map(_is_content, columns)):
        return 2 * LEAST_ERROR
    distances = np.zeros((min(len(rows), PROBED_ROWS), len(rows)), np.float32)
    for column in columns:
        places = np.nan_to_num(_numbers(column).astype(np.float32))
        gaps = np.abs(places[:PROBED_ROWS, None] - places)
        distances += gaps > 0 if column.dtype == pl.String else gaps / max(places.max(), 1)
    np.fill_diagonal(distances, np.inf)
    return float(np.mean(classes[rows[distances.argmin(axis=1)]] != classes[rows[:PROBED_ROWS]]))


def _is_content(column: pl.Series) -> bool:
    if column.dtype == pl.String:
        return column.n_unique() > len(column) / 2
    return column.dtype.is_nested() or column.dtype == pl.Binary


def _numbers(column: pl.Series) -> Floats:
    if not (column.dtype.is_numeric() or column.dtype.is_temporal()):
        column = column if column.dtype == pl.String else as_text(column)
    return column.rank("dense").cast(pl.Float64).to_numpy()
