"""Taking a table out of an archive, in memory and within the limit."""

import bz2
import gzip
import io
import lzma
import re
import zipfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import PurePosixPath
from typing import IO, Any

import pyarrow as pa

from holdout_service.messages import refused
from holdout_service.tables.faults import no_rows, not_read, quoted
from holdout_service.tables.formats.scanning import count_byte
from holdout_service.tables.reading import Reading

_DEEPEST = 3
_SURELY_STATED, _DEFLATE_AT_BEST = 20, 1032  # times the packed size
_MOST_MEMBERS = 10_000
_NAMED_IN_UTF8 = 0x800
_GZIP = b"\x1f\x8b"
ZIP_STARTS, ZIP_ENTRY = (b"PK\x03\x04", b"PK\x05\x06"), b"PK\x01\x02"
# By its first bytes, what opens a file that is packed alone.
_OPENERS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    _GZIP: gzip.open,
    **{b"BZh%d1AY&SY" % level: bz2.open for level in range(1, 10)},
    b"\xfd7zXZ\0": lzma.open,
    b"\x28\xb5\x2f\xfd": lambda file: pa.input_stream(file, compression="zstd"),
}
_TABLE_SUFFIXES = {
    *(".csv", ".tsv", ".json", ".jsonl", ".parquet", ".feather", ".arrow", ".xlsx", ".npy"),
    *(".gz", ".bz2", ".xz", ".zst", ".zip"),
}
_OTHER_FORMATS = {
    "data.pkl": "a pickle from torch.save",
    "content.xml": "an OpenDocument file",
    "workbook.bin": "a binary Excel workbook",
    "Document.iwa": "a Numbers document",
}
_CLUTTER = {"thumbs", "desktop", "readme", "license", "licence"}


def unpack(data: bytes | bytearray, reading: Reading) -> bytes | bytearray:
    """The file inside any archives around it. A workbook stays the zip file that it is."""
    for _ in range(_DEEPEST + 1):
        if data.startswith(_GZIP):
            _require_stated_size(data, reading)
        if magic := next(filter(data.startswith, _OPENERS), None):
            data = _read_capped(_OPENERS[magic](io.BytesIO(data)), reading)
        elif data.startswith(ZIP_STARTS):
            if data.count(ZIP_ENTRY) > _MOST_MEMBERS:  # Merely listing them would take long.
                message = f"The zip file holds over {_MOST_MEMBERS:,} files. Send the table alone."
                raise refused("several_tables", message)
            archive = zipfile.ZipFile(io.BytesIO(data))
            if is_workbook(archive):
                return data
            data = read_member(archive, _only_table(archive), reading)
        elif data[257:263] in (b"ustar\0", b"ustar ") and b"\0" in data[:257]:
            raise refused("unknown_format", "The file is a tar archive. Send the table by itself.")
        else:
            return data
    raise refused("nested_archive", "The file is an archive within archives. Pack it once.")


def read_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo, reading: Reading) -> bytes:
    reading.require_size(member.file_size)
    with open_member(archive, member) as file:
        return _read_capped(file, reading)


def open_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> IO[bytes]:
    if member.flag_bits & 1:
        raise refused("encrypted", "The zip file has a password. Pack it without one.")
    # zipfile unpacks the other methods in steps that have no bound.
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise refused("unknown_format", "The zip file is not packed with Deflate. Pack it again.")
    return archive.open(member)


def is_workbook(archive: zipfile.ZipFile) -> bool:
    return "xl/workbook.xml" in archive.namelist()


def files_in(archive: zipfile.ZipFile) -> Iterator[tuple[PurePosixPath, zipfile.ZipInfo]]:
    """Yield each member with its path, but for folders and clutter."""
    for member in archive.infolist():
        if not (member.filename.endswith(("/", "\\")) or _is_clutter(path := _path_of(member))):
            yield path, member


def _path_of(member: zipfile.ZipInfo) -> PurePosixPath:
    """macOS writes names in UTF-8 without saying so, and they are then read as those of DOS."""
    name = member.filename.replace("\\", "/")
    if not member.flag_bits & _NAMED_IN_UTF8:
        with suppress(UnicodeError):
            name = name.encode("cp437").decode()
    return PurePosixPath(name)


def _require_stated_size(data: bytes | bytearray, reading: Reading) -> None:
    """Refuse early by the size that a gzip file ends in. A cut file's is mostly implausible."""
    stated = int.from_bytes(data[-4:], "little")
    if _SURELY_STATED * len(data) <= stated <= _DEFLATE_AT_BEST * len(data):
        reading.require_size(stated)


def _read_capped(file: IO[bytes], reading: Reading) -> bytes:
    """Unpack a file, and stop as soon as it has too many bytes, or lines for its test set."""
    chunks: list[bytes] = []
    size, lines, has_quotes = 0, 0, False
    while chunk := file.read(2**20):
        chunks.append(chunk)
        reading.require_size(size := size + len(chunk))
        if reading.expected.set_rows and _has_rows_on_lines(chunks[0]):
            lines, has_quotes = lines + count_byte(chunk, b"\n"), has_quotes or b'"' in chunk
            reading.require_lines_for_set(lines, has_quotes=has_quotes)
    return b"".join(chunks)


def _has_rows_on_lines(start: bytes) -> bool:
    """Whether a file is text, and neither JSON nor XML."""
    return b"\0" not in start and not re.match(rb"[\s\x80-\xff`]*(json\s*)?[\[{</]", start[:1000])


def _only_table(archive: zipfile.ZipFile) -> zipfile.ZipInfo:
    paths = {member: _path_of(member) for member in archive.infolist()}
    for member, what in _OTHER_FORMATS.items():
        if any(path.name == member for path in paths.values()):
            raise not_read(what)
    files = [m for m, path in paths.items() if m.file_size and not _is_clutter(path)]
    tables = [m for m in files if paths[m].suffix.lower() in {*_TABLE_SUFFIXES, ".txt"}] or files
    if not tables:
        raise no_rows()
    if len(tables) > 1:
        found = quoted(member.filename for member in tables)
        raise refused("several_tables", f"The zip file holds several tables: {found}. Send one.")
    return tables[0]


def _is_clutter(path: PurePosixPath) -> bool:
    is_hidden = any(p.startswith((".", "~$", "__MACOSX")) and p != ".." for p in path.parts)
    is_document = path.stem.lower() in _CLUTTER and path.suffix.lower() not in _TABLE_SUFFIXES
    return is_hidden or is_document
