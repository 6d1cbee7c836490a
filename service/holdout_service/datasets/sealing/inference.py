"""Settling the task."""

import polars as pl

from holdout.protocol.options import Option
from holdout_service.messages import Note, refused
from holdout_service.tables.faults import Findings, quoted
from holdout_service.tables.table import Table
from holdout_service.tasks import TASKS, Task, tasks_of
from holdout_service.tasks.base.layout import LabelOptions
from holdout_service.tasks.base.recognition import Fit, UnreadLabels


def possible_tasks(options: LabelOptions) -> list[Task]:
    """Return the tasks that the options leave open."""
    if options.task is not None:
        return [TASKS[options.task]]
    with_metrics = set(TASKS).intersection(*map(tasks_of, options.metrics))
    possible = [task for task in TASKS.values() if task.name in with_metrics]
    if not possible:
        message = f"No one task has all the metrics {quoted(options.metrics)}. Drop one."
        raise refused("task", message)
    possible = [t for t in possible if t.options_in_effect(options.task_options)] or possible
    if options.classes is not None or options.positive is not None:
        possible = [task for task in possible if task.has_classes] or possible
    # A task that no labels point to must not make another's metric ambiguous by sharing its name.
    return list(filter(_may_be_inferred, possible)) or possible


def _may_be_inferred(task: Task) -> bool:
    own = type(task)
    return (own.recognise, own.recognises_columns) != (Task.recognise, Task.recognises_columns)


def stated_task(options: LabelOptions) -> Task | None:
    task, *others = possible_tasks(options)
    return None if others else task


def task_of_header(table: Table, options: LabelOptions) -> Task | None:
    return next((t for t in possible_tasks(options) if t.recognises_columns(table, options)), None)


def inferred(task: Task) -> Note:
    way = Option("task", None, "to set another")
    return Note("task_inferred", f"The task was taken to be {task}.", (way,))


def infer_task(targets: pl.DataFrame, options: LabelOptions, findings: Findings) -> Task:
    """Return the task that the labels fit best, or ask for one."""
    possible = possible_tasks(options)
    labels = UnreadLabels(targets, options, findings, [task.name for task in possible])
    fits = dict.fromkeys(possible, Fit.NO)
    # A task that the options rule out is asked too: its labels must not pass for another's.
    for task in reversed(TASKS.values()):
        fits[task] = task.recognise(labels)
        if fits[task] is Fit.CERTAIN:
            break
    if fits[best := max(possible, key=fits.__getitem__)] is Fit.NO:
        choices = [Option("task", task.name) for task in possible]
        raise findings.refusal("task", "The task is not plain from the labels.", *choices)
    return best
