"""What a task's definition is given, and what it must provide."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from holdout.protocol.options import Option
from holdout_service.messages import Note
from holdout_service.metrics import Ints, Predicted, Task, Values
from holdout_service.tables.cells.values import flag_empty
from holdout_service.tables.faults import Findings
from holdout_service.tables.table import Table
from holdout_service.tasks.base.layout import LabelOptions, Layout
from holdout_service.tasks.base.prediction_file import PredictionFile


@dataclass(frozen=True, eq=False, repr=False)
class LabelCells:
    """A labels file, with its target columns picked out."""

    table: Table
    targets: pl.DataFrame
    task: Task
    options: LabelOptions
    findings: Findings
    positions: Ints  # for each row of the file, its sealed row

    def lone(self) -> pl.Series:
        if self.targets.width > 1:
            raise self.findings.refusal(
                "several_targets",
                f"A {self.task} task has one target column.",
                Option("target", None, "to name one"),
                Option("task", None, "to name another task"),
            )
        return self.targets.to_series()


@dataclass(frozen=True, eq=False, repr=False)
class LabelValues:
    values: Values
    classes: tuple[str, ...] | None = None
    lengths: Ints | None = None
    targets: tuple[str, ...] | None = None  # where the layout must list them in another order


class TaskFiles(ABC):
    # Whether an empty cell of a CSV file is a value, such as an empty answer.
    blank_is_value = False
    # Whether an id spans many rows, and may have none. The readers then gather the rows themselves.
    gathers_rows = False

    @abstractmethod
    def read_labels(self, cells: LabelCells) -> LabelValues:
        """A value for each row. No message may quote a cell."""

    @abstractmethod
    def read_predictions(self, file: PredictionFile) -> Predicted:
        """A prediction for each row of the file."""

    @abstractmethod
    def label_columns(self, layout: Layout, values: Values) -> pl.DataFrame:
        """Labels as the columns that `read_labels` reads back."""

    def prediction_columns(self, layout: Layout, predicted: Predicted) -> pl.DataFrame:
        """Predictions as the columns that `read_predictions` reads back."""
        assert predicted.values is not None
        return self.label_columns(layout, predicted.values)

    def template_columns(self, layout: Layout) -> dict[str, pl.DataType]:
        return {layout.targets[0]: pl.String()}

    def warnings(self, layout: Layout, predicted: Predicted) -> Iterator[Note]:
        """What is valid in these predictions, but surely not meant."""
        yield from ()


def or_empty(cells: pl.Series, empty: object, table: Table, findings: Findings) -> pl.Series:
    """Cells with `empty` for a blank. Where the format has a null of its own, that is a fault."""
    if table.has_nulls:
        flag_empty(cells.is_null(), findings)
    return cells.fill_null(pl.lit(empty, cells.dtype))
