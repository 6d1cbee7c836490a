"""Training images or audio for a leak check: fingerprinted here, so that none is sent."""

import csv
import os
from base64 import b64encode
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from holdout._client.errors import HoldoutError, InvalidFile
from holdout._client.files import local_path
from holdout._client.folders import files_in
from holdout._models.uploads.columns import Columns, as_list, columns_of, is_frame, is_sequence
from holdout._models.uploads.folders import content_of
from holdout._models.uploads.splits import is_pair
from holdout._models.uploads.writers import write
from holdout.protocol import media
from holdout.protocol.media import FILE_COLUMN, TABLE_NAME, THUMBNAIL_COLUMN

_BLOCK_ROWS = 100


@dataclass(frozen=True)
class TrainingFiles:
    files: Any  # a column of paths, or of Hugging Face's cells
    others: Columns

    def name(self, row: int) -> str:
        """Return what the caller knows a file by. Rows count from 1."""
        (file,) = as_list(self.files[row - 1 : row])
        return str(file["path"] or f"row {row}") if isinstance(file, Mapping) else os.fspath(file)

    def as_table(self) -> bytes:
        keys, thumbnails = [], []
        for start in range(0, len(self.files), _BLOCK_ROWS):
            for row, file in enumerate(as_list(self.files[start : start + _BLOCK_ROWS]), start + 1):
                found = self._fingerprint(row, file)
                keys.append(found.key)
                thumbnails.append(b64encode(found.thumbnail).decode())
        return write(self.others | {FILE_COLUMN: keys, THUMBNAIL_COLUMN: thumbnails})

    def _fingerprint(self, row: int, file: Any) -> media.Fingerprint:
        # Not InvalidFile, after which a freeze would go on unchecked.
        if file is None:
            raise HoldoutError(f"Training row {row:,} has no file. Give it one, or leave it out.")
        try:
            cell = file if isinstance(file, Mapping) else {"bytes": None, "path": local_path(file)}
            return media.fingerprint(content_of(dict(cell)) or b"")
        except InvalidFile as error:
            raise HoldoutError(f"{error} Leave it out of the training data.") from None
        except media.Unreadable as fault:
            message = f"{self.name(row)} {fault}. Replace or remove it."
            raise HoldoutError(message) from None
        except media.LibraryMissing as package:
            message = f"Checking these files needs {package}: run `pip install {package}`."
            raise HoldoutError(message) from None


def find_training_files(train: Any) -> TrainingFiles | None:
    """Return the files of a folder, of a list of paths, or of a table that names them."""
    train = train[0] if is_pair(train) else train
    if isinstance(train, str | os.PathLike):
        path = local_path(train)
        return _in_folders([path]) if os.path.isdir(path) else _in_csv(path)  # noqa: PTH112
    if is_frame(train):
        columns = columns_of(train)
    elif is_sequence(train) and hasattr(train, "__len__") and _are_paths(train):
        if os.path.isdir(local_path(next(iter(train)))):  # noqa: PTH112
            return _in_folders(list(map(local_path, train)))
        columns = {FILE_COLUMN: list(train)}
    else:
        return None
    for name in sorted(columns, key=lambda name: name != FILE_COLUMN):
        if any(map(_is_file, as_list(columns[name][:1]))):
            return TrainingFiles(columns.pop(name), columns)
    return None


def _are_paths(values: Iterable[Any]) -> bool:
    return isinstance(next(iter(values), None), str | os.PathLike)


def _is_file(cell: Any) -> bool:
    if isinstance(cell, Mapping):
        return cell.keys() == {"bytes", "path"}
    is_path = isinstance(cell, str | os.PathLike) and media.is_media(os.fspath(cell)[-100:])
    return is_path and os.path.isfile(local_path(cell))  # noqa: PTH113


def _in_folders(folders: list[Path]) -> TrainingFiles | None:
    """Every file counts, also one that was put there after its table was written."""
    paths: list[Path] = []
    rows: dict[Path, dict[str, str]] = {}
    for folder in folders:
        for name, _ in files_in(folder):
            if media.is_media(name):
                paths.append(folder / name)
            elif (table := folder / name).name == TABLE_NAME:
                rows |= {table.parent / row.pop(FILE_COLUMN, ""): row for row in _rows(table)}
    names = dict.fromkeys(name for row in rows.values() for name in row)
    others = {name: [rows.get(path, {}).get(name) or None for path in paths] for name in names}
    return TrainingFiles(paths, others) if paths else None


def _in_csv(path: Path) -> TrainingFiles | None:
    if path.suffix.lower() != ".csv":
        return None
    first = next(iter(_rows(path)), {})
    for folder in (path.parent, Path()):
        for column in (name for name, cell in first.items() if _is_file(str(folder / cell))):
            rows = list(_rows(path))
            others = {name: [row.get(name) or None for row in rows] for name in first}
            return TrainingFiles([cell and folder / cell for cell in others.pop(column)], others)
    return None


def _rows(path: Path) -> Iterable[dict[str, str]]:
    with suppress(OSError, csv.Error), path.open(encoding="utf-8-sig", errors="replace") as file:
        header = next(csv.reader([first := file.readline()]), [])
        separator = "," if len(header) > 1 else max(",;\t", key=first.count)
        header = next(csv.reader([first], delimiter=separator), [])
        for row in filter(any, csv.reader(file, delimiter=separator)):
            yield dict(zip(header, row, strict=False))
