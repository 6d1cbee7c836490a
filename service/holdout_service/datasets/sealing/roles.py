"""Which column of a labels file plays which part: as the sealer says, or else as is plain."""

from dataclasses import dataclass

import polars as pl

from holdout.protocol.options import Option
from holdout_service.datasets.sealing.guessed_ids import guess_ids, names_rows
from holdout_service.messages import refused
from holdout_service.metrics import Task
from holdout_service.tables import names
from holdout_service.tables.cells.lists import TEXT_LIST, items_of
from holdout_service.tables.cells.values import as_text, columns_where, says_boolean
from holdout_service.tables.faults import Findings
from holdout_service.tables.table import Table
from holdout_service.tasks.base.layout import LabelOptions
from holdout_service.tasks.spans.sentences import are_tags, may_be_tags

_OF_FLAGS = (None, Task.BINARY, Task.MULTICLASS)  # the tasks that one-hot labels may have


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
                plain_id = [it for it in plain_id if names_rows(table.frame[it], it == group)]
            ids = tuple(plain_id[:1]) or guess_ids(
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
        matching = f"by {table.describe(ids)}" if ids else "by position"
        findings.note(
            "columns_inferred",
            f"The labels are in {table.describe(targets)}. Rows match {matching}.",
            *([] if ids else [Option("id", None, "to match by a column")]),
        )
    if private is None and (usage := [it for it in table.find("usage") if it in free]):
        words = as_text(table.frame[usage[0]]).str.to_lowercase()
        if (words == "private").any() and usage[0] not in targets:
            message = f"{table.describe(usage[:1])} marks some rows as private, and is not used."
            findings.note(
                "private_unused", message, Option("private", usage[0], "to hold them back")
            )
    return roles


def _as_several(name: str, table: Table) -> list[str]:
    """Read `user,day` as two columns, unless a header holds that comma."""
    parts = [part.strip() for part in name.split(",")]
    return parts if not table.find(name) and all(map(table.find, parts)) else [name]


def _infer_targets(table: Table, free: list[str], task: Task | None) -> tuple[str, ...]:
    frame = table.frame
    free = [name for name in free if frame[name].null_count() < frame.height] or free
    free = [name for name in free if names.fold(name) not in names.ASIDE] or free
    named = [name for name in table.named(names.TARGET) if name in free]
    named = named or [name for name in free if _are_lists_of_tags(frame[name], task)]
    if len(free) == 1 or (len(named) == 1 and task is not Task.MULTILABEL):
        return tuple(named or free)
    candidates = pl.DataFrame([frame[name] for name in free])
    flags = columns_where(candidates, says_boolean) if free else []
    if len(named) == 1 and not (len(flags) > 1 and named[0] in flags):
        return tuple(named)
    if len(flags) > 1 and (task is Task.MULTILABEL or (flags == free and task in _OF_FLAGS)):
        return tuple(flags)
    if free and not table.has_header and table.has_nulls and task is Task.REGRESSION:
        return tuple(free)
    if not free:
        raise refused("missing_column", "The file has no column left for the labels. Add one.")
    if len(named) > 1 and all(_are_lists_of_tags(frame[name], task) for name in named):
        raise refused(
            "ambiguous_target",
            f"Several columns hold tags: {table.describe(named)}.",
            options=[Option("target", f"#{table.place(name)}") for name in named],
        )
    raise refused(
        "ambiguous_target",
        f"Several columns could hold the labels: {table.describe(free)}.",
        options=[Option("target", None, "for each that does")],
    )


def _are_lists_of_tags(cells: pl.Series, task: Task | None) -> bool:
    holds_tags = may_be_tags if task is Task.SPANS else are_tags
    return cells.dtype == TEXT_LIST and holds_tags(items_of(cells)[0])


def _ranking_columns(
    table: Table, ids: tuple[str, ...], targets: tuple[str, ...], free: list[str]
) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The query, and either a document with its grade or a list of documents."""

    def take(wanted: frozenset[str]) -> tuple[str, ...]:
        found = [name for name in table.named(wanted) if name in free][:1]
        return tuple(free.pop(free.index(name)) for name in found)

    if len(ids) > 1 and names.fold(ids[-1]) in names.DOCUMENT:  # as in query,document
        ids, targets = ids[:-1], (ids[-1], *targets)
    documents, grades = take(names.DOCUMENT), take(names.GRADE)
    ids = ids or take(names.QUERY) or take(names.ID)
    if ids and not documents and not targets and len(free) > 1:
        documents = take(frozenset(names.fold(name) for name in free if names.suggests_id(name)))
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
            "It is not plain which columns hold the query, the document and the grade.",
            options=[
                Option("id", None, "for the query"),
                Option("target", None, "for the document and then the grade"),
            ],
        )
    return ids, targets
