"""The container of WAV and WebP."""

from collections.abc import Collection

from holdout.protocol.media.faults import BROKEN, Unreadable

# A program that writes into a pipe cannot go back to fill in the size.
_UNKNOWN_SIZES = (0, 0x7FFFF000, 0x7FFFFFFF, 0x80000000, 0xFFFFFFFF)


def read_chunks(data: bytes, wanted: Collection[bytes]) -> list[tuple[bytes, bytes]]:
    chunks, at = [], 12
    while at + 8 <= len(data):
        kind, size = data[at : at + 4], int.from_bytes(data[at + 4 : at + 8], "little")
        if kind == b"data" and size in _UNKNOWN_SIZES:
            size = len(data) - at - 8
        if kind in wanted:
            if at + 8 + size > len(data):
                raise Unreadable(BROKEN)
            chunks.append((kind, data[at + 8 : at + 8 + size]))
        at += 8 + size + size % 2
    return chunks


def write_chunks(form: bytes, chunks: list[tuple[bytes, bytes]]) -> bytes:
    pieces = [form]
    for kind, body in chunks:
        pieces += [kind, len(body).to_bytes(4, "little"), body, bytes(len(body) % 2)]
    return b"".join([b"RIFF", sum(map(len, pieces)).to_bytes(4, "little"), *pieces])
