"""Multilabel: a list of classes for each row, or a column for each class."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from holdout.protocol.options import Option
from holdout_service.metrics import Bools, Floats, Ints, Predicted, Truth, Values
from holdout_service.splits import joined
from holdout_service.tables.cells.lists import as_lists, items_of
from holdout_service.tables.cells.numbers import finite_numbers
from holdout_service.tables.cells.values import columns_where, says_boolean
from holdout_service.tables.faults import Findings
from holdout_service.tables.reading import ValueType
from holdout_service.tables.table import Table
from holdout_service.tasks.base.classes import score_columns as scoring
from holdout_service.tasks.base.classes.indicators import (
    as_flags,
    indicator_columns,
    read_indicators,
)
from holdout_service.tasks.base.classes.names import (
    NO_CLASS,
    class_indexes,
    class_list,
    flag_unknown_classes,
    flag_unlisted,
    one_hot,
)
from holdout_service.tasks.base.classes.task import ClassTask
from holdout_service.tasks.base.label_cells import (
    LabelCells,
    LabelValues,
    all_null,
    any_blank,
    or_empty,
)
from holdout_service.tasks.base.layout import LabelOptions, Layout
from holdout_service.tasks.base.prediction_file import PredictionFile
from holdout_service.tasks.base.recognition import Fit, UnreadLabels, are_indicators
from holdout_service.tasks.multilabel.metrics import METRICS
from holdout_service.tasks.multilabel.recognition import recognise

_MOST_COPIES_TRIED = 20


class Multilabel(ClassTask):
    name = "multilabel"
    value_type = ValueType.SET
    metrics = METRICS
    default_metrics = ("accuracy", "f1_micro", "f1_macro")

    def recognise(self, labels: UnreadLabels) -> Fit:
        return recognise(labels) if self.name in labels.possible else Fit.NO

    def guess_targets(self, table: Table, free: list[str], named: list[str]) -> list[str]:
        flags = columns_where(pl.DataFrame([table.frame[name] for name in free]), says_boolean)
        return flags if len(flags) > 1 and (len(named) != 1 or named[0] in flags) else []

    def unlabelled(self, targets: pl.DataFrame, table: Table, options: LabelOptions) -> pl.Series:
        return all_null(targets, table, options) if targets.width == 1 else any_blank(targets)

    def read_labels(self, cells: LabelCells) -> LabelValues:
        given = cells.options.classes
        if indicators := read_indicators(cells):
            return indicators
        items, rows = _items(cells.lone(), given or (), cells.table, cells.findings)
        classes = class_list(items, given, cells.findings, rows)
        if not classes:
            raise cells.findings.refusal(
                "one_class",
                "Every list is empty.",
                Option("target", None, "to name another column"),
            )
        cells.table.require_matrix(len(classes))
        indexes = class_indexes(items, classes)
        flag_unlisted(rows[indexes == NO_CLASS], cells.findings)
        return LabelValues(one_hot(cells.targets.height, len(classes), rows, indexes), classes)

    def read_predictions(self, file: PredictionFile) -> Predicted:
        layout, classes = file.layout, file.layout.classes or ()
        parts = file.spread()
        names_classes = parts is not None and not are_indicators(parts) and _are_whole(parts)
        is_one_list = len(classes) == 1 or names_classes
        if is_one_list or (columns := scoring.column_per_class(file)) is None:
            items, rows = _items(file.lone(), classes, file.table, file.findings)
            indexes = class_indexes(items, classes)
            unknown = indexes == NO_CLASS
            flag_unknown_classes(rows[unknown], items.filter(unknown), classes, file.findings)
            file.table.require_matrix(len(classes))
            chosen = one_hot(file.table.frame.height, len(classes), rows, indexes)
            if layout.takes_scores() and not unknown.any():
                scoring.flag_classes(file)
        elif not are_indicators(columns):
            scores = finite_numbers(columns, file.findings)
            scoring.require_rule(file)
            scoring.require_probabilities(scores, file)
            return Predicted(scoring.above_threshold(scores, file), scores)
        else:
            chosen = as_flags(columns)
            scoring.require_soft(chosen, columns, file)
        return Predicted(chosen, chosen.astype(np.float32) if layout.takes_scores() else None)

    def label_columns(self, layout: Layout, values: Values) -> pl.DataFrame:
        classes = layout.classes or ()
        if len(layout.targets) > 1:
            return indicator_columns(layout, values)
        rows, indexes = np.nonzero(np.asarray(values))
        chosen = pl.DataFrame({"row": rows, "class": pl.Series(classes).gather(indexes)})
        every_row = pl.DataFrame({"row": np.arange(len(values))})
        lists = every_row.join(
            chosen.group_by("row").agg("class"), "row", "left", maintain_order="left"
        )
        return lists.select(pl.col("class").fill_null([]).alias(layout.targets[0]))

    def prediction_columns(self, layout: Layout, predicted: Predicted) -> pl.DataFrame:
        if predicted.scores is None and len(layout.targets) == 1:
            return super().prediction_columns(layout, predicted)
        matrix = (
            np.asarray(predicted.values, np.int8) if predicted.scores is None else predicted.scores
        )
        return pl.DataFrame(matrix, scoring.class_column_names(layout), orient="row")

    def template_columns(self, layout: Layout) -> dict[str, pl.DataType]:
        if len(layout.targets) == 1 and not layout.takes_scores():
            return super().template_columns(layout)
        return dict.fromkeys(scoring.class_column_names(layout), pl.Float64())

    def canonical_labels(self, layout: Layout, values: Values) -> pl.Series:
        one_column = layout.model_copy(update={"targets": ("classes",)})
        return self.label_columns(one_column, values).to_series()

    def class_sizes(self, truth: Truth) -> Ints:
        return np.asarray(np.asarray(truth.values).sum(axis=0))

    def strata(self, layout: Layout, truth: Truth) -> pl.DataFrame:
        return self.label_columns(layout, truth.values)

    def copyable_labels(self, layout: Layout, truth: Truth) -> list[pl.Series]:
        flags = np.asarray(truth.values)
        common = np.argsort(-self.class_sizes(truth), kind="stable")[:_MOST_COPIES_TRIED]
        lists = joined(self.canonical_labels(layout, flags))
        return [lists, *(pl.Series(flags[:, at].astype(np.int8)) for at in common)]

    def with_each_class(self, layout: Layout, values: Values) -> Values:
        return np.concatenate([values, np.eye(len(layout.classes or ()), dtype=np.bool_)])

    def class_flags(self, layout: Layout, values: Values) -> Bools:
        return np.asarray(values)

    def of_flags(self, flags: Bools) -> Values:
        return flags

    def of_probabilities(self, probabilities: Floats) -> Values:
        return probabilities > 0.5


def _are_whole(columns: pl.DataFrame) -> bool:
    return all(c.dtype.is_numeric() and (c % 1 == 0).all() for c in columns)


def _items(
    cells: pl.Series, classes: Sequence[str], table: Table, findings: Findings
) -> tuple[pl.Series, Ints]:
    # A mark that stands within a class's name separates nothing.
    within = "".join(classes)
    marks = "".join(mark for mark in ",;|" if mark not in within)
    lists = as_lists(cells, marks=marks, spaces=" " not in within)
    items, rows = items_of(or_empty(lists, [], table, findings))
    is_filled = (items != "").fill_null(False)
    return items.filter(is_filled), rows[is_filled.to_numpy()]


TASK = Multilabel()
