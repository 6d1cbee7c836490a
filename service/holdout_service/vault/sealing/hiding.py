"""Leaving out what the sealer drops: inputs, and ids or a row order in favour of neutral ids."""

import hashlib
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import polars as pl

from holdout.protocol.wording import listing
from holdout_service import datasets
from holdout_service.datasets import Labels, Layout, RowIds
from holdout_service.messages import Note, refused
from holdout_service.tables import names
from holdout_service.vault.core.fields import DialectSettings
from holdout_service.vault.sealing.settings import SealSettings

# What `drop` and `keep` may name beside columns.
ROW_ORDER = "row-order"
OVERLAP = "overlapping-rows"

_ANSWERS = {
    *("group", "time", "text", "task", "positive", "tokenizer", "time_format", "drop_unlabelled"),
    *("header_rows", "encoding", *DialectSettings.model_fields),
}


@dataclass(frozen=True)
class Choices:
    """`drop` and `keep`, with each column as the table spells it."""

    drop: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()

    @classmethod
    def of(cls, settings: SealSettings, layout: Layout, *tables: datasets.Table) -> Self:
        """A column is looked for in each of `tables` in turn."""
        others = {names.fold(name): name for name in (ROW_ORDER, OVERLAP)}

        def resolve(given: str) -> list[str]:
            if names.fold(given) in others:
                return [others[names.fold(given)]]
            for table in tables:
                if table.find(given):
                    return [table.column(given)]
            if len(parts := [part.strip() for part in given.split(",") if part.strip()]) > 1:
                return [name for part in parts for name in resolve(part)]
            return [tables[0].column(given)]

        drop, keep = (
            tuple(dict.fromkeys(name for given in named for name in resolve(given)))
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
        return cls(drop, keep)

    def replaces_ids(self, layout: Layout) -> bool:
        return not set(self.drop).isdisjoint(layout.id_columns or [ROW_ORDER])

    def features(self, layout: Layout, inputs: pl.DataFrame | None) -> list[str]:
        """The inputs that are served beside the ids."""
        columns = [] if inputs is None else inputs.columns
        return [name for name in columns if name not in (*layout.id_columns, *self.drop)]

    def decisions(self, settings: SealSettings) -> dict[str, Any]:
        """The settings that were given and that answer a question, asked or not."""
        given = settings.model_dump(mode="json", include=_ANSWERS, exclude_defaults=True)
        named = {"drop": list(self.drop), "keep": list(self.keep)}
        return given | {name: columns for name, columns in named.items() if columns}

    def notes(self, layout: Layout, inputs: pl.DataFrame | None) -> list[Note]:
        notes = []
        ids = layout.id_columns
        served = [] if inputs is None else inputs.columns
        if dropped := [name for name in self.drop if name in served and name not in ids]:
            message = f"Left out of the inputs, as asked: {listing(map(repr, dropped), 20)}."
            notes.append(Note("inputs_dropped", message))
        if self.replaces_ids(layout):
            old = listing(map(repr, ids)) if ids else "their order"
            message = (
                f"The rows got shuffled, neutral ids in place of {old}. Predict from the inputs "
                "that the vault serves. Corrections may name rows in either way."
            )
            notes.append(Note("ids_replaced", message))
        return notes


def neutral_ids(count: int, secret: bytes) -> pl.Series:
    """Ids in random order. Their prefix keeps predictions for the old ids from matching them.

    >>> neutral_ids(3, b"secret").to_list()
    ['rcb6e-2', 'rcb6e-1', 'rcb6e-3']
    """
    # Not a seeded generator, whose state could be worked out from so many of its draws.
    stream = hashlib.shake_256(secret).digest(2 + 8 * count)
    places = np.argsort(np.frombuffer(stream, "<u8", offset=2), kind="stable") + 1
    numbers = pl.Series(places).cast(pl.String).str.zfill(len(str(count)))
    return f"r{stream[:2].hex()}-" + numbers


def as_served(
    labels: Labels, inputs: pl.DataFrame, choices: Choices, neutral: pl.Series | None
) -> tuple[Labels, pl.DataFrame]:
    """The rows without the dropped inputs, and under the `neutral` ids if they have any."""
    layout = labels.layout
    columns = [column for column in inputs if column.name not in choices.drop]
    if neutral is None:
        return labels, pl.DataFrame(columns)
    if not columns:
        raise refused(
            "no_inputs",
            "Under neutral ids and with no inputs, nobody could tell which row is which. Send "
            "the inputs too, or give the rows random ids yourself.",
        )
    taken = {layout.group, layout.weight, layout.private, *layout.targets, *layout.slices}
    taken |= {column.name for column in columns}
    name = layout.id_columns[0] if len(layout.id_columns) == 1 else "id"
    while names.fold(name) in {names.fold(other) for other in taken if other}:
        name = f"row_{name}"
    ids = neutral.alias(name)
    renamed = replace(
        labels,
        layout=layout.model_copy(update={"id_columns": (name,), "has_neutral_ids": True}),
        ids=RowIds(len(ids), ids.to_frame(), labels.ids.lengths),
    )
    return renamed, pl.DataFrame([ids, *columns])
