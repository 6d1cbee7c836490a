"""A short way through large files of scores, as programs write them. It changes no result.

Other CSV is parsed as text first, which for scores takes twice the memory and half as long again.
"""

import re

import numpy as np
import polars as pl

from holdout_service.tables.dialect import Dialect
from holdout_service.tables.faults import Lines
from holdout_service.tables.formats.text import first_lines
from holdout_service.tables.memory import PER_TEXT_CELL, reserve_parsing
from holdout_service.tables.reading import Reading, ValueType
from holdout_service.tables.table import Table, with_header

LEAST_BYTES = 2**20
_WITH_SCORES = (ValueType.CLASS, ValueType.SET, ValueType.NUMBER)
_FRACTION = re.compile(r"-?\d+\.\d*[1-9]\d*(?:[eE][+-]?\d+)?")
_SAMPLED_ROWS = 5
_LONGEST_HEADER = 2**20
_BLOCK_BYTES = 2**17


def read(data: bytes | bytearray, reading: Reading) -> Table | None:
    """Read a header that names the ids, and a full row for each id. None for any other file."""
    expected = reading.expected
    if (
        len(data) < LEAST_BYTES
        or not (expected.are_predictions and expected.ids and expected.rows)
        or expected.value_type not in _WITH_SCORES
        or any("." in name for name in expected.classes)  # As a number, 1.10 would be 1.1.
        or reading.dialect != Dialect()
        or not isinstance(data, bytes)
        or data.find(b"\n", 0, _LONGEST_HEADER) < 0  # The usual reader checks its limits first.
        or _count_plain_lines(data) != expected.rows + 1
    ):
        return None
    header, *rows = (line.split(",") for line in first_lines(data)[: 1 + _SAMPLED_ROWS] if line)
    is_even = {len(row) for row in rows} == {len(header)}
    if data[0] in b"[{" or not is_even or not set(expected.ids) <= set(header):
        return None
    reading.require_shape(expected.rows, len(header))
    schema = {
        str(place): pl.Float64
        if name and name not in expected.ids and any(map(_FRACTION.fullmatch, cells))
        else pl.String
        for place, (name, *cells) in enumerate(zip(header, *rows, strict=True))
    }
    # A row of units, a second header or a ruled line shows by not being numbers.
    if pl.Float64 not in schema.values():
        return None
    reserve_parsing(expected.rows * len(header), PER_TEXT_CELL)
    try:
        frame = pl.read_csv(data, has_header=False, skip_rows=1, schema=schema, quote_char=None)
    except pl.exceptions.PolarsError:
        return None
    if frame.height != expected.rows or any(frame.null_count().row(0)):
        return None
    lines = Lines(np.arange(2, frame.height + 2, dtype=np.uint32))
    return with_header(Table(frame, lines, has_nulls=False), header)


def _count_plain_lines(data: bytes) -> int | None:
    """Count the lines, unless there is a space, a quote, a `#`, a control or anything but ASCII."""
    signed, ends = np.frombuffer(data, np.int8), 0
    for start in range(0, len(data), _BLOCK_BYTES):
        block = signed[start : start + _BLOCK_BYTES]
        count = int(np.count_nonzero(block == ord("\n")))
        if np.count_nonzero(block <= ord("'")) > count:
            return None
        ends += count
    return ends + (not data.endswith(b"\n"))
