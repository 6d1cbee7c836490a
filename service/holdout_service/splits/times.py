"""Reading times as people write them.

A column becomes UTC instants (a time without a zone is taken as UTC) or, where it only counts
steps, floats. Messages never quote a cell, since it may belong to a test row.
"""

import re
from contextlib import suppress
from datetime import date, datetime

import polars as pl
from dateutil import parser

from holdout.protocol.options import Option
from holdout_service.dates import ZONE_HOURS
from holdout_service.messages import FileRefused, Problem, refused

INSTANT = pl.Datetime("us")

# One column is in one zone, so taking CST for America's leaves its order as it is.
_ZONE_HOURS = ZONE_HOURS | {"CST": -6}
_CLOCK = (
    r"(?i)(?:T|\s|^|\bat\s)(?<hour>[01]?\d|2[0-4]):(?<minute>[0-5]\d)"
    r"(?::(?<second>[0-6]\d(?:[.,]\d+)?))?\s*(?:(?<half>[ap])\.?m\b\.?)?"
    rf"\s*(?<zone>{'|'.join(_ZONE_HOURS)})?"
    # A zone's name after its offset adds nothing.
    r"\s*(?:(?<sign>[+-])(?<hours>\d\d?):?(?<minutes>\d\d)?(?: [A-Z]{3,5}$| ?[(\[].*)?)?"
)
_YEAR_LAST = re.compile(r"(\d{1,2})([/.-])(\d{1,2})\2(\d{4}|\d{2})")
_QUARTER = re.compile(r"(?i)(?=.*\bQ|.*\dQ)(?=.*Q([1-4])).*?(\d{4}).*")
# Whole numbers in these ranges spell a year, a month, a day or a second of the calendar.
_DIGIT_FORMATS = {4: "%Y%m%d", 6: "%Y%m%d", 8: "%Y%m%d", 14: "%Y%m%d%H%M%S"}
# The least value of each epoch unit (early 1973), and the microseconds in that unit.
_EPOCH_UNITS = {1e17: 1e-3, 1e14: 1, 1e11: 1e3, 1e8: 1e6}
_SHEET_DAYS_TO_1970 = 25_569
_LIKELY_SHEET_DAYS = (10_000, 75_000)  # 1927 to 2105
_NO_YEAR = datetime.fromisoformat("0004-01-01")  # a leap year that no data is from


def read_times(values: pl.Series, time_format: str | None) -> pl.Series:
    """Read a column as INSTANT or Float64, keeping empty cells as null, or raise FileRefused.

    >>> read_times(pl.Series(["31/12/2024", "Jan 2 2025 3:00 pm"]), None).dt.to_string("%F %R")[1]
    '2025-01-02 15:00'
    """
    if values.dtype in (pl.Date, pl.Datetime):
        return values.dt.epoch("us").cast(INSTANT)
    if values.dtype.is_temporal():
        return values.to_physical().cast(pl.Float64)
    if values.dtype.is_nested() or values.dtype == pl.Binary:
        raise _unreadable(values)

    text = values.cast(pl.String).str.strip_chars().replace(["", "NaN", "NaT"], None)
    times = text.cast(pl.Float64, strict=False)
    if time_format is None:
        is_numeric = times.null_count() == text.null_count()
        times = _from_numbers(times) if is_numeric else _from_text(text)
    elif time_format != "number":
        try:
            times = text.str.to_datetime(time_format, strict=False).dt.epoch("us").cast(INSTANT)
        except pl.exceptions.PolarsError:
            raise _unreadable(values) from None
    if times.null_count() > text.null_count():
        raise _unreadable(values, times.is_null() & text.is_not_null())
    return times


def read_together(
    first: pl.Series, second: pl.Series, time_format: str | None
) -> tuple[pl.Series, pl.Series]:
    """Read two columns on one scale. Either may settle the other's order of day and month."""
    if not any(side.dtype.is_temporal() or side.dtype.is_nested() for side in (first, second)):
        with suppress(FileRefused):
            both = pl.concat([first.cast(pl.String), second.cast(pl.String)])
            times = read_times(both, time_format)
            return times[: len(first)], times[len(first) :]
    first, second = (_read_leniently(side, time_format) for side in (first, second))
    if first.dtype != second.dtype:
        first, second = from_sheet_days(first), from_sheet_days(second)
    if first.dtype != second.dtype:
        message = "Dates cannot be compared with plain numbers. Write both in the same way."
        raise refused("unreadable_time", message)
    return first, second


def from_sheet_days(times: pl.Series) -> pl.Series:
    """Beside dates, numbers of this size are a spreadsheet's count of days."""
    if times.dtype == INSTANT or not times.is_between(*_LIKELY_SHEET_DAYS).all():
        return times
    return (((times - _SHEET_DAYS_TO_1970) * 86_400).round() * 1e6).cast(pl.Int64).cast(INSTANT)


def _read_leniently(values: pl.Series, time_format: str | None) -> pl.Series:
    """The format describes one file; a cut-off or another file may well be in ISO."""
    with suppress(FileRefused):
        return read_times(values, time_format)
    return read_times(values, None)


def _from_numbers(numbers: pl.Series) -> pl.Series:
    known = numbers.drop_nulls()
    for digits, pattern in _DIGIT_FORMATS.items():
        if (known.is_between(1.5 * 10 ** (digits - 1), 2.2 * 10 ** (digits - 1))).all():
            # Padded to the first day of the year or the month.
            text = numbers.cast(pl.Int64).cast(pl.String) + "01" * ((8 - digits) // 2)
            times = text.str.to_datetime(pattern, time_unit="us", strict=False)
            if times.null_count() == numbers.null_count() and (known % 1 == 0).all():
                return times
    for least, microseconds in _EPOCH_UNITS.items():
        if known.is_between(least, least * 100).all():
            return (numbers * microseconds).round().cast(pl.Int64).cast(INSTANT)
    return numbers.set(numbers.is_infinite(), None).fill_nan(None)


def _from_text(text: pl.Series) -> pl.Series:
    """Clocks are read in bulk. That leaves few distinct days, which dateutil has time for."""
    text = text.str.replace(r"^(\d{8}T\d\d)(\d\d)(\d\d)", "$1:$2:$3")
    days = text.str.replace(_CLOCK, " ").str.strip_chars(" ,")
    spellings = days.drop_nulls().unique(maintain_order=True).to_list()
    day_first = _is_day_first(spellings, text.name)
    calendar: dict[str, date] = {}
    for spelling in spellings:
        try:
            calendar[spelling] = _read_day(spelling, day_first=day_first)
        except (ValueError, OverflowError):
            raise _unreadable(text, days == spelling) from None

    def number(name: str) -> pl.Expr:
        return pl.col(name).str.replace(",", ".").cast(pl.Float64, strict=False).fill_null(0)

    half = pl.col("half").str.to_lowercase()
    hour = (number("hour") % 12 + 12 * (half == "p")).fill_null(number("hour"))
    zone = pl.col("zone").str.to_uppercase().replace_strict(_ZONE_HOURS, default=0)
    sign = pl.when(pl.col("sign") == "-").then(-1).otherwise(1)
    offset = zone * 60 + sign * (number("hours") * 60 + number("minutes"))
    seconds = (hour * 60 + number("minute") - offset) * 60 + number("second")
    clock = text.str.extract_groups(_CLOCK).struct.unnest().select(seconds * 1e6).to_series()
    midnights = days.replace_strict(calendar, return_dtype=pl.Date).dt.epoch("us")
    return (midnights + clock.round().cast(pl.Int64)).cast(INSTANT)


def _is_day_first(spellings: list[str], column: str) -> bool:
    """Whether 01/02/2024 is in February. One order holds for the whole column."""
    found = [match for spelling in spellings if (match := _YEAR_LAST.fullmatch(spelling))]
    pairs = [(int(match[1]), int(match[3])) for match in found]
    day_first = any(first > 12 >= second for first, second in pairs)
    month_first = any(second > 12 >= first for first, second in pairs)
    if day_first != month_first:
        return day_first
    if day_first:
        message = (
            f"Column {column!r} has the day first in some dates and the month first in others. "
            "Write them all in one way, such as 2024-12-31."
        )
    elif all(match[2] == "." or int(match[1]) == int(match[3]) for match in found):
        return True  # Nobody puts the month first between dots.
    else:
        message = f"The dates in {column!r} could have the day or the month first."
        pattern = Option("time_format", None, "with their pattern, such as %d/%m/%Y or %m/%d/%Y")
        raise refused("ambiguous_time", message, options=[pattern])
    raise refused("ambiguous_time", message)


def _read_day(spelling: str, *, day_first: bool) -> date:
    if match := _YEAR_LAST.fullmatch(spelling):
        day, month = (match[1], match[3]) if day_first else (match[3], match[1])
        # POSIX's century for two digits. dateutil's depends on the year it runs in.
        century = 0 if len(match[4]) == 4 else 1900 if int(match[4]) >= 69 else 2000
        return date(century + int(match[4]), int(month), int(day))
    if match := _QUARTER.fullmatch(spelling):
        return date(int(match[2]), 3 * int(match[1]) - 2, 1)
    with suppress(ValueError):
        return date.fromisoformat(spelling)
    parsed = parser.parse(spelling, default=_NO_YEAR, ignoretz=True)
    if parsed.year == _NO_YEAR.year or parsed.time() != _NO_YEAR.time():
        raise ValueError("The year is missing, or a clock was not understood.")
    return parsed.date()


def _unreadable(values: pl.Series, wrong: pl.Series | None = None) -> FileRefused:
    message = (
        f"Column {values.name!r} holds something that is not a time. Write times as 2024-12-31 or "
        "2024-12-31T23:59:00Z."
    )
    pattern = Option("time_format", None, "with their pattern, such as %d/%m/%Y %H:%M")
    wrong = values.is_not_null() if wrong is None else wrong
    return refuse_rows("unreadable_time", message, wrong, pattern)


def refuse_rows(code: str, message: str, wrong: pl.Series, *options: Option) -> FileRefused:
    """Return a refusal that gives the first wrong rows, counted from 1."""
    rows = wrong.arg_true() + 1
    return FileRefused([Problem(code, message, len(rows), tuple(rows.head(5)), options)])
