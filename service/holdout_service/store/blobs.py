"""Encrypted blobs. Each chunk is bound to (blob, index, last), so none can be swapped or cut.

A blob is stored under a random id, and is found by a name that it is given afterwards. So a large
one can be written before its writer takes a lock.
"""

import hmac
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta

import numpy as np
from sqlalchemy import delete, func, insert, select, update
from sqlalchemy.exc import SQLAlchemyError
from sqlalchemy.orm import Session

from holdout_service.store.cipher import Cipher, damaged
from holdout_service.store.database import Database
from holdout_service.store.keys import fingerprint
from holdout_service.store.schema import Blob, BlobChunk

CHUNK_BYTES = 4 * 2**20
_ABANDONED_AFTER = timedelta(days=1)

Pieces = Iterable[bytes | memoryview]


def write_blob(session: Session, key: bytes, name: str, pieces: Pieces) -> str:
    """Store a named blob in the caller's transaction, and return its id."""
    blob_id = secrets.token_hex(16)
    for index, sealed in enumerate(_encrypted_chunks(key, blob_id, pieces)):
        _add_chunk(session, blob_id, index, sealed)
    name_blob(session, key, blob_id, name)
    return blob_id


@contextmanager
def draft_blob(database: Database, key: bytes, pieces: Pieces) -> Iterator[str]:
    """Give the id of a stored blob, which is deleted again unless the block names it.

    Each chunk is a transaction of its own, since on SQLite all other requests wait for one.
    """
    blob_id = secrets.token_hex(16)
    try:
        for index, sealed in enumerate(_encrypted_chunks(key, blob_id, pieces)):
            with database.write() as session:
                _add_chunk(session, blob_id, index, sealed)
        yield blob_id
    finally:
        # A failure here must not cost the caller a committed answer. A later call makes up for it.
        with suppress(SQLAlchemyError):
            _delete_drafts(database, blob_id)


def name_blob(session: Session, key: bytes, blob_id: str, name: str) -> None:
    naming = update(Blob).values(name=name, name_tag=_name_tag(key, blob_id, name))
    session.execute(naming.where(Blob.id == blob_id).returning(Blob.id)).one()


def find_blob(session: Session, key: bytes, name: str) -> str:
    """Return the id of the blob with this name."""
    found = session.execute(select(Blob.id, Blob.name_tag).where(Blob.name == name)).first()
    if not found or not hmac.compare_digest(found.name_tag or b"", _name_tag(key, found.id, name)):
        raise damaged()
    blob_id: str = found.id
    return blob_id


def read_blob(session: Session, key: bytes, name: str) -> memoryview:
    blob_id = find_blob(session, key, name)
    of_blob = BlobChunk.blob_id == blob_id
    sizes = select(func.count(), func.sum(func.length(BlobChunk.sealed))).where(of_blob)
    chunks, sealed_bytes = session.execute(sizes).one()
    if not chunks:
        raise damaged()
    # numpy neither clears the memory nor, where it can have huge pages, faults it in bit by bit.
    plain, size = np.empty(sealed_bytes, np.uint8).data, 0
    # A query per chunk, or the driver would hold a second copy of the whole blob.
    for index in range(chunks):
        sealed = session.scalar(select(BlobChunk.sealed).where(of_blob, BlobChunk.index == index))
        context = _chunk_context(blob_id, index, is_last=index == chunks - 1)
        size += Cipher(key).decrypt_into(sealed or b"", context, plain[size:])
    return plain[:size].toreadonly()


def _name_tag(key: bytes, blob_id: str, name: str) -> bytes:
    return fingerprint(key, "name", blob_id, name)


def _chunk_context(blob_id: str, index: int, *, is_last: bool) -> str:
    return f"{blob_id}/{index}/{'last' if is_last else 'more'}"


def _encrypted_chunks(key: bytes, blob_id: str, pieces: Pieces) -> Iterator[bytes]:
    """Yield full chunks and then the last one, which may be short."""
    cipher, chunk, index = Cipher(key), bytearray(), 0
    for piece in pieces:
        rest = memoryview(piece).cast("B") if len(piece) else memoryview(b"")
        while rest:
            if len(chunk) == CHUNK_BYTES:
                yield cipher.encrypt(
                    memoryview(chunk), _chunk_context(blob_id, index, is_last=False)
                )
                chunk, index = bytearray(), index + 1
            room = CHUNK_BYTES - len(chunk)
            chunk += rest[:room]
            rest = rest[room:]
    yield cipher.encrypt(memoryview(chunk), _chunk_context(blob_id, index, is_last=True))


def _add_chunk(session: Session, blob_id: str, index: int, sealed: bytes) -> None:
    if index == 0:
        session.execute(insert(Blob), {"id": blob_id, "created_at": datetime.now(UTC)})
    session.execute(insert(BlobChunk), {"blob_id": blob_id, "index": index, "sealed": sealed})


def _delete_drafts(database: Database, own_id: str) -> None:
    """Delete the caller's own draft, and any that a crash left behind."""
    is_abandoned = Blob.created_at < datetime.now(UTC) - _ABANDONED_AFTER
    is_unwanted = Blob.name.is_(None) & ((Blob.id == own_id) | is_abandoned)
    unwanted = select(Blob.id).where(is_unwanted).order_by(Blob.id)
    with database.read() as session:
        if session.scalar(unwanted) is None:
            return
    with database.write() as session:
        # Locked, since a commit that names one may still be on its way.
        drafts = session.scalars(unwanted.with_for_update()).all()
        session.execute(delete(BlobChunk).where(BlobChunk.blob_id.in_(drafts)))
        session.execute(delete(Blob).where(Blob.id.in_(drafts)))
