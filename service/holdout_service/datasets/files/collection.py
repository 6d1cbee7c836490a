"""All the files that came with a request. Only their names and fingerprints stay in memory."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import groupby
from pathlib import PurePosixPath

import numpy as np
import polars as pl

from holdout.protocol import media
from holdout.protocol.codes import Code
from holdout.protocol.wording import counted
from holdout_service import work
from holdout_service.datasets.files.archives import Archive
from holdout_service.datasets.files.naming import FileNames
from holdout_service.messages import FileRefused, Problem, Refusal, refused
from holdout_service.tables.arrays import Ints
from holdout_service.tables.faults import quoted

_PER_PIXEL = 16  # decoded, and converted twice
_PER_FILE = 2500  # its names, its fingerprint, and the search for its copies
_MOST_NAMED = 20


class Collection:
    """A file's place is its index in `names`."""

    def __init__(self) -> None:
        self.names: list[str] = []
        self._archives: list[Archive] = []
        self._starts: list[int] = []
        self._fingerprints: dict[int, media.Fingerprint] = {}
        self._sizes: dict[int, tuple[int, int]] = {}

    def add(self, archive: Archive) -> list[str]:
        """Return the archive's names, with its number before them if an earlier one has any."""
        added = archive.names
        if not set(added).isdisjoint(self.names):
            added = [f"{len(self._archives) + 1}/{name}" for name in added]
        self._archives.append(archive)
        self._starts.append(len(self.names))
        self.names += added
        work.reserve("files", len(self.names) * _PER_FILE, work.Phase.THROUGHOUT)
        return added

    def fingerprints(self, places: Iterable[int]) -> list[media.Fingerprint]:
        """Decode each file once. Refuses with the names of those that cannot be read."""
        places, faults = list(places), defaultdict(list)
        with needing_libraries():
            for place, data in self.read(set(places) - self._fingerprints.keys()):
                try:
                    self._fingerprints[place] = media.fingerprint(data, admit_pixels)
                except media.Unreadable as fault:
                    faults[str(fault)].append(self.names[place])
        if faults:
            raise FileRefused([_unreadable(fault, named) for fault, named in faults.items()])
        return [self._fingerprints[place] for place in places]

    def sizes(self, names: pl.Series) -> Ints:
        """Return each named image's height and width. One that is lost or broken gets zeros."""
        places = self._places(names)
        with needing_libraries():
            for place, data in self.read({p for p in places if p >= 0} - self._sizes.keys()):
                with suppress(media.Unreadable):  # Its fingerprint will name it.
                    self._sizes[place] = media.images.shown_size(data)
        return np.array([self._sizes.get(place, (0, 0)) for place in places]).reshape(-1, 2)

    def beside(self, names: pl.Series) -> list[str]:
        """Return the stems of the other files in the folders of these."""
        paths, places = list(map(PurePosixPath, self.names)), set(self._places(names))
        folders = {paths[place].parent for place in places if place >= 0}
        others = (path for place, path in enumerate(paths) if place not in places)
        return [path.stem for path in others if path.parent in folders]

    def _places(self, names: pl.Series) -> list[int]:
        known = FileNames(self.names)
        return [max(known.find(name), known.find_stem(name)) for name in names.fill_null("")]

    def read(self, places: Iterable[int]) -> Iterator[tuple[int, bytes]]:
        for number, own in groupby(sorted(places), lambda place: bisect_right(self._starts, place)):
            start = self._starts[number - 1]
            files = self._archives[number - 1].read([place - start for place in own])
            while found := _next_file(files):
                work.checkpoint()
                yield start + found[0], found[1]


def _next_file(files: Iterator[tuple[int, bytes]]) -> tuple[int, bytes] | None:
    try:
        return next(files, None)
    except (Refusal, MemoryError):
        raise
    except Exception:  # No library's message leaves the vault.
        raise refused("unreadable", "The archive of files is damaged. Pack it again.") from None


def admit_pixels(pixels: int) -> None:
    work.reserve("pixels", pixels * _PER_PIXEL)


@contextmanager
def needing_libraries() -> Iterator[None]:
    try:
        yield
    except media.LibraryMissing as package:
        raise Refusal(
            Code.INVALID_REQUEST,
            f"This vault lacks {package}, which reads such files. Ask its operator to install "
            "holdout-vault[files].",
            cause="missing_library",
        ) from None


def _unreadable(fault: str, named: list[str]) -> Problem:
    shown = quoted(map(end_of, sorted(named)), _MOST_NAMED)
    subject = shown if len(named) == 1 else f"Each of {counted(len(named), 'file')}"
    listed = "" if len(named) == 1 else f": {shown}"
    return Problem("broken_file", f"{subject} {fault}{listed}. Replace or remove it.", len(named))


def end_of(name: str) -> str:
    """Shorten a path for a message. Its end tells most."""
    return name if len(name) <= 60 else f"…{name[-58:]}"
