"""A folder as a zip file, whose bytes depend on its files' names and contents alone."""

import os
import shutil
import stat
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO

from holdout._client.errors import InvalidFile

# Whether to leave out a file or a folder, by its name within the packed folder and its real path.
LeavesOut = Callable[[str, Path], bool]


def is_clutter(name: str, _real: Path) -> bool:
    last = name.rpartition("/")[2]
    return last.startswith(".") or last.lower() in ("__macosx", "thumbs.db", "desktop.ini")


def files_in(folder: Path, leaves_out: LeavesOut = is_clutter) -> list[tuple[str, str]]:
    """Return each file's name within the folder and its real path, sorted. Links are followed."""
    try:
        return sorted(_walk(folder, "", (folder.resolve(),), leaves_out))
    except OSError as error:
        raise _unreadable(error, folder) from None


def pack_folder(folder: Path, file: IO[bytes], leaves_out: LeavesOut = is_clutter) -> int:
    """Write a folder's files into a zip file, and return how many they are."""
    files = files_in(folder, leaves_out)
    try:
        # Not compressed: images and weights hardly shrink, and each zlib gives other bytes.
        with zipfile.ZipFile(file, "w") as packed:
            for name, path in files:
                with Path(path).open("rb") as source:
                    entry = _entry(name, os.fstat(source.fileno()).st_size)
                    with packed.open(entry, "w") as target:
                        shutil.copyfileobj(source, target)
    except OSError as error:
        raise _unreadable(error, folder) from None
    except UnicodeEncodeError as error:
        raise InvalidFile(f"The name {error.object!r} is not UTF-8 text. Rename it.") from None
    return len(files)


def _entry(name: str, size: int) -> zipfile.ZipInfo:
    entry = zipfile.ZipInfo(name, (1980, 1, 1, 0, 0, 0))
    entry.create_system = 3  # Unix
    # Windows has no executable bit, so every file gets it.
    entry.external_attr = (stat.S_IFREG | 0o755) << 16
    entry.file_size = size  # so that a large file gets a 64-bit header
    return entry


def _walk(
    folder: Path, prefix: str, above: tuple[Path, ...], leaves_out: LeavesOut
) -> Iterator[tuple[str, str]]:
    """`above` has the real paths of the folders that lead here, and last this one's."""
    with os.scandir(folder) as listing:
        entries = list(listing)
    for entry in entries:
        name = prefix + entry.name
        real = Path(os.path.realpath(entry)) if entry.is_symlink() else above[-1] / entry.name
        if leaves_out(name, real):
            continue
        if entry.is_symlink() and not os.path.exists(real):  # noqa: PTH110
            message = f"The link {entry.path} leads nowhere. Mend or remove it."
            raise InvalidFile(message, cause="link")
        if entry.is_file():
            yield name, str(real)
        elif any(parent.is_relative_to(real) for parent in above):
            raise InvalidFile(f"The link {entry.path} leads in a circle. Remove it.", cause="link")
        elif entry.is_dir():
            yield from _walk(Path(entry), f"{name}/", (*above, real), leaves_out)


def _unreadable(error: OSError, folder: Path) -> InvalidFile:
    return InvalidFile(f"Cannot pack {error.filename or folder}: {error.strerror}.")
