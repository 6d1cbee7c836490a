"""The tables that a set stores and serves: without what was dropped, perhaps under new ids."""

import hashlib
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, replace

import numpy as np
import polars as pl

from holdout.protocol.media import FILE_COLUMN, FILE_KIND
from holdout_service import datasets, splits
from holdout_service.datasets import Labels, RowIds
from holdout_service.messages import refused
from holdout_service.tables import names
from holdout_service.vault.core.contents import DraftedPart, Drafts
from holdout_service.vault.core.files import Files
from holdout_service.vault.sealing.choices import Choices
from holdout_service.vault.sealing.rows import LabelledRows


@dataclass(frozen=True, repr=False)
class Tables:
    labels: Labels
    inputs: pl.DataFrame | None
    former_ids: RowIds | None  # the file's, where the rows got neutral ones
    parts: dict[str, pl.DataFrame]  # of a split: train, dev and folds; and examples
    dev: Labels | None
    _: KW_ONLY
    example_ids: RowIds | None = None  # of the part `examples`
    hidden_inputs: bool = False
    files: Files | None = None  # those that the tables have the keys of

    def inputs_or_ids(self) -> pl.DataFrame:
        return self.labels.ids.frame() if self.inputs is None else self.inputs

    def store(self, drafts: Drafts) -> dict[str, DraftedPart]:
        parts = drafts.labels(self.labels.ids, self.labels.answers)
        if self.former_ids:
            parts |= drafts.former_ids(self.former_ids)
        if self.dev:
            parts |= drafts.dev(self.dev.ids, self.dev.answers)
        if self.example_ids:
            parts |= drafts.example_ids(self.example_ids)
        tables = {"inputs": self.inputs} | self.parts
        named = [table for table in tables.values() if table is not None and FILE_COLUMN in table]
        if self.files and named:
            parts |= drafts.files(self.files, named)
        return parts | {
            part: drafts.table(table) for part, table in tables.items() if table is not None
        }

    def column_types(self) -> dict[str, dict[str, str]]:
        """Return those of each table that can be downloaded. CSV has none, so clients need them."""
        one_row = self.labels.take(np.arange(1))
        tables = {
            "template": datasets.template(self.labels.layout, one_row.ids),
            "inputs": self.inputs,
            "labels": datasets.labels_frame(self.labels.layout, one_row.ids, one_row.answers),
            **self.parts,
        }
        return {
            part: {
                column: FILE_KIND if self.files and column == FILE_COLUMN else _kind(dtype)
                for column, dtype in table.schema.items()
            }
            for part, table in tables.items()
            if table is not None
        }


def serve(
    parts: Mapping[str, LabelledRows],
    choices: Choices,
    neutral: Mapping[str, pl.Series],
    *,
    folds: pl.Series | None = None,
    has_inputs: bool = True,
) -> Tables:
    """Make the tables of the parts `test`, `train` and `dev`, of which the last two may be absent.

    `neutral` has each part's new ids, or is empty. Without `has_inputs`, the rows have only ids.
    """
    served = {name: _as_served(rows, choices, neutral.get(name)) for name, rows in parts.items()}
    test = served.pop("test")
    tables = {name: rows.training_table() for name, rows in served.items() if len(rows)}
    if folds is not None:
        tables["folds"] = pl.DataFrame(
            served["train"].labels.ids.frame().to_dict() | {"fold": folds}
        )
    return Tables(
        labels=test.labels,
        # Under neutral ids, what is left of a compound id is all that tells the rows apart.
        inputs=test.inputs if test.inputs.width and (has_inputs or neutral) else None,
        former_ids=parts["test"].labels.ids if neutral else None,
        parts=tables,
        dev=served["dev"].labels if "dev" in tables else None,
    )


def neutral_ids(count: int, secret: bytes) -> pl.Series:
    """Return ids in random order. A prefix keeps predictions for the old ids from matching.

    >>> neutral_ids(3, b"secret").to_list()
    ['rcb6e-2', 'rcb6e-1', 'rcb6e-3']
    """
    # Not a seeded generator, whose state could be worked out from so many of its draws.
    stream = hashlib.shake_256(secret).digest(2 + 8 * count)
    places = np.argsort(np.frombuffer(stream, "<u8", offset=2), kind="stable") + 1
    numbers = pl.Series(places).cast(pl.String).str.zfill(len(str(count)))
    return f"r{stream[:2].hex()}-" + numbers


def _as_served(rows: LabelledRows, choices: Choices, neutral: pl.Series | None) -> LabelledRows:
    layout, inputs = rows.labels.layout, splits.without(rows.inputs, choices.drop)
    if neutral is None:
        return replace(rows, inputs=inputs)
    if not inputs.width:
        raise refused(
            "no_inputs",
            "Under neutral ids and with no inputs, nobody could tell which row is which. Send "
            "the inputs too, or give the rows random ids yourself.",
        )
    taken = {layout.group, layout.weight, layout.private, *layout.targets, *layout.slices}
    name = layout.id_columns[0] if len(layout.id_columns) == 1 else "id"
    while names.fold(name) in {names.fold(other) for other in (*taken, *inputs.columns) if other}:
        name = f"row_{name}"
    ids = neutral.alias(name)
    labels = replace(
        rows.labels,
        layout=layout.model_copy(update={"id_columns": (name,), "has_neutral_ids": True}),
        ids=RowIds(len(ids), ids.to_frame(), rows.labels.ids.lengths),
    )
    return LabelledRows(labels, pl.DataFrame([ids, *inputs]), rows.table)


def _kind(dtype: pl.DataType) -> str:
    if dtype.is_integer():
        return "integer"
    if dtype.is_numeric():
        return "number"
    if dtype in (pl.String, pl.Categorical, pl.Enum):
        return "text"
    if dtype in (pl.Date, pl.Datetime):
        return "time"
    return "boolean" if dtype == pl.Boolean else "other"
