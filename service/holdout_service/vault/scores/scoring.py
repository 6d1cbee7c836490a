"""From predictions and labels to a look that is ready to be stored. It holds no connection."""

from dataclasses import asdict, dataclass

import numpy as np

from holdout_service import metrics
from holdout_service.frames import Answers
from holdout_service.messages import Note
from holdout_service.metrics import Better, Metric, Predicted, Task
from holdout_service.metrics.tokenizers import require_tokenizer
from holdout_service.store.schema import Look, TestSet
from holdout_service.store.schema.base import Json
from holdout_service.vault.scores.release import FAILED, rounded_scores


@dataclass(frozen=True, repr=False)
class Scored:
    look: Look  # without its entrant, number and release
    # Of the first metric and unrounded: the ladder decides by these, and they are not kept.
    merit: float
    standard_error: float


def pinned_metrics(test_set: TestSet) -> list[Metric]:
    task = Task(test_set.layout["task"])
    if "bleu" in test_set.layout["metrics"]:
        require_tokenizer(test_set.layout.get("tokenizer"))
    return [metrics.find_metric(it["name"], task, it["version"]) for it in test_set.metrics]


def rows_of(answers: Answers, *, private: bool) -> metrics.Ints | None:
    """The public or the private rows. None where the set has no such division."""
    return None if answers.private is None else np.flatnonzero(answers.private == private)


def score(test_set: TestSet, answers: Answers, predicted: Predicted) -> Scored:
    chosen = pinned_metrics(test_set)
    first, sign = chosen[0].name, 1 if test_set.metrics[0]["better"] == Better.HIGHER else -1
    look = Look(test_set_id=test_set.id)
    truth, slices, private_notes = answers.truth, answers.slices, []

    def merit(scored: metrics.Scored, value: float) -> float:
        return FAILED if first in scored.failed else sign * value

    if (private := rows_of(answers, private=True)) is not None:
        hidden = metrics.score(chosen, truth.take(private), predicted.take(private))
        look.private_scores = rounded_scores(hidden.estimates, chosen, test_set.digits)
        look.private_merit = merit(hidden, look.private_scores[first]["value"])
        private_notes = [_failed_in_private(name) for name in sorted(hidden.failed)]
    if (public := rows_of(answers, private=False)) is not None:
        truth, predicted = truth.take(public), predicted.take(public)
        slices = {name: column[public] for name, column in slices.items()}

    scored = metrics.score(chosen, truth, predicted)
    look.scores = rounded_scores(scored.estimates, chosen, test_set.digits)
    look.merit = merit(scored, look.scores[first]["value"])
    look.score_notes = [asdict(note) for note in (*scored.notes, *private_notes)]

    def score_rows(rows: metrics.Ints) -> Json:
        estimates = metrics.score_slice(chosen, truth, predicted, rows)
        digits = test_set.digits and min(test_set.digits, metrics.default_digits(len(rows)))
        return rounded_scores(estimates, chosen, digits)

    look.slices = {
        name: {value: score_rows(rows) for value, rows in metrics.slice_rows(column).items()}
        for name, column in slices.items()
    } or None
    estimate = scored.estimates[first]
    return Scored(look, merit(scored, estimate.value), estimate.se)


def _failed_in_private(metric: str) -> Note:
    """Its code is not `metric_failed`, so it waits for the reveal."""
    return Note(
        "private_metric_failed",
        f"On the private rows, {metric} could not be computed and counts as 0. "
        "Tell the vault's operator.",
    )
