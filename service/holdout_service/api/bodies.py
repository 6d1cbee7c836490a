"""Request bodies, read into memory under a cap."""

import io
from collections.abc import AsyncIterator, Callable, Iterator
from dataclasses import dataclass
from typing import Annotated, TypeVar

import anyio
from fastapi import Depends, Request
from pydantic import BaseModel, ValidationError
from python_multipart.multipart import parse_options_header
from starlette.types import Message

from holdout.protocol.codes import Code
from holdout_service.api.admission import Job
from holdout_service.api.multipart import read_multipart
from holdout_service.api.problems import invalid_request
from holdout_service.api.throttling import slot
from holdout_service.messages import Refusal
from holdout_service.settings import Settings

Model = TypeVar("Model", bound=BaseModel)

_MIN_BYTES_PER_SECOND = 10_000
_BESIDE_PIPELINE_BYTES = 2**20
_SHORT_BYTES = 2**16


async def body_chunks(request: Request, require: Callable[[int], None]) -> AsyncIterator[bytes]:
    settings: Settings = request.app.state.settings
    require(int(request.headers.get("content-length", 0)))
    job: Job | None = getattr(request.state, "job", None)
    received, stream, start = 0, request.stream(), anyio.current_time()
    while True:
        # An upload that stalls or trickles must not keep its slot.
        due = min(anyio.current_time(), start + received / _MIN_BYTES_PER_SECOND)
        with anyio.CancelScope(deadline=due + settings.upload_idle_seconds) as wait:
            chunk = await anext(stream, b"")
        if wait.cancelled_caught:
            raise Refusal(
                Code.INVALID_REQUEST,
                f"The upload stalled, or came at under {_MIN_BYTES_PER_SECOND:,} bytes a second. "
                "Send it again, or ask the vault's operator to raise HOLDOUT_UPLOAD_IDLE_SECONDS.",
            )
        if not chunk:
            break
        received += len(chunk)
        require(received)
        if job:
            await job.reserve_body(received)
        yield chunk
    if job:
        job.watch(request.receive)


def has_long_body(request: Request) -> bool:
    """Whether a body of text is long enough to need a slot, as every upload does."""
    headers = request.headers
    return "transfer-encoding" in headers or int(headers.get("content-length", 0)) > _SHORT_BYTES


def _require_json_size(settings: Settings, size: int) -> None:
    # Indentation and escapes make JSON longer than the canonical form that the limit is for.
    pipeline_bytes = (size - _BESIDE_PIPELINE_BYTES) // 4
    settings.limits.require("max_pipeline_bytes", pipeline_bytes, "bytes in a pipeline")


async def with_json_body(request: Request) -> Request:
    """Return the request with its body read, as JSON even where `curl -d` calls it a form."""
    settings: Settings = request.app.state.settings
    chunks = body_chunks(request, lambda size: _require_json_size(settings, size))
    unread = [b"".join([chunk async for chunk in chunks])]

    async def receive() -> Message:
        return {"type": "http.request", "body": unread.pop()} if unread else await request.receive()

    others = [header for header in request.scope["headers"] if header[0] != b"content-type"]
    request.scope["headers"] = [*others, (b"content-type", b"application/json")]
    return Request(request.scope, receive)


@dataclass(frozen=True, repr=False)
class Parts:
    """A multipart body's parts by name. Any other body is one part without a name."""

    by_name: dict[str, list[bytes]]
    server: Settings

    def allow(self, *names: str) -> None:
        if not self.by_name.keys() <= set(names):
            raise Refusal(
                Code.INVALID_REQUEST,
                f"Send multipart/form-data with no other parts than: {', '.join(names)}.",
            )

    def optional(self, name: str) -> bytes | None:
        return self.one(name) if name in self.by_name else None

    def one(self, name: str) -> bytes:
        if len(self.by_name.get(name, ())) != 1:
            raise Refusal(Code.INVALID_REQUEST, f"Send exactly one part called {name}.")
        return self.by_name[name][0]

    def every(self) -> list[bytes]:
        """Return the files of all parts."""
        return [file for files in self.by_name.values() for file in files] or [b""]

    def drain(self) -> Iterator[bytes]:
        """Yield the files of all parts and let go of them, so that they are freed once read."""
        files = self.every()
        self.by_name.clear()
        yield from files

    def only(self) -> bytes:
        """Return the one file of the body, whatever its part is called."""
        first, *others = self.every()
        if others:
            raise Refusal(Code.INVALID_REQUEST, "Send one file at a time.")
        return first

    def settings(self, model: type[Model]) -> Model:
        text = self.one("settings")
        _require_json_size(self.server, len(text))
        try:
            return model.model_validate_json(text)
        except ValidationError as error:
            raise invalid_request(error.errors()) from None


async def read_parts(request: Request, require: Callable[[int], None]) -> Parts:
    """Read the body into memory. `require` refuses a number of bytes that is too high."""
    settings: Settings = request.app.state.settings
    chunks = body_chunks(request, require)
    kind, options = parse_options_header(request.headers.get("content-type"))
    if kind == b"multipart/form-data":
        return Parts(await read_multipart(chunks, options.get(b"boundary", b"")), settings)
    body = io.BytesIO()
    async for chunk in chunks:
        body.write(chunk)
    return Parts({"": [body.getvalue()]}, settings)


async def _receive(request: Request) -> AsyncIterator[Parts]:
    require = request.app.state.settings.limits.require
    async with slot(request):
        yield await read_parts(
            request, lambda size: require("max_upload_bytes", size, "bytes an upload")
        )


Upload = Annotated[Parts, Depends(_receive, scope="function")]
