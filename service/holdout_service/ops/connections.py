"""Caps on a request's head, which uvicorn reads at any length and at any pace."""

import asyncio

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

MAX_HEAD_BYTES = 2**16


class CappedProtocol(HttpToolsProtocol):
    head_seconds: float = 30

    _head_bytes: int | None = None  # None between a head's end and the next one's start
    _too_slow: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._await_head()

    def connection_lost(self, exc: Exception | None) -> None:
        self._stop_waiting()
        super().connection_lost(exc)

    def on_message_begin(self) -> None:
        super().on_message_begin()
        self._await_head()

    def on_headers_complete(self) -> None:
        self._stop_waiting()
        super().on_headers_complete()

    def on_response_complete(self) -> None:
        super().on_response_complete()
        # The rest of a refused body is read and dropped, which must not go on for ever either.
        if self.cycle.response_complete and not self.transport.is_closing():
            self._await_head()
            self._head_bytes = None

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        if self._head_bytes is None or self.transport.is_closing():
            return
        self._head_bytes += len(data)
        if self._head_bytes > MAX_HEAD_BYTES:
            self.send_400_response(f"The request's headers are over {MAX_HEAD_BYTES:,} bytes.")

    def _await_head(self) -> None:
        self._stop_waiting()
        self._head_bytes = 0
        self._too_slow = self.loop.call_later(self.head_seconds, self.transport.close)

    def _stop_waiting(self) -> None:
        self._head_bytes = None
        if self._too_slow:
            self._too_slow.cancel()
