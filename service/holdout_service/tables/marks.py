"""Columns in which every `1,250` or `1.250` may have decimals or thousands."""

import re
from dataclasses import replace

import polars as pl

from holdout_service.tables import names
from holdout_service.tables.cells.numbers import CURRENCY
from holdout_service.tables.cells.values import cellwise
from holdout_service.tables.table import Expected, Table, ValueType

_SAMPLED_ROWS = 200
_WIDE = 50
_WITHOUT_NUMBERS = (ValueType.SET, ValueType.TEXT, ValueType.SEQUENCE)
_SIGNS = rf"(?:[%()+\-− ]|{CURRENCY})*"


def with_decimal_mark(table: Table, decimal: str, expected: Expected) -> Table:
    """Rewrite such columns plainly, given the mark that the file has before decimals."""
    settled = [
        cells.str.replace(mark, "." if mark == decimal else "", literal=True)
        for cells, mark in _open_columns(table, expected)
    ]
    return replace(table, frame=table.frame.with_columns(settled))


def settle_marks(table: Table, separator: str, expected: Expected) -> Table:
    """Read a mark as decimal where the other columns do, and doubt it where commas may be."""
    if not (found := _open_columns(table, expected)):
        return table
    seen = {mark for mark in ",." if any(_shows_decimals(cells, mark) for cells in table.frame)}
    if "," not in seen and separator != ";":
        return table  # A point is decimal, and `as_numbers` leaves a comma open.
    return replace(
        table,
        frame=table.frame.with_columns(cells.str.replace(",", ".") for cells, _ in found),
        doubtful_columns=frozenset(cells.name for cells, mark in found if seen != {mark}),
    )


def _open_columns(table: Table, expected: Expected) -> list[tuple[pl.Series, str]]:
    if expected.value_type in _WITHOUT_NUMBERS:
        return []
    columns = [
        cells
        for cells in table.frame
        if cells.dtype == pl.String
        and not (names.suggests_id(cells.name) or cells.name in expected.ids)
    ]
    if len(columns) > _WIDE and not cellwise(pl.DataFrame(columns), _is_either).any():
        return []
    return [(cells, mark) for cells in columns for mark in ",." if _is_open(cells, mark)]


def _is_either(cells: pl.Series) -> pl.Series:
    return cells.str.contains(rf"^{_SIGNS}[1-9]\d{{0,2}}[.,]\d{{3}}{_SIGNS}$").fill_null(False)


def _is_open(cells: pl.Series, mark: str) -> bool:
    """Whether a column has numbers with `mark`, and all of them read both ways."""
    number = rf"0|[1-9]\d{{0,2}}({re.escape(mark)}\d{{3}})?"
    either = rf"^({_SIGNS}({number}){_SIGNS}|NA|NaN|n/a)$"
    reads_both_ways = all(part.str.contains(either).all() for part in (cells.head(10), cells))
    return reads_both_ways and cells.str.contains(mark, literal=True).any()


def _shows_decimals(cells: pl.Series, mark: str) -> bool:
    head, mark = cells.head(_SAMPLED_ROWS), re.escape(mark)
    is_decimal = head.str.contains(rf"^[+-]?(\d+{mark}(\d\d?|\d{{4,}})|0{mark}\d+)$")
    return is_decimal.any() and head.str.contains(r"^[+-]?[\d.,]+$").all()
