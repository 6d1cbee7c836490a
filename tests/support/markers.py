"""A number that is planted in labels, and the ways in which it could be spelt on its way out."""

import base64
import io
import struct

import polars as pl

from tests.support.scenes import numbers

MARKER = 48271.9375  # exact as a float32


def marked_labels(rows):
    """Runs of the marker, since one float32 is so short that random bytes would match it."""
    return [MARKER if row % 50 < 6 else it for row, it in enumerate(numbers(rows, "labels"))]


def _spellings():
    for text in ("48271.9", "48271,9", "4.82719"):
        yield from (text.encode(), text.encode("utf-16-le"))
    packed = [struct.pack(f"{order}d", MARKER) for order in "<>"]
    packed += [struct.pack(f"{order}ff", MARKER, MARKER) for order in "<>"]
    for binary in (*packed, str(MARKER).encode()):
        yield from (binary, binary.hex().encode())
        for shift in range(3):
            yield base64.b64encode(bytes(shift) + binary * 2)[4:-4]


_SPELLINGS = list(_spellings())


def holds_marker(content):
    if content.startswith(b"PAR1"):
        content = pl.read_parquet(io.BytesIO(content)).write_csv().encode()
    return any(spelling in content for spelling in _SPELLINGS)


def tells_marker(response):
    return holds_marker(response.content) or holds_marker(repr(response.headers.raw).encode())
