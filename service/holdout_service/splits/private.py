"""A competition's private rows."""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from holdout_service.messages import refused
from holdout_service.splits.arrays import Chance, Mask, codes
from holdout_service.splits.dealing import deal
from holdout_service.splits.strata import stratify


def private_rows(
    rows: int, fraction: float, seed: int, *, strata: pl.Series | None, groups: NDArray[Any] | None
) -> Mask:
    """Mark about `fraction` of the rows as private, in each stratum alike and by whole groups.

    `strata` and `groups` have one value a row; numeric strata of many values go by quantile.
    Raises FileRefused unless there can be both public and private rows.

    >>> int(private_rows(10, 0.7, seed=1, strata=None, groups=None).sum())
    7
    """
    if not 0 < fraction < 1:
        message = "The private fraction must lie between 0 and 1, such as 0.7."
        raise refused("bad_fraction", message)
    units = np.arange(rows) if groups is None else codes(pl.Series(groups))
    if not units.any():
        what = "rows" if groups is None else "groups"
        message = f"Public and private rows need at least two {what}. Seal without private rows."
        raise refused("impossible_split", message)
    shares = [1 - fraction, fraction]
    kinds = (
        np.zeros_like(units) if strata is None else stratify(strata, min(shares), continuous=True)
    )
    return deal(units, kinds, shares, Chance(seed)).astype(np.bool_)
