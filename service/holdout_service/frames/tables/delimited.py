"""CSV with any common separator, and one value a line."""

import re
from collections import Counter
from dataclasses import replace

import numpy as np
import polars as pl

from holdout.protocol.spreadsheets import FORMULA
from holdout_service.frames.cells import AMBIGUOUS_COMMA
from holdout_service.frames.faults import Lines
from holdout_service.frames.tables.grid import find_table
from holdout_service.frames.tables.header import is_number
from holdout_service.frames.tables.table import Reading, Table, no_rows
from holdout_service.frames.tables.text import count_lines, first_lines
from holdout_service.metrics.arrays import Ints, Task

# A comma comes last, since it also stands inside the cells of the other kinds.
_SEPARATORS = "\t;|,"
_NO_SEPARATOR = "\0"
_QUOTED = r'"(?:[^"]|"")*"'


def read(text: bytes, reading: Reading) -> Table:
    if declared := re.match(rb'"?sep=([ -~\t])"?[,;]*(?=\n)', text[:100], re.IGNORECASE):
        text, separator = text[declared.end() :], declared[1].decode()
    else:
        separator = find_separator(first_lines(text), reading)
    if separator == " ":
        text, separator = re.sub(rb"[ \t]+", b"\t", re.sub(rb"(?m)^(# | +)| +$", b"", text)), "\t"
    grid, lines, widths = read_grid(text, separator, reading)
    table = find_table(grid, lines, reading, widths)
    if separator == ";" and b"," in text and reading.expected.task is not Task.MULTILABEL:
        return replace(table, frame=pl.DataFrame(list(map(_settle_commas, table.frame))))
    return table


def find_separator(head: list[str], reading: Reading) -> str:
    """The mark that cuts most of the first lines into equally many cells."""
    unquoted = re.sub(r'(?m)(?:^|(?<=[\t;|,])) *"(?:[^"]|"")*+"', "q", "\n".join(head))
    lines = [line for line in unquoted.split("\n") if line.strip()]
    lines = [line for line in lines if not line.startswith("# ")] or lines
    if not lines:
        raise no_rows()
    if _are_decimal_commas(lines):
        return _NO_SEPARATOR

    def support(mark: str) -> tuple[bool, float]:
        counts = Counter(line.count(mark) for line in lines if mark in line)
        agreeing = max(counts.values(), default=0) / len(lines)
        cells = (cell.strip() for line in lines[:10] if mark in line for cell in line.split(mark))
        has_header = any(map(reading.expected.is_column, cells))
        return has_header and counts.total() > len(lines) / 4, agreeing

    is_named, agreeing = support(mark := max(_SEPARATORS, key=support))
    if is_named or (agreeing >= 0.5 and not _is_lone_column(lines, reading)):
        return mark
    return " " if _are_aligned_by_spaces(lines, reading) else _NO_SEPARATOR


def _is_lone_column(lines: list[str], reading: Reading) -> bool:
    """Whether the header names one column, so that marks below it stand within cells."""
    if not reading.expected.is_column(lines[0].strip()) or reading.expected.has_ids:
        return False
    return not any(re.search(r"[\t;|,] *$", line) for line in lines)


def _are_decimal_commas(lines: list[str]) -> bool:
    """Whether lines like `0,25` are one number each, rather than an id and a class."""
    body = lines if re.search(r"[\t;|,]", lines[0]) else lines[1:]
    parts = [re.fullmatch(r"(-?\d+)(?:,(\d+(?:[eE][+-]?\d+)?))?", line.strip()) for line in body]
    wholes = [part[1] for part in parts if part]
    if not body or len(wholes) < len(body):
        return False
    decimals = {part[2] for part in parts if part}
    return len(set(wholes)) < len(wholes) and not decimals <= {"0", "1"}


def _are_aligned_by_spaces(lines: list[str], reading: Reading) -> bool:
    first, *rest = (line.split() for line in lines)
    if len(first) < 2 or any(len(row) != len(first) for row in rest):
        return False
    if all(map(reading.expected.is_column, first)) or reading.expected.has_ids:
        return True
    return all(is_number(cell) for row in rest or [first] for cell in row)


def read_grid(text: bytes, separator: str, reading: Reading) -> tuple[pl.DataFrame, Lines, Ints]:
    """Every row as stripped text, where it starts, and how many cells the first rows have."""
    line_count = count_lines(text, reading)
    has_quotes = b'"' in text
    if has_quotes:
        text = _mend_quotes(text, separator)
    widths = _widths("\n".join(first_lines(text)), separator)
    try:
        grid = _parse(text, separator, int(widths.max()), line_count, reading)
    except pl.exceptions.ComputeError:  # A later row is wider than the first ones.
        widths = _widths(text.decode(), separator)
        grid = _parse(text, separator, int(widths.max()), line_count, reading)

    starts = np.arange(1, grid.height + 1, dtype=np.uint32)
    if grid.height < line_count:
        breaks = grid.select(pl.sum_horizontal(pl.all().str.count_matches("\n", literal=True)))
        starts[1:] += breaks.to_series().cum_sum().to_numpy()[:-1]
    has_tabs = separator != "\t" and b"\t" in text
    if has_quotes or has_tabs or b" " in text or b"\xc2" in text or b"\xe3" in text:
        stripped = pl.all().str.strip_chars()
        grid = grid.select(pl.when(stripped != "").then(stripped))
    if b"'" in text:
        grid = grid.select(pl.all().str.replace(f"^'({FORMULA})", "$1"))
    return grid, Lines(starts), widths


def _parse(text: bytes, separator: str, width: int, rows: int, reading: Reading) -> pl.DataFrame:
    reading.require_shape(0, width)
    reading.require_size(rows * width * 4)
    schema = {str(column): pl.String for column in range(width)}
    return pl.read_csv(
        text, has_header=False, separator=separator, schema=schema, missing_columns="insert"
    )


def _widths(text: str, separator: str) -> Ints:
    # The first lines may end within a quoted cell.
    unquoted = pl.Series([text]).str.replace_all(r'"[^"]*(?:"|$)', "")
    rows = unquoted.str.split("\n").explode()
    return (rows.str.count_matches(separator, literal=True) + 1).to_numpy()


def _mend_quotes(text: bytes, separator: str) -> bytes:
    """Rewrite the cells that break RFC 4180, such as `5" disk` or a space before a quote."""
    mark = f"\\x{ord(separator):02x}"
    cell = rf'(?:{_QUOTED}|[^"{mark}\n]*)'
    if pl.Series([text]).cast(pl.String).str.contains(rf"^{cell}(?:[{mark}\n]{cell})*$")[0]:
        return text

    def mend(match: re.Match[bytes]) -> bytes:
        return match[1] or b'"%b"' % match[2].replace(b'"', b'""')

    # Most writers of tabs quote nothing, so a line's stray quote must not swallow the next line.
    inner = r'[^"\t\n]' if separator == "\t" else '[^"]'
    padded = rf' *+("(?:{inner}++|"")*+") *+(?![^{mark}\n])'
    stray = rf'([^"{mark}\n]*+"[^{mark}\n]*+)'
    return re.sub(rf"(?<![^{mark}\n])(?:{padded}|{stray})".encode(), mend, text)


def _settle_commas(cells: pl.Series) -> pl.Series:
    """Between semicolons, `1,234` has three decimals."""
    commas = cells.filter(cells.str.contains(",", literal=True))
    if commas.len() and commas.str.contains(AMBIGUOUS_COMMA).all():
        return cells.str.replace(",", ".", literal=True)
    return cells
