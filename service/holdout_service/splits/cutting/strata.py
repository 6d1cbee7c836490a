"""Strata: the kinds of row that each part should hold in the same proportion."""

import numpy as np
import polars as pl

from holdout_service.splits.arrays import Ints, codes

QUANTILES = 10
MOST_STRATA = 2000


def stratify(target: pl.Series, smallest_share: float, *, continuous: bool) -> Ints:
    """Give each row a stratum, numbered from 0.

    A continuous target is cut at its deciles, a list of labels counts as its rarest label, and
    anything else is a class. Classes too rare to expect half a row in the smallest part are pooled.

    >>> stratify(pl.Series([*"aaaaabbbbb", "x", "y"]), 0.1, continuous=False).tolist()
    [0, 0, 0, 0, 0, 1, 1, 1, 1, 1, 2, 2]
    """
    if isinstance(target.dtype, pl.List):
        target = _rarest_label(target)
    elif continuous and target.dtype.is_numeric() and target.n_unique() > 2 * QUANTILES:
        bins = min(QUANTILES, max(2, int(len(target) * smallest_share)))
        # Equal values share their average rank, so a heap of zeros stays one stratum.
        target = ((target.rank("average") - 0.5) * bins / len(target)).floor()
    classes = codes(target)
    sizes = np.bincount(classes)
    common = np.argsort(-sizes, kind="stable")[:MOST_STRATA]
    common = common[sizes[common] * smallest_share >= 0.5]
    stratum_of_class = np.full(len(sizes), len(common))
    stratum_of_class[common] = np.arange(len(common))
    return stratum_of_class[classes]


def _rarest_label(label_lists: pl.Series) -> pl.Series:
    # An empty list counts as one null label, so that every row keeps its place.
    rows = pl.DataFrame({"label": label_lists}).with_row_index("row")
    labels = rows.join(rows.explode("label").drop_nulls(), on="row", how="left", suffix="_one")
    ranked = labels.select("row", label="label_one").with_columns(uses=pl.len().over("label"))
    return ranked.sort("row", "uses", "label").filter(pl.col("row").is_first_distinct())["label"]
