"""What the client remembers of vaults: small files in its home, or in memory if it has none.

A file is written whole and never edited, so processes that share a home need no lock.
"""

import logging
import shutil
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

from holdout._client.files import save_file
from holdout._client.login import home

_unsaved: defaultdict[Path, dict[str, str]] = defaultdict(dict)


def place(*names: str) -> Path:
    return home().joinpath(*names)


def recall(folder: str, only: str | None = None) -> dict[str, str]:
    """The text of each file in a folder, or of `only` one, by its name."""
    while True:
        try:
            files = list(place(folder).glob(only or "[!.]*"))  # A dot marks a half-written file.
        except OSError:
            files = []
        unsaved = _unsaved.get(place(folder), {}).copy()
        found = {name: text for name, text in unsaved.items() if only in (None, name)}
        is_current = True
        for file in files:
            try:
                found[file.name] = file.read_bytes().decode(errors="replace")
            except FileNotFoundError:
                # Another process has put a newer one in its place.
                is_current = is_current and file.is_symlink()
            except OSError:
                continue
        if is_current:
            return found


def remember(folder: str, name: str, text: str) -> None:
    try:
        save_file(place(folder, name), text.encode(), private=True)
    except OSError as error:
        if not any(path.is_relative_to(home()) for path in list(_unsaved)):
            logging.getLogger("holdout").warning(
                "Cannot write to %s (%s), so only this process will notice if the vault rewrites "
                "its log. Keep your receipts, or set HOLDOUT_HOME to a folder that can be written.",
                home(),
                error.strerror,
            )
        _unsaved[place(folder)][name] = text


def forget(folder: str, name: str) -> None:
    _unsaved.get(place(folder), {}).pop(name, None)
    with suppress(OSError):
        place(folder, name).unlink()


def forget_folder(folder: str) -> None:
    shutil.rmtree(place(folder), ignore_errors=True)
