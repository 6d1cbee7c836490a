"""Binary and multiclass: a class for each row, or scores for the classes."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from holdout.protocol.options import Option
from holdout_service.messages import Note
from holdout_service.metrics import Predicted, Takes, Task, Values, find_metric
from holdout_service.tables.cells.numbers import finite_numbers
from holdout_service.tables.cells.values import as_text, flag_empty, is_list
from holdout_service.tasks.base.classes import score_columns as scoring
from holdout_service.tasks.base.classes.grades import in_grade_order, with_absent_grades
from holdout_service.tasks.base.classes.indicators import (
    are_one_hot,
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
from holdout_service.tasks.base.task import LabelCells, LabelValues, TaskFiles
from holdout_service.tasks.binary import scores as class_scores


class Classification(TaskFiles):
    def read_labels(self, cells: LabelCells) -> LabelValues:
        if indicators := read_indicators(cells):
            return _of_one_hot(indicators, cells)
        if cells.lone().dtype.is_nested():
            raise cells.findings.refusal(
                "task",
                "The labels are lists or records, not classes.",
                Option("task", None, "to name another task"),
            )
        labels = as_text(cells.lone())
        classes = class_list(labels, cells.options.classes, cells.findings)
        if len(classes) < 2:
            raise cells.findings.refusal(
                "one_class",
                "There is only one class.",
                Option("target", None, "to name another column"),
                Option("classes", None, "to list every class"),
            )
        _require_two_if_binary(classes, cells)
        classes = _as_scale(classes, cells, may_grow=cells.options.classes is None)
        indexes = class_indexes(labels, classes)
        flag_unlisted(
            np.flatnonzero((indexes == NO_CLASS) & labels.is_not_null().to_numpy()), cells.findings
        )
        return LabelValues(indexes, classes)

    def read_predictions(self, file: PredictionFile) -> Predicted:
        if (columns := scoring.column_per_class(file)) is not None:
            if not file.layout.takes_scores() and are_one_hot(columns):
                return Predicted(class_scores.best_classes(as_flags(columns)))
            matrix = finite_numbers(columns, file.findings)
            scoring.require_soft(matrix, columns, file)
            return class_scores.of_matrix(matrix, file)
        classes = file.layout.classes or ()
        parts = file.spread()
        if (parts is not None and parts.width > 1) or (
            len(file.columns) > 1 and not file.table.has_header
        ):
            width = len(file.columns) if parts is None else parts.width
            raise file.findings.refusal(
                "missing_class_columns",
                f"The file has {width:,} values a row, and the test set has {len(classes):,} "
                "classes. Give one class a row, or a probability for each class.",
            )
        cells = parts.to_series() if parts is not None and is_list(file.lone()) else file.lone()
        if file.layout.task is Task.BINARY and class_scores.are_scores(cells, file):
            return class_scores.of_lone_column(cells, file)
        return _of_classes(cells, file)

    def label_columns(self, layout: Layout, values: Values) -> pl.DataFrame:
        if len(layout.targets) > 1:
            indexes = np.arange(len(layout.targets))
            return indicator_columns(layout, np.asarray(values)[:, None] == indexes)
        return pl.Series(layout.targets[0], layout.classes, pl.String).gather(values).to_frame()

    def prediction_columns(self, layout: Layout, predicted: Predicted) -> pl.DataFrame:
        if (scores := predicted.scores) is None:
            classes = pl.Series(layout.prediction_column(), layout.classes, pl.String)
            return classes.gather(np.asarray(predicted.values)).to_frame()
        if scores.ndim == 1 and layout.positive is not None:
            return pl.DataFrame({layout.prediction_column(): scores})
        matrix = np.column_stack([1 - scores, scores]) if scores.ndim == 1 else scores
        return pl.DataFrame(matrix, scoring.class_column_names(layout), orient="row")

    def template_columns(self, layout: Layout) -> dict[str, pl.DataType]:
        if not layout.takes_scores():
            return {layout.prediction_column(): pl.String()}
        columns = (
            [layout.prediction_column()] if layout.positive else scoring.class_column_names(layout)
        )
        return dict.fromkeys(columns, pl.Float64())

    def warnings(self, layout: Layout, predicted: Predicted) -> Iterator[Note]:
        return scoring.hard_labels(layout, predicted.scores)


def _of_one_hot(read: LabelValues, cells: LabelCells) -> LabelValues:
    flags = np.asarray(read.values)
    _require_two_if_binary(read.classes or (), cells)
    if not cells.findings.problems:
        cells.findings.flag(
            flags.sum(axis=1) != 1,
            "not_one_hot",
            "No class, or more than one, is marked",
            "Mark one in each row.",
            Option("task", "multilabel", "if a row may have any number"),
        )
    classes = _as_scale(read.classes or (), cells, may_grow=False)
    if classes != read.classes:
        order = [(read.classes or ()).index(name) for name in classes]
        flags = flags[:, order]
        read = replace(read, targets=read.targets and tuple(read.targets[n] for n in order))
    return replace(read, values=class_scores.best_classes(flags), classes=classes)


def _as_scale(classes: tuple[str, ...], cells: LabelCells, *, may_grow: bool) -> tuple[str, ...]:
    """Return the classes as grades, if a metric measures distance along their list."""
    options = cells.options
    metrics = [find_metric(name, cells.task) for name in options.metrics]
    if not any(metric.needs_order for metric in metrics):
        return classes
    if may_grow and cells.task is Task.MULTICLASS:
        # Scores need a column for each class, so those sets get no more classes than they must.
        takes_classes = all(metric.takes is Takes.CLASS for metric in metrics)
        classes = with_absent_grades(classes, cells.findings, whole_numbers=takes_classes)
    return in_grade_order(classes, options.classes, cells.findings)


def _require_two_if_binary(classes: tuple[str, ...], cells: LabelCells) -> None:
    if cells.task is Task.BINARY and len(classes) > 2:
        raise cells.findings.refusal(
            "task",
            f"A binary task has two classes, and there are {len(classes):,}. Look for a "
            "misspelt label or a second header row.",
            Option("task", "multiclass", "to keep them all"),
        )


def _of_classes(cells: pl.Series, file: PredictionFile) -> Predicted:
    layout, classes = file.layout, file.layout.classes or ()
    indexes = class_indexes(cells, classes)
    if indexes.min() == NO_CLASS:
        is_empty = (as_text(cells).fill_null("") == "").to_numpy()
        flag_empty(is_empty, file.findings)
        unknown = np.flatnonzero((indexes == NO_CLASS) & ~is_empty)
        hint = " Give a column of scores for each class." if layout.takes_scores() else ""
        flag_unknown_classes(unknown, cells[unknown], classes, file.findings, hint)
    if not layout.takes_scores() or indexes.min() == NO_CLASS:
        return Predicted(indexes)
    scoring.flag_classes(file)
    if layout.task is Task.BINARY:
        return Predicted(indexes, (indexes == layout.scored_index()).astype(np.float64))
    file.table.require_matrix(len(classes))
    certain = one_hot(len(indexes), len(classes), np.arange(len(indexes)), indexes)
    return Predicted(indexes, certain.astype(np.float32))
