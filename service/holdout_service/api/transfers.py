"""Files that stream in or out. They take turns of their own, and none of the scoring slots."""

import re
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack
from typing import Annotated, Any

import anyio
from fastapi import Depends, Header, Request, Response
from fastapi.responses import StreamingResponse
from starlette.types import Receive, Scope, Send

from holdout.protocol.codes import Code
from holdout_service.api.guard import CurrentUser
from holdout_service.api.problems import as_refusal
from holdout_service.messages import Refusal
from holdout_service.vault.core.served_files import Content
from holdout_service.vault.core.uploads import Download

# At once, in each worker. One holds a few copies of a chunk.
TRANSFERS, _TRANSFERS_A_USER = 16, 4

BYTES, ZIP = "application/octet-stream", "application/zip"


class Transfers:
    def __init__(self) -> None:
        self.of_all = anyio.Semaphore(TRANSFERS)
        self.by_user = defaultdict[str, anyio.Semaphore](lambda: anyio.Semaphore(_TRANSFERS_A_USER))


async def _hold_transfer(request: Request, caller: CurrentUser) -> AsyncIterator[None]:
    transfers: Transfers = request.app.state.transfers
    async with AsyncExitStack() as held:
        with anyio.move_on_after(max(request.app.state.settings.slot_wait_seconds, 0.01)) as wait:
            await held.enter_async_context(transfers.by_user[caller.name])
            await held.enter_async_context(transfers.of_all)
        if wait.cancelled_caught:
            raise Refusal(Code.BUSY, "The vault is busy with other files. Send the request again.")
        yield


TRANSFER = Depends(_hold_transfer, scope="request")  # until the reply's last byte


class _Stream(StreamingResponse):
    async def stream_response(self, send: Send) -> None:
        try:
            await super().stream_response(send)
        except Exception as error:
            # The reply breaks off. A client that asks for the rest is then told the cause.
            as_refusal(error)


def _offset(range: Annotated[str, Header()] = "") -> int:
    wanted = re.fullmatch(r"bytes=([0-9]{1,18})-", range)
    return int(wanted[1]) if wanted else 0


# For a route that answers through `streamed`.
Offset = Annotated[int, Depends(_offset)]
DOWNLOAD: dict[str, Any] = {
    "dependencies": [TRANSFER],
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
    return _Stream(file.chunks, 206 if file.start else 200, headers, BYTES)


def whole_or_zip(content: Content, media_type: str) -> Response:
    if isinstance(content, bytes):
        return Response(content, media_type=media_type)
    return _Zip(content, media_type=ZIP)


class _Zip(_Stream):
    """It outlasts its request's slot, and so takes its turn among the transfers."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        transfers = scope["app"].state.transfers
        async with transfers.by_user[scope["state"]["caller"].name], transfers.of_all:
            await super().__call__(scope, receive, send)
