"""Counts, lists and users' text, written the same in replies, pages, reports and the terminal."""

from collections.abc import Iterable, Mapping
from typing import Any

_PLURALS = {"body": "bodies", "class": "classes", "entry": "entries", "query": "queries"}

# Why a score is withheld, by a reply's `withheld`, in the few words that fit a table's cell.
WITHHELD = {
    "deferred": "until the reveal",
    "ladder": "not clearly better",
    "leak": "no rank on the ladder",
    "plan": "plan not complete",
    "rescored": "scored again; until closing",
}

POOL = "(other)"
ABOUT_POOL = f"{POOL} holds the remaining values together, so that no score rests on a few rows."


def on_rows(on: str) -> str:
    """For a reply's `on`. Where a set has no private rows, there is nothing to say.

    >>> on_rows("public"), on_rows("all")
    (' on the public rows', '')
    """
    return "" if on == "all" else f" on the {on} rows"


def withheld(reason: str) -> str:
    return f"withheld ({WITHHELD[reason]})"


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


def how_split(rule: Mapping[str, Any]) -> str:
    """What the vault itself did to a table, which is nothing to a test part that came cut.

    >>> how_split({"method": "random", "seed": 7, "group": "patient", "test_came_cut": False})
    'random, seed 7, keeping each patient together'
    """
    method = rule["method"]
    how = f"by {rule['time']}" if method == "time" else f"{method}, seed {rule['seed']}"
    if rule["test_came_cut"]:
        groups = f", with no {rule['group']} in both train and dev" if rule["group"] else ""
        return f"the test rows came as a file of their own; the rest: {how}{groups}"
    return f"{how}, keeping each {rule['group']} together" if rule["group"] else how


def clipped(text: str, length: int) -> str:
    """
    >>> clipped("ridge", 5), clipped("random forest", 5)
    ('ridge', 'rand…')
    """
    return text if len(text) <= length else text[: length - 1] + "…"


def printable(text: str) -> str:
    r"""A stranger's text, with whatever could steer a terminal spelled out.

    >>> print(printable("zoë\x1b[2J"))
    zoë\x1b[2J
    """
    return "".join(it if it.isprintable() else ascii(it)[1:-1] for it in text)
