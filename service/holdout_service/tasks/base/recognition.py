"""What labels look like, for each task to say whether they are its own."""

from collections.abc import Collection
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

import polars as pl

from holdout_service.tables.cells.lists import are_bracketed, as_lists, items_of, spread
from holdout_service.tables.cells.numbers import as_numbers
from holdout_service.tables.cells.values import cellwise, is_list, says_boolean, says_true
from holdout_service.tables.faults import Findings
from holdout_service.tasks.base.layout import LabelOptions
from holdout_service.tasks.base.registry import TASKS

FEW_CLASSES = 20
SAMPLED_ROWS = 1000


class Fit(IntEnum):
    """How well labels fit a task. The best fit wins, and of equal ones the task listed first."""

    NO = 0
    POSSIBLE = 1
    LIKELY = 2
    CERTAIN = 3  # No task that is listed before this one is asked.


@dataclass(frozen=True, eq=False, repr=False)
class UnreadLabels:
    """The target columns of a file whose task is open, with null for a blank."""

    targets: pl.DataFrame
    options: LabelOptions
    findings: Findings
    possible: Collection[str]  # the tasks that the options leave open

    @cached_property
    def one_hot_width(self) -> int:
        """How many classes there are, if each row marks exactly one of them. Otherwise 0."""
        parts = self.targets if self.targets.width > 1 else spread(self.targets.to_series())
        return parts.width if parts is not None and are_one_hot(parts) else 0

    @cached_property
    def are_flags(self) -> bool:
        """Whether there are several columns, each of 0s and 1s."""
        if self.targets.width == 1:
            return False
        return bool(cellwise(self.targets, lambda c: says_boolean(c) | c.is_null()).all())

    @cached_property
    def are_columns_of_numbers(self) -> bool:
        """Whether there are several columns, each mostly of numbers."""
        return self.targets.width > 1 and all(
            as_numbers(cells).null_count() < len(cells) / 2 for cells in self.targets
        )

    @cached_property
    def lone(self) -> pl.Series | None:
        """The filled cells of a lone column, unless they are one-hot."""
        is_lone = self.targets.width == 1 and not self.one_hot_width
        return self.targets.to_series().drop_nulls() if is_lone else None

    @cached_property
    def fields(self) -> list[str] | None:
        """The names of the fields, if each label is a record."""
        are_records = self.lone is not None and isinstance(self.lone.dtype, pl.Struct)
        return self.targets.to_series().struct.fields if are_records else None

    @cached_property
    def first_lists(self) -> pl.Series | None:
        """The first cells of a lone column, read as lists even if they are written as words."""
        if self.lone is None or self.fields is not None:
            return None
        return as_lists(self.lone.head(SAMPLED_ROWS))

    @cached_property
    def first_items(self) -> pl.Series:
        return (
            pl.Series(dtype=pl.String)
            if self.first_lists is None
            else items_of(self.first_lists)[0]
        )

    @cached_property
    def lists_with_repeats(self) -> int:
        """How many of `first_lists` hold an item twice."""
        lists = self.first_lists
        return 0 if lists is None else int((lists.list.n_unique() < lists.list.len()).sum())

    @cached_property
    def plain(self) -> pl.Series | None:
        """`lone`, if its cells are neither records nor written as lists."""
        cells = self.lone
        if cells is None or self.fields is not None or is_list(cells) or are_bracketed(cells):
            return None
        return cells

    @cached_property
    def amounts(self) -> pl.Series | None:
        """The numbers in `plain`, if it mostly holds numbers that do not look like classes."""
        if self.plain is None or len(self._numbers) <= len(self.plain) / 2:
            return None
        return None if _are_class_numbers(self._numbers) else self._numbers

    @cached_property
    def free_text(self) -> pl.Series | None:
        """`plain`, if it holds words that hardly ever recur."""
        if self.plain is None or self.amounts is not None or len(self._numbers) == len(self.plain):
            return None
        return self.plain if are_mostly_unique(self.plain, least=10) else None

    @cached_property
    def class_names(self) -> pl.Series | None:
        """`plain`, if it looks like classes, or if the options leave only tasks with classes."""
        if all(TASKS[name].has_classes for name in self.possible):
            return self.plain
        return self.plain if self.amounts is None and self.free_text is None else None

    @cached_property
    def _numbers(self) -> pl.Series:
        return as_numbers(self.targets.to_series()).drop_nulls()


def are_mostly_unique(cells: pl.Series, least: int) -> bool:
    distinct = cells.n_unique()
    return distinct >= least and distinct > len(cells) / 2


def are_indicators(columns: pl.DataFrame) -> bool:
    parts = (columns.head(1), columns)
    return columns.width > 1 and all(cellwise(part, says_boolean).all() for part in parts)


def are_one_hot(columns: pl.DataFrame) -> bool:
    return are_indicators(columns) and bool((cellwise(columns, says_true).sum(axis=1) == 1).all())


def _are_class_numbers(numbers: pl.Series) -> bool:
    """Whether these are whole numbers that recur, and that are few or count up from 0 or 1."""
    distinct = numbers.unique().sort()
    if (distinct % 1 != 0).any():
        return False
    is_count = distinct[0] in (0, 1) and distinct[-1] - distinct[0] + 1 == len(distinct)
    if are_mostly_unique(numbers, least=3):
        return is_count and len(distinct) < FEW_CLASSES
    return is_count or len(distinct) <= FEW_CLASSES
