"""Reading a set's stored labels again, as sealing reads a file today.

What an earlier version guessed is left open, so that today's questions about it come up.
"""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from holdout.protocol.options import Option
from holdout_service import datasets
from holdout_service.datasets import LabelOptions, Labels, Layout, Table
from holdout_service.datasets.labels import truth_of
from holdout_service.messages import FileRefused, Problem, refused
from holdout_service.metrics import Bools, Normalisation, Task, Tokenizer, Values, find_metric
from holdout_service.metrics.definition import CLASSIFICATION, ONE_CLASS_A_ROW
from holdout_service.tasks import FILES
from holdout_service.vault.sealing.amending.stored import Stored
from holdout_service.vault.sealing.settings import RuleChanges

_ROW = "\x1frow"
_DEFINITIONS = {"task", "classes", "positive", "metrics", "normalisation", "tokenizer"}
_DOUBTS_OF_CLASSES = ("similar_classes", "word_among_numbers", "class_like_missing")


def redefine(stored: Stored, changes: RuleChanges) -> tuple[Labels, Bools | None]:
    """Return the labels under the changed definitions, or refuse with the open questions.

    Their `source_rows` are the stored rows that stay. If the classes change, the second value
    marks for each old class the new ones that it stands for.
    """
    old, rows = stored.labels.layout, len(stored.labels.ids)
    if not (stored.predates_questions or changes.given().keys() & _DEFINITIONS):
        return stored.labels, None
    if changes.task not in (None, old.task) and not {changes.task, old.task} <= CLASSIFICATION:
        raise refused("task", f"A {old.task} set cannot become a {changes.task} one. Seal anew.")

    try:
        read = datasets.labels_from_table(_table(stored.labels), _options(stored, changes))
    except FileRefused as refusal:
        raise FileRefused(
            [_reworded(problem, old, changes) for problem in refusal.problems]
        ) from None
    kept = {*_DEFINITIONS, "refuses_mistakes", "plain_line_ends"}
    layout = old.model_copy(update={name: getattr(read.layout, name) for name in kept})
    if unasked := list(_unasked_changes(old, layout, changes)):
        raise FileRefused(unasked)

    origins = read.ids.columns.to_series().cast(pl.Int64).to_numpy()
    values, is_real = read.answers.truth.values, origins < rows
    labels = stored.labels.take(origins[is_real])
    layout, truth = layout.model_copy(update={"rows": len(labels.ids)}), labels.answers.truth
    truth = truth_of(layout, values[: layout.rows], truth.weights, truth.groups)
    labels = replace(labels, layout=layout, answers=replace(labels.answers, truth=truth))
    if (old.task, old.classes) == (layout.task, layout.classes):
        return labels, None
    class_map = np.zeros((len(old.classes or ()), len(layout.classes or ())), np.bool_)
    if layout.task is Task.MULTILABEL:
        class_map[origins[~is_real] - rows] = values[layout.rows :]
    else:
        class_map[origins[~is_real] - rows, values[layout.rows :]] = True
    return labels, class_map


def _table(labels: Labels) -> Table:
    """Return the labels, numbered, and after them a row for each class.

    So every class occurs, no reply depends on which ones the test rows have, and the added rows
    show what becomes of each.
    """
    layout, truth = labels.layout, labels.answers.truth
    values: Values = truth.values
    if count := len(layout.classes or ()):
        each = np.eye(count, dtype=np.bool_) if layout.task is Task.MULTILABEL else np.arange(count)
        values = np.concatenate([values, each])
    numbers = pl.Series(_ROW, np.arange(len(values))).cast(pl.String)
    frame = FILES[layout.task].label_columns(layout, values).with_columns(numbers)
    if layout.task is Task.RANKING and len(layout.targets) == 2:
        frame = frame.explode(layout.targets, empty_as_null=True)
    table = Table.of_rows(frame)
    return replace(table, lines=replace(table.lines, are_secret=True))


def _options(stored: Stored, changes: RuleChanges) -> LabelOptions:
    old = stored.labels.layout
    metrics = changes.metrics or old.metrics
    is_open = stored.predates_questions

    task: Task | None = changes.task or old.task
    classes = changes.classes or old.classes
    if changes.classes and changes.task is None and old.task in ONE_CLASS_A_ROW:
        task = Task.BINARY if len(changes.classes) == 2 else Task.MULTICLASS
    elif changes.classes is None and old.classes and len(old.targets) == 1:
        may_be_lists = is_open and changes.task is None and _may_be_lists(stored)
        lacks_order = _needs_order(metrics, changes.task or old.task) and (
            is_open or not _needs_order(old.metrics, old.task)
        )
        is_doubtful = is_open and stored.was_noted(*_DOUBTS_OF_CLASSES)
        if task is not old.task or lacks_order or is_doubtful or may_be_lists:
            classes, task = None, None if may_be_lists else task

    is_guess = is_open and stored.was_noted("positive_inferred")
    positive = None if is_guess or task is not Task.BINARY else old.positive
    normalisation: Normalisation | None = old.normalisation
    if normalisation is Normalisation.NONE and (is_open or "token_f1" not in old.metrics):
        normalisation = None
    return LabelOptions(
        ids=(_ROW,),
        targets=old.targets,
        metrics=metrics,
        task=task,
        classes=classes,
        positive=changes.positive or positive,
        drop_unlabelled=changes.drop_unlabelled and changes.classes is not None,
        normalisation=changes.normalisation or normalisation,
        tokenizer=changes.tokenizer or old.tokenizer,
    )


def _may_be_lists(stored: Stored) -> bool:
    """Whether labels such as `x y` were guessed to be classes."""
    layout, classes = stored.labels.layout, stored.labels.layout.classes or ()
    # Hundreds of classes with a row or two each were listed, or they had been refused.
    were_listed = len(classes) >= max(100, layout.rows / 2)
    is_guess = layout.task is Task.MULTICLASS and stored.was_noted("task_inferred")
    return is_guess and not were_listed and any(re.search(r"[\s|;,]", name) for name in classes)


def _needs_order(metrics: Iterable[str], task: Task) -> bool:
    return any(find_metric(name, task).needs_order for name in metrics)


def _unasked_changes(old: Layout, new: Layout, changes: RuleChanges) -> Iterator[Problem]:
    """Ask about each definition that would change though the custodian did not say so."""

    def question(fact: str, today: Option, before: str) -> Problem:
        change = replace(today, effect="to score it so")
        keep = replace(today, value=before, effect="to keep the old")
        return Problem(f"outdated_{today.name}", fact, options=(change, keep))

    if changes.tokenizer is None and _tokenizer_of(new) != _tokenizer_of(old):
        fact = f"Its words are cut at spaces, but its script needs the tokenizer {new.tokenizer}."
        yield question(fact, Option("tokenizer", str(new.tokenizer)), Tokenizer.USUAL.value)
    if changes.normalisation is None and new.normalisation != old.normalisation:
        fact = "token_f1 counts case, punctuation and articles here, which SQuAD's does not."
        today = Option("normalisation", new.normalisation.value)
        yield question(fact, today, old.normalisation.value)
    if changes.classes is None and new.task is old.task and new.classes != old.classes:
        fact = "Its list of classes lacks steps of their scale, or has one class in two spellings."
        today = Option("classes", _as_list(new.classes or ()))
        yield question(fact, today, _as_list(old.classes or ()))


def _tokenizer_of(layout: Layout) -> Tokenizer:
    return layout.tokenizer or Tokenizer.USUAL


def _reworded(problem: Problem, old: Layout, changes: RuleChanges) -> Problem:
    """Return sealing's question with answers that can name the classes, which are public by now."""
    options: list[Option] = []
    classes = changes.classes or old.classes or ()
    for option in problem.options:
        if option.name == "positive" and len(classes) == 2:
            options += [Option("positive", name, _meaning(name, old)) for name in classes[::-1]]
        elif option.name == "metrics" and isinstance(answer := option.value, str):
            asked = "map@" + answer.replace("@", "_").rpartition("_")[2]
            names = [answer if name == asked else name for name in changes.metrics or old.metrics]
            options.append(replace(option, value=",".join(names)))
        elif option.name != "target":
            options.append(option)
    message = problem.message
    if problem.code == "positive" and changes.positive is None and old.positive is not None:
        message = (
            f"Its positive class was guessed to be {old.positive!r}. scikit-learn's scores are for "
            "the other class, and count the wrong way round here."
        )
    return replace(problem, message=message, options=tuple(options))


def _meaning(name: str, old: Layout) -> str:
    return "to keep that one" if name == old.positive else "if scores and hits are for that class"


def _as_list(names: Iterable[str]) -> str:
    """
    >>> _as_list(["yes", "no, never"])
    'yes,"no, never"'
    """
    line = io.StringIO()
    csv.writer(line, lineterminator="").writerow(names)
    return line.getvalue()
