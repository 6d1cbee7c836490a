"""Columns of any type as numbers, however people spell them. One spelling holds for a column."""

import numpy as np
import polars as pl
import polars.selectors as cs

from holdout.protocol.options import Option
from holdout_service.tables.arrays import Bools, Floats
from holdout_service.tables.cells.values import as_text, flag_empty, unwrapped
from holdout_service.tables.faults import Findings

LARGEST = 1e30
CURRENCY = r"[A-Z]{0,2}\p{Sc}|USD|EUR|GBP|CHF|JPY|CNY|INR"

_AMBIGUOUS_COMMA = r"^[+-]?[1-9]\d{0,2},\d{3}$"
_GROUPED_BY_COMMAS = r"^[+-]?[1-9]\d{0,2}(,\d{2,3})*,\d{3}(\.\d*)?$"
_GROUPED_BY_POINTS = r"^[+-]?[1-9]\d{0,2}(\.\d{3})+(,\d*)?$"
_GROUPED_BY_SPACES = r"^[+-]?[1-9]\d{0,2}([ '’]\d{3})+([.,]\d*)?$"


def as_numbers(cells: pl.Series, *, signs: bool = True) -> pl.Series:
    """Cells as floats, with null for those that are no number. A lone `1,234` is none.

    Without `signs`, a cell with a percent or currency sign is none either.

    >>> as_numbers(pl.Series(["1.250,5 €", "(3,25 €)", "n/a"])).to_list()
    [1250.5, -3.25, None]
    """
    if cells.dtype.is_float():
        return cells
    if cells.dtype.is_numeric() or cells.dtype == pl.Boolean:
        return cells.cast(pl.Float64)
    text = as_text(cells)
    numbers = _parsed(text)
    if numbers.null_count() == text.null_count():
        return numbers
    others = text.filter(numbers.is_null())
    if not others.str.contains(r"\d").any():
        return numbers
    if not others.str.contains(r"[^0-9.,eE+-]|-$").any():
        return _parsed(_with_points(text))

    text = text.str.normalize("NFKC").str.replace_all("−", "-", literal=True)
    if signs:
        text = unwrapped(text)
        if text.str.extract(f"({CURRENCY})").drop_nulls().n_unique() == 1:
            text = text.str.replace(f"^(?:(?:{CURRENCY}) *-|- +(?:{CURRENCY}))$", "0")
            text = text.str.replace(f" *(?:{CURRENCY}) *", "")
    text = text.str.replace(r"^(?:\((\d[^()]*)\)|(\d[^-]*)-)$", "-${1}${2}")  # as accountants do
    if signs and _are_percentages(text):
        # Shifting the point, unlike dividing, gives the very float that the fraction spells.
        bare = _with_points(text.str.strip_chars_end(" %"))
        return _parsed(bare + "e-2").fill_null(_parsed(bare) / 100)
    return _parsed(_with_points(text))


def _parsed(text: pl.Series) -> pl.Series:
    # As an expression, the cast runs on every core.
    return text.to_frame().select(pl.first().cast(pl.Float64, strict=False)).to_series()


def _are_percentages(text: pl.Series) -> bool:
    """Whether every number but 0 has a percent sign. Beside `5%`, a bare `10` is ambiguous."""
    has_sign = text.str.ends_with("%")
    return has_sign.any() and not text.filter(~has_sign).str.contains("[1-9]").any()


def _with_points(text: pl.Series) -> pl.Series:
    """Remove thousands separators, and put a point before the decimals."""
    if (spaced := text.str.contains(_GROUPED_BY_SPACES).fill_null(False)).any():
        text = text.str.replace_all("[ '’]", "").zip_with(spaced, text)
    commas = text.filter(text.str.contains(r"^[+-]?[\d.]*,[\d.,eE+-]+$"))
    points = text.filter(text.str.contains(r"^[+-]?[\d,]*\.[\d.,eE+-]+$"))
    if commas.len() and commas.str.contains(_GROUPED_BY_COMMAS).all():
        is_ambiguous = commas.str.contains(_AMBIGUOUS_COMMA).all() and points.is_empty()
        # Beside 980, a writer of decimals would not give 1,250 its last zero.
        if commas.str.ends_with("0").any() and text.str.contains(r"^[+-]?[1-9]\d\d$").any():
            is_ambiguous = False
        return text if is_ambiguous else text.str.replace_all(",", "", literal=True)
    cannot_be_decimal = commas.len() or points.str.contains(r"\..*\.").any()
    if cannot_be_decimal and points.len() and points.str.contains(_GROUPED_BY_POINTS).all():
        text = text.str.replace_all(".", "", literal=True)
    return text.str.replace(",", ".", literal=True)


def finite_numbers(columns: pl.DataFrame, findings: Findings) -> Floats:
    """A (rows, columns) matrix, float32 if every column is. Faulty cells are flagged, and 0."""
    # One call for all columns, since there may be thousands, and then only the odd ones singly.
    quick = columns.with_columns(cs.string().cast(pl.Float64, strict=False))
    numbers = pl.DataFrame(
        [
            as_numbers(cells if cast.has_nulls() else cast)
            for cells, cast in zip(columns, quick, strict=True)
        ]
    )
    matrix: Floats = numbers.to_numpy(order="c")
    if not matrix.size:
        return matrix
    if any(isinstance(cell, str) and cell.endswith("%") for cell in columns.row(0)):
        findings.note("percentages", "Percentages were read as fractions: 5% is 0.05.")
    doubtful = findings.doubtful_columns.intersection(columns.columns)
    if matrix.min() >= -LARGEST and matrix.max() <= LARGEST and not doubtful:
        return matrix

    empty, words, marks, odd = np.zeros((4, len(matrix)), dtype=np.bool_)
    for cells, parsed in zip(columns, numbers, strict=True):
        empty |= cells.is_null().to_numpy()
        odd |= (~parsed.is_finite()).fill_null(False).to_numpy()
        if cells.name in doubtful:
            marks |= as_text(cells).str.contains(".", literal=True).fill_null(False).to_numpy()
        if parsed.null_count() > cells.null_count():
            bare = as_text(cells).str.replace_all(rf"[%()\-− ]|{CURRENCY}", "")
            comma = bare.str.contains(_AMBIGUOUS_COMMA) & parsed.is_null()
            marks |= comma.fill_null(False).to_numpy()
            words |= (parsed.is_null() & ~comma).fill_null(False).to_numpy()
    matrix = np.nan_to_num(matrix, nan=0, posinf=0, neginf=0)
    huge = (np.abs(matrix) > LARGEST).any(axis=1)
    flag_empty(empty, findings)
    findings.flag(
        words, "not_a_number", "A cell is not a number", "Write plain numbers, without units."
    )
    ask_decimal_mark(marks, findings)
    findings.flag(odd, "not_finite", "A number is NaN or infinite", "Give a finite number.")
    findings.flag(huge, "too_large", "A number's magnitude is over 1e30", "Check for an overflow.")
    matrix[huge] = 0
    return matrix


def ask_decimal_mark(where: Bools, findings: Findings) -> None:
    findings.flag(
        where,
        "ambiguous_number",
        "A number's comma or point could mark decimals or thousands",
        "",
        Option("decimal", "point", "if the file writes a half as 0.5"),
        Option("decimal", "comma", "if as 0,5"),
    )
