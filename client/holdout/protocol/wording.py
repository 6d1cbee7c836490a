"""Counts, lists and users' text, written the same in replies, pages, reports and the terminal."""

from collections.abc import Iterable

_PLURALS = {"body": "bodies", "class": "classes", "entry": "entries", "query": "queries"}

POOL = "(other)"  # the slice of the values that have too few rows for their own


def counted(count: int, noun: str) -> str:
    """
    >>> counted(1, "row"), counted(1200, "row"), counted(0, "query"), counted(2, "class")
    ('1 row', '1,200 rows', '0 queries', '2 classes')
    """
    plural = _PLURALS.get(noun, f"{noun}s")
    return f"{count:,} {noun if count == 1 else plural}"


def listing(items: Iterable[object], most: int = 8) -> str:
    """
    >>> listing(""), listing("a"), listing("abc"), listing("abcde", most=2)
    ('', 'a', 'a, b and c', 'a, b and 3 more')
    """
    named = [str(item) for item in items]
    if len(named) > most:
        named[most:] = [f"{len(named) - most:,} more"]
    return " and ".join(filter(None, [", ".join(named[:-1]), *named[-1:]]))


def clipped(text: str, length: int) -> str:
    """
    >>> clipped("ridge", 5), clipped("random forest", 5)
    ('ridge', 'rand…')
    """
    return text if len(text) <= length else text[: length - 1] + "…"


def printable(text: str) -> str:
    r"""Return a stranger's text, with whatever could steer a terminal spelled out.

    >>> print(printable("zoë\x1b[2J"))
    zoë\x1b[2J
    """
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
