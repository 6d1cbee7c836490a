"""How numbers, scores and times are written."""

from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any

from holdout.protocol.wording import counted

_MOST_DIGITS = 12  # A number with more has not been rounded.
_UNROUNDED_DIGITS = 7  # JSON has them all.

# Why a score is withheld, by a reply's `withheld`, in the few words that fit a table's cell.
WITHHELD = {
    "deferred": "until the reveal",
    "ladder": "not clearly better",
    "leak": "no rank on the ladder",
    "plan": "plan not complete",
    "rescored": "scored again; until closing",
}


def figures(score: Mapping[str, Any], *, signed: bool = False) -> tuple[str, str]:
    """Return a score's value and its interval, to the same number of places.

    This is the only formatter of scores. It needs nothing but the score, so that a score reads
    the same wherever it turns up.

    >>> figures({"value": 0.9, "low": 0.825, "high": 0.945})
    ('0.900', '0.825 to 0.945')
    >>> figures({"value": 0.4, "low": 0.352, "high": 0.46, "step": 0.02})
    ('0.40', '0.352 to 0.460')
    >>> figures({"value": 2 / 3, "low": 0.5, "high": 1.0})
    ('0.6666667', '0.5000000 to 1.0000000')
    >>> figures({"value": 1250.0, "low": -30.0, "high": 2530.0}, signed=True)
    ('+1,250', '-30 to +2,530')
    """
    numbers = [_exact(score[part]) for part in ("value", "low", "high")]
    value, largest, sign = numbers[0], max(map(abs, numbers)), "+" if signed else ""
    digits = max(len(number.as_tuple().digits) for number in numbers)
    places = max(map(_places, numbers))
    if digits > _MOST_DIGITS:
        digits = _UNROUNDED_DIGITS
        places = max(0, digits - 1 - (value or largest).adjusted())
    # No zero may pass for a digit that was rounded away.
    own = max(_places(value), _places(_exact(score["step"]))) if score.get("step") else places
    forms = [f",.{own}f", f",.{places}f", f",.{places}f"]
    if largest and (places > 15 or not -7 < largest.adjusted() < 15):
        forms = [f".{digits - 1}e"] * 3
    shown = [format(float(n), f"{sign}z{form}") for n, form in zip(numbers, forms, strict=True)]
    return shown[0], f"{shown[1]} to {shown[2]}"


def format_score(score: Mapping[str, Any]) -> str:
    return "{} ({})".format(*figures(score))


def _exact(value: float) -> Decimal:
    return Decimal(repr(float(value))).normalize()


def _places(number: Decimal) -> int:
    return max(0, -int(number.as_tuple().exponent))


def number(value: float, places: int | None = None) -> str:
    """Return a count, a tick or a declared figure, with at most seven digits unless it is whole.

    >>> number(-1234.5), number(0.00002), number(0.9, 3), number(3e-20), number(123456789)
    ('-1,234.5', '0.00002', '0.900', '3e-20', '123,456,789')
    """
    shortest = Decimal(value if isinstance(value, int) else f"{value:.7g}").normalize()
    if abs(shortest.adjusted()) > 12:
        return f"{value:.7g}"
    return format(shortest, "z,f" if places is None else f"z,.{places}f")


def about(value: float, digits: int = 2) -> str:
    """
    >>> about(0.01234), about(1250.4, 3)
    ('0.012', '1,250')
    """
    return number(float(f"{value:.{digits}g}"))


def format_time(time: datetime | str | None, *, seconds: bool = False) -> str:
    """
    >>> format_time("2026-03-02T10:05:09+01:00"), format_time(None)
    ('2 Mar 2026, 09:05 UTC', '')
    """
    if not time:
        return ""
    time = (datetime.fromisoformat(time) if isinstance(time, str) else time).astimezone(UTC)
    return f"{time.day} {time:%b %Y, %H:%M}{f':{time:%S}' if seconds else ''} UTC"


def listed(names: Iterable[object] | None, most: int = 20) -> str:
    """Return the names with commas alone between them, which keeps them easy to copy."""
    shown = [str(name) for name in names or ()]
    more = f" and {len(shown) - most:,} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + more


def on_rows(on: str) -> str:
    """Return the words for a reply's `on`, which are none where a set has no private rows.

    >>> on_rows("public"), on_rows("all")
    (' on the public rows', '')
    """
    return "" if on == "all" else f" on the {on} rows"


def times(count: int) -> str:
    return {1: "once", 2: "twice"}.get(count, f"{count:,} times")


def was(count: int, noun: str) -> str:
    """
    >>> was(0, "spec"), was(1, "spec"), was(2, "spec")
    ('No spec was', '1 spec was', '2 specs were')
    """
    if not count:
        return f"No {noun} was"
    return f"{counted(count, noun)} {'was' if count == 1 else 'were'}"


def spaced(code: str) -> str:
    return code.replace("_", " ")


def time_span(seconds: float) -> str:
    """Return a span in its largest whole unit, and nothing for under a minute.

    >>> time_span(47 * 3600), time_span(48 * 3600), time_span(59)
    ('47 hours', '2 days', '')
    """
    for unit, size, least in (("day", 86_400, 2), ("hour", 3600, 1), ("minute", 60, 1)):
        if seconds >= least * size:
            return counted(int(seconds // size), unit)
    return ""
