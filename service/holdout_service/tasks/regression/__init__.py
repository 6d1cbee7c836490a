"""Regression: a number for each row and target."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from holdout.protocol.wording import counted
from holdout_service.messages import Note
from holdout_service.metrics import Bools, Floats, Predicted, Takes, Truth, Values
from holdout_service.tables.cells.lists import are_records, spread
from holdout_service.tables.cells.numbers import finite_numbers
from holdout_service.tables.faults import quoted
from holdout_service.tables.reading import ValueType
from holdout_service.tables.table import Table
from holdout_service.tasks.base.label_cells import LabelCells, LabelValues, any_number_missing
from holdout_service.tasks.base.layout import LabelOptions, Layout
from holdout_service.tasks.base.prediction_file import PredictionFile
from holdout_service.tasks.base.quantiles import MEDIAN
from holdout_service.tasks.base.recognition import FEW_CLASSES, Fit, UnreadLabels, are_mostly_unique
from holdout_service.tasks.base.task import Task
from holdout_service.tasks.regression import quantiles
from holdout_service.tasks.regression.metrics import ALIASES, METRICS, REWRITES
from holdout_service.tasks.regression.quantiles import scored_quantiles


class Regression(Task):
    name = "regression"
    value_type = ValueType.NUMBER
    metrics, metric_aliases, metric_rewrites = METRICS, ALIASES, REWRITES
    default_metrics = ("rmse", "mae")
    plug_in_takes = (Takes.NUMBER,)
    is_continuous = True

    def recognise(self, labels: UnreadLabels) -> Fit:
        if labels.one_hot_width or labels.are_flags:
            return Fit.POSSIBLE
        if (numbers := labels.amounts) is None:
            return Fit.LIKELY if labels.are_columns_of_numbers else Fit.NO
        is_plain = (numbers % 1 != 0).any() or are_mostly_unique(numbers, FEW_CLASSES)
        # Nobody has a hundred classes with scattered numbers and a few rows each.
        return Fit.LIKELY if is_plain or numbers.n_unique() > max(100, len(numbers) / 4) else Fit.NO

    def guess_targets(self, table: Table, free: list[str], named: list[str]) -> list[str]:
        is_array = not table.has_header and table.has_nulls
        return free if is_array and len(named) != 1 else []

    def unlabelled(self, targets: pl.DataFrame, table: Table, options: LabelOptions) -> pl.Series:
        return any_number_missing(targets)

    def read_labels(self, cells: LabelCells) -> LabelValues:
        if cells.targets.width == 1 and spread(cells.lone()) is not None:
            raise cells.findings.refusal(
                "not_a_number", "The labels are lists of numbers. Give each target its own column."
            )
        return LabelValues(finite_numbers(cells.targets, cells.findings).astype(np.float64))

    def read_predictions(self, file: PredictionFile) -> Predicted:
        layout, width = file.layout, len(file.layout.targets)
        by_quantile = quantiles.columns_by_quantile(file)
        columns = _with_quantiles(file, by_quantile) if by_quantile else _columns(file)
        numbers = finite_numbers(columns, file.findings).astype(np.float64, copy=False)
        values = numbers[:, :width]
        for metric in layout.newest_metrics():
            if (lowest := metric.lowest_prediction) is not None:
                file.findings.flag(
                    (values < lowest).any(axis=1),
                    "below_lowest",
                    f"A prediction is below {lowest:g}",
                    f"{metric.name} takes none that low, so clip them.",
                )
        if not file.findings.problems:
            _require_defined(values, file)
        is_plain = (numbers.reshape(len(values), -1, width) == values[:, None]).all()
        return Predicted(values, None if is_plain else numbers)

    def label_columns(self, layout: Layout, values: Values) -> pl.DataFrame:
        return pl.DataFrame(np.asarray(values), layout.targets, orient="row")

    def prediction_columns(self, layout: Layout, predicted: Predicted) -> pl.DataFrame:
        if predicted.scores is None:
            return super().prediction_columns(layout, predicted)
        names = [*layout.targets, *quantiles.quantile_names(layout)]
        frame = pl.DataFrame(predicted.scores, names, orient="row")
        return frame if quantiles.takes_points(layout) else frame.drop(layout.targets)

    def template_columns(self, layout: Layout) -> dict[str, pl.DataType]:
        names = list(layout.targets) if quantiles.takes_points(layout) else []
        if len(scored_quantiles(layout)) + bool(names) > 1:
            names += quantiles.quantile_names(layout)
        return dict.fromkeys(names or layout.targets, pl.Float64())

    def scoring_options(self, layout: Layout) -> Mapping[str, Any]:
        return {"quantiles": scored_quantiles(layout)}

    def strata(self, layout: Layout, truth: Truth) -> pl.DataFrame:
        return self.label_columns(layout, truth.values)

    def carry(
        self, predicted: Predicted, old: Layout, new: Layout, class_map: Bools | None
    ) -> Predicted:
        if predicted.values is None:
            return predicted
        least = np.asarray(predicted.values).min()
        bounds = [metric.lowest_prediction for metric in new.newest_metrics()]
        if any(bound is not None and least < bound for bound in bounds):
            return Predicted()
        if predicted.scores is None:
            return predicted
        had, needs = scored_quantiles(old), scored_quantiles(new)
        if not set(needs) <= set(had) or quantiles.takes_points(new) > quantiles.takes_points(old):
            return Predicted()
        points, *blocks = np.split(predicted.scores, len(had) + 1, axis=1)
        kept = [points, *(blocks[had.index(quantile)] for quantile in needs)]
        return Predicted(predicted.values, np.hstack(kept) if needs else None)

    def prediction_faults(self, layout: Layout, stored: Iterable[Predicted]) -> Iterator[Note]:
        needs_spread = any(metric.needs_varied_predictions for metric in layout.newest_metrics())
        has_quantiles = len(scored_quantiles(layout)) > 1
        if not (needs_spread or has_quantiles):
            return
        constant = plain = 0
        for predicted in stored:
            constant += not np.ptp(np.asarray(predicted.values), axis=0).all()
            plain += predicted.scores is None
        if needs_spread and constant:
            message = "Constant predictions have a correlation of 0 here, where they have none."
            yield Note("outdated_metric", message)
        if has_quantiles and plain:
            message = (
                f"In {counted(plain, 'look')}, one column was scored as every quantile. A file may "
                "now have a column for each, as the template does: send it under a new spec."
            )
            yield Note("one_forecast", message)


def _require_defined(values: Floats, file: PredictionFile) -> None:
    """Flag constant predictions if the metric that ranks cannot score them."""
    first = file.layout.newest_metrics()[0]
    if first.needs_varied_predictions and not np.ptp(values, axis=0).all():
        file.flag_mistake(
            "constant_predictions",
            f"A target's predictions are all equal, so {first.name} is not defined. "
            "Send predictions that differ from row to row.",
        )


def _with_quantiles(file: PredictionFile, by_quantile: dict[float, list[str]]) -> pl.DataFrame:
    """The plain prediction for each target, and then each scored quantile's."""
    layout, frame = file.layout, file.table.frame
    scored = scored_quantiles(layout)
    named = {name for columns in by_quantile.values() for name in columns}
    found = {quantile: [frame[name] for name in names] for quantile, names in by_quantile.items()}
    if not found.keys() >= set(scored) - {MEDIAN}:
        raise quantiles.missing_quantiles(file)

    others = [name for name in file.columns if name not in named or file.column is not None]
    lacks_median = MEDIAN in scored and MEDIAN not in found
    if not (quantiles.takes_points(layout) or lacks_median):
        points = found[scored[0]]  # No metric reads them.
    elif others:
        rest = frame.select(pl.exclude(named - set(others)))
        without = replace(file, table=replace(file.table, frame=rest))
        points = _columns(without).get_columns()
    elif MEDIAN in found:
        points = found[MEDIAN]
    else:
        raise file.findings.refusal(
            "missing_column",
            f"Beside the quantiles, the file needs a plain prediction: {quoted(layout.targets)}.",
        )
    columns = [*points, *(cells for quantile in scored for cells in found.get(quantile, points))]
    return pl.DataFrame([_renamed(cells, columns[:n]) for n, cells in enumerate(columns)])


def _renamed(cells: pl.Series, earlier: list[pl.Series]) -> pl.Series:
    """Return the column under a new name, if an earlier one has its own."""
    is_taken = any(cells.name == other.name for other in earlier)
    return cells.alias(f"{cells.name} ({len(earlier)})") if is_taken else cells


def _columns(file: PredictionFile) -> pl.DataFrame:
    targets, parts = file.layout.targets, file.spread()
    if len(targets) == 1:
        return parts if parts is not None and parts.width == 1 else file.lone().to_frame()
    offered = set(file.columns)
    found = [[name for name in file.table.find(t) if name in offered] for t in targets]
    if file.table.has_header and all(len(names) == 1 for names in found):
        return file.use([name for (name,) in found])
    if parts is not None and set(parts.columns) >= set(targets):
        return pl.DataFrame([parts[name] for name in targets])

    is_record = are_records(file.packed())
    is_numbered = file.columns == [str(n) for n in range(len(targets))]
    if parts is None and (is_numbered or not file.table.has_header):
        parts = file.use(file.columns)
    if parts is None or is_record or parts.width != len(targets):
        raise file.findings.refusal(
            "missing_column",
            f"The file needs a column for each target, named {quoted(targets, most=30)}.",
        )
    file.findings.note(
        "columns_by_order",
        f"The columns have no names, and were read in this order: {quoted(targets, most=10)}.",
    )
    return parts


TASK = Regression()
