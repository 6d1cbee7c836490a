"""Rows that share an id: those that agree count once, and the others are faults."""

from typing import Any

import numpy as np
import polars as pl

from holdout.protocol.options import Option
from holdout.protocol.wording import counted
from holdout_service.ids.respelling import ROUNDED, flag_rounded
from holdout_service.ids.row_ids import keys_of
from holdout_service.metrics import Bools, Ints, Values
from holdout_service.splits.arrays import count_distinct, hashes
from holdout_service.tables.faults import Findings


def first_rows(ids: pl.DataFrame, findings: Findings) -> Ints:
    """For each row, the first row that has its id."""
    keys = keys_of(ids)
    findings.flag(
        keys.is_null(),
        "empty_id",
        "The id is empty",
        "Give each row one.",
        *([Option("header_rows", 2, "if the header has two rows")] if keys[0] is None else []),
    )
    rows = np.arange(len(keys))
    if count_distinct(hashes(keys)) == len(keys):
        return rows
    first = pl.when(pl.col("key").is_null()).then("index").otherwise(pl.first("index").over("key"))
    firsts = keys.to_frame().with_row_index().select(first).to_series().to_numpy()
    is_rounded = keys.str.contains(ROUNDED).fill_null(False).to_numpy()
    flag_rounded(rows[is_rounded & (firsts != rows)], findings)
    return firsts


def collapse_repeats(
    parts: list[Values], later: Ints, firsts: Ints, findings: Findings, what: str
) -> None:
    """Note the repeats of an id that agree with its first row, and flag those that do not."""
    if not len(later):
        return
    differ = np.zeros(len(later), dtype=np.bool_)
    for part in parts:
        differ |= _differ(part[later], part[firsts])
    findings.flag(
        later[differ],
        "repeated_ids",
        f"An id is repeated with different {what}",
        "Keep one row for each id.",
    )
    findings.note(
        "repeats_collapsed",
        f"An id is repeated with the same {what} in {counted(len(later), 'row')}. "
        "Each id counts once.",
    )


def _differ(a: Any, b: Any) -> Bools:
    if isinstance(a, pl.Series):
        return np.asarray(a.ne_missing(b))
    return np.asarray((a != b).reshape(len(a), -1).any(axis=1))
