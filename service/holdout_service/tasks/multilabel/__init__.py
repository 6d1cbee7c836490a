"""Multilabel: a list of classes for each row, or a column for each class."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from holdout.protocol.options import Option
from holdout_service.messages import Note
from holdout_service.metrics import Ints, Predicted, Values
from holdout_service.tables.cells.lists import as_lists, items_of
from holdout_service.tables.cells.numbers import finite_numbers
from holdout_service.tables.faults import Findings
from holdout_service.tables.table import Table
from holdout_service.tasks.base.classes import score_columns as scoring
from holdout_service.tasks.base.classes.indicators import (
    are_indicators,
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
from holdout_service.tasks.base.layout import Layout
from holdout_service.tasks.base.prediction_file import PredictionFile
from holdout_service.tasks.base.task import (
    LabelCells,
    LabelValues,
    TaskFiles,
    or_empty,
)


class Multilabel(TaskFiles):
    blank_is_value = True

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

    def warnings(self, layout: Layout, predicted: Predicted) -> Iterator[Note]:
        return scoring.hard_labels(layout, predicted.scores)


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
