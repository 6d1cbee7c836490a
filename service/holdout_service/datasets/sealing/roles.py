"""Which column of a labels file plays which part: as the sealer says, or else as is plain."""

from dataclasses import dataclass

import polars as pl

from holdout.protocol.options import Option
from holdout_service.datasets.sealing.guessed_ids import guess_ids, names_rows
from holdout_service.messages import refused
from holdout_service.tables import names
from holdout_service.tables.cells.values import as_text, columns_where, says_boolean
from holdout_service.tables.faults import Findings
from holdout_service.tables.reading import ValueType
from holdout_service.tables.table import Table
from holdout_service.tasks import TASKS, Task
from holdout_service.tasks.base.layout import LabelOptions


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
    targets = task.named_targets(table, options, targets) if task else targets
    group, weight, private = one(options.group), one(options.weight), one(options.private)
    slices = several(options.slices)
    taken = {*ids, *targets, weight, private}
    features = [column for name in options.features for column in table.find(name)]
    used = {*taken, group, *slices, *features}
    free = [name for name in table.frame.columns if name not in used]

    if task and (found := task.find_columns(table, options, ids, targets, free)):
        ids, targets = found
    else:
        if not ids:
            # A group's column may be called like an id, but is one only under that very name.
            plain_id = [name for name in table.named(frozenset({"id"})) if name not in taken]
            if options.has_inputs:  # Beside features, an id that recurs is a person's, not a row's.
                plain_id = [
                    name for name in plain_id if names_rows(table.frame[name], name == group)
                ]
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
    if private is None and (usage := [name for name in table.find("usage") if name in free]):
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
    named = named or [name for name in free if _holds_labels(frame[name], task)]
    if not free:
        raise refused("missing_column", "The file has no column left for the labels. Add one.")
    if len(free) == 1:
        return tuple(free)
    if task and (together := task.guess_targets(table, free, named)):
        return tuple(together)
    if len(named) == 1:
        return tuple(named)
    may_be_one_hot = task is None or task.value_type is ValueType.CLASS
    candidates = pl.DataFrame([frame[name] for name in free])
    if may_be_one_hot and columns_where(candidates, says_boolean) == free:
        return tuple(free)
    if len(named) > 1 and all(_holds_labels(frame[name], task) for name in named):
        raise refused(
            "ambiguous_target",
            f"Several columns hold labels: {table.describe(named)}.",
            options=[Option("target", f"#{table.place(name)}") for name in named],
        )
    raise refused(
        "ambiguous_target",
        f"Several columns could hold the labels: {table.describe(free)}.",
        options=[Option("target", None, "for each that does")],
    )


def _holds_labels(cells: pl.Series, task: Task | None) -> bool:
    return any(each.holds_labels(cells, is_stated=each is task) for each in TASKS.values())
