"""Binary: one of two classes for each row, or a score for the positive one."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from holdout.protocol.classes import class_key
from holdout.protocol.options import Option
from holdout_service.metrics import Bools, Floats, Ints, Metric, Predicted, Sample, Takes, Truth
from holdout_service.tables.cells.values import as_text
from holdout_service.tables.faults import Findings, quoted
from holdout_service.tasks.base.classes.names import NO_CLASS, class_list, find_classes
from holdout_service.tasks.base.classes.single_label import SingleLabel
from holdout_service.tasks.base.label_cells import LabelCells, LabelValues
from holdout_service.tasks.base.layout import LabelOptions, Layout
from holdout_service.tasks.base.prediction_file import PredictionFile
from holdout_service.tasks.base.recognition import Fit, UnreadLabels
from holdout_service.tasks.binary.metrics import METRICS
from holdout_service.tasks.binary.scores import are_scores, of_lone_column, of_two_columns

# The negative class and the positive one, by their keys: `yes` and `true` have the key 1.
_PLAIN_PAIRS = (
    *(("0", "1"), ("-1", "1"), ("n", "y"), ("f", "t")),
    *(("neg", "pos"), ("negative", "positive")),
)


class Binary(SingleLabel):
    name = "binary"
    metrics = METRICS
    plug_in_takes = (Takes.CLASS, Takes.SCORE, Takes.PROBABILITY)

    def recognise(self, labels: UnreadLabels) -> Fit:
        if labels.class_names is None:
            return Fit.LIKELY if labels.one_hot_width == 2 else Fit.NO
        unasked = Findings(labels.findings.lines)
        classes = class_list(as_text(labels.class_names), labels.options.classes, unasked)
        return Fit.LIKELY if len(classes) <= 2 else Fit.POSSIBLE

    def check_class_count(self, classes: tuple[str, ...], cells: LabelCells) -> None:
        if len(classes) > 2:
            raise cells.findings.refusal(
                "task",
                f"A binary task has two classes, and there are {len(classes):,}. Look for a "
                "misspelt label or a second header row.",
                Option("task", "multiclass", "to keep them all"),
            )

    def settle(
        self, labels: LabelValues, metrics: list[Metric], options: LabelOptions, findings: Findings
    ) -> dict[str, Any]:
        return {"positive": _find_positive(labels.classes or (), metrics, options, findings)}

    def of_lone_column(self, cells: pl.Series, file: PredictionFile) -> Predicted:
        if are_scores(cells, file):
            return of_lone_column(cells, file)
        return super().of_lone_column(cells, file)

    def of_score_columns(self, scores: Floats, file: PredictionFile) -> Predicted:
        return of_two_columns(scores, file)

    def certain_scores(self, indexes: Ints, file: PredictionFile) -> Floats:
        return np.asarray(indexes == file.layout.scored_index(), dtype=np.float64)

    def labels_beside_scores(self, sample: Sample, rows: slice) -> Floats:
        return sample.positives[rows].astype(np.float64)

    def curve_count(self, truth: Truth) -> int:
        return 1

    def amended_options(
        self, old: Layout, changes: LabelOptions, guesses: Collection[str] | None
    ) -> LabelOptions:
        options = super().amended_options(old, changes, guesses)
        keeps_positive = options.task == self.name and "positive_inferred" not in (guesses or ())
        if keeps_positive and changes.positive is None:
            return replace(options, positive=old.positive)
        return options

    def turns_scores(self, old: Layout, new: Layout, class_map: Bools | None) -> bool:
        if old.task != self.name:
            return False
        if class_map is None:
            return old.scored_index() != new.scored_index()
        return not class_map[old.scored_index(), new.scored_index()]

    def carry(
        self, predicted: Predicted, old: Layout, new: Layout, class_map: Bools | None
    ) -> Predicted:
        if class_map is None and predicted.scores is not None and self.turns_scores(old, new, None):
            predicted = replace(predicted, scores=1 - predicted.scores)
        return super().carry(predicted, old, new, class_map)

    def kept_scores(self, layout: Layout, scores: Floats) -> Floats:
        return scores[:, layout.scored_index()].astype(np.float64)


def _find_positive(
    classes: Sequence[str], metrics: Sequence[Metric], options: LabelOptions, findings: Findings
) -> str | None:
    """Return the positive class. No message lists the classes, which are not public yet."""
    naming = Option("positive", None, "to name the class that scores and hits are for")
    if (given := options.positive) is not None:
        index = find_classes([given.strip()], classes)[given.strip()]
        if index == NO_CLASS:
            findings.ask("positive", f"{quoted([given])} is not one of the two classes.", naming)
        return None if index == NO_CLASS else classes[index]

    by_key = {class_key(name): name for name in classes}
    for pair in _PLAIN_PAIRS:
        if by_key.keys() == set(pair):
            return by_key[pair[1]]
    # Without a positive class, probabilities take a column for each class. Where one class is 1,
    # people send a lone column, and some mean that class and some the other.
    for metric in metrics:
        if metric.needs_positive or (metric.takes != Takes.CLASS and "1" in by_key):
            findings.ask("positive", f"{metric.name} needs to know the positive class.", naming)
            break
    return None


TASK = Binary()
