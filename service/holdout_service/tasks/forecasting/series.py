"""Rows as series in time: cutting them, and what a history says of the rows that follow it."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from holdout_service.ids.row_ids import id_text, keys_of
from holdout_service.messages import Note
from holdout_service.metrics import Bools, Floats, Ints
from holdout_service.metrics.sample import divide
from holdout_service.tasks.base.history import Context
from holdout_service.tasks.forecasting.tables import read_steps

SMALLEST_SCALE = 1e-30
_SEASONS_IN_A_PATTERN = 4


@dataclass(frozen=True, eq=False, repr=False)
class Panel:
    """Rows sorted by series and time. `order` has each one's place among the given rows."""

    order: Ints
    series: Ints  # codes from 0
    times: Floats

    @classmethod
    def of(cls, *parts: pl.DataFrame) -> Self:
        """Each part has only the id columns, and their rows are counted one part after another."""
        times = np.concatenate([as_numbers(part[:, -1]) for part in parts])
        series = np.zeros(len(times), np.int64)
        if columns := parts[0].columns[:-1]:
            keys = pl.concat([keys_of(id_text(part, columns)) for part in parts])
            series[:] = keys.cast(pl.Enum(keys.unique().sort())).to_physical().to_numpy()
        rows = np.lexsort((times, series))
        return cls(rows, series[rows], times[rows])

    @property
    def sizes(self) -> Ints:
        return np.bincount(self.series)

    def steps(self) -> Ints:
        """Return each row's place in its series, from 0."""
        starts = np.cumsum(self.sizes) - self.sizes
        return np.asarray(np.arange(len(self.series)) - starts[self.series])

    def ticks(self) -> Ints:
        """Return a clock that runs through all series, and skips the times that one lacks.

        A series lacks a time if others have it, and its own pace would too. So no weekend is
        missing from working days, and no Monday from a series of Fridays.
        """
        follows = np.diff(self.series) == 0
        gaps = np.where(follows, np.diff(self.times), np.inf)
        pace = np.full(len(self.sizes), np.inf)
        np.minimum.at(pace, self.series[1:], np.where(gaps > 0, gaps, np.inf))
        on_calendar = np.diff(np.searchsorted(np.unique(self.times), self.times))
        by_pace = np.round(divide(np.where(follows, gaps, 0), pace[self.series[1:]]))
        moves = np.maximum(np.minimum(by_pace, on_calendar), 1).astype(np.int64)
        return np.concatenate([[0], np.cumsum(moves)])


def as_numbers(times: pl.Series) -> Floats:
    times = read_steps(times) if times.dtype == pl.String else times
    return (times.dt.epoch("us") if times.dtype.is_temporal() else times).cast(float).to_numpy()


def cut(ids: pl.DataFrame, horizon: int) -> tuple[Ints, Ints, Ints]:
    panel = Panel.of(ids)
    sizes = panel.sizes[panel.series]
    is_short, is_last = sizes <= horizon, panel.steps() >= sizes - horizon
    return panel.order[~is_last], panel.order[is_last & ~is_short], panel.order[is_short]


def read_history(
    ids: pl.DataFrame, history: pl.DataFrame, target: str, season: int | None
) -> Context:
    """Return each row's series and two scales; and its series, step, last value and usual one."""
    panel, count = Panel.of(ids, history.select(ids.columns)), ids.height
    known = history[target].cast(pl.Float64).to_numpy()
    values = np.concatenate([np.full(count, np.nan), known])[panel.order]
    series, ticks, is_past = panel.series, panel.ticks(), panel.order >= count

    def value_at(rows: Ints | Bools, wanted: Ints) -> Floats:
        """Return the history of these rows' series at those ticks, or NaN."""
        found = np.searchsorted(ticks, wanted).clip(max=len(ticks) - 1)
        is_there = (ticks[found] == wanted) & (series[found] == series[rows])
        return np.where(is_there, values[found], np.nan)

    changes = values[is_past] - value_at(is_past, ticks[is_past] - (season or 1))
    of_changes, changes = series[is_past][~np.isnan(changes)], changes[~np.isnan(changes)]
    scales = [
        divide(*(np.bincount(of_changes, each, len(panel.sizes)) for each in (errors, None)))
        for errors in (np.abs(changes), np.square(changes))
    ]
    has_scale = (scales[0] > SMALLEST_SCALE) & (season is not None)

    future, own = ~is_past, series[~is_past]
    pasts = np.bincount(series[is_past], minlength=len(panel.sizes))
    ends = ticks[(np.cumsum(panel.sizes) - panel.sizes + pasts - 1)[own]]
    seasons_ahead = -((ends - ticks[future]) // (season or 1))
    earlier = [
        value_at(future, ticks[future] - (seasons_ahead + back) * (season or 1))
        for back in range(_SEASONS_IN_A_PATTERN)
    ]
    usual = divide(np.nansum(earlier, axis=0), np.count_nonzero(~np.isnan(earlier), axis=0))
    steps = panel.steps()[future] - pasts[own]

    columns = np.empty((count, 6))
    columns[panel.order[future]] = np.column_stack(
        [*((scale * has_scale)[own] for scale in scales), own, steps, value_at(future, ends), usual]
    )
    notes = []
    if season and history.height and (unscaled := len(np.unique(own[~has_scale[own]]))):
        message = (
            f"mase and rmsse leave out {unscaled:,} series without a scale, "
            "whose history is one season at most, or the same in every season."
        )
        notes.append(Note("series_without_scale", message))
    return Context(columns[:, 2].astype(np.int64), columns[:, [2, 0, 1]], columns[:, 2:], notes)
