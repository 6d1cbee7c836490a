"""Cutting rows into consecutive periods."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from holdout.protocol.options import Option
from holdout_service.messages import FileRefused, refused
from holdout_service.splits.arrays import Floats, Ints
from holdout_service.splits.times import INSTANT, read_times, read_together, refuse_rows

# In place of a period: the row lies in a gap, or its unit began in an earlier period.
IN_GAP, STRADDLES = -1, -2

_GAP = re.compile(r"(\d{1,5})\s*([a-z]+?)s?")
_GAP_UNITS = {
    spelling: spellings[0]
    for spellings in (
        ("s", "sec", "second"),
        ("m", "min", "minute"),
        ("h", "hr", "hour"),
        ("d", "day"),
        ("w", "wk", "week"),
        ("mo", "month"),
        ("q", "quarter"),
        ("y", "yr", "year"),
    )
    for spelling in spellings
}


@dataclass(frozen=True)
class Timeline:
    """A table's times as numbers (microseconds, for dates), and the gap between periods."""

    column: pl.Series
    time_format: str | None
    times: Floats
    dated: bool
    gap: str | float

    @classmethod
    def read(cls, column: pl.Series, time_format: str | None, gap: str | None) -> "Timeline":
        times = read_times(column, time_format)
        if times.has_nulls():
            message = (
                f"Some rows have no {column.name!r}, so they belong to no period. "
                "Fill in their times or remove them."
            )
            raise refuse_rows("missing_time", message, times.is_null())
        dated = times.dtype == INSTANT
        return cls(column, time_format, _numbers(times), dated, _read_gap(gap, dated=dated))

    def instant(self, text: str, part: str) -> float:
        """Read a cut-off, written in ISO or as the column is."""
        try:
            _, instant = read_together(self.column.unique(), pl.Series([text]), self.time_format)
        except FileRefused:
            instant = pl.Series([None])
        if instant.has_nulls() or (instant.dtype == INSTANT) != self.dated:
            kind = "a date such as 2024-12-31" if self.dated else "a number, as the times are"
            raise refused("bad_cutoff", f"The start of the {part} part must be {kind}.")
        return float(_numbers(instant)[0])

    def cut(
        self, rows: Ints, units: Ints, sizes: Sequence[float], starts: Sequence[float | None]
    ) -> Ints:
        """Give each of `rows` its period, 0 being the earliest, or IN_GAP or STRADDLES.

        Each period after the first has an entry in `starts`, or None there and a number of rows to
        aim for in `sizes`. A unit belongs to the period in which it begins, so that later periods
        hold only new units. The first period takes what is left, and so bears the losses.
        """
        times = self.times[rows]
        first_times = np.full(units.max() + 1, np.inf)
        np.minimum.at(first_times, units, times)
        begins = first_times[units]

        periods = np.zeros(len(rows), np.int64)
        for period in range(len(sizes), 0, -1):
            left = periods == 0
            start = starts[period - 1]
            if start is None:
                start = _start_for(begins[left], sizes[period - 1], earlier_periods=period)
            periods[left & (times >= self._before_gap(start))] = IN_GAP
            periods[left & (times >= start)] = STRADDLES
            periods[left & (begins >= start)] = period
        return periods

    def _before_gap(self, start: float) -> float:
        if not np.isfinite(start):
            return start
        if isinstance(self.gap, float):
            return start - self.gap
        return float(
            _numbers(pl.Series([int(start)]).cast(INSTANT).dt.offset_by(f"-{self.gap}"))[0]
        )


def _start_for(begins: Floats, size: float, earlier_periods: int) -> float:
    """Return the instant from which about `size` rows begin, leaving one to each earlier period."""
    instants, counts = np.unique(begins, return_counts=True)
    misses = np.abs(np.cumsum(counts[::-1])[::-1] - size)[earlier_periods:]
    return float(instants[earlier_periods + misses.argmin()]) if len(misses) else np.inf


def _numbers(times: pl.Series) -> Floats:
    return times.to_physical().cast(pl.Float64).to_numpy()


def _read_gap(gap: str | None, *, dated: bool) -> str | float:
    """Return a polars offset for dates, or a number of steps."""
    text = (gap or "0").strip().lower()
    if text == "0" or (not dated and re.fullmatch(r"\d+(\.\d+)?", text)):
        return float(text)
    match = _GAP.fullmatch(text)
    if dated and match and match[2] in _GAP_UNITS and not text.endswith(f"{match[1]}ms"):
        return match[1] + _GAP_UNITS[match[2]]
    message = (
        "The gap must be a whole number with a unit, such as 12h, 7d, 2w, 1mo or 1y."
        if dated
        else "The times are plain numbers, so the gap must be one too, such as 7."
    )
    steps = Option("time_format", "number", "if the times only count steps")
    raise refused("bad_gap", message, options=[steps] if dated else [])
