"""Caps that uvicorn lacks: on a request's first line and headers, and on an unread reply."""

import asyncio

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

MAX_HEAD_BYTES = 2**16
# Longer than clients and proxies keep a connection, or one may close just as it is used.
KEEP_ALIVE_SECONDS = 75


class CappedProtocol(HttpToolsProtocol):
    head_seconds: float = 30
    # Long, since the kernel takes more of a reply only once megabytes of it have been read.
    unread_seconds: float = 300

    _head_bytes: int | None = None  # None between a head's end and the next one's start
    _too_slow: asyncio.TimerHandle | None = None
    _unread: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._await_head()

    def connection_lost(self, exc: Exception | None) -> None:
        self._stop_waiting()
        self._stop_watching_reader()
        super().connection_lost(exc)

    def shutdown(self) -> None:
        if self.cycle:  # A request that only waits for a job can answer now.
            self.cycle.scope["state"]["is_stopping"] = True
        super().shutdown()

    def pause_writing(self) -> None:
        super().pause_writing()
        self._watch_reader()

    def resume_writing(self) -> None:
        self._stop_watching_reader()
        super().resume_writing()

    def on_message_begin(self) -> None:
        super().on_message_begin()
        self._await_head()

    def on_headers_complete(self) -> None:
        self._stop_waiting()
        super().on_headers_complete()

    def on_response_complete(self) -> None:
        super().on_response_complete()
        # Any byte stops uvicorn's own timer, so the rest of a refused body could trickle for ever.
        is_between_requests = self.cycle.response_complete and self._head_bytes is None
        if is_between_requests and not self.transport.is_closing():
            self._close_after(self.timeout_keep_alive)

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        if self._head_bytes is None or self.transport.is_closing():
            return
        self._head_bytes += len(data)
        if self._head_bytes > MAX_HEAD_BYTES:
            self.send_400_response(f"The request's headers are over {MAX_HEAD_BYTES:,} bytes.")

    def _await_head(self) -> None:
        self._close_after(self.head_seconds)
        self._head_bytes = 0

    def _close_after(self, seconds: float) -> None:
        self._stop_waiting()
        self._too_slow = self.loop.call_later(seconds, self.transport.close)

    def _stop_waiting(self) -> None:
        self._head_bytes = None
        if self._too_slow:
            self._too_slow.cancel()

    def _watch_reader(self, unsent_before: int | None = None) -> None:
        """Drop a client that has stopped reading: its download holds memory, but no slot."""
        unsent = self.transport.get_write_buffer_size()
        if unsent == unsent_before:
            self.transport.abort()
        else:
            self._unread = self.loop.call_later(self.unread_seconds, self._watch_reader, unsent)

    def _stop_watching_reader(self) -> None:
        if self._unread:
            self._unread.cancel()
