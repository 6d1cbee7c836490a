"""Ambiguous columns, in which each `1,250` or `1.250` could have decimals or thousands."""

import re
from dataclasses import replace
from itertools import compress

import polars as pl

from holdout_service.splits.stacks import changed, matching, totals
from holdout_service.tables import names
from holdout_service.tables.cells.numbers import CURRENCY
from holdout_service.tables.reading import Expected, ValueType
from holdout_service.tables.table import Table

_SAMPLED_ROWS = 200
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
    seen = {mark for mark in ",." if _shows_decimals(table.frame, mark)}
    if "," not in seen and separator != ";":
        return table  # A point is decimal, and `finite_numbers` asks about a comma.
    with_points = changed([cells for cells, _ in found], lambda cells: cells.str.replace(",", "."))
    return replace(
        table,
        frame=table.frame.with_columns(with_points),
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
    return [(cells, mark) for mark in ",." for cells in _ambiguous(columns, mark)]


def _ambiguous(columns: list[pl.Series], mark: str) -> list[pl.Series]:
    """Return the columns that have numbers with `mark`, all of which read both ways."""
    number = rf"0|[1-9]\d{{0,2}}({re.escape(mark)}\d{{3}})?"
    either = matching(columns, rf"^({_SIGNS}({number}){_SIGNS}|NA|NaN|n/a)$")
    return list(compress(either, totals(either, lambda c: c.str.contains(mark, literal=True))))


def _shows_decimals(frame: pl.DataFrame, mark: str) -> bool:
    numbers, mark = matching(frame.head(_SAMPLED_ROWS), r"^[+-]?[\d.,]+$"), re.escape(mark)
    decimal = rf"^[+-]?(\d+{mark}(\d\d?|\d{{4,}})|0{mark}\d+)$"
    return bool(totals(numbers, lambda cells: cells.str.contains(decimal)).any())
