"""Vorbis and Opus in Ogg's pages, without their comments."""

import struct
import zlib
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

from holdout.protocol.media.faults import BROKEN, Unreadable

# By the start of the first packet: the suffix, the number of header packets, and an empty second.
_CODECS = {
    b"\x01vorbis": (".ogg", 3, b"\x03vorbis" + bytes(8) + b"\x01"),
    b"OpusHea": (".opus", 2, b"OpusTags" + bytes(8)),
}
_HEADER = struct.Struct("<5sBqIIIB")
_CAPTURE = b"OggS\0"
_CONTINUED, _FIRST = 1, 2
_FULL = 255  # bytes in a segment that does not end its packet, and segments in a page
_MIRRORED = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))


class _Page(NamedTuple):
    flags: int
    position: int
    sizes: bytes  # of its segments
    body: bytes


def clean(data: bytes) -> tuple[bytes, str]:
    pages = _read(data)
    first = next(pages)
    suffix, count, no_comments = _CODECS[first.body[:7]]
    packets = [bytearray()]
    while len(packets) < count:
        page, at, used = next(pages), 0, 0
        while len(packets) < count and used < len(page.sizes):
            size = page.sizes[used]
            packets[-1] += page.body[at : at + size]
            at, used = at + size, used + 1
            if size < _FULL:
                packets.append(bytearray())
    headers = _paged([no_comments, *map(bytes, packets[1:-1])])
    # Some encoders start the audio on the headers' last page.
    rest = _Page(page.flags & ~_CONTINUED, page.position, page.sizes[used:], page.body[at:])
    kept = chain([first], headers, [rest] if rest.sizes else [], pages)
    return b"".join(_written(each, number) for number, each in enumerate(kept)), suffix


def _read(data: bytes) -> Iterator[_Page]:
    at = 0
    while at < len(data):
        capture, flags, position, _, _, _, count = _HEADER.unpack_from(data, at)
        if capture == _CAPTURE and at and flags & _FIRST:
            raise Unreadable("holds several streams")
        start = at + _HEADER.size + count
        sizes = data[start - count : start]
        at = start + sum(sizes)
        if capture != _CAPTURE or at > len(data):
            raise Unreadable(BROKEN)
        yield _Page(flags, position, sizes, data[start:at])


def _paged(packets: list[bytes]) -> Iterator[_Page]:
    sizes = b"".join(bytes([_FULL] * (len(p) // _FULL) + [len(p) % _FULL]) for p in packets)
    body, at = b"".join(packets), 0
    for start in range(0, len(sizes), _FULL):
        own = sizes[start : start + _FULL]
        flags = _CONTINUED if start and sizes[start - 1] == _FULL else 0
        yield _Page(flags, 0 if min(own) < _FULL else -1, own, body[at : at + sum(own)])
        at += sum(own)


def _written(page: _Page, number: int) -> bytes:
    # The serial number is 0, since encoders make it from the time, or count their files with it.
    fields, rest = (_CAPTURE, page.flags, page.position, 0, number), page.sizes + page.body
    # Ogg's checksum is zlib's with every bit mirrored, and without its inversions.
    mirrored = (_HEADER.pack(*fields, 0, len(page.sizes)) + rest).translate(_MIRRORED)
    checksum = int(f"{zlib.crc32(mirrored, 0xFFFFFFFF) ^ 0xFFFFFFFF:032b}"[::-1], 2)
    return _HEADER.pack(*fields, checksum, len(page.sizes)) + rest
