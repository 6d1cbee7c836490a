"""Reading the files of a seal: the labels, and the inputs that go with them."""

from dataclasses import dataclass, replace

import polars as pl

from holdout_service import datasets
from holdout_service.datasets import Labels, Table
from holdout_service.datasets.sealing.details import number_groups, read_groups
from holdout_service.limits import Limits
from holdout_service.messages import FileRefused, Note, refused
from holdout_service.tables.cells.values import as_text
from holdout_service.vault.sealing.settings import SealSettings


@dataclass(frozen=True, repr=False)
class Files:
    labels: Labels
    inputs: pl.DataFrame | None  # the ids and the features, row by row as the labels
    table: Table  # the labels' file
    notes: list[Note]

    def tables(self) -> list[Table]:
        """Where a column is looked for."""
        return [self.table] if self.inputs is None else [Table.of_rows(self.inputs), self.table]

    def all_columns(self) -> pl.DataFrame:
        """Those of both files but for the labels themselves, with a row for each sealed row."""
        layout, rows = self.labels.layout, self.labels.source_rows
        secret = {*layout.targets, layout.weight, layout.private, *layout.id_columns}
        columns = {c.name: c.gather(rows) for c in self.table.frame if c.name not in secret}
        known = self.labels.ids.frame() if self.inputs is None else self.inputs
        return pl.DataFrame(columns | known.to_dict())


def read_files(
    settings: SealSettings, labels_file: bytes, inputs_file: bytes | None, limits: Limits
) -> Files:
    options = settings.label_options()
    table = datasets.read_labelled_table(labels_file, options, limits)
    if inputs_file is None:
        labels = datasets.labels_from_table(table, options)
        named = [name for name in (settings.text, settings.time) if name]
        dropped = [part for name in settings.drop for part in _listed(name, table)]
        questions, notes = datasets.inputs_beside_labels(table, labels, named, dropped)
        return Files(labels, questions, table, notes)

    # A group or a slice that the labels' file lacks is one of the inputs.
    group = None if options.group is None or table.find(options.group) else options.group
    slices = [part for name in options.slices for part in _listed(name, table)]
    options = replace(
        options,
        group=None if group else options.group,
        slices=tuple(name for name in slices if table.find(name)),
    )
    labels = datasets.labels_from_table(table, options)
    inputs, notes = datasets.read_inputs(inputs_file, labels, options, limits)
    of_inputs = [name for name in slices if not table.find(name)]
    if group or of_inputs:
        labels = _with_input_columns(labels, inputs, table, group, of_inputs)
    return Files(labels, inputs, table, notes)


def _listed(name: str, table: Table) -> list[str]:
    return [name] if table.find(name) else [part.strip() for part in name.split(",")]


def _with_input_columns(
    labels: Labels, inputs: pl.DataFrame, table: Table, group: str | None, slices: list[str]
) -> Labels:
    served = replace(Table.of_rows(inputs), lines=table.lines.take(labels.source_rows))

    def column(name: str) -> str:
        if not served.find(name):
            raise refused(
                "missing_column",
                f"Neither file has a column {name!r}. The labels have "
                f"{table.describe(table.frame.columns)}, and the inputs "
                f"{served.describe(inputs.columns)}.",
            )
        return served.column(name)

    layout, answers = labels.layout, labels.answers
    sliced = answers.slices | {name: as_text(inputs[name]) for name in map(column, slices)}
    layout = layout.model_copy(update={"slices": tuple(sliced)})
    answers = replace(answers, slices=sliced)
    if group:
        findings = served.findings()
        groups = read_groups(served, column(group), findings)
        if groups is None or findings.problems:
            raise FileRefused(findings.problems)
        layout = layout.model_copy(update={"group": groups.name})
        truth = replace(answers.truth, groups=number_groups(groups))
        answers = replace(answers, truth=truth, group_values=groups)
    return replace(labels, layout=layout, answers=answers)
