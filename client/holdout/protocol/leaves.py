"""A log leaf: a clear envelope, and a salted commitment to a body that may open later."""

import hashlib
import json
from datetime import UTC, datetime
from typing import TypedDict

VERSION = 1
SALT_BYTES = 16


class Envelope(TypedDict):
    version: int
    index: int
    time: str
    action: str
    outcome: str
    actor: str | None  # None where the vault itself acts
    token: str | None
    issuer: str | None  # who issued that token
    entrant: str | None
    spec: str | None
    look: int | None
    commitment: str


def as_text(value: object) -> str:
    """A leaf's or a body's JSON. It is made once and stored: only that exact text is proved."""
    return json.dumps(value, separators=(",", ":"), allow_nan=False)


def commitment(salt: bytes, body: str) -> str:
    # The salt keeps a withheld score, which has few possible values, from being guessed.
    return hashlib.sha256(salt + body.encode()).hexdigest()


def timestamp(time: datetime) -> str:
    """RFC 3339 in UTC and at a fixed width, so that the texts sort as the times do.

    >>> timestamp(datetime(2026, 1, 2, tzinfo=UTC))
    '2026-01-02T00:00:00.000000Z'
    """
    return time.astimezone(UTC).isoformat(timespec="microseconds").replace("+00:00", "Z")
