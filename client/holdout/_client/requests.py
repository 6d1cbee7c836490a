"""What goes into a request: its path, its options and its body."""

import io
import json
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from datetime import date
from pathlib import Path
from typing import IO, Any, TypedDict
from urllib.parse import quote

from holdout._client.errors import HoldoutError, InvalidFile
from holdout._client.replies import Json

File = Path | bytes


class Content(TypedDict, total=False):
    """A query and headers, and at most one of `body`, `file`, `parts` and `stream`."""

    query: Mapping[str, Any]
    headers: Mapping[str, str]
    body: Json
    file: File
    parts: Sequence[tuple[str, File]]  # multipart
    stream: Iterable[bytes]
    is_long: bool  # The vault works on it for as long as its files take, so no silence ends it.
    progress: tuple[int, int]  # of a transfer in several requests: its bytes so far, and in all


def path_of(*parts: str) -> str:
    """Return a URL path in which each part is one segment, whatever characters it holds."""
    if not all(parts):
        raise HoldoutError("A name is empty. Give one.")
    return "".join(
        "/" + quote(part, safe="", errors="replace").replace(".", "%2E") for part in parts
    )


def given(**options: Any) -> Json:
    """Return the options that are not None."""
    return {name: value for name, value in options.items() if value is not None}


def file_or_shards(files: Sequence[File]) -> Json:
    """Return the `Content` that sends one table."""
    return {"file": files[0]} if len(files) == 1 else {"parts": [("shard", file) for file in files]}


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


def httpx_arguments(content: Content, stack: ExitStack) -> Json:
    """Return httpx's arguments for one attempt. Files are streamed, and closed with `stack`."""
    sent: Json = {"params": json.loads(as_json(given(**content.get("query", {}))))}
    sent["headers"] = dict(content.get("headers", {}))
    if content.get("is_long"):
        sent["timeout"] = (10, None, None, None)  # to connect, read, write, and get a connection
    if "body" in content:
        sent["content"] = as_json(content["body"])
        sent["headers"]["Content-Type"] = "application/json"
    elif "stream" in content:
        sent["content"] = content["stream"]
    elif "file" in content:
        sent["content"] = _opened(content["file"], stack)
    elif "parts" in content:
        sent["files"] = [(name, (name, _opened(part, stack))) for name, part in content["parts"]]
    return sent


def _opened(file: File, stack: ExitStack) -> IO[bytes]:
    if isinstance(file, bytes):
        return io.BytesIO(file)
    try:
        return stack.enter_context(file.open("rb"))
    except OSError as error:
        raise InvalidFile(f"Cannot read {file}: {error.strerror}.") from None
