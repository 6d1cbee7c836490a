"""Storing, finding and reading the files that users upload.

A file is found by a keyed hash of its owner and its contents. So nobody can tell what another
user holds: not by uploading the same bytes, and not from the log or the database.
"""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from itertools import chain
from typing import Annotated

from pydantic import StringConstraints
from sqlalchemy import Select, select
from sqlalchemy.orm import Session, undefer

from holdout.protocol.actions import Action
from holdout.protocol.content_hash import CHUNK_BYTES, chunk_count, file_hash
from holdout.protocol.options import run
from holdout_service.audit.appending import Event
from holdout_service.messages import Refusal
from holdout_service.runtime import Runtime
from holdout_service.store import blobs, keys
from holdout_service.store.cipher import Cipher, Renewal
from holdout_service.store.schema import Blob, Upload

_DIGEST_BYTES = 32

SEE_UPLOADS = run("uploads", effect="to see your uploads")

FileHash = Annotated[str, StringConstraints(pattern="^[0-9a-f]{64}$")]
Query = Select[Upload, str, bool, int]

# One statement, so that a deletion cannot come between an upload and its blob.
FILES = select(Upload, *blobs.PLACE).join_from(Upload, Blob)
WITH_HASHES = FILES.options(undefer(Upload.chunk_hashes))


@dataclass(frozen=True)
class Download:
    size: int
    start: int
    chunks: Iterator[bytes]


@dataclass(frozen=True, repr=False)
class StoredFile:
    row: Upload
    key: bytes
    blob: blobs.Place
    hash: str
    name: str
    size: int

    @property
    def received(self) -> int:
        return min(self.blob.chunks * CHUNK_BYTES, self.size)

    @property
    def is_complete(self) -> bool:
        return self.blob.chunks >= chunk_count(self.size)

    def chunk_hashes(self) -> list[bytes]:
        """Return the hashes that its owner announced. Find the file by `WITH_HASHES`."""
        joined = Cipher(self.key).decrypt(self.row.chunk_hashes, f"{self.blob.id}/hashes")
        return [joined[at : at + _DIGEST_BYTES] for at in range(0, len(joined), _DIGEST_BYTES)]

    def read(self, runtime: Runtime, offset: int = 0) -> Iterator[bytes]:
        """Yield what has arrived from `offset` on, a chunk at a time, with no connection held."""
        (first, skipped), last = divmod(offset, CHUNK_BYTES), chunk_count(self.size) - 1
        for index in range(first, self.blob.chunks):
            chunk = runtime.blobs.get_chunk(self.key, self.blob, index, is_last=index == last)
            yield chunk[skipped:] if index == first else chunk

    def download(self, runtime: Runtime, offset: int) -> Download:
        """Give the file from `offset` on, or all of it if it is shorter."""
        offset = offset if offset < self.size else 0
        chunks = self.read(runtime, offset)
        first = next(chunks, b"")  # While a failure can still be told in words.
        return Download(self.size, offset, chain([first], chunks))


def add_file(
    session: Session,
    runtime: Runtime,
    user: str,
    name: str,
    size: int,
    hashes: bytes,
    now: datetime,
) -> StoredFile:
    """Add a file of which no byte has arrived yet. `hashes` are those of its chunks, joined."""
    key = runtime.keyring.get(session, keys.UPLOADS)
    blob, cipher, digest = runtime.blobs.create(session, size), Cipher(key), file_hash([hashes])
    blobs.name_blob(session, key, blob.id, _blob_name(key, user, digest))
    details = json.dumps({"hash": digest, "name": name, "size": size}).encode()
    row = Upload(
        blob_id=blob.id,
        user=user,
        size=size,
        created_at=now,
        details=cipher.encrypt(details, f"{blob.id}/details/{user}"),
        chunk_hashes=cipher.encrypt(hashes, f"{blob.id}/hashes"),
    )
    session.add(row)
    return StoredFile(row, key, blob, digest, name, size)


def find_file(
    session: Session, runtime: Runtime, user: str, digest: str, query: Query = FILES
) -> StoredFile | None:
    name = _blob_name(runtime.keyring.get(session, keys.UPLOADS), user, digest)
    found = open_files(session, runtime, query.where(Blob.name == name, Upload.user == user))
    return found[0] if found and found[0].hash == digest else None


def open_files(session: Session, runtime: Runtime, query: Query) -> list[StoredFile]:
    key, files = runtime.keyring.get(session, keys.UPLOADS), []
    for row, blob_id, in_bucket, chunks in session.execute(query).all():
        details = Cipher(key).decrypt(row.details, f"{row.blob_id}/details/{row.user}")
        blob = blobs.Place(blob_id, in_bucket, chunks)
        files.append(StoredFile(row, key, blob, **json.loads(details)))
    return files


def renew_file(session: Session, blob_id: str, renewal: Renewal) -> str | None:
    """Move an upload's row to the new key. Returns its blob's new name, unless it is damaged."""
    row = session.get_one(Upload, blob_id)
    context = f"{blob_id}/details/{row.user}"
    row.details = renewal(row.details, context)
    row.chunk_hashes = renewal(row.chunk_hashes, f"{blob_id}/hashes")
    with suppress(Refusal):
        digest = json.loads(Cipher(renewal.new).decrypt(row.details, context))["hash"]
        return _blob_name(renewal.new, row.user, digest)
    return None


def discard_file(session: Session, row: Upload) -> None:
    """Delete an upload in the caller's transaction. Then `erase` its blob."""
    session.delete(row)
    blobs.discard_blobs(session, Blob.id == row.blob_id)


def expire_file(session: Session, row: Upload) -> Event:
    """Discard an unfinished upload, and return its entry for the vault's log."""
    event = Event(Action.EXPIRE_UPLOAD, body={"upload": row.blob_id, "user": row.user})
    discard_file(session, row)
    return event


def source_mark(runtime: Runtime, user: str, digest: str) -> str:
    """Return what a set keeps of an upload that it was made of. It fits a later copy too."""
    return keys.fingerprint(runtime.fingerprint_key, "source", user, digest).hex()


def _blob_name(key: bytes, user: str, digest: str) -> str:
    return f"uploads/{keys.fingerprint(key, 'upload', user, digest).hex()}"
