"""One answer or list a line, where a comma is no separator and an empty line is a value."""

import re

import numpy as np
import polars as pl

from holdout.protocol.options import Option
from holdout_service.tables.arrays import Ints
from holdout_service.tables.cells.values import is_empty
from holdout_service.tables.dialect import MARK_NAMES, NO_SEPARATOR
from holdout_service.tables.faults import Lines, no_rows
from holdout_service.tables.formats.delimited import QUOTINGS, as_valid_csv, read_grid
from holdout_service.tables.formats.text import first_lines, split_lines
from holdout_service.tables.names import literal
from holdout_service.tables.reading import Expected, Reading, ValueType
from holdout_service.tables.table import Table, unnamed

_VALUE_TYPES = (ValueType.TEXT, ValueType.SET, ValueType.SEQUENCE)
_INDICATOR = re.compile(r"[01]|\d?[.,]\d+(e[+-]\d+)?|\de-\d+|true|false", re.IGNORECASE)


def read(text: bytes, reading: Reading) -> Table | None:
    expected, header_rows = reading.expected, reading.dialect.header_rows
    if expected.value_type not in _VALUE_TYPES or expected.has_ids:
        return None
    if not text:
        raise no_rows()
    head = first_lines(text)
    if reading.dialect.separator is None and (_is_table(head, reading) or _has_ids(head, reading)):
        return None
    name = head[0].strip().strip('"')
    is_known = expected.is_column(name)
    cells, numbers = _cells(text, reading, has_header=bool(header_rows) or is_known)
    if header_rows is None:
        header_rows = int(is_known and len(cells) != expected.rows)
        is_above_sentences = name.isalpha() and all(" " in line for line in head[1:] if line)
        are_references = expected.are_labels and expected.value_type is ValueType.TEXT
        if are_references and is_above_sentences and not header_rows:
            reading.ask_header(1)
    has_header = bool(header_rows) and is_known
    frame = cells.replace("", None).to_frame(literal(name) if has_header else unnamed(1)[0])
    table = Table(frame, Lines(numbers), has_header=has_header, has_nulls=False)
    return _without_empty_end(table.slice(header_rows), text, reading)


def _without_empty_end(table: Table, text: bytes, reading: Reading) -> Table:
    """Drop empty lines beyond the test set's rows. In labels, ask whether they are values."""
    rows = reading.expected.rows
    if rows is not None and is_empty(table.frame.to_series()[rows:]):
        return table.slice(0, rows)
    empty = text[len(text.rstrip()) :].count(b"\n") - 1
    if empty > 0 and (reading.expected.are_labels or reading.dialect.stray_rows):
        lines = table.lines.numbers[-empty:].tolist()
        if reading.skips_stray_rows("an empty line at the end", lines):
            return table.slice(0, -empty)
    return table


def _cells(text: bytes, reading: Reading, *, has_header: bool) -> tuple[pl.Series, Ints]:
    """Return each value and its line, without the quotes that a CSV writer puts around some."""
    cells, quoting = split_lines(text, reading), reading.dialect.quoting
    if quoting is None and has_header:
        quoting = "csv" if as_valid_csv(text, NO_SEPARATOR) else "none"
    elif quoting is None and b'"' in text and _is_one_csv_column(text):
        quoting = "csv"
        if reading.expected.value_type is ValueType.TEXT:
            lines = (cells.str.starts_with('"').arg_true() + 1).to_list()
            reading.ask("ambiguous_quotes", "A text stands in quotes.", *QUOTINGS, lines=lines)
    if quoting != "csv":
        return cells, np.arange(1, len(cells) + 1)
    grid = read_grid(text, NO_SEPARATOR, reading)
    return grid.cells.to_series(), grid.lines.numbers


def _is_one_csv_column(text: bytes) -> bool:
    has_bare_comma = b"," in re.sub(rb'"[^"]*"', b"", text)
    return not has_bare_comma and as_valid_csv(text, NO_SEPARATOR) is not None


def _is_table(head: list[str], reading: Reading) -> bool:
    """Whether the lines have a header, tabs, or a column of 0/1 or scores for each class."""
    # A quoted cell may hold line ends, and the first lines may end within one.
    joined = re.sub(r'"(?<=[\t;,]")[^"]*\n(?:[^"]|"")*+(?:"|$)', "q", "\n".join(head))
    lines = [line for line in joined.split("\n") if line.strip()]
    are_sets = reading.expected.value_type is ValueType.SET
    for separator in "\t;,":
        rows = [[cell.strip(' "') for cell in line.split(separator)] for line in lines]
        if _has_header(rows, reading.expected):
            return True
        if _common_width(rows) > 1 and (
            separator == "\t"
            or (reading.dialect.header_rows and f"{separator} " not in lines[0])
            or (are_sets and _are_indicators(rows[1:]))
        ):
            return True
    rows = [line.split() for line in lines]
    return are_sets and _common_width(rows) > 2 and _are_indicators(rows)


def _has_header(rows: list[list[str]], expected: Expected) -> bool:
    """Whether an early row has two known names, or the first has one and all rows are split."""
    are_split = len(rows) > 1 and all(len(row) > 1 for row in rows)
    for number, row in enumerate(rows[:5]):
        names = filter(None, row[:1000]) if max(map(len, row)) <= 40 else ()
        if sum(map(expected.is_column, names)) >= (1 if are_split and number == 0 else 2):
            return True
    return False


def _common_width(rows: list[list[str]]) -> int:
    return len(rows[0]) if len(set(map(len, rows))) == 1 else 0


def _are_indicators(rows: list[list[str]]) -> bool:
    return bool(rows) and all(_INDICATOR.fullmatch(cell) for row in rows for cell in row)


def _has_ids(head: list[str], reading: Reading) -> bool:
    """Whether each line has an id before a separator. Asks if that could be a text's first word."""
    expected, lines = reading.expected, [line for line in head if line.strip()]
    starts = [found for line in lines if (found := re.match(r"\s*([^\s,;|]+) *([,;|\t])", line))]
    ids = {start[1] for start in starts}
    are_numbers = all(re.fullmatch(r"[\d.,+-]+", line) for line in lines)
    if len(ids) <= max(1, len(lines) / 2) or are_numbers:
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
