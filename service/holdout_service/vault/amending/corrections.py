"""Applying a file of corrected labels. No message says whether a label really changed."""

import re
from dataclasses import replace

import numpy as np
import polars as pl

from holdout.protocol.wording import counted
from holdout_service import frames
from holdout_service.frames import Answers, Labels, Layout, RowIds, Table
from holdout_service.frames.faults import Findings, hiding_library_errors
from holdout_service.frames.ids.matching import match_rows, shuffled_index
from holdout_service.limits import Limits
from holdout_service.messages import Note
from holdout_service.metrics import Ints, Task, Values
from holdout_service.vault.sets.label_options import options_of

ROW = "row"
_SUGGESTS_A_FIX = re.compile(r"(?i)(?<![a-z])(new|correct|fix|true|gold|amend|revis)")


@hiding_library_errors
def corrected(
    layout: Layout,
    ids: RowIds,
    answers: Answers,
    fixes: bytes,
    of_file: frames.LabelOptions,
    limits: Limits,
    former_ids: RowIds | None = None,
) -> Labels:
    """All labels, with those that `fixes` has a row for replaced. `of_file` may name columns.

    Where the vault gave neutral `ids`, the file may use the `former_ids` in their place.
    """
    if former_ids and not _uses(ids, layout, fixes, of_file, limits):
        former = layout.model_copy(update={"id_columns": tuple(former_ids.columns.columns)})
        labels = corrected(former, former_ids, answers, fixes, of_file, limits)
        return replace(labels, layout=layout, ids=ids)
    only_labels = layout.model_copy(
        update={"group": None, "weight": None, "slices": (), "private": None}
    )
    options = options_of(only_labels, of_file)
    table = frames.read_labelled_table(fixes, options, limits)
    findings, keys = table.findings(), ids
    if not layout.id_columns and table.has_header and table.find(ROW):
        keys = RowIds(len(ids), pl.DataFrame({ROW: np.arange(1, len(ids) + 1)}).cast(pl.String))
    elif not layout.id_columns and table.frame.height != len(ids):
        raise findings.refusal(
            "row_count",
            f"This set has no ids, so give all {len(ids):,} labels in order, or add a column "
            f"called {ROW} that counts the test rows from 1.",
        )
    elif not layout.id_columns and shuffled_index(table) is not None:
        raise findings.refusal(
            "row_order",
            "The file numbers its rows out of order, and this set has no ids. Put the rows in the "
            f"set's order without their numbers, or count them from 1 in a column called {ROW}.",
        )
    matched = match_rows(table, keys, findings)
    matched.flag_unknown(findings)
    targets = _target_columns(table, matched.id_columns, layout, of_file.targets, findings)
    findings.settle()

    columns = keys.take(matched.positions).columns.to_dict()
    columns |= {ours: table.frame[its] for ours, its in zip(layout.targets, targets, strict=True)}
    tidy = replace(table, frame=pl.DataFrame(columns), has_header=True, spellings={}, notes=())
    fixed = frames.labels_from_table(tidy, replace(options, ids=tuple(keys.columns.columns)))
    rows = matched.positions[fixed.source_rows]
    if ids.lengths is not None:
        differs = fixed.source_rows[ids.lengths[rows] != fixed.ids.lengths]
        findings.flag(differs, "tag_count", "The number of tags changes", "Keep one a token.")
        findings.settle()

    old, new = answers.truth.values, fixed.answers.truth.values
    if layout.task is Task.RANKING and len(layout.targets) == 2:
        new = _merged_judgments(pl.Series(old[rows]), pl.Series(new))
    truth = replace(answers.truth, values=_replaced(old, rows, new))
    notes = [*findings.notes, Note("amended", f"{counted(len(rows), 'row')} got new labels.")]
    return Labels(layout, ids, replace(answers, truth=truth), notes, np.arange(len(ids)), len(ids))


def _uses(
    ids: RowIds, layout: Layout, fixes: bytes, of_file: frames.LabelOptions, limits: Limits
) -> bool:
    """Whether the file holds any of these neutral ids, which look like nothing else."""
    table = frames.read_labelled_table(fixes, options_of(layout, of_file), limits)
    known = ids.columns.to_series().implode()
    return any(cells.dtype == pl.String and cells.is_in(known).any() for cells in table.frame)


def _target_columns(
    table: Table,
    id_columns: tuple[str, ...],
    layout: Layout,
    named: tuple[str, ...],
    findings: Findings,
) -> list[str]:
    others = [name for name in table.frame.columns if name not in id_columns]
    if named:
        chosen = list(map(table.column, named))
    elif all(map(table.find, layout.targets)):
        chosen = list(map(table.column, layout.targets))
        # Beside a column such as "corrected", the one with the target's name holds the old labels.
        if any(_SUGGESTS_A_FIX.search(name) for name in others if name not in chosen):
            chosen = []
    else:
        chosen = others
    if len(chosen) != len(layout.targets):
        raise findings.refusal(
            "ambiguous_target",
            f"The corrected labels take {counted(len(layout.targets), 'column')}, and the file has "
            f"{table.describe(table.frame.columns)}. Say which with --target.",
        )
    return chosen


def _merged_judgments(old: pl.Series, new: pl.Series) -> pl.Series:
    """A fix names a query and a document. The query's other judgments stay."""
    both = pl.DataFrame({"old": old, "new": new}).select(pl.concat_list("new", "old"))
    document = pl.element().struct.field("document")
    merged = both.to_series().list.eval(pl.element().filter(document.is_first_distinct()))
    return merged.list.eval(pl.element().sort_by(document))


def _replaced(old: Values, rows: Ints, new: Values) -> Values:
    sources = np.arange(len(old))
    sources[rows] = len(old) + np.arange(len(rows))
    if isinstance(old, pl.Series):
        return pl.concat([old, pl.Series(new)])[sources]
    return np.concatenate([old, new])[sources]
