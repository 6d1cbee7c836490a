"""One answer or list a line, where a comma is no separator and an empty line is a value."""

import re

import numpy as np
import polars as pl

from holdout.protocol.options import Option
from holdout_service.tables.arrays import Ints
from holdout_service.tables.dialect import MARK_NAMES, NO_SEPARATOR
from holdout_service.tables.faults import Lines
from holdout_service.tables.formats.delimited import QUOTINGS, as_valid_csv, read_grid
from holdout_service.tables.formats.text import first_lines, split_lines
from holdout_service.tables.names import literal
from holdout_service.tables.table import Reading, Table, ValueType, no_rows, unnamed

_TYPES = (ValueType.TEXT, ValueType.SET, ValueType.SEQUENCE)


def read(text: bytes, reading: Reading) -> Table | None:
    expected, header_rows = reading.expected, reading.dialect.header_rows
    if expected.value_type not in _TYPES or expected.has_ids:
        return None
    if not text:
        raise no_rows()
    head = first_lines(text)
    if reading.dialect.separator is None and (_is_table(head, reading) or _has_ids(head, reading)):
        return None
    name = head[0].strip().strip('"')
    cells, numbers = _cells(text, reading, is_named=bool(header_rows) or expected.is_column(name))
    if header_rows is None:
        header_rows = int(expected.is_column(name) and len(cells) != expected.rows)
        is_unlike = name.isalpha() and all(" " in line for line in head[1:] if line)
        if (
            expected.are_labels
            and expected.value_type is ValueType.TEXT
            and is_unlike
            and not header_rows
        ):
            reading.ask_header(1)
    cells, numbers = cells[header_rows:], numbers[header_rows:]

    rows = len(cells)
    if expected.rows is not None and (cells[expected.rows :].fill_null("") == "").all():
        rows = expected.rows
    elif (expected.are_labels or reading.dialect.stray_rows) and (
        blank := text[len(text.rstrip()) :].count(b"\n") - 1
    ) > 0:
        is_skipped = reading.skips_stray_rows("an empty line at the end", numbers[-blank:].tolist())
        rows -= blank if is_skipped else 0
    is_named = bool(header_rows) and expected.is_column(name)
    frame = cells[:rows].replace("", None).to_frame(literal(name) if is_named else unnamed(1)[0])
    return Table(frame, Lines(numbers[:rows]), has_header=is_named, has_nulls=False)


def _cells(text: bytes, reading: Reading, *, is_named: bool) -> tuple[pl.Series, Ints]:
    """Each value and its line. A CSV writer quotes some values, and a plain one none."""
    cells, quoting = split_lines(text, reading), reading.dialect.quoting
    if quoting is None and is_named:
        quoting = "csv" if as_valid_csv(text, NO_SEPARATOR) else "none"
    elif quoting is None and b'"' in text and _is_one_csv_column(text):
        quoting = "csv"
        if reading.expected.value_type is ValueType.TEXT:
            lines = (cells.str.starts_with('"').arg_true() + 1).to_list()
            reading.ask("ambiguous_quotes", "A text stands in quotes.", *QUOTINGS, lines=lines)
    if quoting != "csv":
        return cells, np.arange(1, len(cells) + 1)
    grid, places, _ = read_grid(text, NO_SEPARATOR, reading)
    return grid.to_series(), places.numbers


def _is_one_csv_column(text: bytes) -> bool:
    has_bare_comma = b"," in re.sub(rb'"[^"]*"', b"", text)
    return not has_bare_comma and as_valid_csv(text, NO_SEPARATOR) is not None


def _is_table(head: list[str], reading: Reading) -> bool:
    # A quoted cell may hold line ends, and the first lines may end within one.
    joined = re.sub(r'(?<=[\t;,])"[^"]*\n(?:[^"]|"")*+(?:"|$)', "q", "\n".join(head))
    lines = [line for line in joined.split("\n") if line.strip()]
    for mark in "\t;,":
        rows = [[cell.strip(' "') for cell in line.split(mark)] for line in lines]
        headers = (row for row in rows[:5] if len(row) > 1 and max(map(len, row)) <= 40)
        is_even = len({len(row) for row in rows}) == 1 and len(rows[0]) > 1
        for header in headers:
            known = sum(map(reading.expected.is_column, filter(None, header[:1000])))
            is_on_top = header is rows[0] and len(rows) > 1 and all(len(row) > 1 for row in rows)
            if known > 1 or (known and is_on_top):
                return True
        if is_even and (
            mark == "\t" or (reading.dialect.header_rows and mark + " " not in lines[0])
        ):
            return True
        if is_even and reading.expected.value_type is ValueType.SET and _are_shares(rows[1:]):
            return True
    rows = [line.split() for line in lines]
    is_even = len({len(row) for row in rows}) == 1 and len(rows[0]) > 2
    return reading.expected.value_type is ValueType.SET and is_even and _are_shares(rows)


def _has_ids(head: list[str], reading: Reading) -> bool:
    """Whether each line has an id before a separator. Asks if that could be a text's first word."""
    expected, lines = reading.expected, [line for line in head if line.strip()]
    starts = [found for line in lines if (found := re.match(r"\s*([^\s,;|]+) *([,;|\t])", line))]
    ids = {start[1] for start in starts}
    if len(ids) <= max(1, len(lines) / 2) or all(re.fullmatch(r"[\d.,+-]+", it) for it in lines):
        return False
    rests = [start.string[start.end() :] for start in starts]
    is_even = len(ids) == len(lines) and not any(rest.startswith(" ") for rest in rests)
    if expected.value_type is not ValueType.TEXT:
        # Unlike ids, the classes in lists recur.
        items = [item for rest in rests for item in re.findall(r'[^\s,;|"]+', rest)]
        recur = ids.isdisjoint(items) and len(set(items)) < len(items)
        return (
            is_even
            and expected.rows is None
            and (recur or expected.value_type is ValueType.SEQUENCE)
        )
    are_codes = is_even and all(re.search(r"[\d_]|\.\w", start[1]) for start in starts[1:])
    if are_codes and expected.rows is None:
        return True
    if are_codes or expected.are_labels:
        reading.ask(
            "ambiguous_separator",
            "Each line could be one text, or a row that starts with an id.",
            Option("separator", "none", "for one text"),
            Option("separator", MARK_NAMES[starts[0][2]], "for a table"),
        )
    return False


def _are_shares(rows: list[list[str]]) -> bool:
    share = re.compile(r"[01]|\d?[.,]\d+(e[+-]\d+)?|\de-\d+|true|false", re.IGNORECASE)
    return bool(rows) and all(share.fullmatch(cell) for row in rows for cell in row)
