from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

BROKEN = "is broken or cut short"


class Unreadable(Exception):
    """Its text ends a sentence about the file, and quotes nothing of it."""


class LibraryMissing(Exception):
    """Its text is the name of the package."""


def library(module: str, package: str) -> Any:
    try:
        return import_module(module)
    except ImportError:
        raise LibraryMissing(package) from None


@contextmanager
def decoding() -> Iterator[None]:
    """Decoders raise all kinds of errors, and may quote the file in them."""
    try:
        yield
    except (Unreadable, LibraryMissing, MemoryError):
        raise
    except Exception:
        raise Unreadable(BROKEN) from None
