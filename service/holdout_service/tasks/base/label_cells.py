"""The target columns of a labels file, and what a task reads from them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from holdout.protocol.options import Option
from holdout_service.metrics import Ints, Values
from holdout_service.tables.cells.types import present
from holdout_service.tables.cells.values import flag_empty
from holdout_service.tables.faults import Findings
from holdout_service.tables.table import Table
from holdout_service.tasks.base.layout import LabelOptions


@dataclass(frozen=True, eq=False, repr=False)
class LabelCells:
    """A labels file, with its target columns picked out."""

    table: Table
    targets: pl.DataFrame
    task: str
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
    """What a task reads from the target columns."""

    values: Values
    classes: tuple[str, ...] | None = None
    lengths: Ints | None = None  # public, and what each row's prediction must have too
    targets: tuple[str, ...] | None = None  # where the layout must list them in another order
    settled: Mapping[str, Any] = field(default_factory=dict)  # what reading found, for `settle`


def or_empty(cells: pl.Series, empty: object, table: Table, findings: Findings) -> pl.Series:
    """Return the cells with `empty` for a blank. Flag a null, if the format has its own."""
    if table.has_nulls:
        flag_empty(cells.is_null(), findings)
    return cells.fill_null(pl.lit(empty, cells.dtype))


def blanks_as_null(targets: pl.DataFrame) -> pl.DataFrame:
    return pl.DataFrame(
        [
            cells.replace("", None) if cells.dtype == pl.String and (cells == "").any() else cells
            for cells in targets.fill_nan(None)
        ]
    )


def any_blank(targets: pl.DataFrame) -> pl.Series:
    """Return which rows lack a label, where every target needs a value."""
    return blanks_as_null(targets).select(pl.any_horizontal(pl.all().is_null())).to_series()


def any_number_missing(targets: pl.DataFrame) -> pl.Series:
    """Return the same for numbers, where a word such as R's NA is blank too."""
    return any_blank(pl.DataFrame([present(c) if c.dtype == pl.String else c for c in targets]))


def all_null(targets: pl.DataFrame, table: Table, options: LabelOptions) -> pl.Series:
    """Return which rows lack a label, where an empty text or list is one."""
    is_blank_a_value = not (table.has_nulls or options.drop_unlabelled)
    if is_blank_a_value and any(cells.count() for cells in targets):
        return pl.repeat(False, targets.height, eager=True)
    return targets.select(pl.all_horizontal(pl.all().is_null())).to_series()
