"""A table with its images or audio, as a folder on the caller's disk."""

import os
import tempfile
import zipfile
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from holdout._client.errors import HoldoutError
from holdout._client.folders import files_in
from holdout.protocol.media import FILE_COLUMN, FILE_KIND, TABLE_NAME

# It calls its argument with a zip file's chunks, and anew after a lost connection.
Fetch = Callable[[Callable[[Iterable[bytes]], None]], None]


def has_files(types: Mapping[str, str]) -> bool:
    """Whether a table whose columns have these `types` comes with files."""
    return types.get(FILE_COLUMN) == FILE_KIND


def cache_folder(set_id: str, part: str) -> Path:
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111
    return Path(home, "holdout", set_id, part)


def holds(folder: Path, names: Iterable[str]) -> bool:
    """Whether a finished download has left these files there."""
    return all((folder / name).is_file() for name in (TABLE_NAME, *names))


def save_folder(folder: Path, fetch: Fetch) -> Path:
    """Unpack a download. Other files in the folder are refused, or a loader would train on them."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=folder) as file:

            def write(chunks: Iterable[bytes]) -> None:
                file.seek(0)
                file.truncate()
                file.writelines(chunks)

            fetch(write)
            archive = zipfile.ZipFile(file)
            names = archive.namelist()
            if others := sorted({name for name, _ in files_in(folder)}.difference(names)):
                raise HoldoutError(
                    f"{folder} holds other files, such as {others[0]}, which would mix with "
                    "these. Download into an empty folder."
                )
            # The table comes last, as the sign that all is there.
            (folder / TABLE_NAME).unlink(missing_ok=True)
            archive.extractall(folder, sorted(names, key=lambda name: name == TABLE_NAME))
    except OSError as error:
        raise HoldoutError(f"Cannot write {folder}: {error.strerror}.") from None
    except zipfile.BadZipFile:
        raise HoldoutError("The download was cut short. Try again.") from None
    return folder
