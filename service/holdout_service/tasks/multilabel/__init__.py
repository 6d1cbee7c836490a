"""Multilabel: a list of classes for each row, or a column for each class."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from holdout.protocol.options import Option, run
from holdout_service.metrics import Bools, Floats, Ints, Metric, Predicted, Takes, Truth, Values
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
from holdout_service.tasks.base.classes.sparse import (
    as_dense,
    as_sparse,
    flagged,
    index_lists,
    without_rows,
)
from holdout_service.tasks.base.classes.task import AS_WRONG, ClassTask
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
_MOST_DENSE_CLASSES = 64
_INVALID = "<invalid>"


class Multilabel(ClassTask):
    """An answer with an unknown class is stored as a null list, if the set counts it as wrong."""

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
        indexes = class_indexes(items, classes)
        flag_unlisted(rows[indexes == NO_CLASS], cells.findings)
        is_sparse = self._suits_lists(classes, cells.options.metrics)
        return LabelValues(_flags(cells.table, len(classes), rows, indexes, is_sparse), classes)

    def settle(
        self, labels: LabelValues, metrics: list[Metric], options: LabelOptions, findings: Findings
    ) -> dict[str, Any]:
        # Predictions are fingerprinted in the form that they are held in, so a set keeps its form.
        return {"sparse": True} if isinstance(labels.values, pl.Series) else {}

    def _suits_lists(self, classes: Sequence[str], metrics: Sequence[str]) -> bool:
        """Whether flags are best held sparsely. Scores and plug-ins need a matrix of them."""
        return len(classes) > _MOST_DENSE_CLASSES and all(
            metric.takes == Takes.CLASS and self.has_built_in(name)
            for name in metrics
            for metric in self.metrics_named(name)
        )

    def _is_sparse(self, layout: Layout) -> bool:
        return "sparse" in layout.own and self._suits_lists(layout.classes or (), layout.metrics)

    def _held(self, layout: Layout, flags: Values) -> Values:
        if self._is_sparse(layout):
            return as_sparse(flags)
        return as_dense(flags, len(layout.classes or ()))

    def read_predictions(self, file: PredictionFile) -> Predicted:
        layout, classes = file.layout, file.layout.classes or ()
        parts = file.spread()
        names_classes = parts is not None and not are_indicators(parts) and _are_whole(parts)
        is_one_list = len(classes) == 1 or names_classes
        if is_one_list or (columns := scoring.column_per_class(file)) is None:
            items, rows = _items(file.lone(), classes, file.table, file.findings)
            indexes = class_indexes(items, classes)
            unknown = indexes == NO_CLASS
            # A file that names no class at all is in another form, or for another set.
            takes_invalid = layout.own.get("invalid") == "wrong"
            if takes_invalid and unknown.any() and not unknown.all():
                lists = index_lists(file.table.frame.height, rows, indexes)
                return Predicted(without_rows(lists, np.isin(range(len(lists)), rows[unknown])))
            ways = (
                []
                if takes_invalid or layout.takes_scores()
                else [run("count_invalid", "NAME", "for that")]
            )
            hint = AS_WRONG if ways else ""
            flag_unknown_classes(
                rows[unknown], items.filter(unknown), classes, file.findings, hint, *ways
            )
            chosen = _flags(file.table, len(classes), rows, indexes, self._is_sparse(layout))
            if layout.takes_scores() and not unknown.any():
                scoring.flag_classes(file)
        elif not are_indicators(columns):
            scores = finite_numbers(columns, file.findings)
            scoring.require_rule(file)
            scoring.require_probabilities(scores, file)
            return Predicted(self._held(layout, scoring.above_threshold(scores, file)), scores)
        else:
            chosen = as_flags(columns)
            scoring.require_soft(chosen, columns, file)
        hard_scores = np.asarray(chosen, np.float32) if layout.takes_scores() else None
        return Predicted(self._held(layout, chosen), hard_scores)

    def invalid_rows(self, values: Values) -> Bools:
        is_sparse = isinstance(values, pl.Series)
        return pl.Series(values).is_null().to_numpy() if is_sparse else np.zeros(len(values), bool)

    def normalised_predictions(self, values: Any, truth: Truth) -> Any:
        """An invalid answer misses its row's classes, or if it has none names the first."""
        if not (is_invalid := self.invalid_rows(values)).any():
            return values
        rows, indexes = flagged(values.fill_null([]))
        added = np.setdiff1d(np.flatnonzero(is_invalid), flagged(truth.values)[0])
        return index_lists(len(values), np.append(rows, added), np.append(indexes, 0 * added))

    def label_columns(self, layout: Layout, values: Values) -> pl.DataFrame:
        classes = layout.classes or ()
        if len(layout.targets) > 1:
            return indicator_columns(layout, values)
        rows, indexes = flagged(values)
        chosen = pl.DataFrame({"row": rows, "class": pl.Series(classes).gather(indexes)})
        every_row = pl.DataFrame({"row": np.arange(len(values))})
        lists = every_row.join(
            chosen.group_by("row").agg("class"), "row", "left", maintain_order="left"
        )
        return lists.select(pl.col("class").fill_null([]).alias(layout.targets[0]))

    def prediction_columns(self, layout: Layout, predicted: Predicted) -> pl.DataFrame:
        if isinstance(lists := predicted.values, pl.Series) and lists.has_nulls():
            named = self.canonical_labels(layout, lists.fill_null([]))
            cells = without_rows(named, self.invalid_rows(lists)).fill_null([_INVALID])
            return cells.to_frame(layout.prediction_column())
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
        if isinstance(truth.values, pl.Series):
            return np.bincount(flagged(truth.values)[1], minlength=truth.class_count)
        return np.asarray(truth.values.sum(axis=0))

    def strata(self, layout: Layout, truth: Truth) -> pl.DataFrame:
        return self.label_columns(layout, truth.values)

    def copyable_labels(self, layout: Layout, truth: Truth) -> list[pl.Series]:
        common = np.argsort(-self.class_sizes(truth), kind="stable")[:_MOST_COPIES_TRIED]
        lists = as_sparse(truth.values)
        flags = (lists.list.contains(at).cast(pl.Int8) for at in common.tolist())
        return [joined(self.canonical_labels(layout, lists)), *flags]

    def correct(self, layout: Layout, old: Values, new: Values) -> tuple[Values, dict[str, Any]]:
        is_sparse = isinstance(old, pl.Series)
        return as_sparse(new) if is_sparse else as_dense(new, len(layout.classes or ())), {}

    def with_each_class(self, layout: Layout, values: Values) -> Values:
        each = np.arange(len(layout.classes or ()))
        if len(layout.targets) > 1:
            return np.concatenate([values, np.eye(len(each), dtype=np.bool_)])
        return pl.concat([as_sparse(values), index_lists(len(each), each, each)])

    def class_flags(self, layout: Layout, values: Values) -> Bools:
        return as_dense(values, len(layout.classes or ()))

    def carry(
        self, predicted: Predicted, old: Layout, new: Layout, class_map: Bools | None
    ) -> Predicted:
        carried = super().carry(predicted, old, new, class_map)
        if carried.values is None or self.invalid_rows(carried.values).any():
            return carried
        return replace(carried, values=self._held(new, carried.values))

    def of_flags(self, flags: Values) -> Values:
        return flags

    def of_probabilities(self, probabilities: Floats) -> Values:
        return probabilities > 0.5


def _flags(table: Table, classes: int, rows: Ints, indexes: Ints, is_sparse: bool) -> Values:
    if is_sparse:
        return index_lists(table.frame.height, rows, indexes)
    table.require_matrix(classes)
    return one_hot(table.frame.height, classes, rows, indexes)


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
