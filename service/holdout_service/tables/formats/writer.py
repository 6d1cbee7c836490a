"""Tables as the files that the vault serves."""

import io
from typing import Literal

import polars as pl

from holdout.protocol.spreadsheets import FORMULA
from holdout_service.splits.stacks import changed
from holdout_service.tables.cells.values import as_text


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
        flat = pl.DataFrame(changed(frame, _flat))
        flat.columns = _inert(pl.Series(frame.columns, dtype=pl.String)).to_list()
        flat.write_csv(file)
    return file.getvalue()


def _flat(cells: pl.Series) -> pl.Series:
    if cells.dtype.is_numeric() or cells.dtype in (pl.Boolean, pl.Date, pl.Datetime, pl.Time):
        return cells
    return _inert(cells.bin.encode("base64") if cells.dtype == pl.Binary else as_text(cells))


def _inert(cells: pl.Series) -> pl.Series:
    if not cells.str.contains(f"^({FORMULA})").any():
        return cells
    return cells.str.replace(f"^({FORMULA})", "'$1")
