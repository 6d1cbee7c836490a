"""Numbers, times and notes, as they are written."""

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from decimal import Decimal

from holdout._client.replies import Json, parse_notes
from holdout.cli.terminal import Block, facts
from holdout.protocol.options import as_flag, with_options
from holdout.protocol.wording import withheld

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
    >>> figures({"value": 0.4, "low": 0.352, "high": 0.46, "step": 0.02}, 3)
    ('0.40', '0.352 to 0.460')
    >>> figures({"value": 2 / 3, "low": 0.5, "high": 1.0}, "full")
    ('0.666667', '0.500000 to 1.000000')
    """
    numbers = [score[part] + 0.0 for part in ("value", "low", "high")]  # no negative zero
    exact = [Decimal(repr(number)).normalize() for number in numbers]
    largest = max(map(abs, exact))
    if isinstance(digits, int):
        decimals = max(map(_decimals, numbers))
        decimals = max(decimals, digits if largest <= 1 and "step" not in score else 0)
    else:
        decimals = max(0, _FULL_DIGITS - 1 - (exact[0] or largest).adjusted())
    is_extreme = largest and not -7 < largest.adjusted() < 15
    form = f".{digits if isinstance(digits, int) else 5}e" if is_extreme else f".{decimals}f"
    value, low, high = (format(number, sign + form) for number in numbers)
    if "step" in score and not is_extreme:  # No zero may pass for a digit that was rounded away.
        own = max(_decimals(score["step"]), _decimals(numbers[0]))
        value = format(numbers[0], f"{sign}.{own}f")
    return value, f"{low} to {high}"


def _decimals(number: float) -> int:
    return max(0, -int(Decimal(repr(number)).normalize().as_tuple().exponent))


def with_interval(score: Json | None, digits: Digits) -> str:
    return "{} ({})".format(*figures(score, digits)) if score else ""


def score_cell(scores: Json | None, metric: str, digits: Digits, why: str | None = None) -> str:
    if scores is None:
        return withheld(why) if why else "withheld"
    return with_interval(scores.get(metric), digits) or "not computed"


def notes(found: Iterable[Json] | None) -> Iterator[Block]:
    """Warnings come last, where they are seen."""
    parsed = parse_notes(found or ())
    for level, label, style in (("info", "Note", "dim"), ("warning", "Warning", "bold yellow")):
        if chosen := [note for note in parsed if note.level == level]:
            texts = (with_options(note.message, note.options, as_flag) for note in chosen)
            yield ""
            yield facts(*((label, text) for text in texts), style=style)
