"""A log leaf: a clear envelope, and a salted commitment to a body that may open later."""

import hashlib
import json
import re
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any, NamedTuple

from holdout.protocol.actions import LATEST_VERSION
from holdout.protocol.encodings import without_repeats

SALT_BYTES = 16


def as_text(value: object) -> str:
    """A leaf's or a body's JSON. It is made once and stored: only that exact text is proved."""
    return json.dumps(value, separators=(",", ":"), allow_nan=False)


def commitment(salt: bytes, body: str) -> str:
    # The salt keeps a withheld score, which has few possible values, from being guessed.
    return hashlib.sha256(salt + body.encode()).hexdigest()


def part_fingerprint(salt: bytes, pieces: Iterable[bytes | memoryview]) -> str:
    """The same commitment, to stored labels or predictions."""
    digest = hashlib.sha256(salt)
    for piece in pieces:
        digest.update(piece)
    return digest.hexdigest()


def timestamp(time: datetime) -> str:
    """RFC 3339 in UTC and at a fixed width, so that the texts sort as the times do.

    >>> timestamp(datetime(2026, 1, 2, tzinfo=UTC))
    '2026-01-02T00:00:00.000000Z'
    """
    return time.astimezone(UTC).isoformat(timespec="microseconds").replace("+00:00", "Z")


class Leaf(NamedTuple):
    """The fields of a leaf that verifiers use."""

    number: int  # its index
    time: str
    action: str
    outcome: str
    actor: str | None  # None where the vault itself acts
    entrant: str | None
    spec: str | None
    look: int | None
    commitment: str
    version: int


_PLAIN = r"[ !#-\[\]-~]*+"
_CHARACTERS = rf'(?!"){_PLAIN}(?:\\(?:["\\/]|u[0-9a-fA-F]{{4}}){_PLAIN})*+'
# A leaf of any version, however late, begins and ends like this.
_START = r'\{"version":([1-9][0-9]{0,8}),"index":(0|[1-9][0-9]{0,17}),'
_END = r'"commitment":"([0-9a-f]{64})"\}'
_ANY_LEAF = re.compile(f"{_START}[ -~]*{_END}")
# One pattern fixes the keys, their order and their types, and is faster than parsing JSON.
_LEAF = re.compile(
    f"{_START}"
    r'"time":"([0-9]{4}-[0-9]{2}-[0-9]{2}T(?!24)[0-9]{2}:[0-9]{2}:[0-9]{2}\.[0-9]{6}Z)",'
    r'"action":"([a-z_]++)","outcome":"(ok|replayed|known|refused)",'
    rf'"actor":(?:null|"({_CHARACTERS})"),'
    rf'"token":(?:null|"{_CHARACTERS}"),"issuer":(?:null|"{_CHARACTERS}"),'
    rf'"entrant":(?:null|"({_CHARACTERS})"),'
    r'"spec":(?:null|"(sha256:[0-9a-f]{64})"),"look":(?:null|([1-9][0-9]{0,17})),'
    f"{_END}"
)


def read_leaf(text: str) -> Leaf:
    """Raises ValueError unless it is an envelope as `as_text` writes it.

    Of a later version with other keys, only `number`, `commitment` and `version` are read.
    """
    parts = _LEAF.fullmatch(text)
    if parts is None:
        parts = _ANY_LEAF.fullmatch(text)
        if parts is None or int(parts[1]) <= LATEST_VERSION:
            raise ValueError("not a leaf")
        return Leaf(int(parts[2]), "", "", "", None, None, None, None, parts[3], int(parts[1]))
    version, index, time, action, outcome, actor, entrant, spec, look, digest = parts.groups()
    datetime.fromisoformat(time)  # It raises for a date that does not exist.
    if "\\" in text:
        envelope = json.loads(text)
        actor, entrant = envelope["actor"], envelope["entrant"]
    look = int(look) if look else None
    # Faster than Leaf(...), which counts over a million leaves.
    return tuple.__new__(
        Leaf, (int(index), time, action, outcome, actor, entrant, spec, look, digest, int(version))
    )


def _no_constant(name: str) -> None:
    raise ValueError(f"{name} is not JSON")


_BODY = json.JSONDecoder(object_pairs_hook=without_repeats, parse_constant=_no_constant)


def read_body(text: str) -> dict[str, Any]:
    """Raises ValueError unless it is a JSON object that every parser reads alike."""
    try:
        body = _BODY.decode(text)
    except RecursionError:
        raise ValueError("nested too deep") from None
    if not isinstance(body, dict):
        raise ValueError("not an object")
    return body
