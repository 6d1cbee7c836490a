"""Paths as people type them, and the one way in which the client writes a file."""

import os
import secrets
import shutil
from collections.abc import Iterable
from pathlib import Path

StrPath = str | os.PathLike[str]


def local_path(path: StrPath) -> Path:
    """Expand `~`. Unlike `Path.expanduser`, it leaves a name such as `~notes.csv` as it is."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def is_stream(path: Path) -> bool:
    """Whether it is a pipe or a device, where a write cannot be undone."""
    return path.exists() and not path.is_file()


def save_file(path: StrPath, content: bytes | Iterable[bytes], *, private: bool = False) -> Path:
    """Write a file atomically, and return its path. Only its owner can read a `private` one.

    A pipe or a device is written directly.
    """
    named, chunks = local_path(path), [content] if isinstance(content, bytes) else content
    if is_stream(named):
        with named.open("wb") as stream:
            stream.writelines(chunks)
        return named

    target = named.resolve()  # A link stays a link.
    target.parent.mkdir(mode=0o700 if private else 0o777, parents=True, exist_ok=True)
    draft = target.with_name(f".{secrets.token_hex(8)}.part")
    draft.touch(0o600 if private else 0o666, exist_ok=False)
    try:
        with draft.open("wb") as file:
            if target.exists() and not private:
                shutil.copymode(target, draft)
            file.writelines(chunks)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
    return named
