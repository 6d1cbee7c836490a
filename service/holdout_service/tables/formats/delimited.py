"""CSV with any common separator. polars parses it, once its quoting is that of RFC 4180."""

import re

import numpy as np
import polars as pl

from holdout.protocol.options import Option
from holdout.protocol.spreadsheets import FORMULA
from holdout_service.tables import names
from holdout_service.tables.arrays import Ints
from holdout_service.tables.cells.values import is_empty
from holdout_service.tables.decimals import infer_decimal_mark
from holdout_service.tables.dialect import MARKS
from holdout_service.tables.faults import Lines
from holdout_service.tables.formats.scanning import count_byte, has_byte
from holdout_service.tables.formats.separators import SEPARATORS, find_separator
from holdout_service.tables.formats.text import count_lines, first_lines
from holdout_service.tables.grid import Grid, find_table
from holdout_service.tables.memory import PER_OBJECT, PER_TEXT_CELL, reserve_parsing
from holdout_service.tables.reading import Reading, ValueType
from holdout_service.tables.table import Table, require_short_names

QUOTINGS = (
    Option("quoting", "none", "if the quotes are part of the texts"),
    Option("quoting", "csv", "if they enclose cells"),
)
_NUMBERED = rb"(?m)^ *(?:(\d++)[.)]|([^\s:]++):) "  # as in a typed list
_DECLARED = re.compile(rb'"?sep=([ -~\t])"?[,;]*(?=\n)', re.IGNORECASE)
_STARTS_OF_SPACES = b" \xc2\xe2\xe3"  # in UTF-8
_QUOTED = r'"(?:[^"]|"")*"'


def read(text: bytes, reading: Reading) -> Table:
    if declared := _DECLARED.match(text[:100]):
        text = text[declared.end() :]
    _require_short_header(text, reading)
    if stated := reading.dialect.separator:
        separator = MARKS[stated]
    else:
        separator = declared[1].decode() if declared else find_separator(first_lines(text), reading)
    if has_byte(text, b"\r"):
        reserve_parsing(count_lines(text, reading), PER_OBJECT)
        text = b"\n".join(_split_at_returns(line, separator) for line in text.split(b"\n"))
    if separator == " ":
        reserve_parsing(count_lines(text, reading) + count_byte(text, b" "), PER_OBJECT)
        text, separator = _spaces_as_tabs(text), "\t"

    grid, has_quotes = read_grid(text, separator, reading), has_byte(text, b'"')
    if has_quotes and (split := split_again(grid, reading)):
        return find_table(split, reading)
    table = find_table(grid, reading)
    if reading.dialect.decimal or (separator == "," and not has_quotes):
        return table
    return infer_decimal_mark(table, separator, reading.expected)


def _require_short_header(text: bytes, reading: Reading) -> None:
    """Refuse a long name before anything is parsed, if an expected one stands beside it."""
    line = text[: 5 * names.LONGEST].partition(b"\n")[0].decode(errors="ignore")
    if len(line) > names.LONGEST and reading.dialect.header_rows != 0:
        cells = re.split(f"[{SEPARATORS}]", line)
        if set(cells).intersection(reading.expected.columns):
            require_short_names(cells)


def _split_at_returns(line: bytes, separator: str) -> bytes:
    """End a row at each lone carriage return that has a whole row on either side."""
    counts = {part.count(separator.encode()) for part in line.split(b"\r")}
    return line.replace(b"\r", b"\n") if len(counts) == 1 else line


def _spaces_as_tabs(text: bytes) -> bytes:
    """Put one tab between cells that are aligned with spaces."""
    if all(re.match(_NUMBERED, line.encode()) for line in first_lines(text) if line.strip()):
        text = re.sub(_NUMBERED, rb"\1\2 ", text)
    text = re.sub(rb"(?m)^(# | +)|(?<! ) ++$", b"", text)
    return re.sub(rb'("[^"\n]*")|[ \t]+', lambda match: match[1] or b"\t", text)


def split_again(grid: Grid, reading: Reading) -> Grid | None:
    """Split a grid whose one column holds whole lines of CSV. None for any other grid.

    A spreadsheet saves a file so if it expected another separator.
    """
    expected = reading.expected
    filled = [cells for cells in grid.cells if not is_empty(cells)]
    if len(filled) != 1 or (expected.value_type is ValueType.TEXT and not expected.has_ids):
        return None
    lines = filled[0].drop_nulls()
    for separator in SEPARATORS:
        is_header = any(expected.is_column(name.strip(' "')) for name in lines[0].split(separator))
        if is_header and lines.str.contains(separator, literal=True).all():
            return read_grid(filled[0].fill_null("").str.join("\n")[0].encode(), separator, reading)
    return None


def read_grid(text: bytes, separator: str, reading: Reading) -> Grid:
    line_count = count_lines(text, reading)
    has_quotes = has_byte(text, b'"') and reading.dialect.quoting != "none"
    if has_quotes:
        text = as_valid_csv(text, separator) or _mend_quotes(text, separator)
    widths = _widths("\n".join(first_lines(text)), separator, has_quotes=has_quotes)
    try:
        cells = _parse(text, separator, int(widths.max()), line_count, reading)
    except pl.exceptions.ComputeError:  # A later row is wider than the first ones.
        widths = _widths(text.decode(), separator, has_quotes=has_quotes)
        cells = _parse(text, separator, int(widths.max()), line_count, reading)

    starts = np.arange(1, cells.height + 1, dtype=np.uint32)
    if cells.height < line_count:
        breaks = cells.select(pl.sum_horizontal(pl.all().str.count_matches("\n", literal=True)))
        starts[1:] += breaks.to_series().cum_sum().to_numpy()[:-1]
        _ask_if_quotes_join_rows(text, separator, starts, cells.width, reading)
    cells = _cleaned(cells, text, separator, has_quotes=has_quotes)
    return Grid(cells, Lines(starts), separator, widths)


def _cleaned(cells: pl.DataFrame, text: bytes, separator: str, *, has_quotes: bool) -> pl.DataFrame:
    """Strip spaces and spreadsheets' escapes. A search of `text` spares most files each pass."""
    has_tabs = separator != "\t" and has_byte(text, b"\t")
    if has_quotes or has_tabs or any(has_byte(text, byte) for byte in _STARTS_OF_SPACES):
        stripped = pl.all().str.strip_chars()
        if has_byte(text, b"\xe2"):  # Text from a web page brings spaces that have no width.
            stripped = stripped.str.strip_chars("\u200b\u200e\u200f\u2060")
        cells = cells.select(stripped).select(pl.when(pl.all() != "").then(pl.all()))
    if has_quotes and has_byte(text, b"="):  # how exports keep a spreadsheet from dropping zeros
        cells = cells.select(pl.all().str.replace(r'^="([^"]*)"$', "$1"))
    if has_byte(text, b"'"):
        cells = cells.select(pl.all().str.replace(f"^'({FORMULA})", "$1"))
    return cells


def _parse(text: bytes, separator: str, width: int, rows: int, reading: Reading) -> pl.DataFrame:
    reading.require_shape(0, width)
    reading.require_cells(rows * width)
    reserve_parsing(rows * width, PER_TEXT_CELL, "cells")
    schema = {str(column): pl.String for column in range(width)}
    return pl.read_csv(
        text,
        has_header=False,
        separator=separator,
        quote_char=None if reading.dialect.quoting == "none" else '"',
        schema=schema,
        missing_columns="insert",
    )


def _ask_if_quotes_join_rows(
    text: bytes, separator: str, starts: Ints, width: int, reading: Reading
) -> None:
    """Ask if the lines of a quoted cell look like whole rows, as between two stray quotes."""
    rows = reading.expected.rows
    if width == 1 or reading.dialect.quoting or rows in (len(starts), len(starts) - 1):
        return
    widths = _widths(text.removesuffix(b"\n").decode(), separator, has_quotes=False)
    spans: Ints = np.diff(np.append(starts, len(widths) + 1))
    are_whole_rows = widths[np.repeat(spans > 1, spans)] == width
    if are_whole_rows.sum() > 0.9 * len(are_whole_rows):
        reading.ask(
            "ambiguous_quotes",
            "Quotes join several lines into one cell, though each line could be a row.",
            *QUOTINGS,
            lines=starts[spans > 1].tolist(),
        )


def _widths(text: str, separator: str, *, has_quotes: bool) -> Ints:
    """Count the cells of each row."""
    whole = pl.Series([text])
    if has_quotes:  # The first lines may end within a quoted cell.
        whole = whole.str.replace_all(r'"[^"]*(?:"|$)', "")
    rows = whole.str.split("\n").explode()
    return (rows.str.count_matches(separator, literal=True) + 1).to_numpy()


def as_valid_csv(text: bytes, separator: str) -> bytes | None:
    """Return the text as RFC 4180 has it, or None if a quote stands where no writer puts one."""
    mark = f"\\x{ord(separator):02x}"
    cell = rf'(?:{_QUOTED}|[^"{mark}\n]*)'
    # Spark and R's write.table put a backslash before a quote, where others double it.
    for spelling in (text, text.replace(b'\\"', b'""')):
        if pl.Series([spelling]).cast(pl.String).str.contains(rf"^{cell}(?:[{mark}\n]{cell})*$")[0]:
            return spelling
    return None


def _mend_quotes(text: bytes, separator: str) -> bytes:
    """Rewrite the cells that break RFC 4180, such as `5" disk` or a space before a quote."""
    reserve_parsing(count_byte(text, b'"'), PER_OBJECT)
    mark = f"\\x{ord(separator):02x}"

    def mend(match: re.Match[bytes]) -> bytes:
        return match[1] or b'"%b"' % match[2].replace(b'"', b'""')

    # Most writers of tabs quote nothing, so a line's stray quote must not swallow the next line.
    inner = r'[^"\t\n]' if separator == "\t" else '[^"]'
    padded = rf' *+("(?:{inner}++|"")*+") *+(?![^{mark}\n])'
    stray = rf'([^"{mark}\n]*+"[^{mark}\n]*+)'
    return re.sub(rf"(?<![^{mark}\n])(?:{padded}|{stray})".encode(), mend, text)
