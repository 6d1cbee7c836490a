"""What holds a set's files on their way in: a zip file, or Hugging Face's Parquet."""

import zipfile
from collections.abc import Collection, Iterator, Sequence
from os.path import commonprefix
from typing import IO, Any, Protocol

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from holdout.protocol.media import FILE_COLUMN, TABLE_NAME, is_media
from holdout.protocol.options import Option
from holdout_service import work
from holdout_service.limits import Limits
from holdout_service.messages import refused
from holdout_service.tables import names
from holdout_service.tables.faults import no_rows, quoted
from holdout_service.tables.formats.archives import ZIP_STARTS, files_in, is_workbook, open_member
from holdout_service.tables.formats.arrow import as_series, as_table
from holdout_service.tables.memory import reserve_table
from holdout_service.tables.table import Table, require_size

METADATA = {TABLE_NAME, "metadata.jsonl", "metadata.parquet"}

_PER_LISTED_BYTE = 12  # of a zip file's directory, as Python objects
_PER_FILE_BYTE = 5  # as it is read, cleaned and hashed
_BATCH_ROWS = 32
_MOST_FIGURES = 5  # So few images beside a table only illustrate it.
_TABLES = (".csv", ".tsv", ".json", ".jsonl", ".parquet", ".xlsx")


class Archive(Protocol):
    names: list[str]  # of its images and audio

    def read(self, places: Sequence[int]) -> Iterator[tuple[int, bytes]]:
        """Yield the files at these `places` among its names, in the order of its own bytes."""


def open_archive(
    file: IO[bytes], limits: Limits, dropped: Sequence[str] = (), targets: Collection[str] = ()
) -> "ZipArchive | ParquetArchive | None":
    """Return None unless it holds images or audio. `dropped` columns of them do not count.

    Nor does a column of labels that are files: the only one with a name among `targets`.
    """
    start = file.read(4)
    if start.startswith(ZIP_STARTS):
        archive = ZipArchive(file, limits)
        is_illustrated = archive.lone_table() not in (None, *METADATA)
        return archive if len(archive.names) > (_MOST_FIGURES if is_illustrated else 0) else None
    if start == b"PAR1":
        parquet = pq.ParquetFile(file, pre_buffer=False, buffer_size=2**20)
        columns = [field.name for field in parquet.schema_arrow if _holds_files(field.type)]
        labels = [name for name in columns if names.fold(name) in map(names.fold, targets)]
        if columns := [name for name in columns if [name] != labels]:
            return ParquetArchive(parquet, columns, dropped, limits)
    return None


class ZipArchive:
    """Its `names` are sorted, and lack the folders that hold them all."""

    def __init__(self, file: IO[bytes], limits: Limits) -> None:
        self._zip, self._limits = zipfile.ZipFile(_Reserving(file)), limits
        self._zip.fp = file
        listed = () if is_workbook(self._zip) else files_in(self._zip)
        members = {str(path): member for path, member in listed}
        used = [name for name in members if is_media(name) or _last(name) in METADATA]
        root = commonprefix(used).rpartition("/")[0]  # noqa: RUF071
        within = {name.removeprefix(f"{root}/"): member for name, member in members.items()}
        self.names = sorted(filter(is_media, within))
        self.others = sorted(name for name in within if not is_media(name))
        self._members = within
        limits.require("max_rows", len(self.names), "files in a folder")

    def read(self, places: Sequence[int]) -> Iterator[tuple[int, bytes]]:
        members = {place: self._members[self.names[place]] for place in places}
        total = sum(member.file_size for member in members.values())
        self._limits.require("max_file_bytes", total, "bytes in a set's files")
        for place in sorted(places, key=lambda place: members[place].header_offset):
            yield place, self.read_named(self.names[place])

    def lone_table(self) -> str | None:
        tables = [name for name in self.others if name.lower().endswith(_TABLES)]
        return tables[0] if len(tables) == 1 else None

    def read_named(self, name: str) -> bytes:
        member = self._members[name]
        self._limits.require("max_upload_bytes", member.file_size, "bytes in one file of a folder")
        work.reserve("file", member.file_size * _PER_FILE_BYTE)
        with open_member(self._zip, member) as file:
            return file.read(member.file_size)


class _Reserving:
    """A zip file's directory is read whole, and may be as long as the file."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self.seek, self.tell = file, file.seek, file.tell

    def read(self, size: int = -1) -> bytes:
        work.reserve(("listing", id(self._file)), size * _PER_LISTED_BYTE, work.Phase.THROUGHOUT)
        return self._file.read(size)


def _last(name: str) -> str:
    return name.rpartition("/")[2].lower()


class ParquetArchive:
    """Its `names` are the files' own if those tell the rows apart, or else the rows' numbers."""

    def __init__(
        self, parquet: Any, columns: list[str], dropped: Sequence[str], limits: Limits
    ) -> None:
        unwanted = set(map(names.fold, dropped))
        kept = [name for name in columns if names.fold(name) not in unwanted] or columns[:1]
        if len(kept) > 1:
            raise refused(
                "several_files",
                f"A row has one file, and several columns hold files: {quoted(kept)}.",
                options=[Option("drop", name, "to leave it out") for name in kept],
            )
        self._parquet, self._column, self._limits = parquet, kept[0], limits
        metadata = parquet.metadata
        limits.require("max_rows", metadata.num_rows, "rows in a file")
        limits.require("max_columns", metadata.num_columns, "columns in a file")
        if not metadata.num_rows:
            raise no_rows()
        largest = max(metadata.row_group(n).total_byte_size for n in range(metadata.num_row_groups))
        require_size(limits, largest)
        work.reserve("row group", 2 * largest)

        found = self._cells(columns)
        paths = found[self._column].struct.field("path").cast(pl.String)
        are_distinct = paths.null_count() == 0 and paths.n_unique() == len(paths)
        self.names = paths.to_list() if are_distinct else [str(n + 1) for n in range(len(paths))]
        self.column = self._column if FILE_COLUMN in found else FILE_COLUMN
        # A dropped column stays as an empty one, since the settings name it.
        found |= {name: pl.Series([None] * len(paths), dtype=pl.String) for name in columns}
        self._columns = {self.column if n == self._column else n: c for n, c in found.items()}

    def table(self, file_names: Sequence[str]) -> Table:
        """Return its other columns, with these names in place of the files."""
        table = as_table(list((self._columns | {self.column: pl.Series(file_names)}).items()))
        reserve_table(self, table.frame, is_only_scored=False)
        return table

    def _cells(self, media: list[str]) -> dict[str, pl.Series]:
        header = self._parquet.schema_arrow.names
        wanted = [f"{name}.path" if name in media else name for name in header]
        batches, size = [], 0
        for batch in self._parquet.iter_batches(_BATCH_ROWS, columns=wanted, use_threads=False):
            require_size(self._limits, size := size + batch.nbytes)
            work.reserve(("cells", id(self)), 3 * size)
            batches.append(batch)
        whole = pa.Table.from_batches(batches).combine_chunks()
        return {name: as_series(whole[name]) for name in header}

    def read(self, places: Sequence[int]) -> Iterator[tuple[int, bytes]]:
        wanted, total = set(places), 0
        columns = [f"{self._column}.bytes"]
        # One at a time, since a dictionary may hold one large file for all rows.
        rows = self._parquet.iter_batches(1, columns=columns, use_threads=False)
        for place, batch in enumerate(rows):
            if place in wanted:
                data = (batch.column(0)[0].as_py() or {}).get("bytes") or b""
                work.reserve("file", len(data) * _PER_FILE_BYTE)
                total += len(data)
                self._limits.require("max_file_bytes", total, "bytes in a set's files")
                yield place, data


def _holds_files(kind: Any) -> bool:
    return bool(pa.types.is_struct(kind)) and {field.name for field in kind} == {"bytes", "path"}
