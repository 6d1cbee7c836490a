"""The order in which test rows without ids are served."""

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from holdout_service.splits.arrays import Chance, Ints
from holdout_service.splits.rules import Columns
from holdout_service.splits.times import read_times


def serving_order(table: pl.DataFrame, columns: Columns, rows: ArrayLike, secret: int) -> Ints:
    """`rows` shuffled, since the file's order may follow its labels; by time if there is one."""
    rows = np.asarray(rows)
    shuffled = rows[Chance(secret).order(len(rows))]
    if not columns.time:
        return shuffled
    times = read_times(table[columns.time], columns.time_format).to_physical().to_numpy()
    return np.asarray(shuffled[np.argsort(times[shuffled], kind="stable")])
