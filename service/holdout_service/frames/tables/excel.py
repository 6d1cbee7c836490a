"""Excel workbooks. The sheet with the most cells is the table."""

import io
import re
import zipfile
from dataclasses import replace

import fastexcel
import numpy as np
import polars as pl

from holdout_service.frames.faults import Lines, quoted
from holdout_service.frames.tables.archives import read_member
from holdout_service.frames.tables.grid import find_table
from holdout_service.frames.tables.table import Reading, Table, no_rows
from holdout_service.messages import Note

_BYTES_PER_CELL = 32


def read(data: bytes | bytearray, reading: Reading) -> Table:
    data = bytes(data)
    _require_size(zipfile.ZipFile(io.BytesIO(data)), reading)
    book = fastexcel.read_excel(data)
    sheets = [
        book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
        for name in book.sheet_names
    ]
    filled = [sheet for sheet in sheets if sheet.visible == "visible" and sheet.width]
    if not filled:
        raise no_rows()
    sheet = max(filled, key=lambda sheet: sheet.width * sheet.height)
    numbers = book.load_sheet(sheet.name, header_row=None, skip_rows=0, dtypes="float")
    grid = pl.DataFrame(list(map(_in_full, sheet.to_polars(), numbers.to_polars())))
    grid = grid.select(pl.all().str.strip_chars().replace("", None))
    table = find_table(grid, Lines(np.arange(1, grid.height + 1), "row"), reading)
    if len(filled) == 1:
        return table
    note = Note("sheet_chosen", f"Only the largest sheet, {quoted([sheet.name])}, was read.")
    return replace(table, notes=(note, *table.notes))


def _in_full(text: pl.Series, numbers: pl.Series) -> pl.Series:
    """fastexcel's text has nine decimals at most, and a date's midnight."""
    is_rounded = (text.cast(pl.Float64, strict=False) != numbers).fill_null(False)
    dated = text.str.replace(r"^(\d{4}-\d\d-\d\d) 00:00:00$", "$1")
    return numbers.cast(pl.String).zip_with(is_rounded, dated)


def _require_size(archive: zipfile.ZipFile, reading: Reading) -> None:
    """A sheet is loaded as a full rectangle, however few of its cells are filled."""
    size = sum(member.file_size for member in archive.infolist())
    reading.require_size(size)
    for member in archive.infolist():
        xml = read_member(archive, member, reading)
        if b"sheetData" in xml:
            filled = rb"""\sr=["']%b["'][^>]*(?<!/)>"""
            letters = set(re.findall(filled % rb"([A-Za-z]+)\d+", xml))
            rows = max(map(int, re.findall(filled % rb"[A-Za-z]+(\d+)", xml)), default=0)
            columns = max(map(_column_number, letters), default=0)
            reading.require_shape(rows - 1, columns)
            size += rows * columns * _BYTES_PER_CELL
            reading.require_size(size)


def _column_number(letters: bytes) -> int:
    digits = reversed(letters.upper()[:8])
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(digits))
