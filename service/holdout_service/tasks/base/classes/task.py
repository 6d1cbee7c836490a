"""What the tasks with a list of classes share. One of them may be amended into another."""

import csv
import io
from abc import abstractmethod
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from types import MappingProxyType
from typing import Any, Literal

import numpy as np
import polars as pl
from pydantic import BaseModel, Field

from holdout.protocol.options import Option
from holdout.protocol.wording import counted
from holdout_service.messages import Note, Problem
from holdout_service.metrics import Bools, Floats, Predicted, Takes, Values
from holdout_service.tables.faults import Findings
from holdout_service.tables.reading import ValueType
from holdout_service.tasks.base.catalogue import find_metric
from holdout_service.tasks.base.classes import score_columns, sparse
from holdout_service.tasks.base.classes.metrics import ALIASES, REWRITES
from holdout_service.tasks.base.classes.names import NO_CLASS
from holdout_service.tasks.base.label_cells import LabelValues
from holdout_service.tasks.base.layout import LabelOptions, Layout
from holdout_service.tasks.base.registry import TASKS
from holdout_service.tasks.base.task import Columns, Task, outdated

AS_WRONG = " A custodian can have the set count invalid answers as wrong."
_DOUBTS_OF_CLASSES = frozenset({"similar_classes", "word_among_numbers", "class_like_missing"})


class ClassOptions(BaseModel):
    invalid: Literal["refuse", "wrong"] | None = Field(
        default=None, title="Answers that name no class", description="By default, refuse."
    )


class ClassTask(Task):
    has_classes = True
    largest_score_wins = False  # so any scores give a class
    metric_aliases, metric_rewrites = ALIASES, REWRITES
    Options = ClassOptions
    implied_options: Mapping[str, Any] = MappingProxyType({"invalid": "refuse"})

    def metric_names(
        self, asked: Columns, labels: LabelValues, options: LabelOptions, findings: Findings
    ) -> Columns:
        on_scores = [name for name in asked if find_metric(name, self.name).takes != Takes.CLASS]
        if on_scores and options.task_options.get("invalid") == "wrong":
            findings.ask(
                "invalid_with_scores",
                f"{on_scores[0]} takes scores, so it cannot count an invalid answer as wrong.",
                Option("metrics", None, "to name only metrics on classes"),
                Option("invalid", "refuse", "to refuse a file that has one"),
            )
        return asked

    @abstractmethod
    def invalid_rows(self, values: Values) -> Bools:
        """Return which predictions name something that is no class."""

    def warnings(self, layout: Layout, predicted: Predicted) -> Iterator[Note]:
        yield from score_columns.hard_labels(layout, predicted.scores)
        if predicted.values is not None and (count := self.invalid_rows(predicted.values).sum()):
            message = f"No class is named in {counted(count, 'answer')}. Each counts as wrong."
            yield Note("unparsed_answers", message)

    def may_become(self, other: Task) -> bool:
        return isinstance(other, ClassTask)

    def amended_options(
        self, old: Layout, changes: LabelOptions, guesses: Collection[str] | None
    ) -> LabelOptions:
        options = super().amended_options(old, changes, guesses)
        if changes.classes is not None or len(old.targets) > 1:
            return options
        task = changes.task or old.task
        lacks_order = _needs_order(options.metrics, task) and (
            guesses is not None or not _needs_order(old.metrics, old.task)
        )
        is_doubtful = not _DOUBTS_OF_CLASSES.isdisjoint(guesses or ())
        finds_anew = task != old.task or lacks_order or is_doubtful
        return replace(options, classes=None) if finds_anew else options

    def amended_question(self, problem: Problem, old: Layout, changes: LabelOptions) -> Problem:
        """Offer each class as the positive one, since the classes are public by now."""
        classes = changes.classes or old.classes or ()
        if problem.code != "positive" or len(classes) != 2:
            return problem
        keep, change = "to keep that one", "if scores and hits are for that class"
        options = [Option("positive", c, keep if c == old.positive else change) for c in classes]
        message = problem.message
        if changes.positive is None and old.positive is not None:
            message = (
                f"Its positive class was guessed to be {old.positive!r}. scikit-learn's scores are "
                "for the other class, and count the wrong way round here."
            )
        return replace(problem, message=message, options=tuple(options[::-1]))

    def unasked_changes(self, old: Layout, new: Layout, changes: LabelOptions) -> Iterator[Problem]:
        if changes.classes is None and new.task == old.task and new.classes != old.classes:
            why = (
                "Its list of classes lacks steps of their scale, or has one class in two spellings."
            )
            today = Option("classes", as_list(new.classes or ()))
            yield outdated(why, today, as_list(old.classes or ()))

    def carry(
        self, predicted: Predicted, old: Layout, new: Layout, class_map: Bools | None
    ) -> Predicted:
        if isinstance(lists := predicted.values, pl.Series) and lists.has_nulls():
            if new.task != old.task or new.own.get("invalid") != "wrong":
                return Predicted()
            mapped = lists if class_map is None else sparse.mapped(lists.fill_null([]), class_map)
            return Predicted(sparse.without_rows(mapped, lists.is_null().to_numpy()))
        if class_map is not None:
            predicted = self._with_classes(predicted, old, new, class_map)
        if predicted.scores is None or self.are_probabilities(predicted.scores):
            return predicted
        # Other scores, such as logits, are no probabilities and have no cut between classes.
        added = new.takes() - old.takes()
        has_classes = self.largest_score_wins or Takes.CLASS not in added
        return Predicted(
            predicted.values if has_classes else None,
            None if Takes.PROBABILITY in added else predicted.scores,
        )

    def are_probabilities(self, scores: Floats) -> bool:
        return are_shares(scores)

    @abstractmethod
    def of_flags(self, flags: Values) -> Values | None:
        """Return the values with these classes, or None if a row would lack the one it needs."""

    @abstractmethod
    def of_probabilities(self, probabilities: Floats) -> Values:
        """Return the values that a column of probabilities for each class predicts."""

    def kept_scores(self, layout: Layout, scores: Floats) -> Floats:
        """Return a column of scores for each class in the form that the task stores."""
        return scores

    def _with_classes(
        self, predicted: Predicted, old: Layout, new: Layout, class_map: Bools
    ) -> Predicted:
        values, scores = None, predicted.scores
        if isinstance(chosen := predicted.values, pl.Series):
            values = self.of_flags(sparse.mapped(chosen, class_map))
        elif chosen is not None and chosen.ndim == 1 and (is_invalid := chosen == NO_CLASS).any():
            values = self.of_flags(class_map[chosen] | is_invalid[:, None])
            stays_wrong = values is not None and new.own.get("invalid") == "wrong"
            values = np.where(is_invalid, NO_CLASS, np.asarray(values)) if stays_wrong else None
        elif chosen is not None:
            values = self.of_flags(chosen @ class_map if chosen.ndim == 2 else class_map[chosen])
        if scores is None:
            return Predicted(values)
        if scores.ndim == 1:
            pair = [1 - scores, scores]
            scores = np.column_stack(pair if old.scored_index() == 1 else pair[::-1])
        if is_one_to_one(class_map):
            return Predicted(values, self.kept_scores(new, scores[:, class_map.argmax(axis=0)]))
        # The probabilities of classes that become one add up, unless a row may have both.
        add_up = TASKS[old.task].value_type is ValueType.CLASS and are_distributions(scores)
        if not (add_up and are_distributions(scores[:, class_map.any(axis=1)])):
            return Predicted(values)
        scores = (scores @ class_map.astype(scores.dtype)).clip(0, 1)
        return Predicted(self.of_probabilities(scores), self.kept_scores(new, scores))


def is_one_to_one(class_map: Bools | None) -> bool:
    return class_map is None or all((class_map.sum(axis=axis) == 1).all() for axis in (0, 1))


def are_shares(scores: Floats) -> bool:
    return bool(scores.min() >= 0 and scores.max() <= 1)


def are_distributions(scores: Floats) -> bool:
    gaps = np.abs(scores.sum(axis=1) - 1)
    return are_shares(scores) and bool(gaps.max() <= score_columns.EXACT_SUM)


def as_list(names: Iterable[str]) -> str:
    """Return class names as the value of an option.

    >>> as_list(["yes", "no, never"])
    'yes,"no, never"'
    """
    line = io.StringIO()
    csv.writer(line, lineterminator="").writerow(names)
    return line.getvalue()


def _needs_order(metrics: Iterable[str], task: str) -> bool:
    return any(find_metric(name, task).needs_order for name in metrics)
