"""Settling how a set is scored: its metrics, positive class, normalisation and tokenizer."""

import re
from collections.abc import Sequence
from typing import TypedDict

import polars as pl

from holdout.protocol.classes import class_key
from holdout.protocol.options import Option
from holdout_service.metrics import (
    Metric,
    Normalisation,
    Takes,
    Task,
    Tokenizer,
    default_metrics,
    find_metric,
)
from holdout_service.metrics.names import names_trec_eval, respelled
from holdout_service.metrics.ranking import most_relevant
from holdout_service.tables.faults import Findings, quoted
from holdout_service.tasks.base.classes.names import NO_CLASS, find_classes
from holdout_service.tasks.base.layout import LabelOptions
from holdout_service.tasks.base.task import LabelValues
from holdout_service.tasks.text.scripts import find_tokenizer

# The negative class and the positive one, by their keys: `yes` and `true` have the key 1.
_PLAIN_PAIRS = (
    *(("0", "1"), ("-1", "1"), ("n", "y"), ("f", "t")),
    *(("neg", "pos"), ("negative", "positive")),
)


class Definitions(TypedDict):
    """Fields of a `Layout`."""

    classes: tuple[str, ...] | None
    metrics: tuple[str, ...]
    positive: str | None
    normalisation: Normalisation
    tokenizer: Tokenizer | None


def find_definitions(
    task: Task, read: LabelValues, options: LabelOptions, findings: Findings
) -> Definitions:
    """Record a question wherever a guess would change a score."""
    asked = options.metrics or default_metrics(task)
    if task is Task.RANKING and not options.is_settled:
        asked = tuple(_whose_map(name, asked, pl.Series(read.values), findings) for name in asked)
    metrics = {metric.name: metric for metric in (find_metric(name, task) for name in asked)}
    _require_fitting(task, read, options, findings)

    normalisation, tokenizer = options.normalisation, options.tokenizer
    if task is Task.TEXT and normalisation is None and "token_f1" in metrics:
        normalisation = Normalisation.STANDARD
    if task is Task.TEXT and not options.is_settled:
        tokenizer = find_tokenizer(pl.Series(read.values), metrics, tokenizer, findings)
    positive = None
    if task is Task.BINARY:
        positive = _find_positive(read.classes or (), [*metrics.values()], options, findings)
    return Definitions(
        classes=read.classes,
        metrics=tuple(metrics),
        positive=positive,
        normalisation=Normalisation(normalisation or Normalisation.NONE),
        tokenizer=tokenizer,
    )


def _require_fitting(
    task: Task, read: LabelValues, options: LabelOptions, findings: Findings
) -> None:
    is_normalised = options.normalisation not in (None, Normalisation.NONE)
    if task is not Task.TEXT and (is_normalised or options.tokenizer):
        findings.problem("task", f"A {task} task has no normalisation and no tokenizer. Give none.")
    if options.classes is not None and read.classes is None:
        findings.problem("classes", f"A {task} task has no classes. List none.")
    if options.positive is not None and task is not Task.BINARY:
        findings.problem("positive", f"A {task} task has no positive class. Name none.")


def _find_positive(
    classes: Sequence[str], metrics: Sequence[Metric], options: LabelOptions, findings: Findings
) -> str | None:
    """No message lists the classes: until the set is sealed, they are labels."""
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
        if metric.needs_positive or (metric.takes is not Takes.CLASS and "1" in by_key):
            findings.ask("positive", f"{metric.name} needs to know the positive class.", naming)
            break
    return None


def _whose_map(name: str, asked: Sequence[str], judged: pl.Series, findings: Findings) -> str:
    """Return `name`, or for a `map@k` with two meanings the one that is `asked` beside it."""
    cut = re.fullmatch(r"map@(\d+)", respelled(name))
    if not cut or names_trec_eval(name) or most_relevant(judged) <= (k := int(cut[1])):
        return name
    kaggle, trec = f"kaggle_map@{k}", f"map_cut_{k}"
    if answer := next((other for other in asked if other in (kaggle, trec)), None):
        return answer
    findings.ask(
        "ambiguous_metric",
        f"A query has more than {k} relevant documents, so map@{k} has two definitions.",
        Option("metrics", kaggle, f"to divide by at most {k}, as Kaggle does"),
        Option("metrics", trec, "to divide by them all, as trec_eval does"),
    )
    return name
