"""NIfTI volumes without their free text and extensions, and without the gzip that names them."""

import gzip
import io
import math
import struct
from collections.abc import Callable
from typing import Any, NamedTuple

from holdout.protocol.media.faults import BROKEN, Unreadable, decoding

SUFFIX = ".nii"
MOST_BYTES = 2**30


class _Header(NamedTuple):
    """Where a version keeps its fields, each as an offset and a `struct` format."""

    magic: tuple[int, bytes]
    dimensions: tuple[int, str]
    bits: tuple[int, str]
    start: tuple[int, str]
    texts: tuple[tuple[int, int], ...]


_BY_SIZE = {
    348: _Header(
        (344, b"n+1\0"), (40, "8h"), (72, "h"), (108, "f"), ((4, 32), (148, 252), (328, 344))
    ),
    540: _Header(
        (4, b"n+2\0"), (16, "8q"), (14, "h"), (168, "q"), ((240, 344), (508, 524), (525, 540))
    ),
}


def clean(data: bytes, admit: Callable[[int], None]) -> tuple[bytes, str] | None:
    """Return None unless it is NIfTI. `admit` hears its size in pixels of four bytes."""
    file = gzip.open(io.BytesIO(data)) if data.startswith(b"\x1f\x8b") else io.BytesIO(data)  # noqa: SIM115
    with decoding():
        head = file.read(max(_BY_SIZE))
    size = next((n for n, at in _BY_SIZE.items() if head.startswith(at.magic[1], at.magic[0])), 0)
    if not size:
        return None
    fields, header = _BY_SIZE[size], bytearray(head[:size])
    order = "<" if int.from_bytes(head[:4], "little") == size else ">"

    def read(field: tuple[int, str]) -> tuple[Any, ...]:
        return struct.unpack_from(order + field[1], header, field[0])

    with decoding():
        count, *sides = read(fields.dimensions)
        length = math.prod(sides[:count]) * read(fields.bits)[0] // 8
        start = max(int(read(fields.start)[0]), size + 4)
    if start + length > MOST_BYTES:
        raise Unreadable(f"would unpack to over {MOST_BYTES:,} bytes")
    admit(length // 4)
    with decoding():
        file.seek(start)
        voxels = file.read(max(length, 0))
    if not voxels or len(voxels) < length:
        raise Unreadable(BROKEN)
    for first, last in fields.texts:
        header[first:last] = bytes(last - first)
    struct.pack_into(order + fields.start[1], header, fields.start[0], size + 4)
    return b"".join([header, bytes(4), voxels]), SUFFIX
