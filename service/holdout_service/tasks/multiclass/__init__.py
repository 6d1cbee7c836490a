"""Multiclass: one of several classes for each row, or a score for each of them."""

import re
from collections.abc import Collection
from dataclasses import replace

import numpy as np

from holdout_service.metrics import Floats, Ints, Metric, Predicted, Takes
from holdout_service.tasks.base.classes import score_columns
from holdout_service.tasks.base.classes.grades import with_absent_grades
from holdout_service.tasks.base.classes.names import one_hot
from holdout_service.tasks.base.classes.single_label import SingleLabel
from holdout_service.tasks.base.classes.task import are_distributions
from holdout_service.tasks.base.label_cells import LabelCells
from holdout_service.tasks.base.layout import LabelOptions, Layout
from holdout_service.tasks.base.prediction_file import PredictionFile
from holdout_service.tasks.base.recognition import Fit, UnreadLabels
from holdout_service.tasks.multiclass.metrics import METRICS


class Multiclass(SingleLabel):
    name = "multiclass"
    metrics = METRICS
    plug_in_takes = (Takes.CLASS,)
    largest_score_wins = True

    def recognise(self, labels: UnreadLabels) -> Fit:
        return Fit.LIKELY if labels.one_hot_width or labels.class_names is not None else Fit.NO

    def with_grades(
        self, classes: tuple[str, ...], metrics: list[Metric], cells: LabelCells
    ) -> tuple[str, ...]:
        # Scores need a column for each class, so those sets get no more classes than they must.
        takes_classes = all(metric.takes == Takes.CLASS for metric in metrics)
        return with_absent_grades(classes, cells.findings, whole_numbers=takes_classes)

    def of_score_columns(self, scores: Floats, file: PredictionFile) -> Predicted:
        score_columns.require_rule(file)
        return Predicted(score_columns.best_classes(scores), scores)

    def certain_scores(self, indexes: Ints, file: PredictionFile) -> Floats:
        width = len(file.layout.classes or ())
        file.table.require_matrix(width)
        return one_hot(len(indexes), width, np.arange(len(indexes)), indexes).astype(np.float32)

    def are_probabilities(self, scores: Floats) -> bool:
        return are_distributions(scores)

    def amended_options(
        self, old: Layout, changes: LabelOptions, guesses: Collection[str] | None
    ) -> LabelOptions:
        options = super().amended_options(old, changes, guesses)
        is_open = changes.task is None and changes.classes is None
        if is_open and "task_inferred" in (guesses or ()) and _may_be_lists(old):
            return replace(options, task=None, classes=None)
        return options


def _may_be_lists(layout: Layout) -> bool:
    """Whether labels such as `x y` may have been taken for classes."""
    classes = layout.classes or ()
    # Hundreds of classes with a row or two each were listed, or they had been refused.
    were_listed = len(classes) >= max(100, layout.rows / 2)
    has_separators = any(re.search(r"[\s|;,]", name) for name in classes)
    return len(layout.targets) == 1 and has_separators and not were_listed


TASK = Multiclass()
