"""Stored predictions under a successor's rules. What no longer means the same is left out."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace

import numpy as np

from holdout.protocol.options import Option
from holdout.protocol.wording import counted
from holdout_service import datasets, metrics
from holdout_service.datasets import Answers, Layout
from holdout_service.messages import Note
from holdout_service.metrics import Bools, Ints, Predicted
from holdout_service.store.schema import Look, TestSet
from holdout_service.tasks import TASKS, find_metric
from holdout_service.tasks.base.classes.names import NO_CLASS, find_classes
from holdout_service.tasks.base.classes.task import is_one_to_one
from holdout_service.vault.core.scoring import rows_of, score
from holdout_service.vault.sealing.questions import Questions
from holdout_service.vault.sealing.settings import AmendSettings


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
        return TASKS[self.new.task].turns_scores(self.old, self.new, self.class_map)

    def convert(self, stored: Predicted) -> Converted:
        as_sent = stored.take(self.rows) if len(self.rows) < self.old.rows else stored
        task = TASKS[self.new.task]
        predicted = task.carry(as_sent, self.old, self.new, self.class_map)
        is_whole = all(task.suits(predicted, takes) for takes in self.new.takes())
        is_empty = predicted.values is None and predicted.scores is None
        digest = datasets.Predictions(self.new, stored if is_empty else predicted, []).digest
        is_reusable = is_whole and not self.swaps_classes and is_one_to_one(self.class_map)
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
        auc = find_metric("roc_auc", self.new.task)
        found = None if metrics.unsupported(auc, truth) else metrics.score([auc], truth, turned)
        if found is None or (estimate := found.estimates.get(auc.name)) is None:
            return are_classes
        return estimate.low > 0.5 or (are_classes and estimate.high >= 0.5)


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
