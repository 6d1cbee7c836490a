"""Which rows form the slices of a column."""

import numpy as np
import polars as pl

from holdout_service.metrics.arrays import Ints

SMALLEST_SLICE = 50
POOL = "(other)"
EMPTY = "(empty)"


def slice_rows(column: pl.Series) -> dict[str, Ints]:
    """Each value's rows, sorted by value. Values with too few rows are pooled, and come last."""
    names = column.cast(pl.String).fill_null(EMPTY).replace("", EMPTY)
    slices = (
        pl.DataFrame({"name": names})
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
    found: dict[str, Ints] = {}
    pooled = np.ones(len(column), dtype=bool)
    for name, rows in zip(slices["name"], slices["rows"], strict=True):
        found[name] = rows.to_numpy().astype(np.intp)
        pooled[found[name]] = False
    if pooled.sum() >= SMALLEST_SLICE:
        found[POOL] = np.flatnonzero(pooled)
    return found
