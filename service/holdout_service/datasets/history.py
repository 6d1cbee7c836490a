"""Labels with what their history says of them."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from holdout_service.datasets.labels import Labels
from holdout_service.tasks import TASKS
from holdout_service.tasks.base.history import HistoryTask


def with_history(labels: Labels, history: Sequence[pl.DataFrame]) -> Labels:
    """Return the labels of rows that follow these parts. Another task's stay as they are.

    Without a group, each series is one. A lone series has its rows as its units.
    """
    layout, truth = labels.layout, labels.answers.truth
    if not isinstance(task := TASKS[layout.task], HistoryTask):
        return labels
    parts = [part[[*layout.id_columns, *layout.targets]] for part in history]
    context = task.read_history(layout, labels.ids, pl.concat(parts) if parts else None)
    truth = replace(truth, context=context.for_scores)
    if layout.group is None and context.series.min() < context.series.max():
        truth = replace(truth, groups=context.series)
    return replace(
        labels,
        ids=replace(labels.ids, context=context.for_checks),
        answers=replace(labels.answers, truth=truth),
        notes=[*labels.notes, *context.notes],
    )
