"""Tables as the files that the vault serves."""

import io
from typing import Literal

import polars as pl

from holdout.protocol.spreadsheets import FORMULA
from holdout_service.splits.stacks import changed
from holdout_service.tables.cells.values import as_text

_MOST_SLICES, _SLICE_BYTES = 16, 2**21


def write_table(frame: pl.DataFrame, file_format: Literal["csv", "parquet"]) -> bytes:
    """`frame` as a file. CSV is UTF-8 with one header row, and nested cells as JSON.

    In CSV, a cell that a spreadsheet would run gets a leading apostrophe, which reading removes.

    >>> write_table(pl.DataFrame({"id": ["=1+1"], "tags": [["a", "b"]]}), "csv").decode()
    'id,tags\\n\\'=1+1,"[""a"",""b""]"\\n'
    """
    file = io.BytesIO()
    if file_format == "parquet":
        frame.write_parquet(file, compression_level=1)
    else:
        header = _inert(pl.Series(frame.columns, dtype=pl.String)).to_list()
        # In slices, since cells take several times their size while they become text.
        slices = min(_MOST_SLICES, 1 + int(frame.estimated_size()) // _SLICE_BYTES)
        step = 1 + frame.height // slices
        for start in range(0, max(frame.height, 1), step):
            flat = pl.DataFrame(changed(frame.slice(start, step), _flat))
            flat.columns = header
            flat.write_csv(file, include_header=start == 0)
    return file.getvalue()


def _flat(cells: pl.Series) -> pl.Series:
    if cells.dtype.is_numeric() or cells.dtype in (pl.Boolean, pl.Date, pl.Datetime, pl.Time):
        return cells
    return _inert(cells.bin.encode("base64") if cells.dtype == pl.Binary else as_text(cells))


def _inert(cells: pl.Series) -> pl.Series:
    if not cells.str.contains(f"^({FORMULA})").any():
        return cells
    return cells.str.replace(f"^({FORMULA})", "'$1")
