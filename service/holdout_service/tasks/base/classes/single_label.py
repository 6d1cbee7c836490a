"""What the tasks with one class for each row share."""

from abc import abstractmethod
from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from holdout.protocol.classes import class_key
from holdout.protocol.options import Option, run
from holdout_service.metrics import Bools, Floats, Ints, Metric, Predicted, Takes, Truth, Values
from holdout_service.tables.cells.numbers import finite_numbers
from holdout_service.tables.cells.types import typed
from holdout_service.tables.cells.values import as_text, flag_empty, is_list
from holdout_service.tables.reading import ValueType
from holdout_service.tables.table import Table
from holdout_service.tasks.base.catalogue import find_metric
from holdout_service.tasks.base.classes import score_columns as scoring
from holdout_service.tasks.base.classes.grades import in_grade_order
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
    is_unlisted_gap,
)
from holdout_service.tasks.base.classes.task import AS_WRONG, ClassTask
from holdout_service.tasks.base.label_cells import LabelCells, LabelValues
from holdout_service.tasks.base.layout import LabelOptions, Layout
from holdout_service.tasks.base.prediction_file import PredictionFile
from holdout_service.tasks.base.recognition import are_one_hot


class SingleLabel(ClassTask):
    """A prediction that names no class is stored as NO_CLASS, if the set counts it as wrong."""

    value_type = ValueType.CLASS
    default_metrics = ("accuracy", "f1_macro")

    @abstractmethod
    def of_score_columns(self, scores: Floats, file: PredictionFile) -> Predicted:
        """Return the predictions in a column of scores for each class."""

    @abstractmethod
    def certain_scores(self, indexes: Ints, file: PredictionFile) -> Floats:
        """Return the probabilities that say the same as these classes."""

    def check_class_count(self, classes: tuple[str, ...], cells: LabelCells) -> None:
        pass

    def with_grades(
        self, classes: tuple[str, ...], metrics: list[Metric], cells: LabelCells
    ) -> tuple[str, ...]:
        """Return the classes that occur, with any further steps that their scale needs."""
        return classes

    def read_labels(self, cells: LabelCells) -> LabelValues:
        if indicators := read_indicators(cells):
            return self._of_one_hot(indicators, cells)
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
        self.check_class_count(classes, cells)
        classes = self._as_scale(classes, cells, may_grow=cells.options.classes is None)
        indexes = class_indexes(labels, classes)
        flag_unlisted(
            np.flatnonzero((indexes == NO_CLASS) & labels.is_not_null().to_numpy()), cells.findings
        )
        return LabelValues(indexes, classes)

    def read_predictions(self, file: PredictionFile) -> Predicted:
        if (columns := scoring.column_per_class(file)) is not None:
            if not file.layout.takes_scores() and are_one_hot(columns):
                return Predicted(scoring.best_classes(as_flags(columns)))
            matrix = finite_numbers(columns, file.findings)
            scoring.require_soft(matrix, columns, file)
            if Takes.PROBABILITY in file.layout.takes():
                scoring.require_probabilities(matrix, file)
                matrix = scoring.summing_to_one(matrix, file)
            return self.of_score_columns(matrix, file)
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
        return self.of_lone_column(cells, file)

    def of_lone_column(self, cells: pl.Series, file: PredictionFile) -> Predicted:
        layout, classes = file.layout, file.layout.classes or ()
        indexes = class_indexes(cells, classes)
        # A file that names no class at all is in another form, or for another set.
        takes_invalid = layout.own.get("invalid") == "wrong"
        if (indexes.max() if takes_invalid else indexes.min()) == NO_CLASS:
            is_empty = (as_text(cells).fill_null("") == "").to_numpy()
            flag_empty(is_empty, file.findings)
            unknown = np.flatnonzero((indexes == NO_CLASS) & ~is_empty)
            hint = " Give a column of scores for each class." if layout.takes_scores() else ""
            ways = []
            if not (takes_invalid or hint):
                hint, ways = AS_WRONG, [run("count_invalid", "NAME", "for that")]
            flag_unknown_classes(unknown, cells[unknown], classes, file.findings, hint, *ways)
        if not layout.takes_scores() or indexes.min() == NO_CLASS:
            return Predicted(indexes)
        scoring.flag_classes(file)
        return Predicted(indexes, self.certain_scores(indexes, file))

    def invalid_rows(self, values: Values) -> Bools:
        return np.asarray(values == NO_CLASS)

    def normalised_predictions(self, values: Any, truth: Truth) -> Any:
        """An invalid answer is the wrong one of two classes, or else a further class."""
        if values.min(initial=0) != NO_CLASS:
            return values
        wrong = 1 - np.asarray(truth.values) if truth.class_count == 2 else truth.class_count
        return np.where(values == NO_CLASS, wrong, values)

    def label_columns(self, layout: Layout, values: Values) -> pl.DataFrame:
        if len(layout.targets) > 1:
            return indicator_columns(layout, self.class_flags(layout, values))
        return pl.Series(layout.targets[0], layout.classes, pl.String).gather(values).to_frame()

    def prediction_columns(self, layout: Layout, predicted: Predicted) -> pl.DataFrame:
        if (scores := predicted.scores) is None:
            # NO_CLASS counts from the end.
            classes = pl.Series(layout.prediction_column(), [*(layout.classes or ()), None])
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

    def canonical_labels(self, layout: Layout, values: Values) -> Values:
        return pl.Series(map(class_key, layout.classes or ())).gather(values)

    def class_sizes(self, truth: Truth) -> Ints:
        return np.bincount(np.asarray(truth.values), minlength=truth.class_count)

    def rarest_units(self, truth: Truth) -> int:
        if truth.groups is None:
            return super().rarest_units(truth)
        pairs = pl.DataFrame({"label": truth.values, "group": truth.groups})
        return int(
            pairs.group_by("label").agg(pl.col("group").n_unique())["group"].to_numpy().min()
        )

    def unlabelled(self, targets: pl.DataFrame, table: Table, options: LabelOptions) -> pl.Series:
        is_blank = super().unlabelled(targets, table, options)
        if options.drop_unlabelled and options.classes and targets.width == 1:
            return is_blank | pl.Series(is_unlisted_gap(targets.to_series(), options.classes))
        return is_blank

    def strata(self, layout: Layout, truth: Truth) -> pl.DataFrame:
        return pl.Series(layout.targets[0], layout.classes).gather(truth.values).to_frame()

    def copyable_labels(self, layout: Layout, truth: Truth) -> list[pl.Series]:
        return self.strata(layout, truth).get_columns()

    def training_labels(self, layout: Layout, values: Values, given: pl.DataFrame) -> pl.DataFrame:
        if len(layout.targets) > 1:
            return self.label_columns(layout, values)
        names = pl.DataFrame({layout.targets[0]: layout.classes})
        natural = typed(names)
        # A class called NA, or classes 1 and 1.0, would not survive as numbers.
        is_faithful = natural.drop_nulls().n_unique() == names.height
        return (natural if is_faithful else names)[np.asarray(values)]

    def are_withheld(self, test: Truth, others: Truth) -> bool:
        in_test = np.unique(np.asarray(test.values))
        return len(in_test) == 1 and in_test[0] not in np.asarray(others.values)

    def amended_options(
        self, old: Layout, changes: LabelOptions, guesses: Collection[str] | None
    ) -> LabelOptions:
        options = super().amended_options(old, changes, guesses)
        if changes.classes and changes.task is None:
            return replace(options, task="binary" if len(changes.classes) == 2 else "multiclass")
        return options

    def with_each_class(self, layout: Layout, values: Values) -> Values:
        return np.concatenate([values, np.arange(len(layout.classes or ()))])

    def class_flags(self, layout: Layout, values: Values) -> Bools:
        return np.asarray(np.asarray(values)[:, None] == np.arange(len(layout.classes or ())))

    def of_flags(self, flags: Values) -> Values | None:
        if isinstance(flags, pl.Series):
            return flags.list.first().to_numpy() if (flags.list.len() > 0).all() else None
        return scoring.best_classes(flags) if flags.any(axis=1).all() else None

    def of_probabilities(self, probabilities: Floats) -> Values:
        return scoring.best_classes(probabilities)

    def _of_one_hot(self, read: LabelValues, cells: LabelCells) -> LabelValues:
        flags = np.asarray(read.values)
        self.check_class_count(read.classes or (), cells)
        if not cells.findings.problems:
            cells.findings.flag(
                flags.sum(axis=1) != 1,
                "not_one_hot",
                "No class, or more than one, is marked",
                "Mark one in each row.",
                Option("task", "multilabel", "if a row may have any number"),
            )
        classes = self._as_scale(read.classes or (), cells, may_grow=False)
        if classes != read.classes:
            order = [(read.classes or ()).index(name) for name in classes]
            flags = flags[:, order]
            read = replace(read, targets=read.targets and tuple(read.targets[n] for n in order))
        return replace(read, values=scoring.best_classes(flags), classes=classes)

    def _as_scale(
        self, classes: tuple[str, ...], cells: LabelCells, *, may_grow: bool
    ) -> tuple[str, ...]:
        """Return the classes as grades, if a metric measures distance along their list."""
        metrics = [find_metric(name, self.name) for name in cells.options.metrics]
        if not any(metric.needs_order for metric in metrics):
            return classes
        if may_grow:
            classes = self.with_grades(classes, metrics, cells)
        return in_grade_order(classes, cells.options.classes, cells.findings)
