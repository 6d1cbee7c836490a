"""Encrypted blobs. Each chunk is bound to (blob, index, last), so none can be swapped or cut.

A blob is stored under a random id, and is found by a name that it is given afterwards. So a large
one can be written before its writer takes a lock.

Every chunk has a row. Its bytes are in that row or, for a large blob, in the bucket. A blob's row
is written before its first object and deleted after its last, so the database knows every orphan.
"""

import hmac
import secrets
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from sqlalchemy import ColumnElement, Connection, bindparam, delete, func, insert, select, update
from sqlalchemy.exc import NoResultFound, SQLAlchemyError
from sqlalchemy.orm import Session

from holdout.protocol import content_hash
from holdout.protocol.codes import Code
from holdout.protocol.leaves import SALT_BYTES
from holdout_service import work
from holdout_service.messages import Refusal
from holdout_service.store.bucket import Bucket, unavailable
from holdout_service.store.cipher import OVERHEAD_BYTES, Cipher, Renewal, damaged
from holdout_service.store.database import Database, release_connection
from holdout_service.store.keys import fingerprint
from holdout_service.store.schema import Blob, BlobChunk

CHUNK_BYTES = content_hash.CHUNK_BYTES
LARGE_BYTES = 256 * 2**10  # Smaller blobs stay in the database, which is quicker for them.
MEMORY_PER_BYTE = 10  # to score or compare what a blob holds

_ABANDONED_AFTER = timedelta(days=1)
_LATE_WRITES_END_AFTER = timedelta(hours=1)
_CHUNKS_A_DELETE = 4

Buffer = bytes | memoryview


@dataclass(frozen=True)
class Place:
    """Where a blob is, and how many of its chunks are stored."""

    id: str
    in_bucket: bool
    chunks: int = 0


# The columns of a `Place`.
PLACE = (
    Blob.id,
    Blob.in_bucket,
    select(func.count()).where(BlobChunk.blob_id == Blob.id).scalar_subquery(),
)


class BlobStore:
    """No method holds a connection or a lock while it waits for the bucket.

    Each chunk is a transaction of its own, since on SQLite all other requests wait for one.
    """

    def __init__(self, database: Database, bucket: Bucket | None = None) -> None:
        self._database, self.bucket = database, bucket
        self._bucket_for_files = bucket and bucket.for_files()

    def create(self, session: Session, size: int) -> Place:
        """Add a blob that has no name and no chunks yet, in the caller's transaction."""
        blob = Place(secrets.token_hex(16), self.bucket is not None and size >= LARGE_BYTES)
        row = {"id": blob.id, "created_at": datetime.now(UTC), "in_bucket": blob.in_bucket}
        session.execute(insert(Blob), row)
        return blob

    @contextmanager
    def draft(
        self, key: bytes, pieces: Iterable[Buffer], chunk_bytes: int | None = None
    ) -> Iterator[str]:
        """Give the id of a stored blob, which is deleted again unless the block names it.

        Pieces that come as a stream count as large, and are taken with no connection held.
        """
        size = LARGE_BYTES
        if isinstance(pieces, Sequence):
            size = sum(memoryview(piece).nbytes for piece in pieces)
        chunks = enumerate(_chunks_of(pieces, chunk_bytes or CHUNK_BYTES))
        with self._database.write() as session:
            blob = self.create(session, size)
            if size < LARGE_BYTES and not blob.in_bucket:  # One commit is enough for most blobs.
                for index, (chunk, is_last) in chunks:
                    _add_row(session, blob.id, index, _seal(key, blob.id, index, chunk, is_last))
        try:
            for index, (chunk, is_last) in chunks:
                self._put(self.bucket, blob, index, _seal(key, blob.id, index, chunk, is_last))
            yield blob.id
        finally:
            # A failure here must not cost the caller a committed answer. The sweep makes up for it.
            with suppress(SQLAlchemyError, Refusal):
                if self._discard_drafts(Blob.id == blob.id):
                    self.erase(blob)

    def put_chunk(
        self, key: bytes, blob: Place, index: int, chunk: Buffer, *, is_last: bool
    ) -> None:
        """Store a file's next chunk. Writers may race only with the same bytes, so either wins."""
        self._put(self._bucket_for_files, blob, index, _seal(key, blob.id, index, chunk, is_last))

    def _put(self, bucket: Bucket | None, blob: Place, index: int, sealed: bytes) -> None:
        if blob.in_bucket:
            _required(bucket).put(blob.id, index, sealed)
        with self._database.write() as session:
            if not session.scalar(select(Blob.id).where(_is_kept(blob.id)).with_for_update()):
                raise _deleted_meanwhile()
            if session.scalar(select(BlobChunk.index).where(_at(blob.id, index))) is None:
                _add_row(session, blob.id, index, b"" if blob.in_bucket else sealed)

    def get_chunk(self, key: bytes, blob: Place, index: int, *, is_last: bool) -> bytes:
        try:
            with self._database.read() as session:
                sealed = _sealed(session, self._bucket_for_files, blob, index)
            return Cipher(key).decrypt(sealed, _context(blob.id, index, is_last))
        except Refusal:
            if self.is_kept(blob.id):
                raise
            raise _deleted_meanwhile() from None

    def read(
        self,
        session: Session,
        key: bytes,
        name: str,
        purpose: str = "",
        memory_per_byte: int = MEMORY_PER_BYTE,
    ) -> memoryview:
        """Return a whole blob. For one in the bucket, `session` must hold no lock.

        Blobs that are read in turn for one `purpose` share the memory that is reserved for it.
        """
        blob = find_blob(session, key, name)
        if not blob.chunks:
            raise damaged()
        if blob.in_bucket:
            release_connection(session)
        import numpy as np  # Not before the server has started.

        # numpy neither clears the memory nor, given huge pages, faults it in bit by bit.
        cipher, size, plain = Cipher(key), 0, memoryview(b"")
        for index in range(blob.chunks):
            sealed = _sealed(session, self.bucket, blob, index)
            if index == 0:  # No later chunk is longer.
                most = len(sealed) * blob.chunks
                work.reserve(purpose or name, work.coarse(most) * memory_per_byte)
                plain = np.empty(most, np.uint8).data
            context = _context(blob.id, index, index == blob.chunks - 1)
            size += cipher.decrypt_into(sealed, context, plain[size:])
        return plain[:size].toreadonly()

    def renew(self, blob: Place, renewal: Renewal) -> None:
        """Encrypt a blob's chunks anew, each in its place. Nobody else may be using it."""
        for index in range(blob.chunks):
            try:
                with self._database.read() as session:
                    sealed = _sealed(session, self._bucket_for_files, blob, index)
            except Refusal as refusal:
                if refusal.code is not Code.DAMAGED:
                    raise
                renewal.damaged += 1
                continue
            sealed = renewal(sealed, _context(blob.id, index, index == blob.chunks - 1))
            if blob.in_bucket:
                _required(self._bucket_for_files).put(blob.id, index, sealed)
            else:
                with self._database.write() as session:
                    session.execute(
                        update(BlobChunk).where(_at(blob.id, index)).values(sealed=sealed)
                    )

    def erase(self, blob: Place) -> None:
        """Delete what a discarded blob holds. The sweep finishes the job if this fails."""
        if blob.in_bucket:
            _required(self.bucket).delete(blob.id)
        of_blob = BlobChunk.blob_id == blob.id
        some = select(BlobChunk.index).where(of_blob)
        some = some if blob.in_bucket else some.limit(_CHUNKS_A_DELETE)
        deleting = delete(BlobChunk).where(of_blob, BlobChunk.index.in_(some))
        # An object that was on its way may yet arrive, so the sweep keeps looking for a while.
        is_settled = ~Blob.in_bucket | (
            Blob.discarded_at < datetime.now(UTC) - _LATE_WRITES_END_AFTER
        )
        while True:
            with self._database.write() as session:
                session.execute(deleting)
                if session.scalar(some.limit(1)) is None:
                    session.execute(delete(Blob).where(Blob.id == blob.id, is_settled))
                    return

    def sweep(self) -> None:
        """Delete the drafts that a crash left behind, and all that remains of discarded blobs."""
        self._discard_drafts(Blob.created_at < datetime.now(UTC) - _ABANDONED_AFTER)
        discarded = select(Blob.id, Blob.in_bucket).order_by(Blob.in_bucket)
        discarded = discarded.where(Blob.name.is_(None), Blob.discarded_at.is_not(None))
        with self._database.read() as session:
            rows = session.execute(discarded).all()
        for row in rows:
            self.erase(Place(*row))

    def is_kept(self, blob_id: str) -> bool:
        with self._database.read() as session:
            return session.scalar(select(Blob.id).where(_is_kept(blob_id))) is not None

    def _discard_drafts(self, condition: ColumnElement[bool]) -> bool:
        is_draft = Blob.name.is_(None) & Blob.discarded_at.is_(None) & condition
        with self._database.read() as session:
            if session.scalar(select(Blob.id).where(is_draft).limit(1)) is None:
                return False
        with self._database.write() as session:
            # Asked again, since a commit that names one may still have been on its way.
            discarding = update(Blob).where(is_draft).values(discarded_at=datetime.now(UTC))
            return bool(session.scalars(discarding.returning(Blob.id)).all())


def name_blob(session: Session, key: bytes, blob_id: str, name: str) -> None:
    name_blobs(session, key, {blob_id: name})


def name_blobs(session: Session, key: bytes, names: Mapping[str, str]) -> None:
    """Give each blob, by its id, its name. Raises if one of them has been discarded."""
    naming = update(Blob).where(Blob.id == bindparam("blob"), Blob.discarded_at.is_(None))
    rows = [
        {"blob": blob_id, "name": name, "name_tag": _name_tag(key, blob_id, name)}
        for blob_id, name in names.items()
    ]
    if rows and session.connection().execute(naming, rows).rowcount != len(rows):
        raise NoResultFound("a draft was discarded before it got its name")


def is_named_with(key: bytes, blob_id: str, name: str, tag: bytes | None) -> bool:
    return hmac.compare_digest(tag or b"", _name_tag(key, blob_id, name))


def find_blob(session: Session, key: bytes, name: str) -> Place:
    query = select(*PLACE, Blob.name_tag).where(Blob.name == name)
    found = session.execute(query).first()
    if not found or not is_named_with(key, found.id, name, found.name_tag):
        raise damaged()
    return Place(*found[:3])


def first_salt(key: bytes, blob_id: str) -> bytes:
    """Return the salt of a blob that was written under this key."""
    return fingerprint(key, "salt", blob_id)[:SALT_BYTES]


def salt_of(session: Session, key: bytes, blob_id: str) -> bytes:
    stored = session.scalar(select(Blob.salt).where(Blob.id == blob_id))
    return Cipher(key).decrypt(stored, f"{blob_id}/salt") if stored else first_salt(key, blob_id)


def keep_salt(session: Session, blob_id: str, renewal: Renewal) -> None:
    """Store a blob's salt under its new key: the log has a fingerprint that was made with it."""
    context = f"{blob_id}/salt"
    if stored := session.scalar(select(Blob.salt).where(Blob.id == blob_id)):
        salt = renewal(stored, context)
    else:
        salt = Cipher(renewal.new).encrypt(first_salt(renewal.old, blob_id), context)
    session.execute(update(Blob).where(Blob.id == blob_id).values(salt=salt))


def discard_blobs(session: Session, which: ColumnElement[bool]) -> None:
    """Take blobs' names away for good, in the caller's transaction. Then `erase` them."""
    unnamed = {"name": None, "name_tag": None, "salt": None, "discarded_at": datetime.now(UTC)}
    session.execute(update(Blob).values(unnamed).where(which))


def copy_blobs(
    source: Connection, target: Connection, live: BlobStore | None, to_bucket: Bucket | None
) -> None:
    """Copy each named blob as the ciphertext that it is, into `to_bucket` if it is large.

    If `source` is a snapshot of `live`, a blob that leaves the bucket meanwhile is left out.
    """
    named = select(Blob.__table__).where(Blob.name.is_not(None)).execution_options(yield_per=200)
    for row in source.execute(named).mappings():
        blob = Place(row["id"], row["in_bucket"])
        target.execute(insert(Blob), {**row, "in_bucket": False})
        try:
            _copy_chunks(source, target, blob, live.bucket if live else None, to_bucket)
        except Refusal:
            if live is None or live.is_kept(blob.id):
                raise
            target.execute(delete(BlobChunk).where(BlobChunk.blob_id == blob.id))
            target.execute(delete(Blob).where(Blob.id == blob.id))


def _copy_chunks(
    source: Connection,
    target: Connection,
    blob: Place,
    from_bucket: Bucket | None,
    to_bucket: Bucket | None,
) -> None:
    indexes = select(BlobChunk.index).where(BlobChunk.blob_id == blob.id).order_by(BlobChunk.index)
    for position, index in enumerate(source.scalars(indexes).all()):
        sealed = bytes(_sealed(source, from_bucket, blob, index))
        if position == 0 and to_bucket and len(sealed) - OVERHEAD_BYTES >= LARGE_BYTES:
            target.execute(update(Blob).where(Blob.id == blob.id).values(in_bucket=True))
        elif position == 0:
            to_bucket = None
        if to_bucket:
            to_bucket.put(blob.id, index, sealed)
        _add_row(target, blob.id, index, b"" if to_bucket else sealed)


def _sealed(rows: Session | Connection, bucket: Bucket | None, blob: Place, index: int) -> Buffer:
    if blob.in_bucket:
        return _required(bucket).get(blob.id, index, CHUNK_BYTES + OVERHEAD_BYTES)
    # A query per chunk, or the driver would hold a second copy of the whole blob.
    return rows.scalar(select(BlobChunk.sealed).where(_at(blob.id, index))) or b""


def _required(bucket: Bucket | None) -> Bucket:
    if bucket is None:  # Another replica has been given the setting first.
        raise unavailable()
    return bucket


def _deleted_meanwhile() -> Refusal:
    return Refusal(Code.NOT_FOUND, "The file was deleted meanwhile. Upload it again.")


def _is_kept(blob_id: str) -> ColumnElement[bool]:
    return (Blob.id == blob_id) & Blob.discarded_at.is_(None)


def _at(blob_id: str, index: int) -> ColumnElement[bool]:
    return (BlobChunk.blob_id == blob_id) & (BlobChunk.index == index)


def _name_tag(key: bytes, blob_id: str, name: str) -> bytes:
    return fingerprint(key, "name", blob_id, name)


def _context(blob_id: str, index: int, is_last: bool) -> str:
    return f"{blob_id}/{index}/{'last' if is_last else 'more'}"


def _seal(key: bytes, blob_id: str, index: int, chunk: Buffer, is_last: bool) -> bytes:
    return Cipher(key).encrypt(chunk, _context(blob_id, index, is_last))


def _chunks_of(pieces: Iterable[Buffer], chunk_bytes: int) -> Iterator[tuple[memoryview, bool]]:
    """Yield each chunk, and whether it is the last. Only that one may be short."""
    chunk = bytearray()
    for piece in pieces:
        rest = memoryview(piece).cast("B") if len(piece) else memoryview(b"")
        while rest:
            if len(chunk) == chunk_bytes:
                yield memoryview(chunk), False
                chunk = bytearray()
            room = chunk_bytes - len(chunk)
            chunk += rest[:room]
            rest = rest[room:]
    yield memoryview(chunk), True


def _add_row(session: Session | Connection, blob_id: str, index: int, sealed: bytes) -> None:
    session.execute(insert(BlobChunk), {"blob_id": blob_id, "index": index, "sealed": sealed})
