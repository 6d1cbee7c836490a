"""The memory that a file takes at its peak. benchmarks/memory.py holds these figures to the truth.

Unpacking and parsing are over before the next file begins, so a request's files share that memory.
Each table then stays until the request ends, with all that is made from it.
"""

import polars as pl

from holdout_service import work

PER_UNPACKED_BYTE = 4
PER_TEXT_CELL = 48
PER_OBJECT = 200  # of Python's: an item in JSON, or a piece of text that is rewritten


def reserve_parsing(count: int, bytes_each: int) -> None:
    work.reserve("parsing", count * bytes_each)


def reserve_table(file: object, frame: pl.DataFrame, *, are_predictions: bool) -> None:
    """Reserve what any use of a table takes. Reading the same `file` again adds nothing."""
    size = int(frame.estimated_size()) + 16 * frame.height * frame.dtypes.count(pl.String())
    per_byte, per_row = (2, 100) if are_predictions else (5, 300)
    work.reserve(id(file), per_byte * size + per_row * frame.height)
