"""A set's files as they leave the vault: named by their rows' ids, in a zip file without times."""

import io
import zipfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from urllib.parse import quote

import polars as pl

from holdout.protocol.classes import class_key
from holdout.protocol.media import FILE_COLUMN, TABLE_NAME
from holdout_service.datasets import Layout, write_table
from holdout_service.tables.cells.values import as_text
from holdout_service.tables.reading import ValueType
from holdout_service.tasks import TASKS
from holdout_service.vault.core.files import StoredFiles

UNSORTED = "files"

Content = bytes | Iterator[bytes]  # a table, or a zip file piece by piece

_PIECE_BYTES = 2**20
_LONGEST_NAME = 200  # bytes
# What every file system takes as it is.
_PLAIN_NAME = r"^[A-Za-z0-9_][A-Za-z0-9_.+-]{0,99}$"
_RESERVED = r"(?i)^(con|prn|aux|nul|com\d|lpt\d)(\.|$)"


@dataclass(frozen=True, repr=False)
class Served:
    """Rows that may leave the vault. A file lies in the folder of its class, or else in `files`."""

    layout: Layout
    rows: pl.DataFrame
    files: StoredFiles | None

    def table(self, within: str = "") -> pl.DataFrame:
        """Return the rows with their files' paths, each of which starts with `within`."""
        if self.files is None:
            return self.rows
        return self.rows.with_columns((within + _paths(self.layout, self.rows)).alias(FILE_COLUMN))

    def members(self, within: str = "") -> Iterator[tuple[str, bytes]]:
        """Yield each path with its file, in an order that follows from the contents alone."""
        if self.files is None:
            return
        # With a folder for every class, all parts number their classes alike.
        for folder in _class_folders(self.layout, self.rows).values():
            yield f"{within}{folder}/", b""
        paths = defaultdict(set)
        for key, path in zip(self.rows[FILE_COLUMN], self.table(within)[FILE_COLUMN], strict=True):
            paths[key].add(path)
        for key, data in self.files.read(paths):
            yield from ((path, data) for path in sorted(paths[key]))

    def as_folder(self) -> Iterator[bytes]:
        """Return a zip file of the table and its files."""
        table, masks = _with_masks_apart(self.layout, self.table())
        labels = chain(masks, TASKS[self.layout.task].training_files(self.layout, table))
        return zipped(chain([(TABLE_NAME, write_table(table, "csv"))], self.members(), labels))


def _with_masks_apart(
    layout: Layout, table: pl.DataFrame
) -> tuple[pl.DataFrame, Iterable[tuple[str, bytes]]]:
    """Return the table with a path in place of each mask, and the masks, named by their ids."""
    target = layout.targets[0]
    if TASKS[layout.task].value_type is not ValueType.MASK or target not in table:
        return table, ()
    stems = pl.int_range(table.height, eager=True).cast(pl.String)
    if len(layout.id_columns) == 1 and _can_name_files(ids := table[layout.id_columns[0]]):
        stems = ids if ids.str.to_lowercase().is_unique().all() else stems
    is_png = table[target].bin.starts_with(b"\x89PNG")
    paths = "masks/" + stems + is_png.replace_strict({True: ".png", False: ".nii.gz"})
    return table.with_columns(paths.alias(target)), zip(paths, table[target], strict=True)


def _paths(layout: Layout, table: pl.DataFrame) -> pl.Series:
    keys = table[FILE_COLUMN]
    names = keys
    if len(layout.id_columns) == 1 and _can_name_files(ids := table[layout.id_columns[0]]):
        suffixes = keys.str.extract(r"(\.\w+)$")
        names = ids.str.strip_suffix(suffixes) + suffixes
        names = names if names.str.to_lowercase().n_unique() == ids.n_unique() else keys
    if not (folders := _class_folders(layout, table)):
        return f"{UNSORTED}/" + names
    labels, by_key = (
        as_text(table[layout.targets[0]]),
        {class_key(n): f for n, f in folders.items()},
    )
    found = {label: folders.get(label) or by_key[class_key(label)] for label in labels.unique()}
    return labels.replace_strict(found, return_dtype=pl.String) + "/" + names


def _can_name_files(ids: pl.Series) -> bool:
    return bool(ids.str.contains(_PLAIN_NAME).all() and not ids.str.contains(_RESERVED).any())


def _class_folders(layout: Layout, table: pl.DataFrame) -> dict[str, str]:
    """Return the folder of each class, or nothing unless each of the table's rows has one class."""
    target, *others = layout.targets
    if TASKS[layout.task].value_type is not ValueType.CLASS or others or target not in table:
        return {}
    if table[target].dtype.is_nested():
        return {}
    return {name: _as_folder(name, at) for at, name in enumerate(layout.classes or ())}


def _as_folder(name: str, place: int) -> str:
    """
    >>> _as_folder("hot dog", 0), _as_folder("../a:b.", 1)
    ('hot dog', '%2E.%2Fa%3Ab%2E')
    """
    marks = [quote(c, safe="") if c in '/\\:*?"<>|%' or not c.isprintable() else c for c in name]
    for end in (0, -1):
        marks[end] = marks[end].replace(".", "%2E")
    whole = "".join(marks).encode()
    if len(whole) <= _LONGEST_NAME:
        return whole.decode()
    return f"{whole[:_LONGEST_NAME].decode(errors='ignore')}%{place}"


def zipped(files: Iterable[tuple[str, bytes]]) -> Iterator[bytes]:
    """Return a zip file piece by piece. A name that ends in a slash is a folder's."""
    pieces = _pieces(files)
    return chain([next(pieces)], pieces)  # While a failure can still be told in words.


def _pieces(files: Iterable[tuple[str, bytes]]) -> Iterator[bytes]:
    window = _Window()
    with zipfile.ZipFile(window, "w") as archive:
        for name, data in files:
            entry = zipfile.ZipInfo(name)
            entry.external_attr = (0o40755 if name.endswith("/") else 0o100644) << 16
            archive.writestr(entry, data)
            if window.held >= _PIECE_BYTES:
                yield window.take()
    yield window.take()


class _Window(io.BytesIO):
    """The end of a file that is being written. zipfile goes back only within its latest entry."""

    _taken = 0

    @property
    def held(self) -> int:
        return super().tell()

    def tell(self) -> int:
        return self._taken + self.held

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        return self._taken + super().seek(offset - self._taken, whence)

    def take(self) -> bytes:
        piece = self.getvalue()
        self._taken += len(piece)
        super().seek(0)
        self.truncate()
        return piece
