"""A short cut for a large file of scores as a program writes it: they are never held as text."""

import re
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import polars as pl

from holdout_service.tables import names
from holdout_service.tables.asides import SUMMARY
from holdout_service.tables.dialect import Dialect
from holdout_service.tables.faults import Lines
from holdout_service.tables.formats.text import first_lines
from holdout_service.tables.table import Expected, Reading, Table, ValueType

LEAST_BYTES = 2**18

_TYPES = (ValueType.CLASS, ValueType.SET, ValueType.NUMBER)
# Below it are line ends, and the quotes, spaces and comments that the full reader is for.
_FIRST_PLAIN = ord("+")
_FRACTION = re.compile(r"-?\d+\.\d*[1-9]|-?\d(\.\d+)?e-")


def read(
    text: bytes, separator: str, reading: Reading, read_fully: Callable[[bytes], Table]
) -> Table | None:
    """The table, if `read_fully` finds nothing odd in its first lines and all others are alike."""
    expected = reading.expected
    if len(text) < LEAST_BYTES or expected.value_type not in _TYPES or not expected.are_predictions:
        return None
    if reading.dialect != Dialect():
        return None
    head = first_lines(text)[:-1]
    marks_a_line = 1 + text[: text.find(b"\n")].count(b"\t")
    if (
        len(head) < 3
        or separator not in ",\t"
        or _count_marks("\n".join([*head, ""]).encode()) != len(head) * marks_a_line
    ):
        return None
    header, top = head[0].split(separator), read_fully("\n".join(head).encode())
    is_whole = top.frame.columns == header and top.frame.height == len(head) - 1
    if not is_whole or not top.is_header_sure or top.notes or top.doubtful_columns:
        return None
    scores = {cells.name for cells in top.frame if _are_scores(cells, expected)}
    if expected.has_ids and not set(expected.ids) <= set(header):
        scores.discard(header[0])  # It may hold the ids under another name.
    if not scores:
        return None

    lines, odd = divmod(_count_marks(text) + (not text.endswith(b"\n")), marks_a_line)
    rows, limits = lines - 1, reading.limits
    if odd or rows > limits.max_rows or rows * len(header) * 4 > limits.max_unpacked_bytes:
        return None
    schema = {name: pl.Float64 if name in scores else pl.String for name in header}
    try:
        frame = pl.read_csv(text, separator=separator, schema=schema, quote_char=None)
    except pl.exceptions.PolarsError:
        return None
    has_gaps = frame.height != rows or any(frame.null_count().row(0))
    if has_gaps or SUMMARY.fullmatch(str(frame[-1, 0])):
        return None
    return replace(top, frame=frame, lines=Lines(np.arange(2, rows + 2, dtype=np.uint32)))


def _count_marks(text: bytes) -> int:
    """In one pass. As signed bytes, those beyond ASCII are below every plain one too."""
    view, step = np.frombuffer(text, np.int8), 2**18
    blocks = (view[start : start + step] for start in range(0, len(view), step))
    return sum(int(np.count_nonzero(block < _FIRST_PLAIN)) for block in blocks)


def _are_scores(cells: pl.Series, expected: Expected) -> bool:
    """Ids and classes stay text, even those that look like fractions."""
    is_id = names.suggests_id(cells.name) or names.fold(cells.name) in map(names.fold, expected.ids)
    if is_id or expected.has_fractional_classes:
        return False
    return any(_FRACTION.match(cell) for cell in cells.to_list() if cell)
