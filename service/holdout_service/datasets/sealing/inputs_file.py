"""A test set's inputs: what a frozen pipeline may see."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
import polars as pl

from holdout.protocol.options import Option
from holdout.protocol.wording import counted
from holdout_service.datasets.expected import for_task
from holdout_service.datasets.labels import Labels
from holdout_service.ids.matching import match_rows
from holdout_service.ids.pairing import UNKNOWN
from holdout_service.ids.repeats import collapse_repeats, first_rows
from holdout_service.ids.row_ids import id_text
from holdout_service.limits import Limits
from holdout_service.messages import FileRefused, Note, about_file, refused
from holdout_service.metrics import Ints
from holdout_service.tables import names
from holdout_service.tables.cells.numbers import ask_decimal_mark
from holdout_service.tables.cells.types import typed
from holdout_service.tables.cells.values import as_text
from holdout_service.tables.dialect import Dialect
from holdout_service.tables.faults import Findings, sanitise_errors
from holdout_service.tables.formats.archives import unpack
from holdout_service.tables.formats.reader import read_table
from holdout_service.tables.reading import Expected, Reading, ValueType
from holdout_service.tables.table import Table
from holdout_service.tasks import TASKS
from holdout_service.tasks.base.layout import LabelOptions, Layout


@sanitise_errors
def read_inputs(
    data: bytes | bytearray | Table, labels: Labels, options: LabelOptions, limits: Limits
) -> tuple[pl.DataFrame, list[Note]]:
    """The inputs in sealed row order, typed, with the id columns and without anything secret."""
    layout = labels.layout
    table = data if isinstance(data, Table) else _read(data, labels, options, limits)
    if table.frame.height > labels.table_rows:
        table = TASKS[layout.task].join_rows(table, layout.id_columns)
    findings = table.findings()
    if layout.id_columns:
        rows, id_columns = _rows_by_id(table, labels, findings)
    else:
        rows, id_columns = _rows_by_position(table, labels), ()
    secret = _secret_columns(table, layout)
    if not table.has_header and table.frame.width == 1:
        secret = []  # "value" is the name of any lone column.
    if not table.has_header:
        secret = list(dict.fromkeys([*secret, *_copies_of_labels(table, rows, labels)]))
    if shown := [name for name in secret if name not in id_columns]:
        message = f"Left out of the inputs, as part of the labels: {table.describe(shown)}."
        findings.note("labels_removed", message)
    return _served(table, rows, {*id_columns, *secret}, labels), findings.notes


@sanitise_errors
def inputs_from_table(table: Table, labels: Labels) -> pl.DataFrame:
    """Return the inputs in the table that the labels were read from."""
    layout = labels.layout
    hidden = {*layout.id_columns, *_secret_columns(table, layout)}
    return _served(table, labels.source_rows, hidden, labels)


@sanitise_errors
def inputs_beside_labels(
    table: Table, labels: Labels, named: Sequence[str], dropped: Sequence[str]
) -> tuple[pl.DataFrame | None, list[Note]]:
    """The questions that a labels file holds, and any columns `named`, as the set's inputs.

    Other columns stay out: a worked solution tells the answer in ways that no check would see.
    """
    layout, findings = labels.layout, Findings(table.lines)
    hidden = {*layout.id_columns, *_secret_columns(table, layout)}
    hidden.update(column for name in dropped for column in table.find(name))
    others = [cells for cells in table.frame if cells.name not in hidden and cells.count()]
    wanted = TASKS[layout.task].input_names
    asked_for = {column for name in named for column in table.find(name)}
    questions = [
        cells.name
        for cells in others
        if cells.name in asked_for
        or names.fold(re.sub(r"[#\d]", "", cells.name).strip("_ ")) in wanted
    ]
    used = {*questions, layout.group, *layout.slices}
    if unused := [cells.name for cells in others if cells.name not in used]:
        findings.note(
            "columns_unused",
            f"Neither sealed nor served: {table.describe(unused)}.",
            Option("inputs", None, "with a file, even this one, to serve all but its labels"),
        )
    if not questions:
        return None, findings.notes
    if layout.id_columns and table.frame.height > layout.rows:
        ids = id_text(table.frame, layout.id_columns)
        firsts = first_rows(ids, Findings(table.lines))
        later = np.flatnonzero(firsts != np.arange(len(firsts)))
        texts = [as_text(table.frame[name]) for name in questions]
        collapse_repeats([*texts], later, firsts[later], replace(findings, notes=[]), "inputs")
        findings.settle()
    findings.note("inputs_found", f"Served as the inputs: {table.describe(questions)}.")
    rest = set(table.frame.columns).difference(questions)
    return _served(table, labels.source_rows, rest, labels), findings.notes


def read_examples(
    data: bytes, layout: Layout, columns: Sequence[str], options: LabelOptions, limits: Limits
) -> Table:
    """Read a few rows that should have `columns`, as the inputs do."""
    expected = Expected(ValueType.TEXT, (*columns, *layout.targets), has_ids=len(columns) > 1)
    if list(columns) != ["value"]:  # which is one text a line, commas and all
        expected = for_task(expected, None)
    dialect = Dialect(encoding=options.encoding, decimal=options.decimal)
    table = read_table(data, limits, dialect, expected=expected)
    ids = [name for name in layout.id_columns if table.find(name)]
    return TASKS[layout.task].join_rows(table, tuple(ids))


def _read(data: bytes | bytearray, labels: Labels, options: LabelOptions, limits: Limits) -> Table:
    layout = labels.layout
    columns = (*layout.id_columns, *layout.targets)

    # Without ids, inputs may be one text a line, commas and all.
    is_prose = not layout.id_columns and _may_be_prose(data, limits)
    rows = None if layout.id_columns else labels.table_rows
    as_lines = Expected(ValueType.TEXT, columns, has_ids=bool(layout.id_columns), rows=rows)
    as_table = for_task(as_lines, None)

    def read(dialect: Dialect, expected: Expected = as_lines if is_prose else as_table) -> Table:
        with about_file("Inputs"):
            return read_table(data, limits, dialect, expected=expected)

    # The settings describe the labels file, which the inputs need not resemble.
    shared = Dialect(encoding=options.encoding, decimal=options.decimal)
    try:
        table = read(shared)
    except FileRefused:
        return read(replace(options, header_rows=None))
    has_sequences = TASKS[layout.task].value_type is ValueType.SEQUENCE
    if is_prose and has_sequences and table.frame.height != labels.table_rows:
        return read(shared, as_table)  # a token a line
    if table.frame.height != labels.table_rows:
        with suppress(FileRefused):
            if (as_stated := read(options)).frame.height == labels.table_rows:
                return as_stated
    return table


def _may_be_prose(data: bytes | bytearray, limits: Limits) -> bool:
    lines = unpack(data, Reading(limits, Expected()))[: 2**16].splitlines()[:200]
    lines = lines[:-1] or lines
    is_uneven = len({line.count(b",") for line in lines}) > 1 or b"," not in b"".join(lines[:1])
    return is_uneven and all(b" " in line.strip() for line in lines[:1])


def _rows_by_id(table: Table, labels: Labels, findings: Findings) -> tuple[Ints, tuple[str, ...]]:
    matched = match_rows(table, labels.ids, findings)
    if count := matched.missing()[0]:
        findings.problem(
            "missing_ids",
            f"The inputs lack {counted(count, 'id')} that the labels have. Give each id a row.",
            count,
        )
    if extra := int((matched.positions == UNKNOWN).sum()):
        findings.note("inputs_unlabelled", f"Left out {counted(extra, 'input row')} with no label.")
    secret = {*matched.id_columns, *_secret_columns(table, labels.layout)}
    columns = [cells for cells in table.frame if cells.name not in secret]
    collapse_repeats([*columns], *matched.repeats(), findings, "inputs")
    findings.settle()
    return matched.sources, matched.id_columns


def _rows_by_position(table: Table, labels: Labels) -> Ints:
    if table.frame.height == labels.table_rows:
        return labels.source_rows
    if table.frame.height == labels.layout.rows:
        return np.arange(table.frame.height)
    raise refused(
        "row_count",
        f"The labels have {counted(labels.table_rows, 'row')} and the inputs "
        f"{table.frame.height:,}. Without ids they match by position, so the counts must agree.",
    )


def _secret_columns(table: Table, layout: Layout) -> list[str]:
    secret = [name for name in (*layout.targets, layout.weight, layout.private) if name]
    secret += TASKS[layout.task].label_columns_in(table, layout)
    folded = set(map(names.fold, secret))
    return [
        name
        for name in table.frame.columns
        if not folded.isdisjoint(map(names.fold, [name, *table.spellings.get(name, ())]))
    ]


def _copies_of_labels(table: Table, rows: Ints, labels: Labels) -> list[str]:
    """Return the columns that hold the labels, whatever they are called."""
    layout = labels.layout
    targets = TASKS[layout.task].label_columns(layout, labels.answers.truth.values)
    keys = [_comparable(cells) for cells in targets]
    return [
        cells.name
        for cells in table.frame
        if any(_comparable(cells[rows[:20]]).equals(key[:20]) for key in keys)
        and any(map(_comparable(cells[rows]).equals, keys))
    ]


def _comparable(cells: pl.Series) -> pl.Series:
    return as_text(typed(cells.to_frame()).to_series()).str.to_lowercase()


def _served(table: Table, rows: Ints, hidden: set[str], labels: Labels) -> pl.DataFrame:
    columns = [table.unstripped.get(c.name, c) for c in table.frame if c.name not in hidden]
    if doubtful := [cells for cells in columns if cells.name in table.doubtful_columns]:
        findings = Findings(table.lines)
        ask_decimal_mark(
            doubtful[0].str.contains(".", literal=True).fill_null(False).to_numpy(), findings
        )
        findings.settle()
    # Typed on all rows, so that every part of a split gets the same types.
    frame = pl.DataFrame(columns) if table.has_types else typed(pl.DataFrame(columns))
    features = frame[rows].get_columns() if columns else []
    ids = labels.ids.frame().get_columns()
    return pl.DataFrame([*ids, *(c for c in features if c.name not in labels.layout.id_columns)])
