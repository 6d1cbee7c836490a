"""The values that the rules read from a body, and the form that each must have."""

import re
import sys
from collections.abc import Callable
from datetime import datetime
from typing import Any

from holdout.protocol.faults import Check, Fault
from holdout.protocol.leaves import timestamp

Body = dict[str, Any]

SCORE_KEYS = ("value", "low", "high")

# Python alone would also take a day without a time, or a time in the verifier's own zone.
_RFC_3339 = re.compile(
    r"\d{4}-\d\d-\d\dT(?!24)\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:[0-5]\d)", re.ASCII
)


def stated(body: Body, key: str, fits: Callable[[Any], bool], *, or_null: bool = False) -> Any:
    if key in body and (fits(body[key]) or (or_null and body[key] is None)):
        return body[key]
    raise _malformed(key)


def stated_time(body: Body, key: str) -> str | None:
    """Spelled as a leaf's time is, so that the two compare as texts."""
    text = stated(body, key, lambda it: is_text(it) and bool(_RFC_3339.fullmatch(it)), or_null=True)
    try:
        return None if text is None else timestamp(datetime.fromisoformat(text))
    except (ValueError, OverflowError):
        raise _malformed(key) from None


def _malformed(key: str) -> Fault:
    return Fault(Check.FORM, f"the body's {key} is missing or malformed.")


def is_text(value: Any) -> bool:
    return type(value) is str


def is_flag(value: Any) -> bool:
    return type(value) is bool


def is_count(value: Any) -> bool:
    return type(value) is int and value >= 0  # isinstance would take `true` for 1


def are_texts(value: Any) -> bool:
    return type(value) is list and all(map(is_text, value))


def are_scores(value: Any) -> bool:
    return type(value) is dict and all(
        type(score) is dict and _is_double(score.get(key))
        for score in value.values()
        for key in SCORE_KEYS
    )


def leak_in(body: Body | None) -> Body | None:
    """The leak that a body tells of. No rule rests on it, so a malformed one is passed over."""
    leak = (body or {}).get("leak")
    if type(leak) is not dict or not (is_count(leak.get("rows")) and is_count(leak.get("of"))):
        return None
    reason, transform = leak.get("reason"), leak.get("transform")
    return {
        "rows": leak["rows"],
        "of": leak["of"],
        "ranked": leak.get("ranked") is True,
        "reason": reason if is_text(reason) else None,
        "found_later": leak.get("found_later") is True,
        "transform": transform if is_text(transform) else None,
        **({"dropped": leak["dropped"]} if are_texts(leak.get("dropped")) else {}),
    }


def _is_double(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) <= sys.float_info.max
