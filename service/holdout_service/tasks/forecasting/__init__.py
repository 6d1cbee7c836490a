"""Forecasting: the next values of one or more series."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Annotated, Any

import numpy as np
import polars as pl
from pydantic import AfterValidator, BaseModel, BeforeValidator, Field

from holdout.protocol.options import Option
from holdout.protocol.wording import listing
from holdout_service.ids.row_ids import RowIds, id_text
from holdout_service.messages import Problem, refused
from holdout_service.metrics import Bools, Ints, Metric, Predicted, Values
from holdout_service.tables.cells.numbers import finite_numbers
from holdout_service.tables.faults import Findings
from holdout_service.tables.reading import ValueType
from holdout_service.tables.table import Table
from holdout_service.tasks.base.history import Context, HistoryTask, Sources
from holdout_service.tasks.base.label_cells import LabelCells, LabelValues, any_number_missing
from holdout_service.tasks.base.layout import LabelOptions, Layout
from holdout_service.tasks.base.prediction_file import AS_SENT, PredictionFile
from holdout_service.tasks.base.quantiles import MEDIAN
from holdout_service.tasks.base.task import comma_separated
from holdout_service.tasks.forecasting import leaks, predictions, series, tables
from holdout_service.tasks.forecasting.metrics import (
    ALIASES,
    METRICS,
    REWRITES,
    SCALED,
    quantiles_of,
)

_DECILES = "0.1,0.2,0.3,0.4,0.5,0.6,0.7,0.8,0.9"


def _sorted_quantiles(text: str) -> str:
    try:
        numbers = sorted({round(float(part), 9) for part in text.split(",")})
    except ValueError:
        numbers = []
    if not (0 < len(numbers) < 100 and all(0 < number < 1 for number in numbers)):
        raise ValueError("give up to 99 numbers between 0 and 1, such as 0.1,0.5,0.9")
    return ",".join(map(str, numbers))


_Listed = Annotated[str, Field(max_length=10_000), BeforeValidator(comma_separated)]
_Steps = Annotated[int, Field(ge=1, le=10**7)]


class ForecastOptions(BaseModel):
    series: _Listed | None = Field(default=None, description="The columns that name a series.")
    horizon: _Steps | None = Field(default=None, description="The steps to forecast.")
    season: _Steps | None = Field(default=None, description="Its steps, or 1 for none.")
    known: _Listed | None = Field(
        default=None, title="Known in advance", description="The columns that the inputs hold."
    )
    quantiles: Annotated[_Listed, AfterValidator(_sorted_quantiles)] | None = Field(
        default=None, description="Those of crps. By default 0.1, 0.2 and so on to 0.9."
    )


class Forecasting(HistoryTask):
    name = "forecasting"
    value_type = ValueType.NUMBER
    metrics, metric_aliases, metric_rewrites = METRICS, ALIASES, REWRITES
    default_metrics = ("mase", "wape")
    Options = ForecastOptions
    read_as_words = (AS_SENT,)
    is_continuous = True
    row_noun = "steps"
    prediction_rows = "A forecast for each of the {} steps of all series, in a long or a wide table"

    # Labels

    def unlabelled(self, targets: pl.DataFrame, table: Table, options: LabelOptions) -> pl.Series:
        return any_number_missing(targets)

    def read_labels(self, cells: LabelCells) -> LabelValues:
        numbers = finite_numbers(cells.lone().to_frame(), cells.findings)
        return LabelValues(numbers[:, 0].astype(np.float64))

    def label_columns(self, layout: Layout, values: Values) -> pl.DataFrame:
        return pl.DataFrame({layout.targets[0]: values})

    def settle(
        self, labels: LabelValues, metrics: list[Metric], options: LabelOptions, findings: Findings
    ) -> dict[str, Any]:
        named, given = [metric.name for metric in metrics], options.task_options
        if "horizon" not in given:
            way = Option("horizon", None, "with their number")
            findings.ask("horizon", "The last steps of each series become its test rows.", way)
        if "season" not in given and (scaled := [name for name in named if name in SCALED]):
            findings.ask(
                "season",
                f"The scale of {listing(scaled)} is the error of repeating the last season.",
                Option("season", None, "with its steps, such as 24, 7 or 12, or 1 for none"),
            )
        if named[0].startswith("coverage"):
            findings.ask(
                "coverage_ranks",
                f"{named[0]} cannot rank, since the widest intervals would win.",
                Option("metrics", None, "with another first, such as crps"),
            )
        return {"quantiles": given.get("quantiles", _DECILES) if "crps" in named else None}

    def scoring_options(self, layout: Layout) -> Mapping[str, Any]:
        return {"quantiles": _quantiles(layout), "of_crps": _of_crps(layout)}

    # The history

    def tidy_sources(self, sources: Sources, questions: list[Problem]) -> Sources:
        sources = tables.tidy(sources)
        options, last = sources.options, sources.test or sources.history
        assert last is not None
        own = {**options.task_options, "series": ",".join(options.ids[:-1]) or None}
        if sources.test is not None:
            ids = id_text(last.frame, options.ids).drop_nulls().unique()
            steps = int(series.Panel.of(ids).sizes.max(initial=1))
            if own.setdefault("horizon", steps) != steps:
                message = f"The longest series of test rows has {steps:,} steps."
                questions.append(Problem("horizon", message, options=(Option("horizon", steps),)))
        metrics = map(self.respelled, options.metrics or self.default_metrics)
        if sources.history is None and (scaled := [name for name in metrics if name in SCALED]):
            message = f"The scale of {listing(scaled)} comes from each series' earlier values."
            ways = (
                Option("history", None, "with a file of those"),
                Option("metrics", None, "to name others, such as wape"),
            )
            questions.append(Problem("no_history", message, options=ways))
        known = tuple(tables.listed(own.get("known"), last))
        return replace(sources, options=replace(options, features=known, task_options=own))

    def cut(self, layout: Layout, ids: RowIds) -> tuple[Ints, Ints, Ints]:
        return series.cut(ids.columns, layout.own["horizon"])

    def read_history(self, layout: Layout, ids: RowIds, history: pl.DataFrame | None) -> Context:
        target = layout.targets[0]
        if history is None:
            history = ids.columns.clear().with_columns(pl.Series(target, dtype=pl.Float64))
        context = series.read_history(ids.columns, history, target, layout.own.get("season"))
        return context if set(SCALED) & set(layout.metrics) else replace(context, notes=[])

    def reaches_into(self, layout: Layout, history: pl.DataFrame, test: pl.DataFrame) -> bool:
        return leaks.reaches_into(list(layout.id_columns), layout.targets[0], history, test)

    def revealing_inputs(self, layout: Layout, test: pl.DataFrame) -> list[str]:
        return leaks.revealing_inputs(list(layout.id_columns), layout.targets[0], test)

    # Predictions

    def align_predictions(self, table: Table, layout: Layout, ids: RowIds) -> Table:
        return predictions.aligned(table, layout, ids)

    def read_predictions(self, file: PredictionFile) -> Predicted:
        layout = file.layout
        known = tables.listed(layout.own.get("known"), file.table)
        columns = predictions.forecast_columns(
            file, _quantiles(layout), known, takes_points=_takes_points(layout)
        )
        distinct = list(dict.fromkeys(columns))
        cells = file.use(distinct) if file.column is None else file.table.frame[distinct]
        numbers = finite_numbers(cells, file.findings).astype(np.float64, copy=False)
        forecasts = numbers[:, [distinct.index(name) for name in columns]]
        predictions.flag_shift(file, forecasts[:, 0])
        predictions.flag_reversed(file, forecasts[:, 1:])
        return Predicted(forecasts)

    def template_columns(self, layout: Layout) -> dict[str, pl.DataType]:
        return dict.fromkeys(_column_names(layout)[not _takes_points(layout) :], pl.Float64())

    def prediction_columns(self, layout: Layout, predicted: Predicted) -> pl.DataFrame:
        frame = pl.DataFrame(np.asarray(predicted.values), _column_names(layout), orient="row")
        return frame[list(self.template_columns(layout))]

    # Amending

    def amended_options(
        self, old: Layout, changes: LabelOptions, guesses: Collection[str] | None
    ) -> LabelOptions:
        for name in ("series", "horizon", "known"):
            if changes.task_options.get(name, old.own.get(name)) != old.own.get(name):
                message = f"The parts are cut already, so {name} cannot change. Seal a new set."
                raise refused("impossible_split", message)
        return super().amended_options(old, changes, guesses)

    def carry(
        self, predicted: Predicted, old: Layout, new: Layout, class_map: Bools | None
    ) -> Predicted:
        places = {quantile: place for place, quantile in enumerate(_quantiles(old), start=1)}
        point = 0 if _takes_points(old) else places.get(MEDIAN)
        columns = [places.get(q, point if q == MEDIAN else None) for q in _quantiles(new)]
        columns.insert(0, point if _takes_points(new) else columns[len(columns) // 2])
        if predicted.values is None or None in columns:
            return Predicted()
        return Predicted(np.asarray(predicted.values)[:, np.array(columns)])


def _of_crps(layout: Layout) -> list[float]:
    return [float(part) for part in (layout.own.get("quantiles") or _DECILES).split(",")]


def _quantiles(layout: Layout) -> tuple[float, ...]:
    """Return those that the set's metrics score, from the lowest up."""
    return tuple(
        sorted({q for name in layout.metrics for q in quantiles_of(name, _of_crps(layout))})
    )


def _takes_points(layout: Layout) -> bool:
    return not all(quantiles_of(name, [MEDIAN]) for name in layout.metrics)


def _column_names(layout: Layout) -> list[str]:
    return [layout.targets[0], *(f"q{quantile}" for quantile in _quantiles(layout))]


TASK = Forecasting()
