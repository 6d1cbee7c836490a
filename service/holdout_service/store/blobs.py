"""Encrypted blobs. Each chunk is bound to (blob, index, last), so none can be swapped or cut."""

from collections.abc import Iterable, Iterator

import numpy as np
from sqlalchemy import func, insert, select
from sqlalchemy.orm import Session

from holdout_service.store.keys import damaged, decrypt_into, encrypt
from holdout_service.store.schema import BlobChunk

CHUNK_BYTES = 4 * 2**20

Pieces = Iterable[bytes | memoryview]


def _place(blob: str, index: int, last: bool) -> str:
    return f"{blob}/{index}/{'last' if last else 'more'}"


def _chunks(pieces: Pieces) -> Iterator[tuple[bytearray, bool]]:
    """Full chunks, then the last one, which may be short."""
    chunk = bytearray()
    for piece in pieces:
        rest = memoryview(piece).cast("B") if len(piece) else memoryview(b"")
        while rest:
            if len(chunk) == CHUNK_BYTES:
                yield chunk, False
                chunk = bytearray()
            room = CHUNK_BYTES - len(chunk)
            chunk += rest[:room]
            rest = rest[room:]
    yield chunk, True


def write_blob(session: Session, key: bytes, blob: str, pieces: Pieces) -> None:
    for index, (chunk, last) in enumerate(_chunks(pieces)):
        sealed = encrypt(key, memoryview(chunk), _place(blob, index, last))
        session.execute(insert(BlobChunk), {"blob": blob, "index": index, "sealed": sealed})


def read_blob(session: Session, key: bytes, blob: str) -> memoryview:
    of_blob = BlobChunk.blob == blob
    sizes = select(func.count(), func.sum(func.length(BlobChunk.sealed))).where(of_blob)
    chunks, sealed_bytes = session.execute(sizes).one()
    if not chunks:
        raise damaged()
    # numpy neither clears the memory nor, where it can have huge pages, faults it in bit by bit.
    plain, size = np.empty(sealed_bytes, np.uint8).data, 0
    # A query per chunk, or the driver would hold a second copy of the whole blob.
    for index in range(chunks):
        sealed = session.scalar(select(BlobChunk.sealed).where(of_blob, BlobChunk.index == index))
        place = _place(blob, index, index == chunks - 1)
        size += decrypt_into(key, sealed or b"", place, plain[size:])
    return plain[:size].toreadonly()
