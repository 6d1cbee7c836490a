"""How reports and pages write numbers and times."""

from datetime import UTC, datetime
from decimal import Decimal

from holdout.protocol.wording import counted
from holdout_service.metrics import Score

_MOST_DIGITS = 7


def _shortest(value: float) -> Decimal:
    return Decimal(f"{value:.{_MOST_DIGITS}g}").normalize()


def number(value: float, places: int | None = None) -> str:
    """
    >>> number(-1234.5), number(0.00002), number(0.9, 3), number(3e-20)
    ('−1,234.5', '0.00002', '0.900', '3e−20')
    """
    exact = _shortest(value + 0.0)
    if abs(exact.adjusted()) > 12:
        return f"{value:.{_MOST_DIGITS}g}".replace("-", "−")
    return format(exact, ",f" if places is None else f",.{places}f").replace("-", "−")


def figures(score: Score) -> list[str]:
    """The value and its bounds, to the same number of places.

    >>> figures(Score(0.9, 0.823, 0.95))
    ['0.900', '0.823', '0.950']
    >>> figures(Score(0.9, 0.823, 0.95, step=0.02))
    ['0.90', '0.823', '0.950']
    """
    values = (score.value, score.low, score.high)
    shown = [number(value, _places(*values)) for value in values]
    if step := getattr(score, "step", None):  # No zero may pass for a digit that was rounded away.
        shown[0] = number(score.value, _places(score.value, step))
    return shown


def _places(*values: float) -> int:
    return min(12, max(0, *(-int(_shortest(value).as_tuple().exponent) for value in values)))


def about(value: float, digits: int = 2) -> str:
    """
    >>> about(0.01234), about(1250.4, 3)
    ('0.012', '1,250')
    """
    return number(float(f"{value:.{digits}g}"))


def when(time: datetime | str, *, seconds: bool = False) -> str:
    """
    >>> when("2026-03-02T10:05:09+01:00")
    '2 Mar 2026, 09:05 UTC'
    """
    time = (datetime.fromisoformat(time) if isinstance(time, str) else time).astimezone(UTC)
    return f"{time.day} {time:%b %Y, %H:%M}{f':{time:%S}' * seconds} UTC"


def interval(score: Score) -> str:
    """
    >>> interval(Score(0.9, 0.823, 0.95))
    '0.900 (0.823 to 0.950)'
    """
    return "{} ({} to {})".format(*figures(score))


def times(count: int) -> str:
    return {1: "once", 2: "twice"}.get(count, f"{count:,} times")


def was(count: int, noun: str) -> str:
    """
    >>> was(0, "spec"), was(1, "spec"), was(2, "spec")
    ('No spec was', '1 spec was', '2 specs were')
    """
    return (
        f"{counted(count, noun)} {'was' if count == 1 else 'were'}" if count else f"No {noun} was"
    )


def spelt(code: str) -> str:
    return code.replace("_", " ")
