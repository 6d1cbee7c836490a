"""The forms that a body's declared keys must have, and what verifiers read from them."""

import re
import sys
from collections.abc import Callable
from datetime import datetime
from typing import Any

from holdout.protocol.actions import KINDS, Role
from holdout.protocol.faults import Check, Fault
from holdout.protocol.leaves import Leaf, timestamp

Body = dict[str, Any]

SCORE_KEYS = ("value", "low", "high")

# Python alone would also take a day without a time, or a time in the verifier's own zone.
_RFC_3339 = re.compile(
    r"\d{4}-\d\d-\d\dT(?!24)\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:[0-5]\d)", re.ASCII
)


def leaf_time(text: str) -> str | None:
    """An RFC 3339 time as a leaf spells it, or None if it is no real time."""
    try:
        return timestamp(datetime.fromisoformat(text)) if _RFC_3339.fullmatch(text) else None
    except (ValueError, OverflowError):
        return None


def is_text(value: Any) -> bool:
    return type(value) is str


def are_texts(value: Any) -> bool:
    return type(value) is list and all(map(is_text, value))


def is_count(value: Any) -> bool:
    return type(value) is int and value >= 0  # isinstance would take `true` for 1


def is_number(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) <= sys.float_info.max


def are_scores(value: Any) -> bool:
    return type(value) is dict and all(
        type(score) is dict and is_number(score.get(key))
        for score in value.values()
        for key in SCORE_KEYS
    )


def is_leak(value: Any) -> bool:
    return type(value) is dict and is_count(value.get("rows")) and is_count(value.get("of"))


def is_ran(value: Any) -> bool:
    return (
        type(value) is dict
        and all(is_text(value.get(key)) for key in ("runner", "bundle", "environment"))
        and type(value.get("fitted")) is bool
    )


FORMS: dict[str, Callable[[Any], bool]] = {
    "text": is_text,
    "texts": are_texts,
    "count": is_count,
    "number": is_number,
    "flag": lambda value: type(value) is bool,
    "time": lambda value: is_text(value) and leaf_time(value) is not None,
    "role": list(Role).__contains__,
    "scores": are_scores,
    "leak": is_leak,
    "ran": is_ran,
}


def check_body(leaf: Leaf, body: Body) -> None:
    """Raises `Fault` unless each key that is declared for the leaf's action has its form."""
    for key, declared in KINDS[leaf.action].body.items():
        if (value := body.get(key)) is None:
            fits = declared.version > 1 or (declared.nullable and key in body)
        else:
            fits = FORMS[declared.form](value)
        if not fits:
            raise Fault(Check.FORM, f"the body's {key} is missing or malformed.", leaf.number)


def result_in(body: Body) -> str:
    """What a spec with the same predictions must get too. It is text, to save memory."""
    scores = body["scores"]
    # Adding 0.0 gives 1 and 1.0, or 0 and -0.0, one spelling.
    numbers = [(name, [scores[name][key] + 0.0 for key in SCORE_KEYS]) for name in sorted(scores)]
    return repr((body["predictions_fingerprint"], numbers))


def leak_in(body: Body) -> Body | None:
    """The body's leak, with a default for each malformed detail. None if it has no counts."""
    leak: Any = body.get("leak")
    if not is_leak(leak):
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
