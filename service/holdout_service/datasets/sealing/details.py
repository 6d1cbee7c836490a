"""The columns beside a row's label: its weight, its group, and whether it is private."""

from dataclasses import replace

import numpy as np
import polars as pl

from holdout.protocol.options import Option
from holdout_service.ids.row_ids import id_text
from holdout_service.metrics import Bools, Floats, Ints
from holdout_service.splits import group_keys
from holdout_service.tables.cells.numbers import finite_numbers
from holdout_service.tables.cells.values import as_booleans, as_text
from holdout_service.tables.faults import Findings
from holdout_service.tables.table import Table


def read_weights(table: Table, column: str | None, findings: Findings) -> Floats | None:
    if column is None:
        return None
    checked = replace(findings, problems=[])
    weights = finite_numbers(table.frame[column].to_frame(), checked)[:, 0].astype(np.float64)
    findings.problems += [replace(p, message=f"Weights: {p.message}") for p in checked.problems]
    findings.flag(weights < 0, "weight", "The weight is negative", "Give 0 or more.")
    if not weights.any() and not checked.problems:
        findings.ask(
            "weight", "Every weight is 0.", Option("weight", None, "to name another column")
        )
    return weights


def read_private(table: Table, column: str | None, findings: Findings) -> Bools | None:
    if column is None:
        return None
    words = as_text(table.frame[column]).str.to_lowercase()
    private = as_booleans(words.replace({"private": "1", "public": "0"}))
    findings.flag(
        private.is_null(),
        "private",
        "The column that marks private rows says neither Public nor Private",
        "Write one of the two, or true for private and false for public.",
    )
    return private.fill_null(False).to_numpy()


def read_groups(table: Table, column: str | None, findings: Findings) -> pl.Series | None:
    if column is None:
        return None
    groups = id_text(table.frame, [column]).to_series()
    findings.flag(groups.is_null(), "empty_group", "The group is empty", "Give each row one.")
    return groups


def number_groups(groups: pl.Series) -> Ints:
    """Return a number for each row's group, from 0.

    >>> number_groups(pl.Series(["P013", "p002", "p013"])).tolist()
    [1, 0, 1]
    """
    return (group_keys(groups).rank("dense") - 1).to_numpy().astype(np.int64)
