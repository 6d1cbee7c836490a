"""Stored predictions under a successor's rules. What no longer means the same is left out."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace

import numpy as np
import polars as pl

from holdout.protocol.options import Option
from holdout.protocol.wording import counted
from holdout_service import datasets, metrics
from holdout_service.datasets import Answers, Layout
from holdout_service.messages import Note
from holdout_service.metrics import Bools, Floats, Ints, Predicted, Takes, Task
from holdout_service.metrics.definition import CLASSIFICATION
from holdout_service.store.schema import Look, TestSet
from holdout_service.tables.cells.values import with_plain_line_ends
from holdout_service.tasks.base.classes.names import NO_CLASS, find_classes
from holdout_service.tasks.regression.quantiles import takes_points
from holdout_service.vault.core.scoring import rows_of, score
from holdout_service.vault.sealing.questions import Questions
from holdout_service.vault.sealing.settings import AmendSettings

_SUM_TOLERANCE = 0.002


@dataclass(frozen=True, repr=False)
class Converted:
    predicted: Predicted
    digest: bytes  # of the file that counts as the same one, if it is sent to the successor
    is_reusable: bool  # whether that file would get these very scores under another spec
    is_whole: bool  # whether every metric can score it
    is_for_new_class: bool = False


@dataclass(frozen=True, repr=False)
class Converter:
    old: Layout
    new: Layout
    answers: Answers  # the successor's
    rows: Ints  # the old rows that stay
    class_map: Bools | None
    scores_for: str | None

    @property
    def swaps_classes(self) -> bool:
        """Whether a lone score now points to the other of the same two classes."""
        if not self.old.task is self.new.task is Task.BINARY:
            return False
        before = self.old.scored_index()
        if self.class_map is None:
            return before != self.new.scored_index()
        return not self.class_map[before, self.new.scored_index()]

    def convert(self, stored: Predicted) -> Converted:
        as_sent = stored.take(self.rows) if len(self.rows) < self.old.rows else stored
        predicted = self._fitting(self._redefined(as_sent))
        is_whole = all(predicted.suits(takes) for takes in self.new.takes())
        is_empty = predicted.values is None and predicted.scores is None
        digest = datasets.Predictions(self.new, stored if is_empty else predicted, []).digest
        is_reusable = is_whole and not self.swaps_classes and _is_one_to_one(self.class_map)
        converted = Converted(predicted, digest, is_reusable, is_whole)
        if not (self._may_be_for_new_class() and predicted.scores is not None):
            return converted
        # The file that was sent stays the same file, so that no reply tells how it was read.
        converted = replace(converted, digest=datasets.Predictions(self.new, as_sent, []).digest)
        if self._followed_the_rule(predicted):
            return converted
        values = None if predicted.values is None else 1 - np.asarray(predicted.values)
        return replace(
            converted, predicted=Predicted(values, as_sent.scores), is_for_new_class=True
        )

    def rescore(self, successor: TestSet, converted: Converted) -> Look:
        look = score(successor, self.answers, converted.predicted).look
        if converted.is_for_new_class:
            message = f"Its scores were read as those of the class {self.new.positive!r}."
            look.score_notes = [*look.score_notes, asdict(Note("scores_reread", message))]
        return look

    def _may_be_for_new_class(self) -> bool:
        return self.swaps_classes and self.scores_for == self.new.positive is not None

    def _followed_the_rule(self, turned: Predicted) -> bool:
        """Whether these scores were for the old class, as the set asked, and keep that meaning.

        The public rows show it, unless a model is no better than chance. Then classes are taken as
        they were written, and scores as the custodian says.
        """
        truth, public = self.answers.truth, rows_of(self.answers, private=False)
        are_classes = bool(np.isin(np.asarray(turned.scores), (0, 1)).all())
        if public is not None:
            truth, turned = truth.take(public), turned.take(public)
        auc = metrics.find_metric("roc_auc", Task.BINARY)
        found = None if metrics.unsupported(auc, truth) else metrics.score([auc], truth, turned)
        if found is None or (estimate := found.estimates.get(auc.name)) is None:
            return are_classes
        return estimate.low > 0.5 or (are_classes and estimate.high >= 0.5)

    def _redefined(self, predicted: Predicted) -> Predicted:
        """Return the same statement about each row, in the successor's terms."""
        old, new, scores = self.old, self.new, predicted.scores
        if new.plain_line_ends and not old.plain_line_ends and predicted.values is not None:
            return Predicted(with_plain_line_ends(pl.Series(predicted.values)))
        if new.task is Task.REGRESSION and scores is not None:
            return self._with_quantiles(predicted, scores)
        if self.class_map is not None:
            return self._with_classes(predicted, self.class_map)
        if self.swaps_classes and scores is not None:
            return replace(predicted, scores=1 - scores)
        return predicted

    def _with_quantiles(self, predicted: Predicted, columns: Floats) -> Predicted:
        old, new = self.old.quantiles(), self.new.quantiles()
        if not set(new) <= set(old) or takes_points(self.new) > takes_points(self.old):
            return Predicted()
        blocks = np.split(columns, len(old) + 1, axis=1)
        kept = [blocks[0], *(blocks[1 + old.index(quantile)] for quantile in new)]
        return Predicted(predicted.values, np.hstack(kept) if new else None)

    def _with_classes(self, predicted: Predicted, class_map: Bools) -> Predicted:
        old, new, scores = self.old, self.new, predicted.scores
        values = None
        if predicted.values is not None:
            chosen = np.asarray(predicted.values)
            flags = chosen @ class_map if old.task is Task.MULTILABEL else class_map[chosen]
            if new.task is Task.MULTILABEL:
                values = flags
            elif flags.any(axis=1).all():  # or it names a class that is gone
                values = flags.argmax(axis=1).astype(np.int32)
        if scores is None:
            return Predicted(values)

        if scores.ndim == 1:
            pair = [1 - scores, scores]
            scores = np.column_stack(pair if old.scored_index() == 1 else pair[::-1])
        if _is_one_to_one(class_map):
            scores = scores[:, class_map.argmax(axis=0)]
        elif old.task is not Task.MULTILABEL and _are_distributions(scores):
            # The probabilities of classes that become one add up.
            if not _are_distributions(scores[:, class_map.any(axis=1)]):
                return Predicted(values)
            scores = (scores @ class_map.astype(scores.dtype)).clip(0, 1)
            is_multilabel = new.task is Task.MULTILABEL
            values = scores > 0.5 if is_multilabel else scores.argmax(axis=1).astype(np.int32)
        else:
            return Predicted(values)
        if new.task is Task.BINARY:
            return Predicted(values, scores[:, new.scored_index()].astype(np.float64))
        return Predicted(values, scores)

    def _fitting(self, predicted: Predicted) -> Predicted:
        """Leave out what a new metric would misread, such as logits as probabilities."""
        added, scores = self.new.takes() - self.old.takes(), predicted.scores
        if self.new.task is Task.REGRESSION and predicted.values is not None:
            lowest = [metric.lowest_prediction for metric in self.new.definitions()]
            least = np.asarray(predicted.values).min()
            is_too_low = any(bound is not None and least < bound for bound in lowest)
            return Predicted() if is_too_low else predicted
        if self.new.task not in CLASSIFICATION or scores is None:
            return predicted
        is_multiclass = self.new.task is Task.MULTICLASS
        are_shares = _are_distributions(scores) if is_multiclass else _are_shares(scores)
        if are_shares:
            return predicted
        # Other scores have no cut between classes, unless the largest of several wins.
        has_classes = is_multiclass or Takes.CLASS not in added
        return Predicted(
            predicted.values if has_classes else None,
            None if Takes.PROBABILITY in added else scores,
        )


def _is_one_to_one(class_map: Bools | None) -> bool:
    return class_map is None or all((class_map.sum(axis=axis) == 1).all() for axis in (0, 1))


def _are_shares(scores: Floats) -> bool:
    return bool(scores.min() >= 0 and scores.max() <= 1)


def _are_distributions(scores: Floats) -> bool:
    return _are_shares(scores) and bool(np.abs(scores.sum(axis=1) - 1).max() <= _SUM_TOLERANCE)


def class_of_scores(settings: AmendSettings, layout: Layout, questions: Questions) -> str | None:
    """Return `scores_for` as the class list spells it."""
    if (given := settings.scores_for) is None:
        return None
    classes = layout.classes or ()
    if (index := find_classes([given], classes)[given]) == NO_CLASS:
        naming = Option("scores_for", None, "to name one")
        questions.ask("scores_for", "The stored scores can only be for one of the classes.", naming)
    return None if index == NO_CLASS else classes[index]


def check_predictions(
    converter: Converter, stored: Iterable[Predicted], settings: AmendSettings, questions: Questions
) -> int:
    """Ask what to do with each look's predictions. Returns how many a metric cannot score.

    Neither the questions nor that number depends on a label.
    """
    with_scores = unscored = 0
    for predicted in stored if converter.new != converter.old else ():
        converted = replace(converter, scores_for=None).convert(predicted)
        with_scores += converted.predicted.scores is not None
        unscored += not converted.is_whole

    before, now = converter.old.positive, converter.new.positive
    if with_scores and converter.swaps_classes and before and settings.scores_for is None:
        questions.ask(
            "scores_for",
            f"The stored scores of {counted(with_scores, 'look')} were taken to be for the class "
            f"{before!r}. Which class were they sent for?",
            Option("scores_for", now, f"for all but those that plainly were for {before!r}"),
            Option("scores_for", before, "if all were sent as the set asked"),
        )
    if unscored and not settings.allow_unscored:
        questions.ask(
            "unscored_predictions",
            f"The stored predictions of {counted(unscored, 'look')} lack what one of these metrics "
            "takes, or name a class that is gone.",
            Option("allow_unscored", True, "to leave those scores empty, with the looks spent"),
        )
    return unscored
