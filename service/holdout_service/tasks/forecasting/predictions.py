"""A file of forecasts: its rows, its columns, and whether it is a step off."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
import polars as pl

from holdout.protocol.options import Option
from holdout_service.ids.pairing import UNKNOWN
from holdout_service.ids.respelling import comparable
from holdout_service.ids.row_ids import RowIds, id_text, keys_of
from holdout_service.messages import FileRefused, Problem, refused
from holdout_service.metrics import Floats
from holdout_service.metrics.sample import divide
from holdout_service.tables import names
from holdout_service.tables.cells.lists import spread
from holdout_service.tables.cells.numbers import as_numbers as cells_as_numbers
from holdout_service.tables.cells.values import as_text, is_list
from holdout_service.tables.faults import quoted
from holdout_service.tables.table import Table
from holdout_service.tasks.base.layout import Layout
from holdout_service.tasks.base.prediction_file import AS_SENT, PredictionFile
from holdout_service.tasks.base.quantiles import MEDIAN, parse_quantile
from holdout_service.tasks.forecasting import tables
from holdout_service.tasks.forecasting.series import Panel, as_numbers

_POINTS = names.PREDICTION | names.folded("mean forecast point")
_FEWEST_CHANGES, _FEWEST_SERIES, _CLOSE = 6, 3, 0.7


def aligned(table: Table, layout: Layout, ids: RowIds) -> Table:
    """Return forecasts as a long table, with the set's names and spellings for its ids."""
    *series, time = layout.id_columns
    if len(series) == 1 and not table.find(series[0]) and len(table.named(tables.SERIES)) == 1:
        table = _renamed(table, table.named(tables.SERIES)[0], series[0])
    if found := table.find(time) or list(filter(None, [tables.time_column(table)])):
        return _with_sealed_times(_renamed(table, found[0], time), ids.columns[time])
    if not series and table.frame.width == 1:  # One series may come as its bare values.
        frame = table.frame.with_columns(pl.int_range(1, pl.len() + 1).alias(time))
        return _at_steps(replace(table, frame=frame, has_header=True), ids)
    if not series:
        return table
    if len(series) == 1 and not table.find(series[0]):
        table = _renamed(table, tables.key_column(table), series[0])
    keys = [column for name in series for column in table.find(name)]
    others = table.frame.drop(keys)
    if (
        others.width == 1
        and is_list(lists := others.to_series())
        and (steps := spread(lists)) is not None
    ):
        frame = table.frame[keys].hstack(
            steps.rename({c: f"F{n}" for n, c in enumerate(steps.columns, 1)})
        )
        table = replace(table, frame=frame, unstripped={}, places={})
    columns, dates = tables.step_columns(table, keys)
    if not columns or len(keys) != len(series) or not table.frame.select(keys).is_unique().all():
        return table
    long = tables.as_long(table, columns, dates, time, layout.targets[0])
    long = replace(long, frame=long.frame.select(*keys, time, layout.targets[0]))
    return _at_steps(long, ids) if dates is None else _with_sealed_times(long, ids.columns[time])


def _renamed(table: Table, old: str, new: str) -> Table:
    return table if old == new else replace(table, frame=table.frame.rename({old: new}))


def _with_sealed_times(table: Table, sealed: pl.Series) -> Table:
    given, known = table.frame[sealed.name], sealed.unique()
    distinct = given.drop_nulls().unique()
    spelled = as_text(distinct)
    if not spelled.is_in(known.implode()).all():
        with suppress(FileRefused):  # Matching tries both orders of day and month.
            by_time = dict(zip(as_numbers(known), known, strict=True))
            pairs = zip(as_numbers(distinct), spelled, strict=True)
            spelled = pl.Series([by_time.get(moment, text) for moment, text in pairs])
    times = given.replace_strict(distinct, spelled, default=None, return_dtype=pl.String)
    return replace(table, frame=table.frame.with_columns(times))


def _at_steps(table: Table, ids: RowIds) -> Table:
    """Return a table whose times count each series' steps from 1, with the times of those steps."""
    *series, time = ids.columns.columns
    panel = Panel.of(ids.columns)
    sealed = ids.columns[panel.order]
    given = [table.frame[table.column(name)] for name in series]
    sides = [
        comparable(id_text(pl.DataFrame(c), [c.name])[:, 0], sealed[:, n])
        for n, c in enumerate(given)
    ]
    steps = (table.frame[time], pl.Series(time, panel.steps() + 1))
    ours, theirs = (
        keys_of(pl.DataFrame([*(pair[side] for pair in sides), steps[side].cast(pl.String)]))
        for side in (0, 1)
    )
    is_plain = theirs.is_unique()
    times = ours.replace_strict(
        theirs.filter(is_plain), sealed[time].filter(is_plain), default=None
    )
    if steps[0].to_numpy().max(initial=0) > (horizon := int(panel.sizes.max())):
        raise refused(
            "too_many_steps",
            f"The file has more steps than the set's horizon, {horizon:,}. Its first step must be "
            "the one after the history's last.",
        )
    filled = times.fill_null("step " + steps[0].cast(pl.String)).alias(time)
    return replace(table, frame=table.frame.with_columns(filled))


def forecast_columns(
    file: PredictionFile, quantiles: Sequence[float], known: Sequence[str], *, takes_points: bool
) -> list[str]:
    """Return the column of the plain forecast, and then that of each quantile."""
    frame, aside = file.table.frame, {*map(names.fold, known), "cutoff"}
    offered = [
        name
        for name in frame.columns
        if name not in file.matched.id_columns and names.fold(name) not in aside
    ]
    offered = [name for name in offered if frame[name].count()] or offered
    target = names.fold(file.layout.targets[0])
    parsed = {n: p for n in offered if names.fold(n) != target and (p := parse_quantile(n))}
    # Nixtla's tables have `Model`, `Model-lo-90` and `Model-hi-90` for each model.
    models = {names.fold(stem) for stem, _ in parsed.values()}
    if file.column and names.fold(file.column) in models:
        models = {names.fold(file.column)}
    found: dict[float, list[str]] = {}
    for name, (stem, quantile) in parsed.items():
        if names.fold(stem) in models:
            found.setdefault(quantile, []).append(name)

    def point() -> str:
        if file.column is not None:
            return file.columns[0]
        plain = [name for name in offered if name not in parsed] or found.get(MEDIAN, [])
        named = [name for name in plain if names.fold(name) in _POINTS | models]
        numeric = [name for name in plain[:100] if cells_as_numbers(frame[name].head(100)).count()]
        for candidates in (plain, named, numeric):
            if len(candidates) == 1:
                return candidates[0]
        if not plain:
            message = f"The file needs a plain forecast, in {quoted(file.layout.targets)}."
            raise file.findings.refusal("missing_column", message)
        raise _several(file, plain)

    def of_quantile(quantile: float) -> str:
        if len(columns := found.get(quantile, [])) > 1:
            raise _several(file, columns)
        if columns:
            return columns[0]
        if quantile == MEDIAN or (len(quantiles) == 1 and not (takes_points or found)):
            return point()
        raise file.findings.refusal(
            "quantile_columns",
            f"The file has no column for the quantile {quantile}. Name them as in the template: "
            f"{quoted((f'q{each}' for each in quantiles), most=30)}.",
        )

    columns = [of_quantile(quantile) for quantile in quantiles]
    return [point() if takes_points else columns[len(columns) // 2], *columns]


def _several(file: PredictionFile, columns: list[str]) -> FileRefused:
    message = f"Several columns could hold the forecasts: {file.table.describe(columns)}."
    return file.findings.refusal(
        "several_columns", message, Option("column", None, "to pick one, or one model")
    )


def flag_shift(file: PredictionFile, forecasts: Floats) -> None:
    """Ask about forecasts that are a step off, by their times or by the public history."""
    if (context := file.matched.ids.context) is None:
        return
    order = np.lexsort((context[:, 1], context[:, 0]))
    context, sources = context[order], file.matched.sources[order]
    is_first = context[:, 1] == 0
    if (is_missing := sources == UNKNOWN).any():
        has_moved = np.count_nonzero(file.matched.positions == UNKNOWN) == is_missing.sum()
        for ends, side in ((np.roll(is_first, -1), "early"), (is_first, "late")):
            if has_moved and not is_first.all() and np.array_equal(is_missing, ends):
                message = (
                    f"The times of every series are one step {side}. Forecast from the end of "
                    "all the history, which includes the dev part, for the template's times."
                )
                file.findings.problems.insert(0, Problem("shifted", message))
    if file.findings.problems or AS_SENT in file.read_as:
        return
    forecasts = forecasts[sources]
    if why := _repeats_the_last(context, forecasts) or _is_out_of_season(context, forecasts):
        file.findings.ask(
            "shifted",
            f"The forecasts seem to be a step off: {why}. The first must be for the step after "
            "the history's last.",
            Option("read_as", AS_SENT, "to score them as they are"),
        )


def _repeats_the_last(context: Floats, forecasts: Floats) -> str | None:
    """A naive forecast repeats the last value too, but goes on doing so."""
    _, steps, last, _ = context.T
    firsts = np.flatnonzero(steps[1:] == 1)
    first, second, last = forecasts[firsts], forecasts[firsts + 1], last[firsts]
    tells = (first != second) & (last != 0) & ~np.isnan(last)
    repeats = np.isclose(first, last, rtol=1e-7, atol=0)[tells]
    if len(repeats) >= _FEWEST_SERIES and repeats.mean() >= 0.9:
        return "each series starts with its history's last value, and then moves on"
    return None


def _is_out_of_season(context: Floats, forecasts: Floats) -> str | None:
    """Let each series vote for the offset at which it rises and falls as its last seasons did."""
    series, steps, _, usual = context.T
    # These rows have a change before them, and one after.
    rows = np.flatnonzero((steps[:-1] >= 2) & (steps[1:] > 0))
    owners = series[rows].astype(np.intp)
    sizes = np.bincount(owners)

    def changes(values: Floats, offset: int) -> Floats:
        moves = values[rows + offset] - values[rows + offset - 1]
        moves -= divide(np.bincount(owners, moves), sizes)[owners]
        return divide(moves, np.sqrt(np.bincount(owners, moves * moves))[owners])

    ours = changes(forecasts, 0)
    fits = np.array([np.bincount(owners, ours * changes(usual, by)) for by in (0, -1, 1)])
    voters = fits[:, (sizes >= _FEWEST_CHANGES) & (np.abs(fits).max(axis=0, initial=0) > 0)]
    is_clear = (
        (voters > _CLOSE) & (voters > voters[0] + 0.01) & (voters == voters.max(axis=0, initial=0))
    )
    for votes, side in zip(is_clear[1:], ("after", "before"), strict=True):
        if 2 * votes.sum() > len(votes):
            return f"most series rise and fall one step {side} their last seasons did"
    return None


def flag_reversed(file: PredictionFile, quantiles: Floats) -> None:
    """Ask about quantiles that mostly fall. Those of separate models may cross here and there."""
    if AS_SENT in file.read_as or not quantiles.size:
        return
    if 2 * np.count_nonzero(quantiles[:, -1] < quantiles[:, 0]) > len(quantiles):
        file.findings.ask(
            "quantiles_reversed",
            "In most rows the highest quantile is below the lowest. Check the columns' names.",
            Option("read_as", AS_SENT, "to score them as they are"),
        )
