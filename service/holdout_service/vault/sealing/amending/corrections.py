"""Applying a file of corrected labels. No refusal from here depends on a stored label."""

import hashlib
import re
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from holdout.protocol.options import Option
from holdout.protocol.wording import counted
from holdout_service import datasets
from holdout_service.datasets import Labels, Layout, RowIds, Table
from holdout_service.ids.matching import match_rows, shuffled_index
from holdout_service.limits import Limits
from holdout_service.messages import FileRefused
from holdout_service.metrics import Ints, Values
from holdout_service.tables.faults import Findings, sanitise_errors
from holdout_service.tasks import TASKS
from holdout_service.vault.sealing.reading import options_of

ROW = "row"
_MOST_COLUMNS_TRIED = 20
_SUGGESTS_A_FIX = re.compile(
    r"(?i)(?<![a-z])(new|correct|fix|true|gold|amend|revis|should|right|actual|relabel|updat)"
)


@dataclass(frozen=True, repr=False)
class Corrections:
    labels: Labels  # all of them, with the file's in place
    rows: int  # those that the file names
    changed: int  # those of them whose label was another. It tells of the stored labels.
    columns: list[str]  # where the file has its labels
    digest: bytes  # of the rows and their new labels, however the file spells them


@dataclass(frozen=True, repr=False)
class _SealedImages:
    """The sizes that a set has of its images, for corrections that do not repeat them."""

    ids: RowIds
    former_ids: RowIds | None

    def sizes(self, names: pl.Series) -> Ints:
        sizes = np.zeros((len(names), 2), np.int32)
        for ids in filter(None, (self.ids, self.former_ids)):
            if self.ids.lengths is not None and ids.columns.width == 1:
                table = Table.of_rows(names.to_frame(ids.columns.columns[0]))
                rows = match_rows(table, ids, table.findings()).positions
                sizes[rows >= 0] = self.ids.lengths[rows[rows >= 0]]
        return sizes

    def beside(self, names: pl.Series) -> list[str]:
        return []


@sanitise_errors
def apply_corrections(
    labels: Labels,
    fixes: bytes,
    of_file: datasets.LabelOptions,
    limits: Limits,
    former_ids: RowIds | None = None,
    other_columns: tuple[str, ...] = (),
) -> Corrections:
    """Replace the labels that `fixes` has a row for. `of_file` may name its columns.

    Where the vault gave neutral ids, the file may use the `former_ids` in their place. It may also
    repeat the set's `other_columns`, which then hold no labels.
    """
    layout, ids, answers = labels.layout, labels.ids, labels.answers
    of_file = replace(of_file, images=_SealedImages(ids, former_ids))
    if former_ids and not _uses(ids, layout, fixes, of_file, limits):
        ids = former_ids
        layout = layout.model_copy(update={"id_columns": tuple(ids.columns.columns)})
    only_labels = layout.model_copy(
        update={"group": None, "weight": None, "slices": (), "private": None}
    )
    options = options_of(only_labels, of_file)
    table = datasets.read_labelled_table(fixes, options, limits)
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
    known = {name for other in other_columns for name in table.find(other)}
    others = [name for name in table.frame.columns if name not in matched.id_columns]
    targets = _target_columns(table, others, known, options, of_file.targets, findings)
    findings.settle()

    columns = keys.take(matched.positions).columns.to_dict()
    columns |= {ours: table.frame[its] for ours, its in zip(layout.targets, targets, strict=True)}
    tidy = replace(table, frame=pl.DataFrame(columns), has_header=True, spellings={}, notes=())
    fixed = datasets.labels_from_table(tidy, replace(options, ids=tuple(keys.columns.columns)))
    rows = matched.positions[fixed.source_rows]
    if ids.lengths is not None and fixed.ids.lengths is not None:
        is_other = (ids.lengths[rows] != fixed.ids.lengths).reshape(len(rows), -1).any(axis=1)
        fault = ("tag_count", "The number of tags changes", "Keep one a token.")
        if ids.lengths.ndim > 1:
            fault = ("image_size", "The image's size or orientation changes", "Keep its own.")
        findings.flag(fixed.source_rows[is_other], *fault)
        findings.settle()

    old, new = answers.truth.values, fixed.answers.truth.values
    new, own = TASKS[layout.task].correct(layout, old[rows], new)
    truth = replace(answers.truth, values=_replaced(old, rows, new))
    labels = replace(labels, layout=labels.layout.model_copy(update=own))
    digest = hashlib.sha256(datasets.canonical_bytes(np.sort(rows)))
    digest.update(fixed.digest())
    return Corrections(
        replace(labels, answers=replace(answers, truth=truth), notes=findings.notes),
        len(rows),
        _count_unequal(old[rows], new),
        [table.option(name) for name in targets],
        digest.digest(),
    )


def _uses(
    ids: RowIds, layout: Layout, fixes: bytes, of_file: datasets.LabelOptions, limits: Limits
) -> bool:
    """Whether the file holds any of these neutral ids, which look like nothing else."""
    table = datasets.read_labelled_table(fixes, options_of(layout, of_file), limits)
    known = ids.columns.to_series().implode()
    return any(cells.dtype == pl.String and cells.is_in(known).any() for cells in table.frame)


def _target_columns(
    table: Table,
    others: list[str],
    known: set[str],
    options: datasets.LabelOptions,
    named: tuple[str, ...],
    findings: Findings,
) -> list[str]:
    """Choose the labels among the file's `others` beside its ids. The set has `known` too."""
    wanted, unknown = options.targets, [name for name in others if name not in known]
    rivals = []
    if named:
        chosen = list(map(table.column, named))
    elif all(map(table.find, wanted)):
        chosen = list(map(table.column, wanted))
        # Beside another column of labels, the one with the target's name may hold the old ones.
        rivals = [
            name
            for name in [name for name in unknown if name not in chosen][:_MOST_COLUMNS_TRIED]
            if _SUGGESTS_A_FIX.search(name) or _holds_labels(table, name, options)
        ]
    else:
        chosen = unknown if len(unknown) == len(wanted) else others
    if len(chosen) == len(wanted) and not rivals:
        return chosen
    ways = [Option("target", None, "once for each, in the set's order")]
    if len(wanted) == 1:
        offered = ([*rivals, *chosen] if rivals else others)[:_MOST_COLUMNS_TRIED]
        ways = [Option("target", table.option(name)) for name in offered]
    raise findings.refusal(
        "ambiguous_target",
        f"The corrected labels take {counted(len(wanted), 'column')}, and the file has "
        f"{table.describe(table.frame.columns)}. Which holds the right ones?",
        *ways,
    )


def _holds_labels(table: Table, name: str, options: datasets.LabelOptions) -> bool:
    """Whether the column's filled cells read as labels of this set."""
    cells = table.frame[name].drop_nulls()
    if len(options.targets) > 1 or cells.is_empty():
        return False
    alone = replace(table.take(np.arange(len(cells))), frame=cells.to_frame(options.targets[0]))
    try:
        datasets.labels_from_table(alone, replace(options, ids=()))
    except FileRefused:
        return False
    return True


def _count_unequal(old: Values, new: Values) -> int:
    if isinstance(old, pl.Series):
        return int(old.ne_missing(pl.Series(new)).sum())
    return int((old != new).reshape(len(old), -1).any(axis=1).sum())


def _replaced(old: Values, rows: Ints, new: Values) -> Values:
    sources = np.arange(len(old))
    sources[rows] = len(old) + np.arange(len(rows))
    if isinstance(old, pl.Series):
        return pl.concat([old, pl.Series(new)])[sources]
    return np.concatenate([old, new])[sources]
