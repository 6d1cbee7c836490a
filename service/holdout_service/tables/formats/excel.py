"""Excel workbooks with one table. Sheets of notes beside it are passed over."""

import io
import logging
import re
import zipfile
from dataclasses import replace
from string import digits
from xml.parsers import expat

import fastexcel
import numpy as np
import polars as pl

from holdout_service.messages import Note, refused
from holdout_service.tables.faults import Lines, no_rows, quoted
from holdout_service.tables.formats import delimited
from holdout_service.tables.formats.archives import read_member
from holdout_service.tables.grid import Grid, find_table
from holdout_service.tables.header import DEEPEST_HEADER
from holdout_service.tables.names import fold
from holdout_service.tables.reading import Expected, Reading
from holdout_service.tables.table import Table

_BYTES_PER_CELL = 32

# The reader under fastexcel warns of every chart, and quotes a damaged sheet's text.
logging.getLogger("calamine").setLevel(logging.CRITICAL)


def read(data: bytes | bytearray, reading: Reading) -> Table:
    data = bytes(data)
    _require_size(zipfile.ZipFile(io.BytesIO(data)), reading)
    book = fastexcel.read_excel(data)
    sheets = (
        book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
        for name in book.sheet_names
    )
    visible = (sheet for sheet in sheets if sheet.visible == "visible" and sheet.width)
    texts = {sheet.name: sheet.to_polars() for sheet in visible}
    if not texts:
        raise no_rows()
    name = _sheet_with_table(texts, reading.expected)
    numbers = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="float").to_polars()
    cells = pl.DataFrame(list(map(_with_all_digits, texts[name], numbers)))
    cells = cells.select(pl.all().str.strip_chars().replace("", None))
    grid = Grid(cells, Lines(np.arange(1, cells.height + 1), "row"))
    table = find_table(delimited.split_again(grid, reading) or grid, reading)
    if len(texts) == 1:
        return table
    note = Note("sheet_chosen", f"Only the sheet {quoted([name])} was read.")
    return replace(table, notes=(note, *table.notes))


def _sheet_with_table(sheets: dict[str, pl.DataFrame], expected: Expected) -> str:
    """Pick a sheet by its header, never by its size: another may hold the training rows."""

    def fit(name: str) -> tuple[int, bool, bool]:
        grid = sheets[name]
        rows = [set(filter(None, row)) for row in grid.head(DEEPEST_HEADER).rows()]
        asked = max(len(expected.folded_columns.intersection(map(fold, row))) for row in rows)
        has_header = any(len(row) > 1 and any(map(expected.is_column, row)) for row in rows)
        return asked, has_header, grid.height > 2 and not _is_prose(grid)

    best = max(map(fit, sheets))
    fitting = [name for name in sheets if fit(name) == best]
    if len(fitting) > 1:
        raise refused(
            "several_tables",
            f"The workbook holds several tables: {quoted(fitting)}. Save one as a file of its "
            "own, or hide the other sheets.",
        )
    return fitting[0]


def _is_prose(grid: pl.DataFrame) -> bool:
    cells = pl.concat(grid.head(DEEPEST_HEADER).get_columns()).drop_nulls()
    return cells.str.contains(r"\S \S+ \S").sum() > len(cells) / 3


def _with_all_digits(text: pl.Series, numbers: pl.Series) -> pl.Series:
    """Mend fastexcel's text, which has nine decimals at most, and gives a date its midnight."""
    is_rounded = (text.cast(pl.Float64, strict=False) != numbers).fill_null(False)
    dated = text.str.replace(r"^(\d{4}-\d\d-\d\d) 00:00:00$", "$1")
    return numbers.cast(pl.String).zip_with(is_rounded, dated)


def _require_size(archive: zipfile.ZipFile, reading: Reading) -> None:
    """Refuse a workbook that would load too large. A sheet loads as a full rectangle."""
    size = sum(member.file_size for member in archive.infolist())
    reading.require_size(size)
    shared = [m for m in archive.infolist() if m.filename.lower().endswith("sharedstrings.xml")]
    texts = b"".join(read_member(archive, member, reading) for member in shared)
    lengths = np.array(list(map(len, re.split(rb"<(?:\w+:)?si[ >/]", texts)[1:])) or [0])
    for member in archive.infolist():
        xml = read_member(archive, member, reading)
        if b"sheetData" in xml:
            extent = _Extent(xml)
            rows, columns = extent.rows, extent.columns
            # The test set bounds only the table that is read: a sheet may hold training rows.
            reading.limits.require("max_rows", rows - 1, "rows in a file")
            reading.require_shape(0, columns)
            size += rows * columns * _BYTES_PER_CELL
            # One long text, stored once, may stand in every cell.
            if size + rows * columns * int(lengths.max()) > reading.negligible_bytes:
                used = re.findall(rb"""\st=["']s["'][^<>]*>\s*<(?:\w+:)?v>(\d{1,9})<""", xml)
                size += int(lengths.take(np.array(list(map(int, used)), int), mode="clip").sum())
            reading.require_size(size)


class _Extent:
    """How far a worksheet's filled cells reach, found without loading them.

    A row or a cell may leave out its place, and then follows the one before it.

    >>> sheet = _Extent(b'<a><row r="7"><c r="B7"/><c><v>1</v></c></row><row><c/></row></a>')
    >>> sheet.rows, sheet.columns
    (7, 3)
    """

    def __init__(self, xml: bytes) -> None:
        self.rows = self.columns = 0
        self._row, self._column, self._row_of_cell = 1, 0, 0
        parser = expat.ParserCreate()
        parser.StartElementHandler, parser.EndElementHandler = self._start, self._end
        parser.Parse(xml, True)

    def _start(self, name: str, attributes: dict[str, str]) -> None:
        tag = name.rpartition(":")[2]
        if tag == "row":
            self._row = int(attributes.get("r", self._row))
        elif tag == "c" and (place := attributes.get("r")):
            letters = place.rstrip(digits)
            self._row_of_cell, self._column = int(place[len(letters) :]), _column_number(letters)
        elif tag == "c":
            self._row_of_cell, self._column = self._row, self._column + 1
        elif tag in ("v", "is"):
            self.rows = max(self.rows, self._row_of_cell)
            self.columns = max(self.columns, self._column)

    def _end(self, name: str) -> None:
        if name == "row" or name.endswith(":row"):
            self._row, self._column = self._row + 1, 0


def _column_number(letters: str) -> int:
    number = 0
    for letter in letters.upper()[:8]:
        number = number * 26 + ord(letter) - ord("A") + 1
    return number
