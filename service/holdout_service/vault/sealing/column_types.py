"""The column types of the tables that a set serves. CSV has none, so a client reads them here."""

import numpy as np
import polars as pl

from holdout_service import datasets
from holdout_service.vault.sealing.preparation import Prepared


def served_tables(prepared: Prepared) -> dict[str, dict[str, str]]:
    one_row = np.arange(1)
    layout, ids = prepared.labels.layout, prepared.labels.ids.take(one_row)
    tables = {
        "template": datasets.template(layout, ids),
        "inputs": prepared.inputs,
        "labels": datasets.labels_frame(layout, ids, prepared.answers.take(one_row)),
        **prepared.parts,
    }
    return {
        part: {column: _kind(dtype) for column, dtype in table.schema.items()}
        for part, table in tables.items()
        if table is not None
    }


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
