"""Which character separates the cells of a text file, if any does."""

import re
from collections import Counter
from itertools import pairwise

import polars as pl

from holdout.protocol.options import Option
from holdout_service.tables.dialect import NO_SEPARATOR
from holdout_service.tables.faults import no_rows
from holdout_service.tables.header import is_number
from holdout_service.tables.reading import Reading, ValueType

# A comma comes last, since it also stands inside the cells of the other kinds.
SEPARATORS = "\t;|,"
_LEAST_ROW_NUMBERS = 5


def find_separator(head: list[str], reading: Reading) -> str:
    """Return the character that cuts most of the first lines into equally many cells."""
    lines = _without_comments(_without_quoted("\n".join(head)).split("\n"))
    if not lines:
        raise no_rows()
    if _are_decimal_commas(lines, reading):
        return NO_SEPARATOR

    def support(mark: str) -> tuple[bool, float]:
        """Whether it cuts out a known name, and the share of lines that agree on a width."""
        counts = Counter(line.count(mark) for line in lines if mark in line)
        agreeing = max(counts.values(), default=0) / len(lines)
        rows = (
            line.split(mark)[: reading.limits.max_columns] for line in lines[:10] if mark in line
        )
        cells = (cell.strip() for row in rows for cell in row)
        has_header = any(map(reading.expected.is_column, cells))
        return has_header and counts.total() > len(lines) / 4, agreeing

    is_named, agreeing = support(mark := max(SEPARATORS, key=support))
    if is_named or (agreeing >= 0.5 and not _is_lone_column(lines, reading)):
        return mark
    return " " if _are_aligned_by_spaces(_without_comments(head), reading) else NO_SEPARATOR


def _without_quoted(head: str) -> str:
    """Put a letter for each quoted cell, also for one within which the first lines end."""
    if '"' not in head:
        return head
    closed = pl.Series([head]).str.replace_all(r'(?m)(^|[\t;|,]) *"(?:[^"]|"")*"', "${1}q")
    return str(closed.str.replace(r'([\t;|,])"(?:[^"]|"")*$', "${1}q")[0])


def _without_comments(lines: list[str]) -> list[str]:
    lines = [line for line in lines if line.strip()]
    return [line for line in lines if not line.startswith("# ")] or lines


def _is_lone_column(lines: list[str], reading: Reading) -> bool:
    """Whether the header names one column, so that separators below it stand within cells."""
    if not reading.expected.is_column(lines[0].strip()) or reading.expected.has_ids:
        return False
    return not any(re.search(r"[\t;|,] *$", line) for line in lines)


def _are_decimal_commas(lines: list[str], reading: Reading) -> bool:
    """Whether lines like `0,25` are one number each, rather than an id and a label."""
    expected = reading.expected
    body = lines if re.search(r"[\t;|,]", lines[0]) else lines[1:]
    parts = [re.fullmatch(r"(-?\d+)(?:,(\d+(?:[eE][+-]?\d+)?))?", line.strip()) for line in body]
    wholes, fractions = ([part[n] for part in parts if part] for n in (1, 2))
    if not any(fractions) or len(wholes) < len(body) or expected.has_ids:
        return False
    if reading.dialect.decimal:
        return reading.dialect.decimal == "comma"
    if set(fractions) <= {"0", "1"} and expected.value_type is not ValueType.NUMBER:
        return False
    # Ids do not recur, no id lacks its label, and a header of one name tops one column.
    if len(set(wholes)) < len(wholes) or None in fractions or len(body) < len(lines):
        return True
    are_row_numbers = all(b == str(int(a[:18]) + 1) for a, b in pairwise(wholes))
    if are_row_numbers and len(wholes) >= _LEAST_ROW_NUMBERS:
        return False
    if expected.are_predictions and not are_row_numbers:  # They match by position.
        return len(expected.columns) == 1 and not expected.classes[2:]
    if expected.value_type in (None, ValueType.NUMBER):
        reading.ask(
            "ambiguous_comma",
            "Each line could be one number with a decimal comma, or two cells.",
            Option("decimal", "comma", "for one number"),
            Option("separator", "comma", "for two cells"),
        )
    return False


def _are_aligned_by_spaces(lines: list[str], reading: Reading) -> bool:
    first, *rest = (re.findall(r'"[^"]*"|\S+', line) for line in lines)
    # R and pandas print no name above the row names.
    if len(first) == 1 and rest and all(len(row) == 2 for row in rest):
        return all(row[0] == f'"{number}"' for number, row in enumerate(rest, 1))
    if len(first) < 2 or {len(row) - len(first) for row in rest} not in (set(), {0}, {1}):
        return False
    first = [name.strip('"') for name in first]
    if all(map(reading.expected.is_column, first)) or reading.expected.has_ids:
        return True
    if all(is_number(cell) for row in rest or [first] for cell in row):
        return True
    return not reading.expected.classes and _start_with_ids([first, *rest])


def _start_with_ids(rows: list[list[str]]) -> bool:
    """Whether each row is one word behind a name such as `img_7.jpg`, `7.` or `ann:`."""
    ids = {row[0] for row in rows}
    is_id = re.compile(r"(?=.*\d)(?=.*[^\d.,])\S+|\S+\.\w{3,4}|\d+[.)]|\S+:").fullmatch
    return len(ids) == len(rows) > 1 and all(len(row) == 2 and is_id(row[0][:200]) for row in rows)
