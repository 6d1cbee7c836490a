"""A user's own files, of any size. They are sent and fetched chunk by chunk, so both can resume.

A token for one set may send files, since its jobs need bundles. It lists, fetches and deletes none.
"""

from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from pydantic import BaseModel, Field
from sqlalchemy import exists, func, select
from sqlalchemy.orm import Session

from holdout.protocol import content_hash
from holdout.protocol.actions import Outcome
from holdout.protocol.codes import Code
from holdout.protocol.options import Option
from holdout_service.accounts.callers import Caller
from holdout_service.audit.appending import VAULT_LOG, append, lock_log
from holdout_service.messages import Refusal
from holdout_service.models import Page, Paging, Request, ShortText
from holdout_service.runtime import Runtime
from holdout_service.store.purging import purge_erased
from holdout_service.store.schema import Job, Upload
from holdout_service.vault.core.jobs import spec_awaiting
from holdout_service.vault.core.uploads import (
    FILES,
    SEE_UPLOADS,
    WITH_HASHES,
    Download,
    FileHash,
    Query,
    StoredFile,
    add_file,
    discard_file,
    expire_file,
    find_file,
    open_files,
)

EXPIRES_AFTER = timedelta(days=1)


class UploadRequest(Request):
    name: ShortText = Field(description="What the owner's list calls it.")
    size: int = Field(ge=0, description="In bytes.")
    chunks: list[FileHash] = Field(
        description="The SHA-256 of each 4 MiB of the file, in order.", examples=[[]]
    )


class UploadInfo(BaseModel):
    hash: str = Field(description="The SHA-256 of its chunks' SHA-256 digests, joined.")
    name: str
    size: int
    received: int = Field(description="The bytes that are stored. An upload goes on from there.")
    created_at: datetime
    expires_at: datetime | None = Field(description="When it is deleted, if still unfinished.")


class Begun(UploadInfo):
    replayed: bool = Field(description="Whether the caller had begun this file before.")


class Uploads(Page[UploadInfo]):
    used_bytes: int
    quota_bytes: int


def begin(caller: Caller, request: UploadRequest) -> Begun:
    """Reserve room for a file, or say how much of it is there already."""
    runtime, size = caller.runtime, request.size
    runtime.limits.require("max_file_bytes", size, "bytes in a stored file")
    if len(request.chunks) != (count := content_hash.chunk_count(size)):
        message = f"chunks: give one hash for each 4 MiB of the file, which makes {count:,}."
        raise Refusal(Code.INVALID_REQUEST, message)
    hashes = b"".join(map(bytes.fromhex, request.chunks))
    file_hash = content_hash.file_hash([hashes])

    # The vault's lock makes racing uploads count against the quota one after another.
    with caller.locked() as tx:
        file = find_file(tx.session, runtime, caller.name, file_hash)
        is_new = file is None
        if file is None:
            _require_room(tx.session, caller, size)
            file = add_file(tx.session, runtime, caller.name, request.name, size, hashes, tx.now)
        elif file.size != size:
            raise Refusal(
                Code.CONFLICT,
                f"You began this file with a size of {file.size:,} bytes. Delete it first.",
            )
        expires_at = None if file.is_complete else tx.now + EXPIRES_AFTER
        file.row.expires_at = expires_at
        body = {"upload": file.blob.id, "bytes": size}
        tx.log(body, outcome=Outcome.OK if is_new else Outcome.REPLAYED)
    return Begun(**dict(_info(file)), replayed=not is_new)


def _usage(session: Session, user: str) -> tuple[int, int]:
    query = select(func.count(), func.coalesce(func.sum(Upload.size), 0))
    files, used = session.execute(query.where(Upload.user == user)).one()
    return files, int(used)


def _require_room(session: Session, caller: Caller, size: int) -> None:
    limits, (files, used) = caller.runtime.limits, _usage(session, caller.name)
    for limit, amount, held in (
        ("max_user_files", files + 1, f"{files:,} files"),
        ("max_user_bytes", used + size, f"{used:,} bytes, and this file has {size:,}"),
    ):
        if amount > (most := getattr(limits, limit)):
            setting = f"HOLDOUT_{limit.upper()}"
            raise Refusal(
                Code.TOO_LARGE,
                f"Your uploads hold {held}. The quota is {most:,}. "
                f"Delete some, or ask the vault's operator to raise {setting}.",
                limit=setting,
                options=[SEE_UPLOADS],
            )


@dataclass
class Receiver:
    """One request's part of an upload. It is logged once, however many chunks it brings."""

    caller: Caller
    file: StoredFile
    hashes: list[bytes] = field(repr=False)
    start: int
    position: int

    @property
    def wanted(self) -> int:
        """The size of the next chunk, or 0 at the file's end."""
        return min(content_hash.CHUNK_BYTES, self.file.size - self.position)

    def require_within_file(self, sent: int) -> None:
        if self.start + sent > self.file.size:
            raise Refusal(Code.INVALID_FILE, "This is longer than the file that was announced.")

    def store(self, chunk: memoryview) -> None:
        file, index = self.file, self.position // content_hash.CHUNK_BYTES
        if content_hash.chunk_hash(chunk) != self.hashes[index]:
            raise Refusal(
                Code.INVALID_FILE,
                f"The bytes from {self.position:,} on are not those that this upload was begun "
                "with. If the file has changed meanwhile, upload it again.",
            )
        if index >= file.blob.chunks:
            is_last = index == len(self.hashes) - 1
            self.caller.runtime.blobs.put_chunk(file.key, file.blob, index, chunk, is_last=is_last)
        self.position += len(chunk)

    def finish(self) -> UploadInfo:
        with self.caller.locked() as tx:
            file = _own_file(tx.session, self.caller, self.file.hash)
            file.row.expires_at = None if file.is_complete else tx.now + EXPIRES_AFTER
            tx.log({"upload": file.blob.id, "from": self.start, "to": self.position})
        return _info(file)


def receive(caller: Caller, file_hash: str, offset: int) -> Receiver:
    with caller.runtime.database.read() as session:
        file = _own_file(session, caller, file_hash, WITH_HASHES)
    if offset > file.received or (offset % content_hash.CHUNK_BYTES and offset != file.size):
        raise Refusal(
            Code.CONFLICT,
            f"The vault has {file.received:,} bytes of this file. Send the rest from there.",
            received=file.received,
        )
    return Receiver(caller, file, file.chunk_hashes(), offset, offset)


def show(caller: Caller, file_hash: str) -> UploadInfo:
    with caller.reading() as session:
        return _info(_own_file(session, caller, file_hash))


def download(caller: Caller, file_hash: str, offset: int) -> Download:
    """One entry logs it all."""
    caller.require_whole_vault()
    with caller.runtime.database.read() as session:
        file = _own_file(session, caller, file_hash)
    if not file.is_complete:
        raise Refusal(
            Code.CONFLICT,
            f"Only {file.received:,} of this file's {file.size:,} bytes have arrived. "
            "Upload it again, which goes on from there.",
        )
    started = file.download(caller.runtime, offset)
    caller.log({"upload": file.blob.id, "from": started.start})
    return started


def list_uploads(caller: Caller, paging: Paging) -> Uploads:
    caller.require_whole_vault()
    query = FILES.where(Upload.user == caller.name)
    query = query.order_by(Upload.created_at, Upload.blob_id)
    with caller.reading() as session:
        files, used = _usage(session, caller.name)
        page = open_files(session, caller.runtime, query.offset(paging.cursor).limit(paging.limit))
    end = paging.cursor + paging.limit
    return Uploads(
        items=list(map(_info, page)),
        next_cursor=str(end) if end < files else None,
        used_bytes=used,
        quota_bytes=caller.runtime.limits.max_user_bytes,
    )


def delete(caller: Caller, file_hash: str, *, force: bool) -> UploadInfo:
    caller.require_whole_vault()
    with caller.locked() as tx:
        file = _own_file(tx.session, caller, file_hash)
        if tx.session.scalar(select(exists().where(Job.upload_id == file.blob.id))):
            raise Refusal(
                Code.CONFLICT,
                f"{file.name} is the bundle of a job that is under way or has a test score. "
                "It is kept, so that what was run can be examined.",
                cause="bundle_in_use",
            )
        if not force and (spec := spec_awaiting(tx.session, caller.name, file.hash)):
            raise Refusal(
                Code.CONFLICT,
                f"{file.name} is the bundle of the spec {spec}, which has not been scored. "
                "That spec can be run only with these very bytes.",
                options=[Option("force", True, "to delete it all the same")],
                cause="bundle_frozen",
            )
        tx.log({"upload": file.blob.id})
        discard_file(tx.session, file.row)
    with suppress(Refusal):  # While the bucket is down, that is left to the sweep.
        caller.runtime.blobs.erase(file.blob)
    return _info(file)


def sweep(runtime: Runtime) -> None:
    """Delete the uploads that were abandoned, what erasing has left, and all orphaned blobs."""
    due = FILES.where(Upload.expires_at < runtime.clock()).limit(100)
    while _finds_any(runtime, due):
        with runtime.database.write() as session:
            head, events = lock_log(session, VAULT_LOG), []
            for row, *_, chunks in session.execute(due).all():
                # A server may have died between the last chunk and its reply.
                if chunks == content_hash.chunk_count(row.size):
                    row.expires_at = None
                else:
                    events.append(expire_file(session, row))
            if events:
                append(session, head, runtime.clock(), events)
    purge_erased(runtime.database, runtime.blobs)
    runtime.blobs.sweep()


def _finds_any(runtime: Runtime, query: Query) -> bool:
    with runtime.database.read() as session:
        return session.execute(query).first() is not None


def _own_file(session: Session, caller: Caller, file_hash: str, query: Query = FILES) -> StoredFile:
    if file := find_file(session, caller.runtime, caller.name, file_hash, query):
        return file
    raise Refusal(
        Code.NOT_FOUND,
        "You have no upload with that hash.",
        options=[SEE_UPLOADS],
    )


def _info(file: StoredFile) -> UploadInfo:
    return UploadInfo(
        hash=file.hash,
        name=file.name,
        size=file.size,
        received=file.received,
        created_at=file.row.created_at,
        expires_at=None if file.is_complete else file.row.expires_at,
    )
