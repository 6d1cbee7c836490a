"""The memory that a file takes at its peak. benchmarks/memory.py checks these figures.

One file is read at a time, so a request's files share the memory for that. Each table then stays
until the request ends, beside all that is made from it.
"""

import polars as pl

from holdout_service import work
from holdout_service.work import Phase

_PER_UNPACKED_BYTE = 4
PER_TEXT_CELL = 48
_PER_ITEM, _PER_WORD = 120, 60
PER_OBJECT = 200  # of Python's: an item in JSON, or a piece of text that is rewritten
# For each byte and each row of a table: to match and score it, or else to seal, split or search it.
_TO_SCORE, _TO_SEAL = (2, 60), (6, 300)


def reserve_unpacking(size: int) -> None:
    work.reserve("unpacking", size * _PER_UNPACKED_BYTE, Phase.READING)


def reserve_parsing(count: int, bytes_each: int, what: str = "pieces") -> None:
    work.reserve(what, count * bytes_each, Phase.READING)


def reserve_items(column: str, counts: pl.Series) -> None:
    """Reserve a column of lists with these lengths. An item takes far more than its text."""
    work.reserve(("items", column), int(counts.cast(pl.Int64).sum()) * _PER_ITEM)


def reserve_table(file: object, frame: pl.DataFrame, *, is_only_scored: bool) -> None:
    """Reserve a table, and what any use of it takes. Reading the same `file` again adds nothing."""
    size = int(frame.estimated_size())
    views = 16 * frame.height * frame.dtypes.count(pl.String())  # which that leaves out
    per_byte, per_row = _TO_SCORE if is_only_scored else _TO_SEAL
    words = 0 if is_only_scored else sum(map(_count_words, frame))
    work.reserve(id(file), per_byte * size + 2 * views + per_row * frame.height + _PER_WORD * words)
    work.reserve(id(file), size + views, Phase.THROUGHOUT)


def _count_words(cells: pl.Series) -> int:
    """Count them in a column of long texts, which the checks for leaks split up."""
    if cells.dtype != pl.String or cells.estimated_size() < 30 * len(cells):
        return 0
    spaces = pl.first().str.count_matches(" ", literal=True).sum()
    return int(cells.to_frame().lazy().select(spaces).collect(engine="streaming").item())
