"""The caller's own files in the vault. Sending and fetching both go on from where they stopped."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from holdout._client.errors import HoldoutError, InvalidFile, NotFound
from holdout._client.files import StrPath, is_stream, local_path
from holdout._client.http import Connection, parse_reply, with_progress
from holdout._client.people import Records
from holdout._client.replies import Json
from holdout._client.requests import Content, path_of
from holdout.protocol.content_hash import CHUNK_BYTES, chunk_hash, file_hash

# A refusal is heard only once the whole request has been sent, so requests start small and grow.
_FIRST_REQUEST_CHUNKS, _MOST_REQUEST_CHUNKS = 4, 256


@dataclass(frozen=True)
class Uploads:
    """The caller's own files, of any size. `file` is a hash, the start of one, or a file's name."""

    _connection: Connection

    def add(self, path: StrPath, *, name: str | None = None) -> Json:
        """Upload a file, and return its `hash`, `name` and `size`.

        Only the bytes that the vault lacks are sent, so calling it again resumes.
        """
        source = local_path(path)
        if source.exists() and not source.is_file():
            raise InvalidFile(f"{source} is a folder or a pipe. Pack or save it as one file first.")
        size, hashes = _hashed(source)
        request = {"name": name or source.name[:200], "size": size}
        request["chunks"] = [digest.hex() for digest in hashes]
        upload = self._connection.request("POST", "/uploads", body=request)
        del upload["replayed"]
        address, chunks, is_current = path_of("uploads", upload["hash"]), 0, True

        def remainder() -> tuple[int, Content]:
            nonlocal upload, chunks, is_current
            if not is_current:
                upload, chunks = self._connection.get(address), 0
            chunks = min(max(4 * chunks, _FIRST_REQUEST_CHUNKS), _MOST_REQUEST_CHUNKS)
            start, is_current = upload["received"], False
            length = min(chunks * CHUNK_BYTES, size - start)
            return start, {
                "query": {"offset": start},
                "headers": {"Content-Length": str(length)},
                "stream": _read(source, start, length),
                "progress": (start, size),
            }

        while upload["received"] < size:
            reply = self._connection.resume("PUT", f"{address}/content", b"".join, remainder)
            upload, is_current = parse_reply(self._connection.url, reply), True
        return upload

    def list(self) -> Records:
        """List each file's `hash`, `name`, `size` and the bytes that were `received`."""
        return [*self._connection.items("/uploads")]

    def download(self, file: str, path: StrPath) -> Path:
        """Save a file, check its hash, and return the path.

        Calling it again resumes. Nothing is fetched if `path` holds the file already.
        """
        upload, named = self._find(file), local_path(path)
        if is_stream(named):
            raise HoldoutError(f"{named} is a folder, a pipe or a device. Name a file.")
        target, size = named.resolve(), upload["size"]
        if target.exists() and target.stat().st_size == size and _holds(target, upload):
            return named
        target.parent.mkdir(parents=True, exist_ok=True)
        partial = target.with_name(f".{target.name[:50]}.{upload['hash'][:16]}.part")
        with partial.open("ab") as saved:

            def remainder() -> tuple[int, Content]:
                start = saved.tell()
                return start, {"headers": {"Range": f"bytes={start}-"}, "progress": (start, size)}

            if saved.tell() < size:
                address = path_of("uploads", upload["hash"], "content")
                self._connection.resume("GET", address, saved.writelines, remainder)
            saved.flush()
            os.fsync(saved.fileno())
        if not _holds(partial, upload):
            partial.unlink()
            raise HoldoutError("What was saved lacked the file's hash, and is deleted. Try again.")
        partial.replace(target)
        return named

    def delete(self, file: str, *, force: bool = False) -> Json:
        """Delete a file, whole or unfinished, and return what it was.

        A bundle that a frozen spec has yet to run needs `force`.
        """
        path = path_of("uploads", self._find(file)["hash"])
        return self._connection.request("DELETE", path, query={"force": force or None})

    def _find(self, file: str) -> Json:
        if re.fullmatch("[0-9a-fA-F]{64}", file):
            return self._connection.get(path_of("uploads", file.lower()))
        found = [
            upload
            for upload in self.list()
            if upload["name"] == file
            or (len(file) >= 6 and upload["hash"].startswith(file.lower()))
        ]
        if not found:
            raise NotFound(f"You have no upload with the name or hash {file!r}.")
        if len(found) > 1:
            hashes = ", ".join(upload["hash"][:12] for upload in found[:10])
            raise HoldoutError(f"{file!r} fits several uploads. Give one's hash: {hashes}.")
        return found[0]


def _read(path: Path, start: int, length: int) -> Iterator[bytes]:
    try:
        with path.open("rb") as file:
            file.seek(start)
            for done in range(0, length, CHUNK_BYTES):
                wanted = min(CHUNK_BYTES, length - done)
                if len(chunk := file.read(wanted)) < wanted:
                    raise InvalidFile(f"{path} changed while it was read. Try again.")
                yield chunk
    except OSError as error:
        raise _unreadable(path, error) from None


def _hashed(path: Path) -> tuple[int, list[bytes]]:
    """Return a file's size and the hash of each chunk."""
    try:
        size = path.stat().st_size
    except OSError as error:
        raise _unreadable(path, error) from None
    return size, list(map(chunk_hash, with_progress(_read(path, 0, size), "Hashing", 0, size)))


def _holds(path: Path, upload: Json) -> bool:
    return bool(file_hash(_hashed(path)[1]) == upload["hash"])


def _unreadable(path: Path, error: OSError) -> InvalidFile:
    return InvalidFile(f"Cannot read {path}: {error.strerror}.")
