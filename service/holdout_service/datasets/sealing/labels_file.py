"""Reading a labels file. No message from here quotes a cell."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from holdout.protocol.options import Option
from holdout.protocol.wording import counted
from holdout_service.datasets.labels import Answers, Labels, truth_of
from holdout_service.datasets.sealing.definitions import Definitions, find_definitions
from holdout_service.datasets.sealing.details import (
    number_groups,
    read_groups,
    read_private,
    read_weights,
)
from holdout_service.datasets.sealing.inference import (
    infer_task,
    possible_tasks,
    stated_task,
)
from holdout_service.datasets.sealing.roles import Roles, find_roles
from holdout_service.ids.repeats import collapse_repeats, first_rows
from holdout_service.ids.row_ids import RowIds, id_text
from holdout_service.limits import Limits
from holdout_service.messages import Note, refused
from holdout_service.metrics import Ints, Task
from holdout_service.tables import names
from holdout_service.tables.cells.types import present
from holdout_service.tables.cells.values import as_text, is_shuffled, with_plain_line_ends
from holdout_service.tables.faults import Findings, sanitise_errors
from holdout_service.tables.formats.reader import read_table
from holdout_service.tables.formats.text import require_known_encoding
from holdout_service.tables.table import Table
from holdout_service.tasks import FILES
from holdout_service.tasks.base.classes.names import is_unlisted_gap
from holdout_service.tasks.base.layout import LabelOptions, Layout
from holdout_service.tasks.base.task import LabelCells, LabelValues
from holdout_service.tasks.expected import expected_for
from holdout_service.tasks.spans import entity_kinds
from holdout_service.tasks.spans.sentences import (
    are_tags,
    by_sentence,
    may_be_tags,
    with_chosen_tags,
)


def read_labels(data: bytes | bytearray, options: LabelOptions, limits: Limits) -> Labels:
    """
    >>> read_labels(b"id,y\\nb,yes\\na,no\\n", LabelOptions(), Limits()).layout.classes
    ('no', 'yes')
    """
    return labels_from_table(read_labelled_table(data, options, limits), options)


@sanitise_errors
def read_labelled_table(data: bytes | bytearray, options: LabelOptions, limits: Limits) -> Table:
    """`read_table`, helped by what the options say of the file."""
    named = (part for name in options.columns() for part in {name, *name.split(",")})
    columns = tuple(name for name in named if name.strip() and not name.startswith("#"))
    classes, has_ids = options.classes or (), bool(options.ids)
    expected = expected_for(stated_task(options), columns, classes, has_ids, are_labels=True)
    table = read_table(data, limits, options, expected=expected)
    table = with_chosen_tags(table, options.targets)
    holds_tags = may_be_tags if stated_task(options) is Task.SPANS else are_tags
    if Task.SPANS in possible_tasks(options) and any(map(holds_tags, table.frame)):
        table = by_sentence(table, [part for it in options.ids for part in it.split(",")])
    return table if table.index is None else _with_index_if_ids(table, table.index, options)


def _with_index_if_ids(table: Table, index: pl.Series, options: LabelOptions) -> Table:
    """A data frame's index holds the ids if it is named as that, or holds names and no numbers."""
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
    task = stated_task(options) or _ranking_if_judgments(table, options)
    roles = find_roles(table, options, task, findings)
    for column in _targets(table, roles):
        require_known_encoding(column, findings)
    if task is None:
        task = infer_task(_blanks_as_null(_targets(table, roles)), options, findings)
        findings.note(
            "task_inferred",
            f"The task was taken to be {task}.",
            Option("task", None, "to set another"),
        )
    files = FILES[task]

    source_rows = _labelled_rows(table, roles, task, options, findings)
    if len(source_rows) < (table_rows := table.frame.height):
        table = table.take(source_rows)
        findings = replace(findings, lines=table.lines)
    ids = id_text(table.frame, roles.ids)
    firsts = first_rows(ids, findings) if roles.ids else np.arange(table.frame.height)
    is_first = firsts == np.arange(len(firsts))
    kept, later = np.flatnonzero(is_first), np.flatnonzero(~is_first)

    positions = (np.cumsum(is_first) - 1)[firsts]
    read = files.read_labels(
        LabelCells(table, _targets(table, roles), task, options, findings, positions)
    )
    if task is Task.TEXT:
        read = replace(read, values=with_plain_line_ends(pl.Series(read.values)))
    weights = read_weights(table, roles.weight, findings)
    private = read_private(table, roles.private, findings)
    groups = read_groups(table, roles.group, findings)
    others = [as_text(table.frame[name]) for name in roles.others()]
    if not files.gathers_rows:
        if len(later) and not options.ids and task is not Task.TEXT:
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

    roles = replace(roles, targets=read.targets or roles.targets)
    layout = _layout(roles, task, len(kept), definitions, read)

    def sealed(column: Any) -> Any:
        return column[kept] if len(later) and column is not None else column

    codes = None if groups is None else number_groups(groups)
    values = read.values if files.gathers_rows else sealed(read.values)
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
    """A column that was only guessed to name rows may name patients, whose rows all count."""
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


def _ranking_if_judgments(table: Table, options: LabelOptions) -> Task | None:
    if options.metrics or options.targets or table.frame.width != 3:
        return None
    parts = (names.QUERY, names.DOCUMENT, names.GRADE - {"label", "rating", "score"})
    return Task.RANKING if all(map(table.named, parts)) else None


def _targets(table: Table, roles: Roles) -> pl.DataFrame:
    return pl.DataFrame([table.frame[name] for name in roles.targets])


def _blanks_as_null(targets: pl.DataFrame) -> pl.DataFrame:
    return pl.DataFrame(
        [
            cells.replace("", None) if cells.dtype == pl.String and (cells == "").any() else cells
            for cells in targets.fill_nan(None)
        ]
    )


def _labelled_rows(
    table: Table, roles: Roles, task: Task, options: LabelOptions, findings: Findings
) -> Ints:
    """The rows that have labels. The others are dropped if that was asked, and else flagged."""
    targets = _targets(table, roles)
    is_list = FILES[task].blank_is_value and (targets.width == 1 or task is not Task.MULTILABEL)
    is_blank_a_value = is_list and not (table.has_nulls or options.drop_unlabelled)
    if (is_blank_a_value and any(cells.count() for cells in targets)) or task is Task.RANKING:
        return np.arange(targets.height)
    if task is Task.REGRESSION:  # R writes NA for a missing number.
        targets = pl.DataFrame([present(c) if c.dtype == pl.String else c for c in targets])
    nulls = (targets if is_list else _blanks_as_null(targets)).select(pl.all().is_null())
    combine = pl.all_horizontal if is_list else pl.any_horizontal
    is_unlabelled = nulls.select(combine(pl.all())).to_series()
    if options.drop_unlabelled and options.classes and targets.width == 1 and not is_list:
        is_unlabelled |= pl.Series(is_unlisted_gap(targets.to_series(), options.classes))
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


def _layout(
    roles: Roles, task: Task, rows: int, definitions: Definitions, read: LabelValues
) -> Layout:
    return Layout(
        task=task,
        rows=rows,
        id_columns=roles.ids,
        targets=roles.targets,
        group=roles.group,
        weight=roles.weight,
        slices=roles.slices,
        private=roles.private,
        entity_kinds=entity_kinds(pl.Series(read.values)) if task is Task.SPANS else None,
        refuses_mistakes=True,
        plain_line_ends=task is Task.TEXT,
        **definitions,
    )
