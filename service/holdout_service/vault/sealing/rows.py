"""Rows with their inputs and labels, as all steps before storing pass them on."""

from dataclasses import dataclass, replace
from typing import Self

import polars as pl

from holdout_service import splits
from holdout_service.datasets import Labels, Table
from holdout_service.datasets.sealing.details import number_groups, read_groups
from holdout_service.metrics import Ints
from holdout_service.tasks import TASKS


@dataclass(frozen=True, repr=False)
class LabelledRows:
    labels: Labels
    inputs: pl.DataFrame  # the ids and the features, row by row as the labels
    table: Table  # what the labels were read from; `labels.source_rows` point into it

    def __len__(self) -> int:
        return len(self.labels.ids)

    def take(self, rows: Ints) -> Self:
        inputs = self.inputs[rows] if self.inputs.width else self.inputs
        return type(self)(self.labels.take(rows), inputs, self.table)

    def features(self) -> pl.DataFrame:
        return splits.without(self.inputs, self.labels.layout.id_columns)

    def all_columns(self) -> pl.DataFrame:
        """Return the inputs, and the table's other columns that hold no labels or weights."""
        layout, rows = self.labels.layout, self.labels.source_rows
        taken = {*layout.targets, layout.weight, layout.private, *layout.id_columns}
        others = splits.without(self.table.frame, taken)
        columns = {column.name: column.gather(rows) for column in others}
        return pl.DataFrame(columns | self.inputs.to_dict())

    def targets(self) -> pl.DataFrame:
        """Return the labels as the vault read them."""
        layout = self.labels.layout
        return TASKS[layout.task].label_columns(layout, self.labels.answers.truth.values)

    def strata(self) -> pl.DataFrame | None:
        return TASKS[self.labels.layout.task].strata(self.labels.layout, self.labels.answers.truth)

    def training_table(self) -> pl.DataFrame:
        """Return the inputs, targets and weights, with the columns in the file's order."""
        layout, truth = self.labels.layout, self.labels.answers.truth
        task, rows = TASKS[layout.task], self.labels.source_rows
        given = pl.DataFrame([self.table.frame[name].gather(rows) for name in layout.targets])
        columns = (
            self.inputs.to_dict() | task.training_labels(layout, truth.values, given).to_dict()
        )
        if layout.weight:
            columns[layout.weight] = pl.Series(truth.weights)
        order = [*(layout.id_columns if layout.has_neutral_ids else ()), *self.table.frame.columns]
        in_file = {name: columns[name] for name in order if name in columns}
        return task.as_file(layout, pl.DataFrame(in_file | columns))


def with_slices(labels: Labels, slices: dict[str, pl.Series]) -> Labels:
    layout = labels.layout.model_copy(update={"slices": tuple(slices)})
    return replace(labels, layout=layout, answers=replace(labels.answers, slices=slices))


def with_group(labels: Labels, name: str | None, values: pl.Series | None) -> Labels:
    truth = replace(labels.answers.truth, groups=None if values is None else number_groups(values))
    answers = replace(labels.answers, truth=truth, group_values=values)
    return replace(labels, layout=labels.layout.model_copy(update={"group": name}), answers=answers)


def with_group_from(labels: Labels, table: Table, column: str) -> Labels:
    """Return the labels grouped by a column of `table`, which has a row for each of them."""
    findings = table.findings()
    values = read_groups(table, column, findings)
    findings.settle()
    return with_group(labels, column, values)
