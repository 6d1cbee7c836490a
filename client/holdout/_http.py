"""Requests to a vault, with retries. httpx's errors stop here."""

import io
import json
import os
import random
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from datetime import date
from functools import cache
from pathlib import Path
from typing import IO, Any, TypeVar
from urllib.parse import quote

import httpx

from holdout._errors import HoldoutError, InvalidFile, Unreachable, error_for
from holdout._progress import tracked
from holdout._results import Json
from holdout.protocol.codes import Code

File = Path | bytes
Answer = TypeVar("Answer")

_PASSING = (429, 502, 503, 504)
_CHECK_FIRST = "It may have taken effect: check before you repeat it."
_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_certificates = cache(httpx.create_ssl_context)  # Loading them is slower than most requests.


def path_of(*parts: str) -> str:
    """Each part stays one segment, whatever characters it holds."""
    if not all(parts):
        raise HoldoutError("A name is empty. Give one.")
    return "".join(
        "/" + quote(part, safe="", errors="replace").replace(".", "%2E") for part in parts
    )


def given(**options: Any) -> Json:
    return {name: value for name, value in options.items() if value is not None}


def as_json(value: Any) -> bytes:
    return json.dumps(value, default=_plain).encode()


def _plain(value: Any) -> Any:
    if isinstance(value, date):
        return value.isoformat()
    if hasattr(value, "tolist"):  # numpy's and torch's numbers and arrays
        return value.tolist()
    if isinstance(value, Iterable):
        return list(value)
    raise HoldoutError(f"A {type(value).__name__} cannot be an option. Pass a number or a string.")


class _Upload(httpx.SyncByteStream):
    def __init__(self, chunks: Iterable[bytes], size: int) -> None:
        self._chunks, self._size = chunks, size

    def __iter__(self) -> Iterator[bytes]:
        return tracked(self._chunks, "Uploading", self._size)


class Connection:
    def __init__(self, url: str, token: str, *, timeout: float, retries: int) -> None:
        self.url, self.token, self._timeout, self._retries = url, token, timeout, max(retries, 0)
        try:
            self._host = httpx.URL(url).host
        except httpx.InvalidURL:
            raise HoldoutError(f"{url!r} is not a vault's address. Check it.") from None
        self._clients: dict[int, httpx.Client] = {}

    def __getstate__(self) -> Json:
        """A worker that is handed a test set opens its own sockets."""
        return vars(self) | {"_clients": {}}

    @property
    def _client(self) -> httpx.Client:
        # Forked workers that shared their parent's sockets would read each other's replies.
        if (client := self._clients.get(os.getpid())) is None:
            trust_env = self._host not in _LOOPBACK  # a company's proxy cannot reach those
            client = httpx.Client(
                base_url=f"{self.url}/api/v1",
                headers={"Authorization": f"Bearer {self.token}"},
                timeout=httpx.Timeout(self._timeout, connect=min(self._timeout, 10)),
                trust_env=trust_env,
                verify=_certificates(trust_env=trust_env),
            )
        return self._clients.setdefault(os.getpid(), client)

    def close(self) -> None:
        if client := self._clients.pop(os.getpid(), None):
            client.close()

    def get(self, path: str, **query: Any) -> Json:
        return self.request("GET", path, query=query)

    def request(self, method: str, path: str, **options: Any) -> Json:
        """The JSON reply. `options` are those of `exchange`."""
        content = self.exchange(method, path, b"".join, **options)
        try:
            return dict(json.loads(content))
        except (ValueError, TypeError):
            raise self._not_a_vault("something other than JSON") from None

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
        query: Mapping[str, Any] | None = None,
        body: Json | None = None,
        file: File | None = None,
        parts: Sequence[tuple[str, File]] = (),
        once: bool = False,
    ) -> Answer:
        """Send a JSON `body`, a `file` or multipart `parts`, and `read` the reply's chunks.

        A request is sent again after a lost connection or a passing refusal, and `read` then
        starts anew. `once` is for the few requests that would take effect twice.
        """
        retries = 0 if once else self._retries
        for attempt in range(retries + 1):
            wait = min(0.25 * 2**attempt, 8)
            try:
                with ExitStack() as stack:
                    request = self._build(stack, method, path, query or {}, body, file, parts)
                    response = stack.enter_context(closing(self._client.send(request, stream=True)))
                    if response.is_success:
                        size = int(response.headers.get("content-length", 0))
                        return read(tracked(response.iter_bytes(), "Downloading", size))
                    error = self._error_in(response)
                if response.status_code not in _PASSING:
                    raise error
                # A proxy may give up on an answer, and the vault may lose its database mid-commit.
                if once and response.status_code != 429 and error.code != Code.BUSY:
                    cause = f"{response.status_code} {response.reason_phrase}"
                    raise Unreachable(f"The vault at {self.url} failed ({cause}). {_CHECK_FIRST}")
                if (asked := response.headers.get("retry-after", "")).isdecimal():
                    wait = max(wait, min(int(asked), 60))
            except httpx.RequestError as failure:
                is_risky = once and not isinstance(failure, httpx.ConnectError)
                advice = _CHECK_FIRST if is_risky else ""
                cause = str(failure) or type(failure).__name__
                error = Unreachable(
                    f"The vault at {self.url} did not answer ({cause}). "
                    f"{advice or 'Check that it is running; sending the same again is safe.'}"
                )
            if attempt < retries:
                # Jitter keeps a cluster's workers from coming back all at once.
                time.sleep(wait * random.SystemRandom().uniform(1, 1.5))
        raise error

    def _build(
        self,
        stack: ExitStack,
        method: str,
        path: str,
        query: Mapping[str, Any],
        body: Json | None,
        file: File | None,
        parts: Sequence[tuple[str, File]],
    ) -> httpx.Request:
        sent: Json = {"params": json.loads(as_json(given(**query)))}
        if body is not None:
            sent |= {"content": as_json(body), "headers": {"Content-Type": "application/json"}}
        elif file is not None:
            sent["content"] = _opened(stack, file)
        elif parts:
            sent["files"] = [(name, (name, _opened(stack, part))) for name, part in parts]
        request = self._client.build_request(method, path, **sent)
        assert isinstance(request.stream, httpx.SyncByteStream)
        request.stream = _Upload(request.stream, int(request.headers.get("content-length", 0)))
        return request

    def _error_in(self, response: httpx.Response) -> HoldoutError:
        response.read()
        if response.headers.get("content-type", "").startswith("application/problem+json"):
            document = response.json()
            if "code" in document and "detail" in document:
                return error_for(document)
        status = f"{response.status_code} {response.reason_phrase}"
        if response.status_code == 413:
            return InvalidFile(f"A proxy refused the upload ({status}). Ask to raise its limit.")
        if response.status_code in _PASSING:
            return Unreachable(f"The vault at {self.url} is not available ({status}). Try later.")
        return self._not_a_vault(status)

    def _not_a_vault(self, answer: str) -> HoldoutError:
        return HoldoutError(
            f"{self.url} answered with {answer}. Is that a Holdout vault's address?"
        )


def _opened(stack: ExitStack, file: File) -> IO[bytes]:
    if isinstance(file, bytes):
        return io.BytesIO(file)
    try:
        return stack.enter_context(file.open("rb"))
    except OSError as error:
        raise InvalidFile(f"Cannot read {file}: {error.strerror}.") from None
