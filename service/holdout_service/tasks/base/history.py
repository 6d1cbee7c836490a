"""Tasks whose test rows continue a public history, as forecasts do."""

from abc import abstractmethod
from dataclasses import dataclass

import polars as pl

from holdout_service.ids.row_ids import RowIds
from holdout_service.messages import Note, Problem
from holdout_service.metrics import Floats, Ints
from holdout_service.tables.table import Table
from holdout_service.tasks.base.layout import LabelOptions, Layout
from holdout_service.tasks.base.task import Task


@dataclass(frozen=True, eq=False, repr=False)
class Sources:
    """A history to cut the test rows from, test rows that came cut, or both."""

    history: Table | None
    test: Table | None
    options: LabelOptions
    time: str | None
    time_format: str | None


@dataclass(frozen=True, eq=False, repr=False)
class Context:
    """What a history says of each row that follows it. No label of those rows goes into it."""

    series: Ints
    for_scores: Floats  # becomes `Truth.context`
    for_checks: Floats  # becomes `RowIds.context`
    notes: list[Note]


class HistoryTask(Task):
    """A row's id is its series and then its time. The history is served as the train and dev parts.

    All rows of a series are one unit, and the inputs hold only what is known in advance.
    """

    group_noun = "series"

    @abstractmethod
    def tidy_sources(self, sources: Sources, questions: list[Problem]) -> Sources:
        """Return them with a row for each id, and with options that name the ids and the inputs.

        The inputs that are known in advance are the options' `features`.
        """

    @abstractmethod
    def cut(self, layout: Layout, ids: RowIds) -> tuple[Ints, Ints, Ints]:
        """Return the rows before the last horizon, those in it, and those of too short a series."""

    @abstractmethod
    def read_history(self, layout: Layout, ids: RowIds, history: pl.DataFrame | None) -> Context:
        """`history` has the id and target columns, as have the frames below."""

    @abstractmethod
    def reaches_into(self, layout: Layout, history: pl.DataFrame, test: pl.DataFrame) -> bool:
        """Whether a history holds test rows, or rows after them."""

    @abstractmethod
    def revealing_inputs(self, layout: Layout, test: pl.DataFrame) -> list[str]:
        """Return the test rows' other columns from which their labels can be read."""
