"""A user's own files. They stream through a chunk at a time."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Annotated

import anyio
from fastapi import Depends, FastAPI, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse

from holdout.protocol.actions import Action
from holdout_service.api.bodies import body_chunks
from holdout_service.api.guard import CurrentUser, InQuery, guarded_router
from holdout_service.api.problems import log_error
from holdout_service.api.replies import FILE_BODY, created, creates
from holdout_service.api.transfers import DOWNLOAD, TRANSFER, Offset, Transfers, streamed
from holdout_service.models import Paging
from holdout_service.vault.core.uploads import FileHash
from holdout_service.vault.custody import uploads
from holdout_service.vault.custody.uploads import Begun, UploadInfo, UploadRequest, Uploads

SWEEP_SECONDS = 600

router = guarded_router("uploads")


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    async def keep_sweeping() -> None:
        while True:
            await anyio.sleep(SWEEP_SECONDS)
            try:
                # Stopping does not wait for a sweep, since any later one finishes it.
                await anyio.to_thread.run_sync(
                    uploads.sweep, app.state.runtime, abandon_on_cancel=True
                )
            except Exception as error:
                log_error(error)

    app.state.transfers = Transfers()
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(keep_sweeping)
        yield
        tasks.cancel_scope.cancel()


router.lifespan_context = _lifespan


async def _refuse_oversized(request: Request) -> None:
    size = int(request.headers.get("content-length", 0))
    request.app.state.runtime.limits.require("max_file_bytes", size, "bytes in a stored file")


@router.post("/uploads", name=Action.BEGIN_UPLOAD, **creates(Begun))
def begin_upload(caller: CurrentUser, request: UploadRequest, response: Response) -> Begun:
    """Reserve room for a file of the caller's, or learn how much of it has arrived."""
    return created(uploads.begin(caller, request), response)


@router.put(
    "/uploads/{file_hash}/content",
    name=Action.UPLOAD,
    dependencies=[Depends(_refuse_oversized), TRANSFER],
    openapi_extra=FILE_BODY,
)
async def send_upload(
    file_hash: FileHash,
    caller: CurrentUser,
    request: Request,
    offset: Annotated[int, Query(ge=0, description="The upload's `received`.")] = 0,
) -> UploadInfo:
    """Send a file's bytes from `offset` on. If the request is cut, its whole chunks stay."""
    receiver = await run_in_threadpool(uploads.receive, caller, file_hash, offset)
    chunk, filled = memoryview(bytearray(receiver.wanted)), 0
    async for piece in body_chunks(request, receiver.require_within_file):
        rest = memoryview(piece)
        while rest:
            taken = min(len(rest), receiver.wanted - filled)
            chunk[filled : filled + taken] = rest[:taken]
            rest, filled = rest[taken:], filled + taken
            if filled == receiver.wanted:
                await run_in_threadpool(receiver.store, chunk[:filled])
                filled = 0
    return await run_in_threadpool(receiver.finish)


@router.get("/uploads", name=Action.LIST_UPLOADS)
def list_uploads(caller: CurrentUser, paging: InQuery[Paging]) -> Uploads:
    """The caller's files, and how much of their quota those take."""
    return uploads.list_uploads(caller, paging)


@router.get("/uploads/{file_hash}", name=Action.SHOW_UPLOAD)
def show_upload(file_hash: FileHash, caller: CurrentUser) -> UploadInfo:
    """One of the caller's files, and how much of it has arrived."""
    return uploads.show(caller, file_hash)


@router.get("/uploads/{file_hash}/content", name=Action.FETCH_UPLOAD, **DOWNLOAD)
def download_upload(file_hash: FileHash, caller: CurrentUser, offset: Offset) -> StreamingResponse:
    """The bytes of one of the caller's files. `Range: bytes=N-` resumes."""
    return streamed(uploads.download(caller, file_hash, offset))


@router.delete("/uploads/{file_hash}", name=Action.DELETE_UPLOAD, dependencies=[TRANSFER])
def delete_upload(
    file_hash: FileHash,
    caller: CurrentUser,
    force: Annotated[bool, Query(description="Even if a frozen spec has yet to run it.")] = False,
) -> UploadInfo:
    """Delete one of the caller's files, whole or unfinished."""
    return uploads.delete(caller, file_hash, force=force)
