"""What a subscription can ask for, and how a notice carries a checkpoint."""

import base64
import binascii
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Literal

Format = Literal["webhook", "slack"]

EVENTS = {
    "look": "A look is spent",
    "leak": "A leak is found",
    "job": "A job ends",
    "looks-left": "Few looks are left",
    "gate": "A verdict or a promotion",
    "closing": "The deadline nears, passes or moves, or the set is closed or amended",
    "reveal": "The scores are revealed",
}
# Events that take a number, as in looks-left:5, and its default: looks, and hours ahead.
NUMBERS = {"looks-left": 3, "closing": 24}

_STAMP = re.compile(r"holdout-checkpoint\(([-\w\s]{1,2000})\)", re.ASCII)


def stamp(test_set: str, checkpoint: str) -> str:
    """Return a set's checkpoint as one word, which chats, JSON and pasting leave as it is.

    >>> list(stamps_in(f"Look 3. {stamp('churn', 'a signed note')} 10:42"))
    [('churn', 'a signed note')]
    """
    packed = base64.urlsafe_b64encode(f"{test_set}\n{checkpoint}".encode())
    return f"holdout-checkpoint({packed.decode().rstrip('=')})"


def stamps_in(text: str) -> Iterator[tuple[str, str]]:
    """Yield the set's name and the unverified checkpoint of each stamp, or two empty texts."""
    for found in _STAMP.finditer(text):
        plain = ""
        with suppress(binascii.Error, UnicodeError):
            plain = base64.urlsafe_b64decode("".join(found[1].split()) + "==").decode()
        test_set, _, checkpoint = plain.partition("\n")
        yield test_set, checkpoint
