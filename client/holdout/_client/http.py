"""The connection to a vault, with retries. httpx's errors stop here."""

import json
import os
import random
import ssl
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing
from functools import cache
from typing import Any, TypeVar, Unpack

import httpx

from holdout._client import failures
from holdout._client.errors import HoldoutError
from holdout._client.replies import Json
from holdout._client.requests import Content, httpx_arguments

Answer = TypeVar("Answer")

_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_PROGRESS_FROM_BYTES = 8 * 2**20


class _Upload(httpx.SyncByteStream):
    def __init__(self, chunks: Iterable[bytes], done: int, total: int) -> None:
        self._chunks, self._done, self._total = chunks, done, total

    def __iter__(self) -> Iterator[bytes]:
        return with_progress(self._chunks, "Uploading", self._done, self._total)


class Connection:
    def __init__(self, url: str, token: str, *, timeout: float, retries: int) -> None:
        self.url, self.token, self.timeout, self._retries = url, token, timeout, max(retries, 0)
        try:
            self._host = httpx.URL(url).host
        except httpx.InvalidURL:
            raise HoldoutError(f"{url!r} is not a vault's address. Check it.") from None
        self._clients: dict[int, httpx.Client] = {}

    def __getstate__(self) -> Json:
        """Leave out the sockets: a worker that is handed a test set opens its own."""
        return vars(self) | {"_clients": {}}

    def close(self) -> None:
        if client := self._clients.pop(os.getpid(), None):
            client.close()

    def get(self, path: str, **query: Any) -> Json:
        return self.request("GET", path, query=query)

    def request(self, method: str, path: str, **options: Any) -> Json:
        """Return the JSON reply. `options` are those of `exchange`."""
        return parse_reply(self.url, self.exchange(method, path, b"".join, **options))

    def download(self, path: str, **query: Any) -> bytes:
        return self.exchange("GET", path, b"".join, query=query)

    def pages(self, path: str, **query: Any) -> Iterator[Json]:
        cursor = None
        while True:
            page = self.get(path, cursor=cursor, **query)
            yield page
            if (cursor := page["next_cursor"]) is None:
                return

    def items(self, path: str, **query: Any) -> Iterator[Json]:
        return (item for page in self.pages(path, **query) for item in page["items"])

    def exchange(
        self,
        method: str,
        path: str,
        read: Callable[[Iterator[bytes]], Answer],
        *,
        once: bool = False,
        **content: Unpack[Content],
    ) -> Answer:
        """Send a request, and `read` the reply's chunks.

        It is sent again after a lost connection or a temporary refusal, and `read` then starts
        anew. `once` is for the few requests that would take effect twice: those are sent again
        only where it is certain that the vault did nothing.
        """
        return self.resume(method, path, read, lambda: (0, content), once=once)

    def resume(
        self,
        method: str,
        path: str,
        read: Callable[[Iterator[bytes]], Answer],
        remainder: Callable[[], tuple[int, Content]],
        *,
        once: bool = False,
    ) -> Answer:
        """Like `exchange`, but each attempt asks how far the transfer has come, and what is left.

        An attempt that got further does not count against the retries.
        """
        attempt, (reached, content) = 0, remainder()
        while True:
            try:
                with ExitStack() as stack:
                    response = self._send(method, path, content, stack)
                    if response.is_success:
                        progress = _progress(content if method == "GET" else {}, response)
                        return read(with_progress(response.iter_bytes(), "Downloading", *progress))
                    failure = failures.of_reply(self.url, response, once=once)
            except httpx.RequestError as error:
                failure = failures.of_connection(self.url, error, once=once)
            if not failure.can_retry or attempt == self._retries:
                raise failure.error
            wait = max(min(0.25 * 2**attempt, 8), failure.retry_after)
            # Jitter keeps a cluster's workers, which seed `random` alike, from coming back at once.
            time.sleep(wait * random.SystemRandom().uniform(1, 1.5))
            before, (reached, content) = reached, remainder()
            attempt = 0 if reached > before else attempt + 1

    def _send(self, method: str, path: str, content: Content, stack: ExitStack) -> httpx.Response:
        # Forked workers that shared their parent's sockets would read each other's replies.
        process = os.getpid()
        client = self._clients.get(process) or self._clients.setdefault(process, self._new_client())
        request = client.build_request(method, path, **httpx_arguments(content, stack))
        assert isinstance(request.stream, httpx.SyncByteStream)
        request.stream = _Upload(
            request.stream, *_progress({} if method == "GET" else content, request)
        )
        return stack.enter_context(closing(client.send(request, stream=True)))

    def _new_client(self) -> httpx.Client:
        try:
            return httpx.Client(
                base_url=f"{self.url}/api/v1",
                headers={"Authorization": f"Bearer {self.token}"},
                timeout=httpx.Timeout(self.timeout, connect=min(self.timeout, 10)),
                trust_env=self._host not in _LOOPBACK,  # A company's proxy cannot reach those.
                verify=_certificates(os.getenv("SSL_CERT_FILE"), os.getenv("SSL_CERT_DIR")),
            )
        except (ImportError, ValueError, httpx.InvalidURL) as error:
            raise HoldoutError(
                f"The proxy that the environment names cannot be used: {error} Check HTTPS_PROXY, "
                f"HTTP_PROXY and ALL_PROXY, or set NO_PROXY={self._host}."
            ) from None


@cache  # Loading them is slower than most requests.
def _certificates(file: str | None, folder: str | None) -> ssl.SSLContext:
    """Return the TLS context. httpx reads the two variables itself: here they key the cache."""
    try:
        return httpx.create_ssl_context()
    except OSError as error:
        raise HoldoutError(
            f"No certificates could be read from {file or folder} ({error.strerror}). Set "
            "SSL_CERT_FILE to a PEM file, or unset it."
        ) from None


def parse_reply(url: str, content: bytes) -> Json:
    try:
        return dict(json.loads(content))
    except (ValueError, TypeError):
        raise failures.not_a_vault(url, "something other than JSON") from None


def _progress(content: Content, message: httpx.Request | httpx.Response) -> tuple[int, int]:
    return content.get("progress", (0, int(message.headers.get("content-length", 0))))


def with_progress(chunks: Iterable[bytes], label: str, done: int, total: int) -> Iterator[bytes]:
    """Yield the chunks, with a bar on a terminal once they prove long. `total` is 0 if unknown."""
    rest = iter(chunks)
    is_watched = sys.stderr and sys.stderr.isatty()
    while not is_watched or max(total, done) < _PROGRESS_FROM_BYTES:
        if (chunk := next(rest, None)) is None:
            return
        done += len(chunk)
        yield chunk

    from rich import progress
    from rich.console import Console

    bar = progress.Progress(
        progress.TextColumn(label),
        progress.BarColumn(),
        progress.DownloadColumn(),
        progress.TransferSpeedColumn(),
        progress.TimeRemainingColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,  # a script's own output stays where it was going
    )
    task = bar.add_task(label, total=total or None, completed=done)
    with bar:
        for chunk in rest:
            yield chunk
            bar.advance(task, len(chunk))
