"""Parsing a time as a person types it. One that could mean two times is refused."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo

from dateutil import parser

_EXAMPLE = "such as 2027-03-15 or 2027-03-15 18:00 +01:00"
# Only names that mean one offset: CST, IST and BST each mean several.
ZONE_HOURS = {
    "UTC": 0, "GMT": 0, "Z": 0, "AOE": -12, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "JST": 9,
    "KST": 9, "EST": -5, "EDT": -4, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7,
}  # fmt: skip
_NAMED_ZONE = re.compile(
    rf"(?:(?<=[\d\s])|\()(?:(?P<name>{'|'.join(ZONE_HOURS)})\s*(?:(?P<hours>[+-]\d\d?)"
    r"(?::?(?P<minutes>\d\d))?)?|(?P<place>[a-z]{4,}(?:/[a-z_-]{3,})+))\)?$",
    re.IGNORECASE,
)
_YEAR_LAST = re.compile(r"(?<![\d:./-])(\d\d?)([/. -]) ?(\d\d?)\2 ?(\d{4}|\d\d)(?![\d:])")
_CLOCK = re.compile(r"(?<![\d:+-])\d\d?:\d\d")
# Whatever differs between the readings with these two defaults was not typed.
_DEFAULTS = datetime.combine(date(2000, 1, 1), time(0)), datetime.combine(date(2004, 3, 2), time(1))


def read_time(text: str, *, end_of_day: bool = False) -> datetime:
    """Parse a time, in UTC unless it has a zone. A day alone is its start, or else its end.

    >>> read_time("March 15, 2027 6pm CET").astimezone(UTC).isoformat()
    '2027-03-15T17:00:00+00:00'
    >>> read_time("15.03.2027", end_of_day=True).isoformat()
    '2027-03-16T00:00:00+00:00'
    """
    if len(text) > 100:
        raise ValueError(f"write a date, {_EXAMPLE}")
    text, zone = _without_zone(" ".join(text.replace("−", "-").split()))
    text, is_midnight = re.subn(r"(?<![\d:+-])24:00(:00)?(?![\d:.])", "00:00", text)
    if len(_CLOCK.findall(text)) > 1:
        raise ValueError("give one time of day; in a URL, the + of an offset is written %2B")
    text = _YEAR_LAST.sub(_year_first, text)
    try:
        first, second = (parser.parse(text, default=day, tzinfos=_offset) for day in _DEFAULTS)
    except (parser.ParserError, OverflowError, ArithmeticError):
        raise ValueError(f"that is no date of the calendar; write one {_EXAMPLE}") from None
    if first.date() != second.date() or str(first.year) not in text:
        raise ValueError(f"give the day, the month and all of the year, {_EXAMPLE}")
    if zone and first.tzinfo:
        raise ValueError("give one time zone only")
    if is_midnight or (end_of_day and first.hour != second.hour):
        first += timedelta(days=first.date() < date.max)
    return first.replace(tzinfo=zone or first.tzinfo or UTC)


def _without_zone(text: str) -> tuple[str, tzinfo | None]:
    """Split off a named zone. dateutil would read UTC+2 as POSIX does, two hours behind."""
    match = _NAMED_ZONE.search(text)
    if not match:
        return text, None
    rest = text[: match.start()].strip(" ,")
    if match["place"]:
        with suppress(KeyError, ValueError, OSError):
            return rest, ZoneInfo(match["place"])
        raise ValueError("that time zone is not known; write it as Europe/Berlin or as +01:00")
    hours = match["hours"] or "+0"
    shift = timedelta(hours=int(hours), minutes=int(hours[0] + (match["minutes"] or "0")))
    return rest, _fixed(timedelta(hours=ZONE_HOURS[match["name"].upper()]) + shift)


def _offset(name: str | None, seconds: int | None) -> tzinfo | None:
    if seconds is None and name in ZONE_HOURS:
        return _fixed(timedelta(hours=ZONE_HOURS[name]))
    if seconds is None and name:
        raise ValueError(f"{name} is not one time zone; write it as Europe/Berlin or as +01:00")
    return None if seconds is None else _fixed(timedelta(seconds=seconds))


def _fixed(offset: timedelta) -> tzinfo:
    if abs(offset) > timedelta(hours=14):
        raise ValueError(f"no time zone is that far from UTC; write a time {_EXAMPLE}")
    return timezone(offset)


def _year_first(match: re.Match[str]) -> str:
    day, separator, month, year = int(match[1]), match[2], int(match[3]), match[4]
    if len(year) == 2:
        raise ValueError(f"give all of the year, {_EXAMPLE}")
    if month > 12:
        day, month = month, day
    elif day <= 12 and day != month and separator != ".":  # Nobody puts the month first there.
        raise ValueError(
            f"{match[0]} could have the day or the month first; "
            f"write {year}-{month:02}-{day:02} or {year}-{day:02}-{month:02}"
        )
    return f"{year}-{month:02}-{day:02}"
