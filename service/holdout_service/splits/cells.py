"""Comparing cells that were saved, and then read, in different ways."""

import polars as pl


def as_text(values: pl.Series) -> pl.Series:
    """Spell a column of any type as stripped text. An empty cell is null."""
    if isinstance(values.dtype, pl.Struct):
        values = values.struct.json_encode()
    elif values.dtype.is_nested():
        values = values.to_frame("cell").to_struct().struct.json_encode()
    elif values.dtype == pl.Binary:
        values = values.bin.encode("hex")
    elif values.dtype == pl.Duration:
        values = values.dt.to_string()
    return values.cast(pl.String).str.strip_chars().replace("", None)
