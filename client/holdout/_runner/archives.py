"""Unpacking a bundle: plain files and folders only, within the limits, in constant memory."""

import errno
import re
import shutil
import stat
import zipfile
import zlib
from collections.abc import Callable, Iterable
from pathlib import Path, PurePosixPath
from typing import IO

from rich.filesize import decimal as format_size

from holdout._runner.failures import MAX_FILES, Failure

_PIECE_BYTES = 2**20
_MAX_DEPTH = 50
_TRIM = "Leave out what the command does not need."
_MAX_INDEX_BYTES = 32 * 2**20
_DAMAGED = (zipfile.BadZipFile, zlib.error, EOFError, ValueError, NotImplementedError)
_NAME_ERRORS = (errno.EEXIST, errno.ENOTDIR, errno.EISDIR, errno.ENAMETOOLONG, errno.EILSEQ)


def unpack(archive: IO[bytes], folder: Path, max_bytes: int, check: Callable[[], None]) -> None:
    """Unpack a zip file into a new folder. `check` is called often, and may raise."""
    folder.mkdir()
    try:
        with zipfile.ZipFile(_Bounded(archive)) as opened:
            entries = opened.infolist()
            # `zipfile` reads no more of an entry than the size that it declares.
            if len(entries) > MAX_FILES or sum(entry.file_size for entry in entries) > max_bytes:
                raise too_large(max_bytes)
            for entry in entries:
                check()
                _extract(opened, entry, folder)
    except _DAMAGED:
        raise _refusal("is not a whole zip file", "Pack its folder again.") from None


def top_folder(folder: Path, commands: Iterable[str]) -> Path:
    """Return where commands start. File managers zip a folder with the folder itself on top."""
    found = [path for path in folder.iterdir() if path.name not in ("__MACOSX", ".DS_Store")]
    if len(found) != 1 or not found[0].is_dir():
        return folder
    # Unless the commands know of it, as `python model/predict.py` and `python -m model` do.
    naming = (
        rf"(?:^|[\s'\"=])(?:\./|/bundle/)?({re.escape(found[0].name)}(?![\w-])[\w./-]{{0,200}})"
    )
    named = re.findall(naming, " ".join(commands))
    return found[0] if all((found[0] / path).is_file() for path in named) else folder


def too_large(max_bytes: int) -> Failure:
    return _refusal(f"unpacks to more than {format_size(max_bytes)} or {MAX_FILES:,} files", _TRIM)


def inside(folder: Path, name: str) -> Path | None:
    """Return the place of a relative name in a folder, or None if it would lie elsewhere."""
    path = PurePosixPath(name.replace("\\", "/"))  # as some tools on Windows write it
    is_outside = path.is_absolute() or ".." in path.parts or name[1:3] in (":/", ":\\")
    return None if is_outside else folder / path


def _extract(opened: zipfile.ZipFile, entry: zipfile.ZipInfo, folder: Path) -> None:
    shown, mode = repr(entry.filename[:200]), entry.external_attr >> 16
    if (target := inside(folder, entry.filename)) is None:
        raise _refusal(f"has {shown}, which lies outside it", "Pack it from within its folder.")
    if stat.S_IFMT(mode) not in (0, stat.S_IFDIR, stat.S_IFREG):
        raise _refusal(f"has {shown}, which is a link or a device", "Put a copy in its place.")
    # `zipfile` inflates the other methods without a bound.
    if entry.flag_bits & 1 or entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise _refusal("is encrypted, or not deflated", "Pack it as an ordinary zip file.")
    if len(target.parts) - len(folder.parts) > _MAX_DEPTH:
        raise _refusal(f"has {shown}, which lies over {_MAX_DEPTH} folders deep", "Move it up.")
    if entry.header_offset < 0:
        raise zipfile.BadZipFile
    try:
        if entry.filename.endswith(("/", "\\")):
            target.mkdir(parents=True, exist_ok=True)
            return
        target.parent.mkdir(parents=True, exist_ok=True)
        with opened.open(entry) as source, target.open("xb") as file:
            shutil.copyfileobj(source, file, _PIECE_BYTES)
    except OSError as error:
        if error.errno not in _NAME_ERRORS:
            raise
        raise _refusal(f"has {shown} twice, or that name is too long", "Rename it.") from None
    target.chmod(0o755 if mode & 0o100 else 0o644)


class _Bounded:
    """A zip file whose directory cannot fill the memory: `zipfile` reads that in one piece."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self.seek, self.tell, self.seekable = file, file.seek, file.tell, file.seekable

    def read(self, size: int = -1, /) -> bytes:
        if size > _MAX_INDEX_BYTES:
            raise _refusal("has too many files", _TRIM)
        return self._file.read(size)


def _refusal(fault: str, advice: str) -> Failure:
    return Failure("bad_bundle", f"The bundle {fault}. {advice}")
