"""Settling the task."""

import re
from collections.abc import Sequence

import polars as pl

from holdout.protocol.options import Option
from holdout_service.messages import refused
from holdout_service.metrics import Normalisation, Task, tasks_of
from holdout_service.tables.cells.lists import are_bracketed, as_lists, items_of, spread
from holdout_service.tables.cells.numbers import as_numbers
from holdout_service.tables.cells.values import as_text, cellwise, is_list, says_boolean
from holdout_service.tables.faults import Findings, quoted
from holdout_service.tasks.base.classes.indicators import are_indicators, are_one_hot
from holdout_service.tasks.base.classes.names import (
    are_mostly_unique,
    class_list,
)
from holdout_service.tasks.base.layout import LabelOptions
from holdout_service.tasks.spans.sentences import are_tags, may_be_tags

_SINGLE_LABEL = frozenset({Task.BINARY, Task.MULTICLASS})
_FEW_CLASSES = 20


def possible_tasks(options: LabelOptions) -> frozenset[Task]:
    """The tasks that the options leave open."""
    if options.task is not None:
        return frozenset({Task(options.task)})
    possible = frozenset(Task).intersection(*map(tasks_of, options.metrics))
    if not possible:
        raise refused(
            "task", f"No one task has all the metrics {quoted(options.metrics)}. Drop one."
        )
    if options.normalisation not in (None, Normalisation.NONE) or options.tokenizer:
        possible = possible & {Task.TEXT} or possible
    if options.classes is not None or options.positive is not None:
        possible = possible & {*_SINGLE_LABEL, Task.MULTILABEL} or possible
    return possible


def stated_task(options: LabelOptions) -> Task | None:
    task, *others = possible_tasks(options)
    return None if others else task


def infer_task(targets: pl.DataFrame, options: LabelOptions, findings: Findings) -> Task:
    possible = possible_tasks(options)
    if len(possible) == 1:
        return next(iter(possible))
    parts = targets if targets.width > 1 else spread(targets.to_series())
    if parts is not None and are_one_hot(parts):
        likely = [Task.BINARY] * (parts.width == 2)
        likely += [Task.MULTICLASS, Task.MULTILABEL, Task.REGRESSION]
    elif targets.width > 1:
        likely = _likely_for_several(targets)
    else:
        likely = _likely_tasks(targets.to_series(), possible, options, findings)
    if task := next((task for task in likely if task in possible), None):
        return task
    choices = [Option("task", task.value) for task in Task if task in possible]
    raise findings.refusal("task", "The task is not plain from the labels.", *choices)


def _likely_for_several(targets: pl.DataFrame) -> list[Task]:
    if cellwise(targets, lambda cells: says_boolean(cells) | cells.is_null()).all():
        return [Task.MULTILABEL, Task.REGRESSION]
    are_numbers = all(as_numbers(c).null_count() < len(c) / 2 for c in targets)
    return [Task.REGRESSION] if are_numbers else [Task.TEXT]


def _likely_tasks(
    labels: pl.Series, possible: frozenset[Task], options: LabelOptions, findings: Findings
) -> list[Task]:
    has_blanks, labels = labels.has_nulls(), labels.drop_nulls()
    if isinstance(labels.dtype, pl.Struct):
        return [Task.TEXT if "text" in labels.struct.fields else Task.MULTILABEL]
    are_lists = is_list(labels) or are_bracketed(labels)
    head = as_lists(labels.head(1000))
    tags = items_of(head)[0]
    repeats = int((head.list.n_unique() < head.list.len()).sum())
    are_bare_tags = repeats > 0 and may_be_tags(tags) and 3 * int((tags == "O").sum()) >= len(tags)
    if (are_tags(tags) or are_bare_tags) and len(tags) > len(head):
        return [Task.SPANS]
    if are_lists:
        parts = spread(labels.head(1000))
        if repeats > len(head) / 5 and (parts is None or not are_indicators(parts)):
            return []  # sequences, which a set of classes would not keep
        # Lists of mostly unique words are references or documents, which must not be listed.
        return [] if are_mostly_unique(tags, least=10) else [Task.MULTILABEL]

    is_open = Task.REGRESSION in possible or Task.TEXT in possible
    if is_open or not possible & _SINGLE_LABEL:
        numbers = as_numbers(labels).drop_nulls()
        if len(numbers) > len(labels) / 2 and not _are_class_numbers(numbers):
            is_plain = (numbers % 1 != 0).any() or are_mostly_unique(numbers, _FEW_CLASSES)
            # Nobody has a hundred classes with scattered numbers and a few rows each.
            is_plain = is_plain or numbers.n_unique() > max(100, len(numbers) / 4)
            return [Task.REGRESSION] if is_plain else []
        if len(numbers) < len(labels) and are_mostly_unique(labels, least=10):
            return [Task.TEXT] if _are_sentences(labels) else []
    classes = class_list(as_text(labels), options.classes, Findings(findings.lines))
    may_be_lists = Task.MULTILABEL in possible and options.classes is None
    if may_be_lists and _combine_others(classes, has_blanks and not options.drop_unlabelled):
        findings.ask(
            "task",
            "Some labels look like lists of the others.",
            Option("task", "multilabel", "to read them as lists, with none in an empty cell"),
            Option("task", "multiclass", "if each cell is one class"),
        )
        return [Task.MULTILABEL]
    if len(classes) <= 2 and Task.BINARY in possible:
        return [Task.BINARY]
    return [Task.MULTICLASS, Task.BINARY, Task.MULTILABEL]


def _are_sentences(labels: pl.Series) -> bool:
    """Unlike ranked lists of documents, which have no full stops."""
    has_stop = as_text(labels.head(1000)).str.contains(r"\w \w+ \w+[.?!](\s|$)|\w{4}[。？！]")
    return 2 * int(has_stop.sum()) > len(has_stop)


def _combine_others(classes: Sequence[str], has_blanks: bool) -> bool:
    """Whether some classes, like `a|b` or `a b`, are lists of those that also occur alone.

    `very good` beside `good` is no list, unless an empty cell suggests a list of none.
    """
    alone = set(classes)
    for separator in (r"\s*[|;,]\s*", r"\s+"):
        parts = [re.split(separator, name) for name in classes]
        lists = [items for items in parts if len(items) > 1]
        whole = sum(alone.issuperset(items) for items in lists)
        partly = sum(not alone.isdisjoint(items) for items in lists)
        is_loose = has_blanks or (separator != r"\s+" and partly > 1)
        # A few words in very many combinations, or in several orders.
        is_combined = len(classes) > 2 * len({item for items in parts for item in items})
        is_shuffled = len({frozenset(items) for items in lists}) < 0.9 * len(lists)
        if (partly if is_loose else whole) > len(lists) / 2 or is_combined or is_shuffled:
            return True
    return False


def _are_class_numbers(numbers: pl.Series) -> bool:
    """Whole numbers that recur, and that are few or count up from 0 or 1."""
    distinct = numbers.unique().sort()
    if (distinct % 1 != 0).any():
        return False
    is_count = distinct[0] in (0, 1) and distinct[-1] - distinct[0] + 1 == len(distinct)
    if are_mostly_unique(numbers, least=3):
        return is_count and len(distinct) < _FEW_CLASSES
    return is_count or len(distinct) <= _FEW_CLASSES
