"""Reading the files of a split: each row with its inputs and its label, typed alike."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from holdout_service import datasets
from holdout_service.datasets import Labels, Table
from holdout_service.limits import Limits
from holdout_service.messages import FileRefused, Note, refused
from holdout_service.metrics import Ints, Task
from holdout_service.tasks import FILES
from holdout_service.vault.sealing.hiding import Choices, as_served
from holdout_service.vault.sealing.label_options import columns_of, options_of

_EXACT_IN_A_FLOAT = 2**53


@dataclass(frozen=True, repr=False)
class LabelledRows:
    labels: Labels
    inputs: pl.DataFrame  # the ids and the features, row by row as the labels
    table: Table  # all files together; `labels.source_rows` point into it

    def __len__(self) -> int:
        return len(self.labels.ids)

    def take(self, rows: Ints) -> Self:
        inputs = self.inputs[rows] if self.inputs.width else self.inputs
        return type(self)(self.labels.take(rows), inputs, self.table)

    def as_served(self, choices: Choices, neutral: pl.Series | None) -> Self:
        return type(self)(*as_served(self.labels, self.inputs, choices, neutral), self.table)

    def notes(self) -> list[Note]:
        """Of columns that are in no part, since their names differ from a hidden one's by case."""
        used = {*self.inputs.columns, *columns_of(self.labels.layout)}
        if not (lost := [name for name in self.table.frame.columns if name not in used]):
            return []
        message = (
            f"Left out, as named like the target or another hidden column: "
            f"{self.table.describe(lost)}. Rename what is a feature."
        )
        return [Note("labels_removed", message)]

    def targets(self) -> pl.DataFrame:
        """The labels as the vault read them."""
        layout = self.labels.layout
        return FILES[layout.task].label_columns(layout, self.labels.answers.truth.values)

    def labelled(self) -> pl.DataFrame:
        """The rows as a training table: inputs, targets and weights, in the file's order."""
        layout, weights = self.labels.layout, self.labels.answers.truth.weights
        columns = self.inputs.to_dict() | self._natural_targets().to_dict()
        if layout.weight:
            columns[layout.weight] = pl.Series(weights)
        order = [*(layout.id_columns if layout.has_neutral_ids else ()), *self.table.frame.columns]
        in_file = {name: columns[name] for name in order if name in columns}
        frame = pl.DataFrame(in_file | columns)
        if layout.task is Task.RANKING and len(layout.targets) == 2:
            return frame.explode(layout.targets, empty_as_null=True)
        return frame

    def _natural_targets(self) -> pl.DataFrame:
        layout = self.labels.layout
        if layout.task in (Task.BINARY, Task.MULTICLASS) and len(layout.targets) == 1:
            names = pl.DataFrame({layout.targets[0]: layout.classes})
            typed = datasets.typed(names)
            # A class called NA, or classes 1 and 1.0, would not survive as numbers.
            is_faithful = typed.drop_nulls().n_unique() == names.height
            return (typed if is_faithful else names)[np.asarray(self.labels.answers.truth.values)]
        if layout.task in (Task.TEXT, Task.SPANS):
            given = [self.table.frame[name] for name in layout.targets]
            return pl.DataFrame(given)[self.labels.source_rows]
        return self.targets()


def read_rows(
    data: Sequence[bytes], test: bytes | None, options: datasets.LabelOptions, limits: Limits
) -> tuple[LabelledRows, LabelledRows | None]:
    """The rows to cut, and the test part if that is already cut."""
    files = [*data, *([] if test is None else [test])]
    tables = [datasets.read_labelled_table(file, options, limits) for file in files]
    limits.require("max_rows", sum(it.frame.height for it in tables), "rows in a file")
    if test is not None:
        tables[:-1] = [_like_test_part(it, tables[-1], options) for it in tables[:-1]]
    table = datasets.join_tables(tables)
    if test is None:
        parts = [datasets.labels_from_table(table, options)]
    else:
        first_test_row = table.frame.height - tables[-1].frame.height
        parts = _read_apart(table, options, first_test_row)
        _require_real_labels(*parts)
    inputs = _with_gaps_as_floats([datasets.inputs_from_table(table, it) for it in parts])
    rest, *given = (LabelledRows(*part, table) for part in zip(parts, inputs, strict=True))
    return rest, given[0] if given else None


def _like_test_part(table: Table, test: Table, options: datasets.LabelOptions) -> Table:
    """Only test rows are public or private, so only their file needs that column."""
    lacking = [it for it in options.targets if table.find(it) and not test.find(it)]
    if lacking and test.has_header and test.frame.width < table.frame.width:
        message = f"The test part has no column {lacking[0]!r}. Give it its labels."
        raise refused("missing_column", message)
    if not options.private or table.find(options.private) or not test.find(options.private):
        return table
    public = pl.lit("Public").alias(test.column(options.private))
    return replace(table, frame=table.frame.with_columns(public))


def _require_real_labels(rest: Labels, test: Labels) -> None:
    """Benchmarks that keep their test labels to themselves publish a placeholder, such as −1."""
    if test.layout.task not in (Task.BINARY, Task.MULTICLASS):
        return
    in_test = np.unique(np.asarray(test.answers.truth.values))
    if len(in_test) == 1 and in_test[0] not in np.asarray(rest.answers.truth.values):
        message = (
            "Every row of the test part has one label, which no other row has: its labels seem "
            "to be withheld. Name a labelled part, such as the validation split, as the test part."
        )
        raise refused("unlabelled", message)


def _read_apart(table: Table, options: datasets.LabelOptions, first_test_row: int) -> list[Labels]:
    """Each file may number its own rows, but the task and the classes are those of all rows."""
    rows = np.arange(table.frame.height)
    first = datasets.labels_from_table(table.take(rows[:first_test_row]), options)
    layout = first.layout
    table = replace(table, frame=pl.DataFrame([table.frame[it] for it in columns_of(layout)]))
    if layout.classes is not None:
        numbered = table.frame.with_columns(pl.Series(it, rows) for it in layout.id_columns)
        named = replace(
            options_of(layout, options),
            task=options.task,
            classes=options.classes,
            metrics=options.metrics,
            positive=options.positive,
        )
        layout = datasets.labels_from_table(replace(table, frame=numbered), named).layout
    elif layout.task in (Task.TEXT, Task.RANKING):
        # The tokenizer and the meaning of map@k follow the rows that will be scored.
        unsettled = replace(
            options_of(layout, options),
            metrics=options.metrics,
            tokenizer=options.tokenizer,
            is_settled=False,
        )
        layout = datasets.labels_from_table(table.take(rows[first_test_row:]), unsettled).layout

    def read(part: Ints, name: str) -> Labels:
        try:
            labels = datasets.labels_from_table(table.take(part), options_of(layout, options))
        except FileRefused as refusal:
            problems = [replace(it, message=f"{name}: {it.message}") for it in refusal.problems]
            raise FileRefused(problems) from None
        return replace(labels, source_rows=part[labels.source_rows])

    rest, test = read(rows[:first_test_row], "Data"), read(rows[first_test_row:], "Test part")
    return [rest, replace(test, notes=list(dict.fromkeys(first.notes + test.notes)))]


def _with_gaps_as_floats(parts: list[pl.DataFrame]) -> list[pl.DataFrame]:
    """Or pandas would type a column by whether one of its gaps fell into that part."""

    def needs_floats(name: str) -> bool:
        columns = [part[name] for part in parts]
        if not (columns[0].dtype.is_integer() or columns[0].dtype == pl.Boolean):
            return False
        return any(it.has_nulls() for it in columns) and all(
            (it.cast(pl.Float64).abs() < _EXACT_IN_A_FLOAT).all() for it in columns
        )

    floats = set(filter(needs_floats, parts[0].columns))
    return [
        pl.DataFrame([it.cast(pl.Float64) if it.name in floats else it for it in part])
        for part in parts
    ]
