"""What is told about a split. Of the test rows, that is only their number."""

import math

import numpy as np

from holdout_service import metrics, splits
from holdout_service.datasets import Labels
from holdout_service.messages import Note
from holdout_service.metrics.definition import SHARE
from holdout_service.metrics.intervals import Z_95
from holdout_service.metrics.support import unit_count
from holdout_service.tasks import TASKS
from holdout_service.vault.core.rules import SplitRule

SOURCE_HOLDS_LABELS = Note(
    "source_holds_labels",
    "The data that you split still holds the test labels. Move it away from your code, and work "
    "from the train and dev parts alone.",
)

_CLASSES_SHOWN = 20
_TYPICAL_SCORE = 0.8


def rule_of(rule: splits.Rule, columns: splits.Columns, *, test_came_cut: bool) -> SplitRule:
    return SplitRule(
        method="time" if columns.time else "stratified" if rule.stratify else "random",
        test=None if test_came_cut or rule.test_from else rule.test,
        dev=None if rule.dev_from else rule.dev,
        test_came_cut=test_came_cut,
        folds=rule.folds,
        seed=rule.seed,
        group=columns.group,
        text=columns.text,
        time=columns.time,
        test_from=rule.test_from,
        dev_from=rule.dev_from,
        gap=rule.gap,
    )


def balance(train: Labels, dev: Labels) -> dict[str, dict[str, int]] | None:
    classes = train.layout.classes
    if classes is None:
        return None
    task = TASKS[train.layout.task]
    in_train, in_dev = (task.class_sizes(part.answers.truth) for part in (train, dev))
    common = np.sort(np.argsort(-in_train, kind="stable")[:_CLASSES_SHOWN])
    return {classes[at]: {"train": int(in_train[at]), "dev": int(in_dev[at])} for at in common}


def expected_interval(test: Labels) -> str:
    """From the numbers of rows and groups alone, so that it tells nothing of the labels."""
    rows, groups = test.layout.rows, unit_count(test.answers.truth)
    is_share = test.layout.newest_metrics()[0].bounds == SHARE
    is_error = TASKS[test.layout.task].is_continuous and not is_share

    def margin(units: int) -> str:
        if is_error:
            return f"±{Z_95 / math.sqrt(2 * units):.1%}"
        interval = metrics.interval_for(units, _TYPICAL_SCORE)
        return f"±{(interval.high - interval.low) / 2:.2g}"

    score = "an RMSE" if is_error else f"a score near {_TYPICAL_SCORE} on a scale of 0 to 1"
    text = f"With {rows:,} test rows, {score} will have a 95% interval of about {margin(rows)}"
    if groups < rows:
        text += f", or up to {margin(groups)} if the rows within each of {groups:,} groups agree"
    return f"{text}."
