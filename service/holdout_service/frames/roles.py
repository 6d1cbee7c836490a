"""Which column of a labels file plays which part: as the sealer says, or else as is plain."""

from dataclasses import dataclass

import polars as pl

from holdout_service.frames import names
from holdout_service.frames.cells import as_booleans, as_text
from holdout_service.frames.faults import Findings, refused
from holdout_service.frames.layout import LabelOptions
from holdout_service.frames.respelling import are_dates
from holdout_service.frames.tables.table import Table
from holdout_service.metrics import Task


@dataclass(frozen=True)
class Roles:
    ids: tuple[str, ...]
    targets: tuple[str, ...]
    group: str | None
    weight: str | None
    slices: tuple[str, ...]
    private: str | None

    def others(self) -> list[str]:
        columns = (self.group, self.weight, *self.slices, self.private)
        return [column for column in dict.fromkeys(columns) if column is not None]


def find_roles(table: Table, options: LabelOptions, task: Task | None, findings: Findings) -> Roles:
    def several(given: tuple[str, ...]) -> tuple[str, ...]:
        listed = (part for name in given for part in _as_several(name, table))
        return tuple(dict.fromkeys(map(table.column, listed)))

    def one(given: str | None) -> str | None:
        return None if given is None else table.column(given)

    ids, targets = several(options.ids), several(options.targets)
    group, weight, private = one(options.group), one(options.weight), one(options.private)
    slices = several(options.slices)
    taken = {*ids, *targets, weight, private}
    features = [column for name in options.features for column in table.find(name)]
    spoken_for = {*taken, group, *slices, *features}
    free = [name for name in table.frame.columns if name not in spoken_for]

    if task is Task.RANKING:
        ids, targets = _ranking_columns(table, ids, targets, free)
    else:
        if not ids:
            # A group's column may be called like an id, but is one only under that very name.
            plain_id = [name for name in table.named(frozenset({"id"})) if name not in taken]
            if options.has_inputs:  # Beside features, an id that recurs is a person's, not a row's.
                plain_id = [it for it in plain_id if _names_rows(table.frame[it], it == group)]
            ids = tuple(plain_id[:1]) or _infer_ids(
                table, free, task, has_target=bool(targets), has_inputs=options.has_inputs
            )
        targets = targets or _infer_targets(table, [n for n in free if n not in ids], task)

    roles = Roles(ids, targets, group, weight, slices, private)
    if set(targets) & {*ids, *roles.others()} or {weight, private} & set(ids):
        raise refused(
            "column_reused",
            "A target column cannot have another part, nor an id be the weight or the private "
            "column: it would be shown. Name different columns.",
        )
    if table.frame.width > 1 and not (options.ids and options.targets):
        matching = f"by {table.describe(ids)}" if ids else "by position (--id names an id column)"
        findings.note(
            "columns_inferred",
            f"The labels are in {table.describe(targets)}. Rows match {matching}.",
        )
    return roles


def _as_several(name: str, table: Table) -> list[str]:
    """People type `--id user,day`, but a header may hold a comma too."""
    parts = [part.strip() for part in name.split(",")]
    return parts if not table.find(name) and all(map(table.find, parts)) else [name]


def _infer_ids(
    table: Table, free: list[str], task: Task | None, *, has_target: bool, has_inputs: bool
) -> tuple[str, ...]:
    frame = table.frame
    if not free or (len(free) == 1 and not has_target):
        return ()
    if table.is_keyed:
        return (frame.columns[0],)
    is_pair = sum(names.fold(name) not in names.ASIDE for name in free) + has_target == 2
    is_pair = is_pair and not has_inputs
    for name in filter(names.suggests_id, free):
        if is_pair or _are_distinct(frame[name]):
            return (name,)
    if is_pair and not has_target and names.fold(free[0]) in names.TARGET:
        free = free[::-1]
    first = frame[free[0]]
    if first.dtype.is_nested() or first.dtype.is_float() or not _are_distinct(first):
        return ()
    text = as_text(first)
    if text.str.contains(r"^[+-]?\d*[.,]0*[1-9]\d*([eE][+-]?\d+)?$|\s\S+\s\S+\s").any():
        return ()  # measurements or sentences
    if not table.has_header and task is Task.MULTILABEL and not as_booleans(first).has_nulls():
        return ()
    is_code = free[0] == frame.columns[0] and not text.str.contains(r"^[+-]?\d+$|\s").any()
    is_code = is_code and not are_dates(text)  # Beside other columns, a day is a feature.
    is_code = is_code and (frame.width > 2 or not has_inputs)
    # A file without lines or names is an array, whose every column is a target.
    is_array = not table.has_header and table.has_nulls and first.dtype.is_numeric()
    return (free[0],) if (is_pair or is_code) and not is_array else ()


def _names_rows(cells: pl.Series, is_group: bool) -> bool:
    return cells.n_unique() == len(cells) if is_group else _are_distinct(cells)


def _are_distinct(cells: pl.Series) -> bool:
    """Nearly so, since a few repeats are a fault of the file that must be named."""
    return cells.n_unique() > 0.9 * len(cells)


def _infer_targets(table: Table, free: list[str], task: Task | None) -> tuple[str, ...]:
    frame = table.frame
    free = [name for name in free if frame[name].null_count() < frame.height] or free
    free = [name for name in free if names.fold(name) not in names.ASIDE] or free
    named = [name for name in table.named(names.TARGET) if name in free]
    if len(free) == 1 or (len(named) == 1 and task is not Task.MULTILABEL):
        return tuple(named or free)
    flags = [name for name in free if not as_booleans(frame[name]).has_nulls()]
    if len(named) == 1 and not (len(flags) > 1 and named[0] in flags):
        return tuple(named)
    if len(flags) > 1 and (task is Task.MULTILABEL or (flags == free and task is None)):
        return tuple(flags)
    if free and not table.has_header and table.has_nulls and task is Task.REGRESSION:
        return tuple(free)
    if not free:
        raise refused("missing_column", "The file has no column left for the labels. Add one.")
    raise refused(
        "ambiguous_target",
        f"Several columns could hold the labels: {table.describe(free)}. Name one with --target, "
        "and any id column with --id.",
    )


def _ranking_columns(
    table: Table, ids: tuple[str, ...], targets: tuple[str, ...], free: list[str]
) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The query, and either a document with its grade or a list of documents."""

    def take(wanted: frozenset[str]) -> tuple[str, ...]:
        found = [name for name in table.named(wanted) if name in free][:1]
        return tuple(free.pop(free.index(name)) for name in found)

    if len(ids) > 1 and names.fold(ids[-1]) in names.DOCUMENT:  # --id query --id document
        ids, targets = ids[:-1], (ids[-1], *targets)
    documents, grades = take(names.DOCUMENT), take(names.GRADE)
    ids = ids or take(names.QUERY) or take(names.ID)
    if not ids and len(free) + len(documents + grades + targets) > 1 and free:
        ids = (free.pop(0),)
    if len(targets) == 1:
        is_grade = bool(documents) or (names.fold(targets[0]) in names.GRADE and len(free) == 1)
        targets = (*(documents or free), *targets) if is_grade else (*targets, *grades)
    elif not targets:
        targets = (*documents, *grades) if documents and grades else (*documents, *free, *grades)
    if len(targets) not in (1, 2):
        raise refused(
            "ambiguous_target",
            "Name the query's column with --id, and the document's and the grade's with --target, "
            "in that order.",
        )
    return ids, targets
