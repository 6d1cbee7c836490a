"""Tables of series: long, with a row for each time, or wide, with a row for each series."""

import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
import polars as pl

from holdout.protocol.options import Option
from holdout_service.ids.respelling import are_dates
from holdout_service.ids.row_ids import id_text, keys_of
from holdout_service.messages import FileRefused, about_file, refused
from holdout_service.splits.times import INSTANT, read_times
from holdout_service.tables import names
from holdout_service.tables.cells.types import present
from holdout_service.tables.cells.values import as_text
from holdout_service.tables.memory import reserve_table
from holdout_service.tables.table import Table
from holdout_service.tasks.base.history import Sources

SERIES = names.folded("unique_id item_id series series_id series_name ts_id id")
# A table may have a date and its month too, so the names that say most come first.
_TIMES = (
    *map(names.folded, ("ds", "timestamp datetime", "date")),
    names.folded("time day week month quarter year period step t"),
)
_NUMBERED = re.compile(r"(\D*)(\d{1,9})")


def read_steps(cells: pl.Series, time_format: str | None = None) -> pl.Series:
    """Return a column of times as dates, instants or plain numbers, or refuse it."""
    if not (cells.dtype.is_temporal() or time_format):
        numbers = as_text(cells).cast(pl.Float64, strict=False)
        if numbers.null_count() == cells.null_count() and numbers.is_finite().all():
            return numbers.cast(pl.Int64) if (numbers % 1 == 0).all() else numbers
    distinct = cells.drop_nulls().unique()
    try:
        read = read_times(distinct, time_format)
    except FileRefused:
        read_times(cells, time_format)  # The same refusal, with the right rows.
        raise
    times = cells.replace_strict(distinct, read, default=None, return_dtype=read.dtype)
    is_daily = read.dtype == INSTANT and (read == read.dt.truncate("1d")).all()
    return times.dt.date() if is_daily else times


def time_column(table: Table) -> str | None:
    """Return the one column that is called like a time, or else the one that holds dates."""
    for wanted in _TIMES:
        if found := table.named(wanted):
            return found[0] if len(found) == 1 else None
    first = table.frame[:20, :20]
    dated = [cells.name for cells in first if cells.count() and are_dates(as_text(cells))]
    return dated[0] if len(dated) == 1 else None


def step_columns(table: Table, series: Sequence[str]) -> tuple[list[str], pl.Series | None]:
    """Return the columns of a wide table that are steps, in order, and any dates that they name."""
    others = [name for name in table.frame.columns if name not in series]
    runs: dict[str, dict[int, str]] = defaultdict(dict)
    for name in others:
        if parts := _NUMBERED.fullmatch(name):
            runs[parts[1]][int(parts[2])] = name
    run = max(runs.values(), key=len, default={})
    if run and max(run) - min(run) == len(run) - 1 and 2 * len(run) > len(others) - 8:
        return [run[number] for number in sorted(run)], None
    dated = [name for name in others if re.search(r"\d{4}|\d[-/.]\d", name)]
    with suppress(FileRefused):
        if dated and (times := read_steps(pl.Series("header", dated))).dtype != pl.Float64:
            return pl.Series(dated).gather(times.arg_sort()).to_list(), times.sort()
    return [], None


def key_column(table: Table) -> str:
    """Return the column of a wide table that names its series."""
    steps = set(step_columns(table, ())[0])
    others = (name for name in table.frame.columns if name not in steps)
    return next(iter([*table.named(SERIES), *others]), table.frame.columns[0])


def as_long(
    table: Table, steps: list[str], dates: pl.Series | None, time: str, target: str
) -> Table:
    """Return a wide table with a row for each value. Without `dates`, times count from 1.

    The blanks that pad a short series, at either end, are no rows.
    """
    table.require_matrix(len(steps))
    columns = [table.frame[name] for name in steps]
    are_numbers = all(cells.dtype.is_numeric() for cells in columns)
    kind = pl.Float64 if are_numbers else pl.String
    values = pl.concat(table.frame.select(pl.col(steps).cast(kind)), rechunk=True)
    values = values.fill_nan(None) if are_numbers else present(values)
    is_filled = values.is_not_null().to_numpy().reshape(len(steps), -1)
    has_begun = np.logical_or.accumulate(is_filled)
    rows, places = np.nonzero((has_begun & np.logical_or.accumulate(is_filled[::-1])[::-1]).T)
    table.limits.require("max_rows", len(rows), "values in a table of series")

    long = replace(table, frame=table.frame.drop(steps), index=None).take(rows)
    frame = long.frame.with_columns(
        (pl.Series(places + 1) if dates is None else dates.gather(places)).alias(time),
        values.gather(places * table.frame.height + rows).alias(target),
    )
    reserve_table(frame, frame, is_only_scored=False)
    doubtful = {target if name in steps else name for name in table.doubtful_columns}
    # A file without a header has only names of ours now.
    long = replace(
        long, has_header=True, is_header_sure=table.is_header_sure or not table.has_header
    )
    return replace(long, frame=frame, doubtful_columns=frozenset(doubtful), places={})


def listed(option: str | None, table: Table) -> list[str]:
    """Return the names in an option, which are between commas unless a header has that comma."""
    if not option or table.find(option):
        return [option] if option else []
    return [name.strip() for name in option.split(",")]


def tidy(sources: Sources) -> Sources:
    """Return long tables whose times are of one type, and options that name their ids.

    The test rows' table names the columns. Where it is wide without dates, it continues the other.
    """
    options, time, time_format = sources.options, sources.time, sources.time_format
    tables = [table for table in (sources.history, sources.test) if table is not None]
    series = listed(options.task_options.get("series"), tables[-1])
    if named := [name for name in options.ids for name in listed(name, tables[-1])]:
        time = time or (named[-1] if len(named) > 1 else time_column(tables[-1]))
        series = series or [name for name in named if names.fold(name) != names.fold(time or "")]
    target = options.targets[0] if options.targets else "y"
    last, ids, is_counted = _long(tables[-1], series, time, target)
    earlier = [_named_like(table, ids, target) for table in tables[:-1]]
    parts, time = [*earlier, last], ids[-1]

    columns = [part.frame[time] for part in parts]
    if len({cells.dtype for cells in columns}) > 1:
        columns = [as_text(cells) for cells in columns]
    try:
        times, start = read_steps(pl.concat(columns), time_format), 0
    except FileRefused as refusal:  # It counts rows, and the user needs the file's lines.
        lines = np.concatenate([[0], *(part.lines.numbers for part in parts)])
        problems = [
            replace(p, lines=tuple(lines[list(p.lines)].tolist())) for p in refusal.problems
        ]
        raise FileRefused(problems) from None
    for place, part in enumerate(parts):
        own = times.slice(start, part.frame.height)
        parts[place], start = replace(part, frame=part.frame.with_columns(own)), start + len(own)
    if is_counted and earlier:
        parts[-1] = _continuing(parts[-1], parts[0], ids)
    history, test = sources.history and parts[0], sources.test and parts[-1]
    return replace(sources, history=history, test=test, options=replace(options, ids=ids))


def _long(
    table: Table, series: list[str], time: str | None, target: str
) -> tuple[Table, tuple[str, ...], bool]:
    """Return a table as a long one, its id columns, and whether its times only count columns."""
    found = table.find(time) if time else list(filter(None, [time_column(table)]))
    if found and (time or table.find(target) or not _says_when_series_start(table, found[0])):
        time = table.column(time or found[0])
        return table, (*map(table.column, series or _find_series(table, time)), time), False
    is_named = series and all(map(table.find, series))
    keys = list(map(table.column, series)) if is_named else [key_column(table)]
    steps, dates = step_columns(table, keys)
    if not steps:
        raise refused(
            "missing_time",
            f"It is not plain which of {table.describe(table.frame.columns)} says when a value is "
            "from. Give a row for each series and time, or a row for each series with a numbered "
            "or dated column for each step.",
            options=[Option("time", None, "to name that column")],
        )
    # M4 calls its column of names V1.
    if not is_named and (len(series) == 1 or _NUMBERED.fullmatch(keys[0])):
        name = series[0] if series else "unique_id"
        table, keys = replace(table, frame=table.frame.rename({keys[0]: name})), [name]
    elif series and not is_named:
        keys = list(map(table.column, series))
    time = time or "ds"
    return as_long(table, steps, dates, time, target), (*keys, time), dates is None


def _says_when_series_start(table: Table, time: str) -> bool:
    """Whether a table is wide, though it has this column of times."""
    key, steps = key_column(table), step_columns(table, ())[0]
    return key != time and 2 * len(steps) > table.frame.width and table.frame[key].is_unique().all()


def _find_series(table: Table, time: str) -> list[str]:
    frame = table.frame
    named = [name for name in table.named(SERIES) if name != time]
    if frame[time].drop_nulls().is_unique().all():
        # Beside one series, a column called `id` may number the rows.
        return [name for name in named if frame[name].n_unique() == 1 or name != "id"][:1]
    others = [cells.name for cells in frame[:, :50] if cells.name != time]
    recurring = [name for name in others if frame[name].n_unique() < frame.height]
    keys = [name for name in recurring if frame.n_unique([name, time]) > 0.99 * frame.height]
    if plain := [name for name in named if name in keys]:
        return plain[:1]
    texts = [n for n in keys if as_text(frame[n]).cast(pl.Float64, strict=False).count() == 0]
    if len(texts) == 1 and frame[texts[0]].n_unique() <= frame.height / 2:
        return texts
    raise refused(
        "missing_series",
        f"The times in {table.describe([time])} recur, so the file has several series.",
        options=[Option("series", None, "to name the columns that tell them apart")],
    )


def _named_like(history: Table, ids: tuple[str, ...], target: str) -> Table:
    """Return a history as a long table with the test part's names for its ids."""
    with about_file("History"):
        time = ids[-1] if history.find(ids[-1]) else None
        is_renamed = len(ids) == 2 and not history.find(ids[0])
        table, found, _ = _long(history, [] if is_renamed else list(ids[:-1]), time, target)
    if len(found) != len(ids):
        raise refused(
            "missing_series",
            "Of the history and the labels, only one names its series. Give both the same columns.",
        )
    return replace(table, frame=table.frame.rename(dict(zip(found, ids, strict=True))))


def _continuing(test: Table, history: Table, ids: tuple[str, ...]) -> Table:
    """Return a table whose steps count from 1, with each after its series' last in the history."""
    *series, time = ids
    if not history.frame[time].dtype.is_integer():
        message = "The history has dates, and the labels' columns have none. Head them with theirs."
        raise refused("unreadable_time", message)
    known, keys = (keys_of(id_text(table.frame, series)) for table in (history, test))
    ends = pl.DataFrame([known, history.frame[time].alias("end")]).group_by("key").max()
    offsets = keys.replace_strict(ends["key"], ends["end"], default=0)
    return replace(test, frame=test.frame.with_columns(test.frame[time] + offsets))
