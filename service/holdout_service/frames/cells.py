"""Columns of any type as text or booleans."""

import polars as pl
from numpy.typing import ArrayLike

from holdout.protocol.classes import BOOLEANS
from holdout_service.frames.faults import Findings

MISSING_WORDS = ["na", "n/a", "nan", "null", "none", "<na>", "#n/a"]

# What print() and spreadsheets put around one value, from the outside in.
_WRAPPERS = (
    r"^(?:tensor|array|(?:np|numpy)\.\w+)\(([^,]+)(?:, \w+=.*)?\)$",
    r"^\[\s*([^,\[\]]+?)\s*\]$",
    r"""^[b=]?(?:'(.*?)'?|"(.*)")$""",
)


def is_list(cells: pl.Series) -> bool:
    return isinstance(cells.dtype, pl.List | pl.Array)


def as_text(cells: pl.Series) -> pl.Series:
    """Cells as a CSV file would hold them: whole floats without a point, nested ones as JSON."""
    if cells.dtype.is_nested():
        wrapped = cells.to_frame("v").select(pl.struct("v").struct.json_encode()).to_series()
        return wrapped.str.slice(len('{"v":')).str.head(-1).replace("null", None).alias(cells.name)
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
    words = as_text(cells).str.to_lowercase().str.replace(r"[.,]0+$", "")
    return words.replace_strict(meanings, default=None, return_dtype=pl.Boolean)


def flag_empty(where: pl.Series | ArrayLike, findings: Findings) -> None:
    findings.flag(where, "empty_cell", "A value is missing", "Every row needs one.")
