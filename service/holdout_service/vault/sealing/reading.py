"""Reading the files of a seal or a split."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from holdout_service import datasets
from holdout_service.datasets import LabelOptions, Labels, Layout, Table
from holdout_service.limits import Limits
from holdout_service.messages import Note, about_file, refused
from holdout_service.metrics import Ints
from holdout_service.tables.cells.values import as_text
from holdout_service.tasks import TASKS
from holdout_service.tasks.base.layout import KnownImages
from holdout_service.vault.sealing.rows import LabelledRows, with_group_from, with_slices
from holdout_service.vault.sealing.sent_files import Source
from holdout_service.vault.sealing.settings import SealSettings

_EXACT_IN_A_FLOAT = 2**53


def read_for_seal(
    settings: SealSettings,
    labels_file: Source,
    inputs_file: Source | None,
    limits: Limits,
    images: KnownImages | None = None,
) -> tuple[Labels, pl.DataFrame | None, Table, list[Note]]:
    """Return the labels, their inputs if there are any, the labels' file, and notes."""
    options = replace(settings.label_options(), images=images)
    table = datasets.read_labelled_table(labels_file, options, limits)
    if inputs_file is None:
        labels = datasets.labels_from_table(table, options)
        named = [name for name in (settings.text, settings.time) if name]
        dropped = split_at_commas(settings.drop, table)
        inputs, notes = datasets.inputs_beside_labels(table, labels, named, dropped)
        return labels, inputs, table, notes

    # A group or a slice that the labels' file lacks is one of the inputs.
    group = None if options.group is None or table.find(options.group) else options.group
    slices = split_at_commas(options.slices, table)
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
    return labels, inputs, table, notes


def split_at_commas(names: Iterable[str], table: Table) -> list[str]:
    """Read `a,b` as two columns, unless the table has one of that name."""
    listed = []
    for name in names:
        listed += [name] if table.find(name) else [part.strip() for part in name.split(",")]
    return listed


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

    added = {name: as_text(inputs[name]) for name in map(column, slices)}
    labels = with_slices(labels, labels.answers.slices | added)
    return with_group_from(labels, served, column(group)) if group else labels


def read_for_split(
    settings: SealSettings,
    data: Sequence[Source],
    test: Source | None,
    limits: Limits,
    images: KnownImages | None = None,
) -> tuple[LabelledRows, LabelledRows | None]:
    """Return the rows to cut, and the test part if that is already cut. Both are typed alike."""
    features = tuple(name for name in (settings.text, settings.time) if name)
    options = replace(settings.label_options(), features=features, has_inputs=True, images=images)
    files = data if test is None else [*data, test]
    tables = [datasets.read_labelled_table(file, options, limits) for file in files]
    limits.require("max_rows", sum(table.frame.height for table in tables), "rows in a file")
    if test is None:
        whole = datasets.join_tables(tables)
        parts = [datasets.labels_from_table(whole, options)]
    else:
        *others, of_test = tables
        others = [_like_test_part(table, of_test, options) for table in others]
        whole = datasets.join_tables([*others, of_test])
        parts = _read_apart(whole, options, whole.frame.height - of_test.frame.height)
        _require_real_labels(*parts)
    inputs = _with_gaps_as_floats([datasets.inputs_from_table(whole, labels) for labels in parts])
    rest, *given = (LabelledRows(*part, whole) for part in zip(parts, inputs, strict=True))
    return rest, given[0] if given else None


def _like_test_part(table: Table, test: Table, options: datasets.LabelOptions) -> Table:
    """Add the column that marks private rows, which only the test rows' file needs."""
    lacking = [name for name in options.targets if table.find(name) and not test.find(name)]
    if lacking and test.has_header and test.frame.width < table.frame.width:
        message = f"The test part has no column {lacking[0]!r}. Give it its labels."
        raise refused("missing_column", message)
    if not options.private or table.find(options.private) or not test.find(options.private):
        return table
    public = pl.lit("Public").alias(test.column(options.private))
    return replace(table, frame=table.frame.with_columns(public))


def _require_real_labels(rest: Labels, test: Labels) -> None:
    """Refuse a placeholder such as −1, which benchmarks publish in place of test labels."""
    if TASKS[test.layout.task].are_withheld(test.answers.truth, rest.answers.truth):
        message = (
            "Every row of the test part has one label, which no other row has: its labels seem "
            "to be withheld. Name a labelled part, such as the validation split, as the test part."
        )
        raise refused("unlabelled", message)


def _read_apart(table: Table, options: datasets.LabelOptions, first_test_row: int) -> list[Labels]:
    """Read the rest and the test part. Each has its own ids, and both one task and class list."""
    rows = np.arange(table.frame.height)
    first = datasets.labels_from_table(table.take(rows[:first_test_row]), options)
    layout = first.layout
    beside = (name for name in TASKS[layout.task].columns_beside_labels if name in table.frame)
    needed = dict.fromkeys([*columns_of(layout), *beside])
    table = replace(table, frame=pl.DataFrame([table.frame[name] for name in needed]))
    if layout.classes is not None:
        numbered = table.frame.with_columns(pl.Series(name, rows) for name in layout.id_columns)
        named = replace(
            options_of(layout, options),
            task=options.task,
            classes=options.classes,
            metrics=options.metrics,
            positive=options.positive,
        )
        layout = datasets.labels_from_table(replace(table, frame=numbered), named).layout
    else:
        # What a task settles from the labels, such as a tokenizer, follows the test rows.
        unsettled = replace(
            options_of(layout, options),
            metrics=options.metrics,
            task_options=options.task_options,
            is_settled=False,
        )
        layout = _read_part(table, rows[first_test_row:], unsettled, "Test part").layout
    rest = _read_part(table, rows[:first_test_row], options_of(layout, options), "Data")
    test = _read_part(table, rows[first_test_row:], options_of(layout, options), "Test part")
    return [rest, replace(test, notes=list(dict.fromkeys(first.notes + test.notes)))]


def _read_part(table: Table, rows: Ints, options: LabelOptions, name: str) -> Labels:
    with about_file(name):
        labels = datasets.labels_from_table(table.take(rows), options)
    return replace(labels, source_rows=rows[labels.source_rows])


def _with_gaps_as_floats(parts: list[pl.DataFrame]) -> list[pl.DataFrame]:
    """Cast columns of whole numbers with gaps to floats, so that pandas types all parts alike."""

    def needs_floats(name: str) -> bool:
        columns = [part[name] for part in parts]
        if not (columns[0].dtype.is_integer() or columns[0].dtype == pl.Boolean):
            return False
        return any(column.has_nulls() for column in columns) and all(
            (column.cast(pl.Float64).abs() < _EXACT_IN_A_FLOAT).all() for column in columns
        )

    floats = set(filter(needs_floats, parts[0].columns))
    return [
        pl.DataFrame([cells.cast(pl.Float64) if cells.name in floats else cells for cells in part])
        for part in parts
    ]


def options_of(layout: Layout, of_file: LabelOptions) -> LabelOptions:
    """Return options that read a file just as a set's labels were. `of_file` has its dialect."""
    return replace(
        of_file,
        ids=layout.id_columns,
        targets=layout.targets,
        metrics=layout.metrics,
        task=layout.task,
        positive=layout.positive,
        classes=layout.classes,
        group=layout.group,
        weight=layout.weight,
        slices=layout.slices,
        private=layout.private,
        task_options=TASKS[layout.task].options_of(layout),
        is_settled=True,
    )


def columns_of(layout: Layout) -> list[str]:
    return list(dict.fromkeys(options_of(layout, LabelOptions()).columns()))
