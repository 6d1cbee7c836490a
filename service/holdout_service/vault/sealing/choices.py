"""What the sealer drops or keeps: inputs, ids, the rows' order, and rows that other sets have."""

from dataclasses import dataclass
from typing import Any, Self

import polars as pl

from holdout.protocol.media import FILE_COLUMN
from holdout.protocol.wording import listing
from holdout_service import datasets, splits
from holdout_service.datasets import Layout
from holdout_service.messages import Note, refused
from holdout_service.tables import names
from holdout_service.tasks import TASKS
from holdout_service.tasks.base.history import HistoryTask
from holdout_service.tasks.base.options import TaskOptions
from holdout_service.vault.core.fields import DialectSettings
from holdout_service.vault.sealing.settings import SealSettings

# What `drop` and `keep` may name beside columns.
ROW_ORDER = "row-order"
OVERLAP = "overlapping-rows"
OTHER_SIZES = "other-sizes"
SIMILAR = splits.SIMILAR_IMAGES

_ANSWERS = {
    *("group", "time", "text", "task", "positive", "time_format", "drop_unlabelled"),
    *("header_rows", "encoding", *DialectSettings.model_fields, *TaskOptions.model_fields),
}


@dataclass(frozen=True)
class Choices:
    """`drop` and `keep`, with each column as the table spells it."""

    drop: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()

    @classmethod
    def of(cls, settings: SealSettings, layout: Layout, *tables: datasets.Table) -> Self:
        """A column is looked for in each of `tables` in turn."""
        drop, keep = (
            tuple(dict.fromkeys(name for given in named for name in _resolve(given, tables)))
            for named in (settings.drop, settings.keep)
        )
        if both := [name for name in drop if name in keep]:
            message = f"{listing(map(repr, both))} cannot be both dropped and kept. Choose one."
            raise refused("column_reused", message)
        if set(layout.targets) & {*drop, *keep}:
            message = (
                "A target is never served with the test rows. Drop or keep only other columns."
            )
            raise refused("column_reused", message)
        if isinstance(TASKS[layout.task], HistoryTask) and set(layout.id_columns) & set(drop):
            message = "A forecast is for a series and a time, so neither can be dropped."
            raise refused("column_reused", message)
        return cls(drop, keep)

    def replaces_ids(self, layout: Layout) -> bool:
        return not set(self.drop).isdisjoint(layout.id_columns or [ROW_ORDER])

    def unless_dropped(self, column: str | None) -> str | None:
        return None if column in self.drop else column

    def decisions(self, settings: SealSettings) -> dict[str, Any]:
        """Return the settings that were given and that answer a question, asked or not."""
        given = settings.model_dump(mode="json", include=_ANSWERS, exclude_defaults=True)
        named = {"drop": list(self.drop), "keep": list(self.keep)}
        return given | {name: columns for name, columns in named.items() if columns}

    def notes(self, layout: Layout, inputs: pl.DataFrame) -> list[Note]:
        notes, ids = [], layout.id_columns
        if dropped := [name for name in self.drop if name in inputs and name not in ids]:
            message = f"Left out of the inputs, as asked: {listing(map(repr, dropped), 20)}."
            notes.append(Note("inputs_dropped", message))
        if self.replaces_ids(layout):
            old = listing(map(repr, ids)) if ids else "their order"
            old = "their files' names" if FILE_COLUMN in inputs and ids == ("id",) else old
            message = (
                f"The rows got shuffled, neutral ids in place of {old}. Predict from the inputs "
                "that the vault serves. Corrections may name rows in either way."
            )
            notes.append(Note("ids_replaced", message))
        return notes


def _resolve(given: str, tables: tuple[datasets.Table, ...]) -> list[str]:
    # Not a closure: one that calls itself would keep the tables until garbage is next collected.
    for other in (ROW_ORDER, OVERLAP, OTHER_SIZES, SIMILAR):
        if names.fold(given) == names.fold(other):
            return [other]
    for table in tables:
        if table.find(given):
            return [table.column(given)]
    if len(parts := [part.strip() for part in given.split(",") if part.strip()]) > 1:
        return [name for part in parts for name in _resolve(part, tables)]
    return [tables[0].column(given)]
