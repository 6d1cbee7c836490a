"""Encrypted blobs. Each chunk is bound to (blob, index, last), so none can be swapped or cut."""

import io
from collections.abc import Iterable, Iterator

from sqlalchemy import func, insert, select
from sqlalchemy.orm import Session

from holdout_service.store.keys import damaged, decrypt, encrypt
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


def read_blob(session: Session, key: bytes, blob: str) -> bytes:
    of_blob = BlobChunk.blob == blob
    last = session.scalar(select(func.max(BlobChunk.index)).where(of_blob))
    if last is None:
        raise damaged()
    plain = io.BytesIO()
    # A query per chunk, or the driver would hold a second copy of the whole blob.
    for index in range(last + 1):
        sealed = session.scalar(select(BlobChunk.sealed).where(of_blob, BlobChunk.index == index))
        plain.write(decrypt(key, sealed or b"", _place(blob, index, index == last)))
    return plain.getvalue()
