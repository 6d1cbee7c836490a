"""Optimistic locking: a form sends the version that it showed, and overwrites nothing newer."""

import hashlib
import json
from collections.abc import Iterable
from datetime import UTC, datetime

from holdout.protocol.codes import Code
from holdout_service.messages import Refusal

Value = Iterable[str | datetime | None]


def version_of(value: Value) -> str:
    parts = [
        part.astimezone(UTC).isoformat() if isinstance(part, datetime) else part for part in value
    ]
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:16]


def require_seen(seen: str | None, present: Value, change: str) -> None:
    """Refuse unless `seen` is the version of the `present` value. None asks for no such check.

    Call it under the set's lock. `change` says what the caller has missed.
    """
    if seen not in (None, version := version_of(present)):
        message = f"Nothing was done, because this page is out of date. {change}"
        raise Refusal(Code.CONFLICT, message, version=version)
