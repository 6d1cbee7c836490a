"""What a caller asks for: which column is what, and how to cut."""

from dataclasses import dataclass

import polars as pl

from holdout_service.splits.arrays import without
from holdout_service.splits.stacks import totals

_WORDS_IN_PROSE = 5
_WORD = r"\S*\p{L}\S*"  # with a letter, so that a date or a list of numbers is no prose


@dataclass(frozen=True, kw_only=True)
class Columns:
    """The roles of a table's columns, by exact name.

    `text` is searched for near-duplicates. `time_format` is a strftime pattern for `time`, or
    `"number"` for a count of steps that looks like years or epoch seconds; it is needed only where
    a refusal asks for it.
    """

    ids: tuple[str, ...] = ()
    targets: tuple[str, ...] = ()
    group: str | None = None
    time: str | None = None
    text: str | None = None
    time_format: str | None = None
    file: str | None = None  # a number for each row's file, which all its copies share

    def inputs(self, table: pl.DataFrame) -> pl.DataFrame:
        """Return the columns in which copies agree: they may differ in id, label or group."""
        return without(table, {*self.ids, *self.targets, self.group})


@dataclass(frozen=True, kw_only=True)
class Rule:
    """How to cut a table.

    `test` and `dev` are fractions of all rows; `dev=0` cuts no dev part. In a split by time,
    `test_from` and `dev_from` replace them with the part's first instant, and `gap` (`7d`, `12h`,
    `1mo`, or a plain number of steps) is left out before each later part. `folds` cuts the training
    rows for cross-validation.
    """

    test: float = 0.1
    dev: float = 0.1
    folds: int | None = None
    seed: int = 0
    stratify: bool = True
    test_from: str | None = None
    dev_from: str | None = None
    gap: str | None = None


def prose_column(inputs: pl.DataFrame) -> str | None:
    """Return the column with the most words a cell, if it holds sentences and most differ.

    >>> prose_column(pl.DataFrame({"city": ["New York"], "review": ["not at all what I ordered"]}))
    'review'
    """
    head = inputs.head(1000)
    texts = [column for column in head if column.dtype == pl.String]
    counts = totals(texts, lambda cells: cells.str.count_matches(_WORD))
    words = {
        column.name: count
        for column, count in zip(texts, counts, strict=True)
        if count >= _WORDS_IN_PROSE * head.height
        # A survey's long answers are a few choices, not free text.
        and column.drop_nulls().n_unique() > head.height / 3
    }
    return max(words, key=words.__getitem__, default=None)
