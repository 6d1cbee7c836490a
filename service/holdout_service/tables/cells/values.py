"""Columns of any type as text or booleans."""

from contextlib import suppress

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from holdout.protocol.classes import BOOLEANS
from holdout_service.splits.cells import json_text
from holdout_service.splits.stacks import Cellwise, by_column, stacks
from holdout_service.tables.faults import Findings

MISSING_WORDS = ["na", "n/a", "nan", "null", "none", "<na>", "#n/a"]

# What print() and spreadsheets put around one value, from the outside in.
_WRAPPERS = (
    r"^(?:tensor|array|(?:np|numpy)\.\w+)\(([^,]+)(?:, \w+=.*)?\)$",
    r"^\[\s*([^,\[\]]+?)\s*\]$|^\(([^,]+),\)$",
    r"""^[b=]?(?:'(.*?)'?|"(.*)")$""",
)


def is_list(cells: pl.Series) -> bool:
    return isinstance(cells.dtype, pl.List | pl.Array)


def is_empty(cells: pl.Series) -> bool:
    return cells.null_count() == len(cells)


def as_text(cells: pl.Series) -> pl.Series:
    """Cells as a CSV file would hold them: whole floats without a point, nested ones as JSON."""
    if cells.dtype.is_nested():
        return json_text(cells)
    if cells.dtype == pl.Binary:
        with suppress(pl.exceptions.ComputeError):  # Old Parquet writers do not mark their text.
            return cells.cast(pl.String)
        return cells.bin.encode("base64")
    if cells.dtype.is_float():
        text = cells.fill_nan(None).cast(pl.String)
        # From 2⁵³ on, the point stays: it shows that digits may be lost.
        return text.str.strip_suffix(".0").zip_with(cells.abs().fill_null(0) < 2**53, text)
    if isinstance(cells.dtype, pl.Duration):
        return cells.dt.to_string()
    if isinstance(cells.dtype, pl.Datetime):
        text = cells.cast(pl.String).str.replace(r"\.0+(\+|-|$)", "$1")
        is_days = text.str.ends_with(" 00:00:00").all()
        return text.str.strip_suffix(" 00:00:00") if is_days else text
    return cells.cast(pl.String)


def are_row_numbers(cells: pl.Series) -> bool:
    numbers = as_text(cells).cast(pl.Int64, strict=False)
    return numbers[0] in (0, 1) and (numbers.diff().slice(1) == 1).fill_null(False).all()


def is_shuffled(index: pl.Series) -> bool:
    numbers = as_text(index).cast(pl.Int64, strict=False)
    return not numbers.has_nulls() and not numbers.is_sorted() and numbers.is_unique().all()


def unwrapped(text: pl.Series) -> pl.Series:
    """Each value without what a program printed around it.

    >>> unwrapped(pl.Series(["tensor([1])", "np.str_('a')", "b'a'", "'007", "it's"])).to_list()
    ['1', 'a', 'a', '007', "it's"]
    """
    if text.str.contains(r"""^['"]|['")\]]$""").any():
        for wrapper in _WRAPPERS:
            text = text.str.replace(wrapper, "${1}${2}")
    return text


def as_booleans(cells: pl.Series) -> pl.Series:
    """Cells that say 1, true or yes, or the opposite; null for others."""
    if cells.dtype == pl.Boolean:
        return cells
    meanings = {"1": True, "0": False} | {word: key == "1" for word, key in BOOLEANS.items()}
    words = as_text(cells).str.to_lowercase().str.replace(r"([.,]0+)?(e[+-]0+)?$", "")
    return words.replace_strict(meanings, default=None, return_dtype=pl.Boolean)


def cellwise(frame: pl.DataFrame, judge: Cellwise) -> NDArray[np.bool_]:
    """`judge` on each cell, as a (rows, columns) matrix. Short columns share one call.

    >>> cellwise(pl.DataFrame({"a": ["1", "x"], "b": [0.0, 2.0]}), says_boolean).tolist()
    [[True, True], [False, False]]
    """
    judged, is_mixed = np.empty(frame.shape[::-1], np.bool_), len(set(frame.dtypes)) > 1
    for places, cells in stacks(frame):
        judged[places] = by_column(judge(as_text(cells) if is_mixed else cells), len(places))
    return judged.T


def columns_where(frame: pl.DataFrame, judge: Cellwise) -> list[str]:
    """The columns in which `judge` accepts every cell."""
    columns = frame.columns
    return [columns[at] for at in np.flatnonzero(cellwise(frame, judge).all(axis=0))]


def says_boolean(cells: pl.Series) -> pl.Series:
    return as_booleans(cells).is_not_null()


def says_true(cells: pl.Series) -> pl.Series:
    return as_booleans(cells).fill_null(False)


def flag_empty(where: pl.Series | ArrayLike, findings: Findings) -> None:
    findings.flag(where, "empty_cell", "A value is missing", "Every row needs one.")
