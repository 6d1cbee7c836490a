"""Forecasts with a column for each quantile that a pinball loss scores."""

import math
import re
from collections.abc import Sequence

import polars as pl

from holdout.protocol.options import Option
from holdout_service.tables import names
from holdout_service.tables.cells.numbers import as_numbers
from holdout_service.tables.faults import quoted
from holdout_service.tasks.base.layout import Layout
from holdout_service.tasks.base.prediction_file import PredictionFile
from holdout_service.tasks.base.quantiles import MEDIAN, parse_quantile

_BOUND = re.compile(r"(?i)(?<![a-z])(lo|hi|low|high|lower|upper|lwr|upr)(?![a-z])")


def scored_quantiles(layout: Layout) -> tuple[float, ...]:
    """Return the quantiles that a set's metrics score, from the lowest up."""
    # By name, since opening the labels must not need a plug-in.
    named = (name.partition("@") for name in layout.metrics)
    return tuple(sorted(float(number) for stem, _, number in named if number and stem == "pinball"))


def quantile_names(layout: Layout) -> list[str]:
    """Return the template's names for the quantiles' columns, by quantile and target."""
    stems = [f"{target}_" for target in layout.targets] if len(layout.targets) > 1 else [""]
    return [f"{stem}q{quantile}" for quantile in scored_quantiles(layout) for stem in stems]


def takes_points(layout: Layout) -> bool:
    """Whether a metric scores a plain prediction."""
    return any(metric.quantile is None for metric in layout.newest_metrics())


def columns_by_quantile(file: PredictionFile) -> dict[float, list[str]]:
    """For each quantile that the file has, its column for each target."""
    layout, frame = file.layout, file.table.frame
    if not scored_quantiles(layout) or (file.column is not None and not takes_points(layout)):
        return {}
    if not file.table.has_header or file.columns == [str(n) for n in range(len(file.columns))]:
        return _by_order(file)
    offered = [name for name in frame.columns if name not in file.matched.id_columns]
    targets = [names.fold(target) for target in layout.targets]
    found: dict[float, dict[int, list[str]]] = {}
    for name in offered:
        if names.fold(name) not in targets and (parsed := parse_quantile(name)):
            stem, quantile = names.fold(parsed[0]), parsed[1]
            if len(targets) == 1 or stem in targets:
                target = targets.index(stem) if len(targets) > 1 else 0
                found.setdefault(quantile, {}).setdefault(target, []).append(name)
    if not found and file.column is None:
        _require_one_forecast(file)
    for quantile, by_target in found.items():
        is_scored = quantile in scored_quantiles(layout) or quantile == MEDIAN
        if is_scored and sorted(map(len, by_target.values())) != [1] * len(targets):
            raise missing_quantiles(file)
    return {
        quantile: [columns[0] for _, columns in sorted(by_target.items())]
        for quantile, by_target in found.items()
    }


def missing_quantiles(file: PredictionFile, *options: Option) -> Exception:
    return file.findings.refusal(
        "quantile_columns",
        "The file must have one column for each quantile, named as in the template: "
        f"{quoted(quantile_names(file.layout), most=30)}.",
        *options,
    )


def _by_order(file: PredictionFile) -> dict[float, list[str]]:
    """Return unnamed columns as the quantiles, if they are as many and rise as those do."""
    quantiles = scored_quantiles(file.layout)
    if len(file.layout.targets) > 1 or not 1 < len(quantiles) == len(file.columns):
        return {}
    means = [as_numbers(file.table.frame[name]).to_numpy().mean() for name in file.columns]
    if not any(map(math.isnan, means)) and means != sorted(means):
        raise missing_quantiles(file)
    return {quantile: [name] for quantile, name in zip(quantiles, file.columns, strict=True)}


def _require_one_forecast(file: PredictionFile) -> None:
    """Refuse a file that seems to have several forecasts, and names no quantile."""
    layout = file.layout
    targets = set(map(names.fold, layout.targets))
    numbers = _numeric([file.table.frame[name] for name in file.columns[:100]])
    has_bounds = any(_BOUND.search(name) and names.fold(name) not in targets for name in numbers)
    is_wide = len(numbers) > len(targets) and scored_quantiles(layout) != (MEDIAN,)
    if is_wide and (has_bounds or len(scored_quantiles(layout)) > 1):
        raise missing_quantiles(file, Option("column", None, "to score one column for them all"))


def _numeric(columns: Sequence[pl.Series]) -> list[str]:
    return [cells.name for cells in columns if as_numbers(cells.head(100)).count()]
