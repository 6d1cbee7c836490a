"""A user's own files. They stream through a chunk at a time, and take none of the scoring slots."""

import re
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Annotated, Any

import anyio
from fastapi import Depends, FastAPI, Header, Path, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse
from starlette.types import Send

from holdout.protocol.actions import Action
from holdout.protocol.codes import Code
from holdout_service.api.bodies import body_chunks
from holdout_service.api.guard import CurrentUser, InQuery, guarded_router
from holdout_service.api.problems import as_refusal, log_error
from holdout_service.api.replies import FILE_BODY, created, creates
from holdout_service.messages import Refusal
from holdout_service.models import Paging
from holdout_service.vault.core.uploads import Download
from holdout_service.vault.custody import uploads
from holdout_service.vault.custody.uploads import Begun, UploadInfo, UploadRequest, Uploads

# At once, in each worker. One holds a few copies of a chunk.
TRANSFERS, _TRANSFERS_A_USER = 16, 4
SWEEP_SECONDS = 600

BYTES = "application/octet-stream"

router = guarded_router("uploads")

FileHash = Annotated[str, Path(pattern="^[0-9a-f]{64}$")]


class Transfers:
    def __init__(self) -> None:
        self.of_all = anyio.Semaphore(TRANSFERS)
        self.by_user = defaultdict[str, anyio.Semaphore](lambda: anyio.Semaphore(_TRANSFERS_A_USER))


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


async def _hold_transfer(request: Request, caller: CurrentUser) -> AsyncIterator[None]:
    transfers: Transfers = request.app.state.transfers
    async with AsyncExitStack() as held:
        with anyio.move_on_after(max(request.app.state.settings.slot_wait_seconds, 0.01)) as wait:
            await held.enter_async_context(transfers.by_user[caller.name])
            await held.enter_async_context(transfers.of_all)
        if wait.cancelled_caught:
            raise Refusal(Code.BUSY, "The vault is busy with other files. Send the request again.")
        yield


_TRANSFER = Depends(_hold_transfer, scope="request")  # until the reply's last byte


class _Resumable(StreamingResponse):
    async def stream_response(self, send: Send) -> None:
        try:
            await super().stream_response(send)
        except Exception as error:
            # The reply stays short. The client asks for the rest, and is then told the cause.
            as_refusal(error)


def _offset(range: Annotated[str, Header()] = "") -> int:
    wanted = re.fullmatch(r"bytes=([0-9]{1,18})-", range)
    return int(wanted[1]) if wanted else 0


# For a route that answers through `streamed`.
Offset = Annotated[int, Depends(_offset)]
DOWNLOAD: dict[str, Any] = {
    "dependencies": [_TRANSFER],
    "response_class": StreamingResponse,
    "responses": {status: {"content": {BYTES: {}}} for status in (200, 206)},
}


def streamed(file: Download) -> StreamingResponse:
    headers = {
        "Content-Length": str(file.size - file.start),
        "Accept-Ranges": "bytes",
        "X-Content-Type-Options": "nosniff",
    }
    if file.start:
        headers["Content-Range"] = f"bytes {file.start}-{file.size - 1}/{file.size}"
    return _Resumable(file.chunks, 206 if file.start else 200, headers, BYTES)


@router.post("/uploads", name=Action.BEGIN_UPLOAD, **creates(Begun))
def begin_upload(caller: CurrentUser, request: UploadRequest, response: Response) -> Begun:
    """Reserve room for a file of the caller's, or learn how much of it has arrived."""
    return created(uploads.begin(caller, request), response)


@router.put(
    "/uploads/{file_hash}/content",
    name=Action.UPLOAD,
    dependencies=[Depends(_refuse_oversized), _TRANSFER],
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

    def require_within_file(size: int) -> None:
        if offset + size > receiver.file.size:
            raise Refusal(Code.INVALID_FILE, "This is longer than the file that was announced.")

    chunk, filled = memoryview(bytearray(receiver.wanted)), 0
    async for piece in body_chunks(request, require_within_file):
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


@router.delete("/uploads/{file_hash}", name=Action.DELETE_UPLOAD, dependencies=[_TRANSFER])
def delete_upload(
    file_hash: FileHash,
    caller: CurrentUser,
    force: Annotated[bool, Query(description="Even if a frozen spec has yet to run it.")] = False,
) -> UploadInfo:
    """Delete one of the caller's files, whole or unfinished."""
    return uploads.delete(caller, file_hash, force=force)
