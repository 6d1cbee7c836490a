"""Columns of any type as text, numbers or lists, however people spell them."""

import ast
import json
import warnings
from collections.abc import Collection
from typing import Any

import numpy as np
import polars as pl

from holdout_service.frames.faults import Findings
from holdout_service.metrics.arrays import Floats, Ints

LARGEST = 1e30
MISSING_WORDS = ["na", "n/a", "nan", "null", "none", "<na>", "#n/a"]
AMBIGUOUS_COMMA = r"^[+-]?[1-9]\d{0,2},\d{3}$"
TEXT_LIST = pl.List(pl.String)

_GROUPED_BY_COMMAS = r"^[+-]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?$"
_GROUPED_BY_POINTS = r"^[+-]?[1-9]\d{0,2}(\.\d{3})+(,\d*)?$"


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
    return cells.cast(pl.String)


def as_numbers(cells: pl.Series) -> pl.Series:
    """Cells as floats, with null for those that are no number. A lone `1,234` is none."""
    if cells.dtype.is_float():
        return cells
    if cells.dtype.is_numeric() or cells.dtype == pl.Boolean:
        return cells.cast(pl.Float64)
    text = as_text(cells)
    numbers = text.to_frame().select(pl.first().cast(pl.Float64, strict=False)).to_series()
    if numbers.null_count() == text.null_count():
        return numbers
    text = text.str.normalize("NFKC").str.replace_all("−", "-", literal=True)
    text = text.str.replace_all(r"(\d)[ '’](\d{3})\b", "${1}${2}")
    return _with_points(text).cast(pl.Float64, strict=False)


def _with_points(text: pl.Series) -> pl.Series:
    """Decide for the whole column whether a comma marks decimals or thousands."""
    commas = text.filter(text.str.contains(r"^[+-]?[\d.]*,[\d.,eE+-]+$"))
    if commas.is_empty():
        return text
    if not commas.str.contains(_GROUPED_BY_COMMAS).all():
        grouped = text.str.contains(_GROUPED_BY_POINTS).fill_null(False)
        text = text.str.replace_all(".", "", literal=True).zip_with(grouped, text)
        return text.str.replace(",", ".", literal=True)
    if commas.str.contains(AMBIGUOUS_COMMA).all() and not text.str.contains(r"\.\d").any():
        return text
    return text.str.replace_all(",", "", literal=True)


def as_booleans(cells: pl.Series) -> pl.Series:
    """Cells that say 1, true or yes, or the opposite; null for others."""
    if cells.dtype == pl.Boolean:
        return cells
    meanings = {"1": True, "true": True, "yes": True, "0": False, "false": False, "no": False}
    words = as_text(cells).str.to_lowercase().str.replace(r"[.,]0+$", "")
    return words.replace_strict(meanings, default=None, return_dtype=pl.Boolean)


def finite_numbers(columns: pl.DataFrame, findings: Findings) -> Floats:
    """A (rows, columns) matrix, float32 if every column is. Faulty cells are flagged, and 0."""
    numbers = pl.DataFrame([as_numbers(cells) for cells in columns])
    matrix: Floats = numbers.to_numpy(order="c")
    if not matrix.size or (matrix.min() >= -LARGEST and matrix.max() <= LARGEST):
        return matrix

    empty, words, commas, odd = np.zeros((4, len(matrix)), dtype=np.bool_)
    for cells, parsed in zip(columns, numbers, strict=True):
        empty |= cells.is_null().to_numpy()
        odd |= (~parsed.is_finite()).fill_null(False).to_numpy()
        if parsed.null_count() > cells.null_count():
            comma = as_text(cells).str.contains(AMBIGUOUS_COMMA) & parsed.is_null()
            commas |= comma.fill_null(False).to_numpy()
            words |= (parsed.is_null() & ~comma).fill_null(False).to_numpy()
    matrix = np.nan_to_num(matrix, nan=0, posinf=0, neginf=0)
    huge = (np.abs(matrix) > LARGEST).any(axis=1)
    flag_empty(empty, findings)
    findings.flag(
        words, "not_a_number", "A cell is not a number", "Write plain numbers, without units."
    )
    findings.flag(
        commas,
        "ambiguous_number",
        "A number's comma could mark decimals or thousands",
        "Write decimals with a point, and no thousands separator.",
    )
    findings.flag(odd, "not_finite", "A number is NaN or infinite", "Give a finite number.")
    findings.flag(huge, "too_large", "A number's magnitude is over 1e30", "Check for an overflow.")
    matrix[huge] = 0
    return matrix


def flag_empty(where: Any, findings: Findings) -> None:
    findings.flag(where, "empty_cell", "A value is missing", "Every row needs one.")


def are_bracketed(cells: pl.Series) -> bool:
    """Whether every cell is written as a list."""
    if cells.dtype != pl.String or cells.null_count() == len(cells):
        return False
    return cells.drop_nulls().str.contains(r"(?s)^(\[.*\]|)$").all()


def as_lists(cells: pl.Series, *, marks: str = ",;|", spaces: bool = True) -> pl.Series:
    """Cells as lists of text. Null stays null.

    Unless the cells are JSON or Python lists, they are split at the first of `marks` that any
    of them holds, or else at `spaces`.

    >>> as_lists(pl.Series(["a b", ""])).to_list(), as_lists(pl.Series(["['a b', 2]"])).to_list()
    ([['a', 'b'], []], [['a b', '2']])
    """
    if is_list(cells):
        lists = cells.arr.to_list() if isinstance(cells.dtype, pl.Array) else cells
        return lists.list.eval(_item_as_text(lists).str.strip_chars()).cast(TEXT_LIST)
    text = as_text(cells)
    if are_bracketed(text):
        parsed = [None if cell is None else _parse_list(cell) for cell in text]
        return pl.Series(cells.name, parsed, dtype=TEXT_LIST)
    mark = next((m for m in marks if text.str.contains(m, literal=True).any()), None)
    if mark is None and spaces:
        return text.str.extract_all(r"\S+")
    items = text.str.split(mark or "\n").list.eval(pl.element().str.strip_chars())
    return items.list.filter(pl.element() != "")


def _item_as_text(lists: pl.Series) -> pl.Expr:
    text = pl.element().cast(pl.String)
    return text.str.strip_suffix(".0") if items_of(lists.head(1))[0].dtype.is_float() else text


def _parse_list(cell: str) -> list[str]:
    inner = cell[1:-1]
    if "'" in inner or '"' in inner:
        for parse in (json.loads, _parse_python):
            try:
                return [str(item).strip() for item in parse(cell)]
            except (ValueError, SyntaxError, TypeError):
                continue
    return [item.strip() for item in inner.split("," if "," in inner else None) if item.strip()]


def _parse_python(cell: str) -> Any:
    # numpy prints no commas, and Python would join the neighbouring strings.
    with warnings.catch_warnings(action="ignore"):
        return ast.literal_eval(cell.replace("' '", "', '").replace("'\n '", "', '"))


def items_of(lists: pl.Series) -> tuple[pl.Series, Ints]:
    """Every item of every list, and the row that each came from."""
    lengths = lists.list.len().fill_null(0).to_numpy()
    items = lists.explode(empty_as_null=False, keep_nulls=False)
    return items, np.repeat(np.arange(len(lists)), lengths)


def spread(cells: pl.Series) -> pl.DataFrame | None:
    """A column of records, or of equally long lists of numbers, as one column for each part."""
    if isinstance(cells.dtype, pl.Struct):
        return cells.struct.unnest()
    if not is_list(cells) and not (are_bracketed(cells.head(1)) and are_bracketed(cells)):
        return None
    lists = cells.arr.to_list() if isinstance(cells.dtype, pl.Array) else cells
    lists = lists if is_list(lists) else as_lists(lists)
    lengths = lists.list.len()
    if lengths.has_nulls() or lengths.n_unique() > 1 or not lengths[0]:
        return None
    items = lists.explode()
    numbers = as_numbers(items)
    if numbers.null_count() > items.null_count():
        return None
    return pl.DataFrame(numbers.to_numpy().reshape(len(cells), -1), orient="row")


def typed(frame: pl.DataFrame, keep_text: Collection[str] = ()) -> pl.DataFrame:
    """Give text columns their natural types. Columns named in `keep_text` become text.

    >>> typed(pl.DataFrame({"n": ["1", "NA"], "x": ["0,5", "2"], "zip": ["001", "2"]})).rows()
    [(1, 0.5, '001'), (None, 2.0, '2')]
    """
    return pl.DataFrame([as_text(c) if c.name in keep_text else _natural(c) for c in frame])


def _natural(cells: pl.Series) -> pl.Series:
    if cells.dtype != pl.String:
        return cells
    # Most text gives itself away at once.
    if len(cells) > 1000 and _present(cells.head(1000)).str.contains(r"^\p{L}{9}|\p{L} ").any():
        return cells
    present = _present(cells)
    if present.null_count() == len(cells) or present.str.contains(r"^[+-]?0\d").any():
        return cells
    if present.str.contains(r"^[+-]?\d+$").all():
        whole = present.cast(pl.Int64, strict=False)
        return whole if whole.null_count() == present.null_count() else cells
    if present.str.contains("(?i)^(true|false)$").all():
        return as_booleans(present)
    numbers = as_numbers(present)
    return numbers if numbers.null_count() == present.null_count() else cells


def _present(cells: pl.Series) -> pl.Series:
    is_missing = pl.first().str.to_lowercase().is_in(["", *MISSING_WORDS])
    return cells.to_frame().select(pl.when(~is_missing).then(pl.first())).to_series()
