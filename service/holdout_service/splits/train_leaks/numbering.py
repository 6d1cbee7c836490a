"""Whether the ids that two tables share name the same rows, or each table numbers its own."""

import numpy as np
import polars as pl

from holdout_service.lazy import special
from holdout_service.splits.arrays import Ints, codes

FEWEST_PAIRS = 10


def name_same_rows(train: pl.Series, test: pl.Series, inputs: pl.DataFrame) -> bool:
    """Judge ids that the tables share. `inputs` has the test rows above the training rows.

    >>> def ids(start, end): return pl.Series(range(start, end)).cast(pl.String)
    >>> name_same_rows(ids(1, 900), ids(1, 100), pl.DataFrame())
    False
    >>> name_same_rows(ids(1, 900), ids(800, 900), pl.DataFrame())
    True
    """
    pairs = _keyed(test, "test").join(_keyed(train, "train"), on="id", maintain_order="left")
    rows = pairs["test"].to_numpy(), pairs["train"].to_numpy() + len(test)
    can_compare = inputs.width > 0 and pairs.height >= FEWEST_PAIRS
    if _count_alike(_numbers(train), _numbers(test), pairs.height):
        return can_compare and _are_equal(inputs, *rows)
    are_numbers = pairs["id"].str.contains(r"^\d+$").all()
    return not (can_compare and are_numbers) or any(_follows(cells, *rows) for cells in inputs)


def _keyed(ids: pl.Series, side: str) -> pl.DataFrame:
    rows = pl.DataFrame({"id": ids, side: np.arange(len(ids))})
    return rows.drop_nulls().unique("id", keep="first", maintain_order=True)


def _numbers(ids: pl.Series) -> pl.DataFrame:
    """Return each id's last `number`, and the `stem` around it, as in `img_07.jpg`."""
    distinct, last = ids.drop_nulls().unique(), r"(\d+)(\D*)$"
    number = distinct.str.extract(last).cast(pl.UInt32, strict=False).cast(pl.Int64)
    return pl.DataFrame({"stem": distinct.str.replace(last, " $2"), "number": number})


def _count_alike(train: pl.DataFrame, test: pl.DataFrame, shared: int) -> bool:
    """Whether the test ids count from 0 or 1, and the training ids cover them as any other part."""
    number = pl.col("number")
    ends = test.group_by("stem").agg(end=number.max())
    is_dense = (
        test.height >= 0.8 * int(ends["end"].sum())
        and test.height >= min(3, ends.height**2) * ends.height
    )
    if test["number"].has_nulls() or not is_dense:
        return False
    spans = train.group_by("stem").agg(first=number.min(), last=number.max(), count=pl.len())
    spans = spans.join(ends, on="stem")
    # The parts of documents count from 1 too, but to the same end only in the same document.
    if spans.height > 1 and (spans["last"] == spans["end"]).sum() > spans.height / 2:
        return False
    density = int(spans["count"].sum()) / int((spans["last"] - spans["first"] + 1).sum())
    reached = test.join(spans, on="stem").filter(number <= pl.col("last")).height
    return bool(special.bdtr(shared, reached, min(density, 0.8)) > 1e-6)


def _agreement(cells: pl.Series, test: Ints, train: Ints) -> tuple[float, float]:
    """Return the share of equal cells in rows with one id, and in rows with neighbouring ids."""
    values = codes(cells)
    same, neighbouring = (values[test] == values[rows] for rows in (train, np.roll(train, 1)))
    return float(same.mean()), float(neighbouring.mean())


def _are_equal(inputs: pl.DataFrame, test: Ints, train: Ints) -> bool:
    """Whether rows with one id have the same inputs, which rows with neighbouring ids do not."""
    equal, by_chance = _agreement(inputs.select(pl.struct(pl.all())).to_series(), test, train)
    return bool(equal >= 0.9 and by_chance < 0.5 and max(by_chance, 0.3) ** len(test) < 1e-5)


def _follows(cells: pl.Series, test: Ints, train: Ints) -> bool:
    """Whether a column has the same values, or the same order, in rows with one id."""
    equal, by_chance = _agreement(cells, test, train)
    if equal > (1 + by_chance) / 2 and (equal - by_chance) * len(test) >= FEWEST_PAIRS / 2:
        return True
    sides = pl.DataFrame({"test": cells.gather(test), "train": cells.gather(train)}).drop_nulls()
    if not cells.dtype.is_float() or sides.height < FEWEST_PAIRS:
        return False
    return bool(abs(sides.select(pl.corr("test", "train", method="spearman")).item()) > 0.95)
