"""Ambiguous columns, in which each `1,250` or `1.250` could have decimals or thousands."""

import re
from dataclasses import replace

import polars as pl

from holdout_service.tables import names
from holdout_service.tables.cells.numbers import CURRENCY
from holdout_service.tables.cells.values import cellwise
from holdout_service.tables.reading import Expected, ValueType
from holdout_service.tables.table import Table

_SAMPLED_ROWS = 200
_WIDE = 50
_WITHOUT_NUMBERS = (ValueType.SET, ValueType.TEXT, ValueType.SEQUENCE)
_SIGNS = rf"(?:[%()+\-− ]|{CURRENCY})*"


def with_decimal_mark(table: Table, decimal: str, expected: Expected) -> Table:
    """Rewrite the ambiguous columns with a decimal point, given the file's `decimal` mark."""
    settled = [
        cells.str.replace(mark, "." if mark == decimal else "", literal=True)
        for cells, mark in _ambiguous_columns(table, expected)
    ]
    return replace(table, frame=table.frame.with_columns(settled))


def infer_decimal_mark(table: Table, separator: str, expected: Expected) -> Table:
    """Take the decimal mark from the other columns. Record the columns that they do not settle."""
    if not (found := _ambiguous_columns(table, expected)):
        return table
    seen = {mark for mark in ",." if any(_shows_decimals(cells, mark) for cells in table.frame)}
    if "," not in seen and separator != ";":
        return table  # A point is decimal, and `finite_numbers` asks about a comma.
    return replace(
        table,
        frame=table.frame.with_columns(cells.str.replace(",", ".") for cells, _ in found),
        doubtful_columns=frozenset(cells.name for cells, mark in found if seen != {mark}),
    )


def _ambiguous_columns(table: Table, expected: Expected) -> list[tuple[pl.Series, str]]:
    if expected.value_type in _WITHOUT_NUMBERS:
        return []
    columns = [
        cells
        for cells in table.frame
        if cells.dtype == pl.String
        and not (names.suggests_id(cells.name) or cells.name in expected.ids)
    ]
    if len(columns) > _WIDE and not cellwise(pl.DataFrame(columns), _has_three_decimals).any():
        return []
    return [(cells, mark) for cells in columns for mark in ",." if _is_ambiguous(cells, mark)]


def _has_three_decimals(cells: pl.Series) -> pl.Series:
    return cells.str.contains(rf"^{_SIGNS}[1-9]\d{{0,2}}[.,]\d{{3}}{_SIGNS}$").fill_null(False)


def _is_ambiguous(cells: pl.Series, mark: str) -> bool:
    """Whether a column has numbers with `mark`, and all of them read both ways."""
    number = rf"0|[1-9]\d{{0,2}}({re.escape(mark)}\d{{3}})?"
    either = rf"^({_SIGNS}({number}){_SIGNS}|NA|NaN|n/a)$"
    reads_both_ways = all(part.str.contains(either).all() for part in (cells.head(10), cells))
    return reads_both_ways and cells.str.contains(mark, literal=True).any()


def _shows_decimals(cells: pl.Series, mark: str) -> bool:
    head, mark = cells.head(_SAMPLED_ROWS), re.escape(mark)
    is_decimal = head.str.contains(rf"^[+-]?(\d+{mark}(\d\d?|\d{{4,}})|0{mark}\d+)$")
    return is_decimal.any() and head.str.contains(r"^[+-]?[\d.,]+$").all()
