"""A zip file as a folder, for a task whose labels or predictions are a file for each row."""

import io
import zipfile
from dataclasses import dataclass
from os.path import commonprefix
from pathlib import PurePosixPath
from typing import IO

from holdout_service import work
from holdout_service.messages import refused
from holdout_service.tables.faults import quoted
from holdout_service.tables.formats.archives import (
    ZIP_ENTRY,
    ZIP_STARTS,
    files_in,
    is_workbook,
    open_member,
    read_member,
)
from holdout_service.tables.memory import reserve_parsing
from holdout_service.tables.reading import Reading
from holdout_service.tables.table import require_size

_BYTES_PER_MEMBER = 1500  # its entry and its path, as Python objects


@dataclass(frozen=True, repr=False)
class Folder:
    """The files of a zip file, which are unpacked one at a time."""

    _archive: zipfile.ZipFile
    _members: dict[PurePosixPath, zipfile.ZipInfo]
    _reading: Reading

    @property
    def paths(self) -> list[PurePosixPath]:
        """Sorted, without clutter, and without the folders that hold them all."""
        return list(self._members)

    def size(self, path: PurePosixPath) -> int:
        return self._members[path].file_size

    def read(self, path: PurePosixPath) -> bytes:
        work.checkpoint()
        return read_member(self._archive, self._members[path], self._reading)

    def open(self, path: PurePosixPath) -> IO[bytes]:
        """Return a file as a stream, which ends at the size that the zip file states."""
        work.checkpoint()
        return open_member(self._archive, self._members[path])


def open_folder(data: bytes | bytearray, reading: Reading) -> Folder | None:
    """Return None unless the bytes are a zip file, and no workbook."""
    if not data.startswith(ZIP_STARTS):
        return None
    count = data.count(ZIP_ENTRY)  # Merely listing them takes time and memory.
    reading.require_shape(count, 1)
    reserve_parsing(count, _BYTES_PER_MEMBER, "members")
    archive = zipfile.ZipFile(io.BytesIO(data))
    if is_workbook(archive):
        return None
    members: dict[PurePosixPath, zipfile.ZipInfo] = {}
    for path, member in files_in(archive):
        if members.setdefault(path, member) is not member:
            message = f"The zip file holds {quoted([str(path)])} twice. Pack the folder again."
            raise refused("repeated_file", message)
    require_size(reading.limits, sum(member.file_size for member in members.values()))
    shared = len(commonprefix([path.parts[:-1] for path in members]))  # noqa: RUF071
    within = {PurePosixPath(*path.parts[shared:]): member for path, member in members.items()}
    return Folder(archive, dict(sorted(within.items(), key=lambda item: str(item[0]))), reading)
