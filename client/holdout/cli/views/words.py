"""Numbers, times and notes, as they are written."""

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from decimal import Decimal

from holdout._replies import Json, parse_notes
from holdout.cli.terminal import Block, facts
from holdout.protocol.options import as_flag, with_options

Digits = int | str

_FULL_DIGITS = 6  # --json has them all


def listed(names: Iterable[object] | None, most: int = 20) -> str:
    """For a cell or a fact, where commas alone keep it easy to copy."""
    shown = [str(name) for name in names or ()]
    more = f" and {len(shown) - most:,} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + more


def when(time: str | None) -> str:
    """
    >>> when("2026-03-01T13:30:00+01:00"), when("2026-03-01T12:30:05.2Z")
    ('2026-03-01 12:30 UTC', '2026-03-01 12:30 UTC')
    """
    return f"{datetime.fromisoformat(time).astimezone(UTC):%Y-%m-%d %H:%M} UTC" if time else ""


def figures(score: Json, digits: Digits, sign: str = "") -> tuple[str, str]:
    """A score's value and its interval, with the zeros that JSON dropped.

    >>> figures({"value": 0.5, "low": 0.41, "high": 0.6}, 3)
    ('0.500', '0.410 to 0.600')
    >>> figures({"value": 27.0, "low": 25.5, "high": 29.0}, 3)
    ('27.0', '25.5 to 29.0')
    >>> figures({"value": 2 / 3, "low": 0.5, "high": 1.0}, "full")
    ('0.666667', '0.500000 to 1.000000')
    """
    numbers = [score[part] + 0.0 for part in ("value", "low", "high")]  # no negative zero
    exact = [Decimal(repr(number)).normalize() for number in numbers]
    largest = max(map(abs, exact))
    if isinstance(digits, int):
        decimals = max(-int(number.as_tuple().exponent) for number in exact)
        decimals = max(decimals, digits if largest <= 1 else 0)
    else:
        decimals = max(0, _FULL_DIGITS - 1 - (exact[0] or largest).adjusted())
    is_extreme = largest and not -7 < largest.adjusted() < 15
    form = f".{digits if isinstance(digits, int) else 5}e" if is_extreme else f".{decimals}f"
    value, low, high = (format(number, sign + form) for number in numbers)
    return value, f"{low} to {high}"


def with_interval(score: Json | None, digits: Digits) -> str:
    return "{} ({})".format(*figures(score, digits)) if score else ""


def notes(found: Iterable[Json] | None) -> Iterator[Block]:
    """Warnings come last, where they are seen."""
    parsed = parse_notes(found or ())
    for level, label, style in (("info", "Note", "dim"), ("warning", "Warning", "bold yellow")):
        if chosen := [note for note in parsed if note.level == level]:
            texts = (with_options(note.message, note.options, as_flag) for note in chosen)
            yield ""
            yield facts(*((label, text) for text in texts), style=style)
