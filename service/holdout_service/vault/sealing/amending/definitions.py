"""Reading a set's stored labels again, as sealing reads a file today.

What an earlier version guessed is left open, so that today's questions about it come up.
"""

from dataclasses import replace

import numpy as np
import polars as pl

from holdout_service import datasets
from holdout_service.datasets import LabelOptions, Labels, Layout, Table
from holdout_service.datasets.labels import truth_of
from holdout_service.messages import FileRefused, Problem, refused
from holdout_service.metrics import Bools
from holdout_service.tables.table import require_size
from holdout_service.tasks import TASKS
from holdout_service.tasks.base.options import TaskOptions
from holdout_service.vault.sealing.amending.stored import Stored
from holdout_service.vault.sealing.settings import RuleChanges

_ROW = "\x1frow"
_DEFINITIONS = ("task", "classes", "positive", "metrics")


def redefine(stored: Stored, changes: RuleChanges) -> tuple[Labels, Bools | None]:
    """Return the labels under the changed definitions, or refuse with the open questions.

    Their `source_rows` are the stored rows that stay. If the classes change, the second value
    marks for each old class the new ones that it stands for.
    """
    old, rows = stored.labels.layout, len(stored.labels.ids)
    redefines = changes.given().keys() & {*_DEFINITIONS, *TaskOptions.model_fields}
    if not (stored.predates_questions or redefines):
        return stored.labels, None
    task, asked = TASKS[old.task], _as_label_options(changes)
    if not task.may_become(TASKS[changes.task or old.task]):
        raise refused("task", f"A {old.task} set cannot become a {changes.task} one. Seal anew.")
    try:
        options = task.amended_options(old, asked, stored.guesses)
        table = _table(stored.labels)
        read = datasets.labels_from_table(table, options)
    except FileRefused as refusal:
        problems = map(_without_target_option, refusal.problems)
        raise FileRefused([task.amended_question(p, old, asked) for p in problems]) from None
    layout = _with_definitions(old, read.layout)
    if unasked := list(task.unasked_changes(old, layout, asked)):
        raise FileRefused(unasked)

    origins = read.ids.columns.to_series().cast(pl.Int64).to_numpy()
    values, is_real = read.answers.truth.values, origins < rows
    labels = stored.labels.take(origins[is_real])
    layout, truth = layout.model_copy(update={"rows": len(labels.ids)}), labels.answers.truth
    truth = truth_of(layout, values[: layout.rows], truth.weights, truth.groups)
    labels = replace(labels, layout=layout, answers=replace(labels.answers, truth=truth))
    if (old.task, old.classes) == (layout.task, layout.classes):
        return labels, None
    shape = len(old.classes or ()), len(layout.classes or ())
    require_size(table.limits, 4 * shape[0] * shape[1])
    class_map = np.zeros(shape, np.bool_)
    added, classes = np.nonzero(TASKS[layout.task].class_flags(layout, values[layout.rows :]))
    class_map[origins[~is_real][added] - rows, classes] = True
    return labels, class_map


def _table(labels: Labels) -> Table:
    """Return the labels, numbered, and after them a row for each class.

    So every class occurs, no reply depends on which ones the test rows have, and the added rows
    show what becomes of each.
    """
    layout, task = labels.layout, TASKS[labels.layout.task]
    values = task.with_each_class(layout, labels.answers.truth.values)
    numbers = pl.Series(_ROW, np.arange(len(values))).cast(pl.String)
    frame = task.label_columns(layout, values).with_columns(numbers)
    table = Table.of_rows(task.as_file(layout, frame))
    return replace(table, lines=replace(table.lines, are_secret=True))


def _as_label_options(changes: RuleChanges) -> LabelOptions:
    return LabelOptions(
        ids=(_ROW,),
        metrics=changes.metrics,
        task=changes.task,
        classes=changes.classes,
        positive=changes.positive,
        drop_unlabelled=changes.drop_unlabelled and changes.classes is not None,
        task_options=changes.task_options(),
    )


def _with_definitions(old: Layout, read: Layout) -> Layout:
    """Return `old` with the definitions that were read anew.

    What else a task has told of the labels stays, or a change in it would tell of corrections.
    """
    options = TASKS[old.task].Options.model_fields
    own = {
        name: value for name, value in read.own.items() if name in options or not old.own.get(name)
    }
    common = {name: getattr(read, name) for name in (*_DEFINITIONS, "refuses_mistakes")}
    return old.model_copy(update=own | common)


def _without_target_option(problem: Problem) -> Problem:
    return replace(problem, options=tuple(o for o in problem.options if o.name != "target"))
