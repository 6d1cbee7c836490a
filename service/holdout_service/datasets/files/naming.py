"""Finding the file that a cell names, however much of its path the cell gives."""

import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

from holdout.protocol.media import is_media

MISSING, AMBIGUOUS = -1, -2

# nnU-Net numbers a volume's channels.
_SUFFIX = re.compile(r"(?i)((_0000)?\.nii(\.gz)?|\.\w+)$")


class FileNames:
    """
    >>> found = FileNames(["cat/007.jpg", "dog/007.jpg", "dog/8.png"])
    >>> [found.find(name) for name in ("/pets/Dog/007.jpg", "8.png", "007.jpg", "cat/8.png")]
    [1, 2, -2, -1]
    >>> found.find_stem("cat/7")
    0
    """

    def __init__(self, names: Sequence[str]) -> None:
        self._names = names
        self._exact = {name: place for place, name in enumerate(names)}

    def find(self, name: str) -> int:
        """Return the place of the one file whose path is the end of this one, or ends in it."""
        return self._exact[name] if name in self._exact else self._by_path.find(name)

    def find_stem(self, name: str) -> int:
        """Like `find`, for a name without its suffix, and perhaps without its leading zeros."""
        place = self._by_stem.find(name)
        return self._by_number.find(name) if place == MISSING else place

    @cached_property
    def _by_path(self) -> "_Tails":
        return _Tails(self._names, _folded)

    @cached_property
    def _by_stem(self) -> "_Tails":
        return _Tails(self._stems(), _folded)

    @cached_property
    def _by_number(self) -> "_Tails":
        return _Tails(self._stems(), lambda name: re.sub(r"(^|/)0+(?=\d+$)", r"\1", _folded(name)))

    def _stems(self) -> list[str]:
        return [_SUFFIX.sub("", name) if is_media(name) else name for name in self._names]


class _Tails:
    def __init__(self, names: Sequence[str], spelling: Callable[[str], str]) -> None:
        self._spelling = spelling
        self._whole: dict[str, int] = {}
        self._tails: dict[str, int] = {}
        for place, name in enumerate(map(spelling, names)):
            self._whole[name] = AMBIGUOUS if name in self._whole else place
            for tail in _tails(name):
                self._tails[tail] = AMBIGUOUS if tail in self._tails else place

    def find(self, name: str) -> int:
        name = self._spelling(name)
        if name not in self._whole and name in self._tails:
            return self._tails[name]
        return next((self._whole[tail] for tail in _tails(name) if tail in self._whole), MISSING)


def _folded(name: str) -> str:
    plain = unicodedata.normalize("NFC", name[-1000:]).casefold().replace("\\", "/")
    return "/".join(part for part in plain.split("/") if part not in ("", ".", ".."))


def _tails(name: str) -> Iterator[str]:
    """Yield a path, and then what is left of it without each of its folders in turn."""
    while name:
        yield name
        name = name.partition("/")[2]
