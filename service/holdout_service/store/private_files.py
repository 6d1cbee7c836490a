"""Files that only their owner can read, written whole and durably or not at all."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

_OPEN_FILES = Path("/proc/self/fd")


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Give a file that takes the place of `path` when the block ends.

    On Linux it has no name until it is whole, so a killed process leaves nothing. Elsewhere it
    leaves NAME.….partial, in plain sight.
    """
    draft = draft_beside(path)
    try:
        with _open_unnamed(path.parent) or create_private(draft) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
            if not draft.exists():
                with _open_folder(path.parent) as folder:
                    os.link(_OPEN_FILES / str(file.fileno()), draft.name, dst_dir_fd=folder)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    if os.name == "posix":
        with _open_folder(path.parent) as folder:
            os.fsync(folder)


def write_secret(path: Path, text: str) -> None:
    with replacing(path) as file:
        file.write(f"{text}\n".encode())


def draft_beside(path: Path) -> Path:
    return path.with_name(f"{path.name}.{secrets.token_hex(4)}.partial")


def create_private(path: Path) -> BinaryIO:
    return open(path, "x+b", opener=lambda name, flags: os.open(name, flags, 0o600))


def _open_unnamed(folder: Path) -> BinaryIO | None:
    if hasattr(os, "O_TMPFILE") and _OPEN_FILES.is_dir():
        with suppress(OSError):  # not every file system can
            return os.fdopen(os.open(folder, os.O_TMPFILE | os.O_RDWR, 0o600), "r+b")
    return None


@contextmanager
def _open_folder(path: Path) -> Iterator[int]:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)
