"""Reading a labels file. No message from here quotes a cell."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from holdout.protocol.options import Option
from holdout.protocol.wording import counted
from holdout_service.datasets.expected import for_task
from holdout_service.datasets.labels import Answers, Labels, truth_of
from holdout_service.datasets.sealing.definitions import find_definitions, with_task_options
from holdout_service.datasets.sealing.details import (
    number_groups,
    read_groups,
    read_private,
    read_weights,
)
from holdout_service.datasets.sealing.inference import (
    infer_task,
    inferred,
    possible_tasks,
    stated_task,
    task_of_header,
)
from holdout_service.datasets.sealing.roles import Roles, find_roles
from holdout_service.ids.repeats import collapse_repeats, first_rows
from holdout_service.ids.row_ids import RowIds, id_text
from holdout_service.limits import Limits
from holdout_service.messages import Note, refused
from holdout_service.metrics import Ints
from holdout_service.tables import names
from holdout_service.tables.cells.values import as_text, is_shuffled
from holdout_service.tables.faults import Findings, sanitise_errors
from holdout_service.tables.formats.reader import read_table
from holdout_service.tables.formats.text import require_known_encoding
from holdout_service.tables.reading import Expected
from holdout_service.tables.table import Table
from holdout_service.tasks import Task
from holdout_service.tasks.base.label_cells import LabelCells, blanks_as_null
from holdout_service.tasks.base.layout import LabelOptions, Layout


def read_labels(data: bytes | bytearray, options: LabelOptions, limits: Limits) -> Labels:
    """Read a labels file, or refuse it with every open question.

    >>> read_labels(b"id,y\\nb,yes\\na,no\\n", LabelOptions(), Limits()).layout.classes
    ('no', 'yes')
    """
    return labels_from_table(read_labelled_table(data, options, limits), options)


@sanitise_errors
def read_labelled_table(
    data: bytes | bytearray | Table, options: LabelOptions, limits: Limits
) -> Table:
    """Read a labels file as a table, with what the options say of it."""
    if isinstance(data, Table):
        return data
    named = (part for name in options.columns() for part in {name, *name.split(",")})
    columns = tuple(name for name in named if name.strip() and not name.startswith("#"))
    expected = Expected(None, columns, options.classes or (), bool(options.ids), are_labels=True)
    stated = stated_task(options)
    table = read_table(data, limits, options, expected=for_task(expected, stated))
    for task in possible_tasks(options):
        table = task.tidy_labels(table, options, is_stated=task is stated)
    return table if table.index is None else _with_index_if_ids(table, table.index, options)


def _with_index_if_ids(table: Table, index: pl.Series, options: LabelOptions) -> Table:
    """Make a data frame's index the id column, if it is asked for or holds names."""
    if "#1" in options.ids and not table.find("#1"):
        return table.with_index_as("index" if table.find("id") else "id")
    if options.ids or index.dtype.is_nested() or any(map(names.suggests_id, table.frame.columns)):
        return table
    are_names = as_text(index).cast(pl.Float64, strict=False).null_count() > index.null_count()
    if are_names and index.is_unique().all():
        return table.with_index_as("id")
    if not is_shuffled(index):
        return table
    way = Option("id", "#1", "to match by it")
    note = Note("index_dropped", "The unnamed index was dropped.", (way,))
    return replace(table, notes=(*table.notes, note))


@sanitise_errors
def labels_from_table(table: Table, options: LabelOptions) -> Labels:
    findings = table.findings()
    task = stated_task(options) or task_of_header(table, options)
    roles = find_roles(table, options, task, findings)
    for column in _targets(table, roles):
        require_known_encoding(column, findings)
    if task is None:
        task = infer_task(blanks_as_null(_targets(table, roles)), options, findings)
        findings.notes.append(inferred(task))
    options = with_task_options(task, options, findings)

    source_rows = _labelled_rows(table, roles, task, options, findings)
    if len(source_rows) < (table_rows := table.frame.height):
        table = table.take(source_rows)
        findings = replace(findings, lines=table.lines)
    ids = id_text(table.frame, roles.ids)
    firsts = first_rows(ids, findings) if roles.ids else np.arange(table.frame.height)
    is_first = firsts == np.arange(len(firsts))
    kept, later = np.flatnonzero(is_first), np.flatnonzero(~is_first)

    positions = (np.cumsum(is_first) - 1)[firsts]
    read = task.read_labels(
        LabelCells(table, _targets(table, roles), task.name, options, findings, positions)
    )
    weights = read_weights(table, roles.weight, findings)
    private = read_private(table, roles.private, findings)
    groups = read_groups(table, roles.group, findings)
    others = [as_text(table.frame[name]) for name in roles.others()]
    if not task.gathers_rows:
        if len(later) and not options.ids and not task.expects_repeated_ids:
            _ask_about_repeats(table, roles, later, findings)
        collapse_repeats([read.values, *others], later, firsts[later], findings, "labels")
        if options.has_inputs and len(later) and not findings.problems:
            known = {*roles.ids, *roles.targets}
            inputs = [as_text(cells) for cells in table.frame if cells.name not in known]
            collapse_repeats([*inputs], later, firsts[later], replace(findings, notes=[]), "inputs")
    elif others:
        collapse_repeats([*others], later, firsts[later], replace(findings, notes=[]), "details")
    definitions = find_definitions(task, read, options, findings)
    findings.settle()

    layout = Layout(
        task=task.name,
        rows=len(kept),
        id_columns=roles.ids,
        targets=read.targets or roles.targets,
        group=roles.group,
        weight=roles.weight,
        slices=roles.slices,
        private=roles.private,
        refuses_mistakes=True,
        **definitions,
    )

    def sealed(column: Any) -> Any:
        return column[kept] if len(later) and column is not None else column

    codes = None if groups is None else number_groups(groups)
    values = read.values if task.gathers_rows else sealed(read.values)
    slices = {name: sealed(as_text(table.frame[name])) for name in roles.slices}
    truth = truth_of(layout, values, sealed(weights), sealed(codes))
    return Labels(
        layout,
        RowIds(len(kept), sealed(ids), sealed(read.lengths)),
        Answers(truth, slices, sealed(private), sealed(groups)),
        findings.notes,
        source_rows[kept],
        table_rows,
    )


def _ask_about_repeats(table: Table, roles: Roles, later: Ints, findings: Findings) -> None:
    """Ask whether a guessed id that recurs is a group, such as a patient."""
    if len(roles.ids) == 1 and names.fold(roles.ids[0]) != "id" and not table.is_keyed:
        column = table.option(roles.ids[0])
        findings.flag(
            later,
            "ambiguous_id",
            f"The column {table.describe(roles.ids)} repeats a value",
            "",
            Option("group", column, "if each of its rows counts"),
            Option("id", column, "to count each value once"),
        )


def _targets(table: Table, roles: Roles) -> pl.DataFrame:
    return pl.DataFrame([table.frame[name] for name in roles.targets])


def _labelled_rows(
    table: Table, roles: Roles, task: Task, options: LabelOptions, findings: Findings
) -> Ints:
    """The rows that have labels. The others are dropped if that was asked, and else flagged."""
    is_unlabelled = task.unlabelled(_targets(table, roles), table, options)
    if is_unlabelled.all():
        raise refused(
            "unlabelled",
            "The target column is empty.",
            options=[Option("target", None, "to name another")],
        )
    if not options.drop_unlabelled:
        way = Option("drop_unlabelled", True, "to leave such rows out")
        findings.flag(is_unlabelled, "unlabelled", "The label is missing", "Fill it in.", way)
    elif dropped := int(is_unlabelled.sum()):
        findings.note("unlabelled_dropped", f"Left out {counted(dropped, 'row')} without a label.")
    return (~is_unlabelled).arg_true().to_numpy()
