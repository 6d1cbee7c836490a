"""Paths as people type them, and the one way in which the client writes a file."""

import os
import secrets
import shutil
from collections.abc import Iterable
from pathlib import Path

StrPath = str | os.PathLike[str]


def local_path(path: StrPath) -> Path:
    """With `~` expanded. A name such as `~notes.csv`, on which Path's own method raises, stays."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def is_stream(path: Path) -> bool:
    """Whether it is a pipe or a device, which takes back nothing that was written to it."""
    return path.exists() and not path.is_file()


def save_file(path: StrPath, content: bytes | Iterable[bytes], *, private: bool = False) -> Path:
    """The file appears whole or not at all, also after a crash or beside another writer.

    Until then it has a name that starts with a dot. Only its owner can read a `private` one.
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
