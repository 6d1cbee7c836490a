"""A set's images or audio at rest: end to end in one blob, under the set's own key.

Its tables have each row's file by a key, which is a digest of the content. Files are handed out in
the order of their keys, since that in which they came follows their classes. To reorder them in
little memory, they are stored in sorted runs, which a reader merges with one chunk of each.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Protocol

import polars as pl

from holdout.protocol.media import FILE_COLUMN, FILE_KIND
from holdout_service import work
from holdout_service.store import blobs
from holdout_service.store.schema import TestSet
from holdout_service.store.seeking import ChunkedFile

FILES, INDEX, THUMBNAILS = PARTS = "files", "files/index", "files/thumbnails"
CHUNK_BYTES = 2**19
RUN_BYTES = 2**26

_PLACE = ["key", "run", "start", "size"]


def has_files(test_set: TestSet) -> bool:
    return bool(test_set.tables.get("inputs", {}).get(FILE_COLUMN) == FILE_KIND)


class Files(Protocol):
    """The files of a set that is being made, or of one that is stored."""

    def read(self, keys: Collection[str]) -> Iterator[tuple[str, bytes]]: ...

    def thumbnails(self, keys: Sequence[str]) -> list[bytes]: ...


@dataclass(frozen=True, repr=False)
class StoredFiles:
    store: blobs.BlobStore
    key: bytes
    blob: blobs.Place
    index: pl.DataFrame  # key, run, start, size, and perhaps thumbnail

    def read(self, keys: Collection[str]) -> Iterator[tuple[str, bytes]]:
        """Yield these files in the order of their keys, with no connection held."""
        wanted = self.index.filter(pl.col("key").is_in(list(keys))).sort("key")[_PLACE]
        open_run = partial(ChunkedFile, self.chunk, CHUNK_BYTES, int(self.index["size"].sum()))
        runs = {run: open_run() for run in wanted["run"].unique()}
        work.reserve("runs", len(runs) * CHUNK_BYTES)
        for key, run, start, size in wanted.iter_rows():
            runs[run].seek(start)
            yield key, runs[run].read(size)

    def chunks(self) -> Iterator[bytes]:
        return map(self.chunk, range(max(self.blob.chunks, 1)))

    def chunk(self, index: int) -> bytes:
        return self.store.get_chunk(
            self.key, self.blob, index, is_last=index == self.blob.chunks - 1
        )

    def thumbnails(self, keys: Sequence[str]) -> list[bytes]:
        by_key = dict(self.index["key", "thumbnail"].iter_rows())
        return [by_key[key] for key in keys]


class Packing:
    """Lays out the files of some tables. Its `index` is whole once `pieces` has ended."""

    def __init__(self, files: Files, tables: Sequence[pl.DataFrame]) -> None:
        self._files = files
        # Within a run, each table's files lie together.
        self._ranks = {key: at for at, table in enumerate(tables) for key in table[FILE_COLUMN]}
        self._rows: list[tuple[str, int, int, int]] = []

    def pieces(self) -> Iterator[bytes]:
        start = 0
        for number, run in enumerate(self._runs()):
            for key in sorted(run, key=lambda key: (self._ranks[key], key)):
                self._rows.append((key, number, start, len(run[key])))
                start += len(run[key])
                yield run.pop(key)

    def _runs(self) -> Iterator[dict[str, bytes]]:
        run, size = {}, 0
        for key, data in self._files.read(self._ranks):
            run[key], size = data, size + len(data)
            work.reserve("run", size)
            if size >= RUN_BYTES:
                yield run
                run, size = {}, 0
        yield run

    def tables(self) -> Mapping[str, pl.DataFrame]:
        index = pl.DataFrame(self._rows, _PLACE, orient="row")
        thumbnails = pl.Series(
            "thumbnail", self._files.thumbnails(index["key"].to_list()), pl.Binary
        )
        return {INDEX: index, THUMBNAILS: thumbnails.to_frame()}
