"""Scoring predictions, recognising them when they come again, and logging their score."""

from collections.abc import Container
from dataclasses import asdict, dataclass
from functools import partial

import numpy as np

from holdout.protocol.actions import Action, Outcome
from holdout_service import metrics
from holdout_service.accounts.callers import Batch, Body
from holdout_service.datasets import Answers, Layout
from holdout_service.messages import Note
from holdout_service.metrics import METHOD, Better, Estimate, Metric, Predicted
from holdout_service.metrics.intervals import Z_95
from holdout_service.metrics.slices import slice_sizes
from holdout_service.store.keys import fingerprint
from holdout_service.store.schema import Look, Opens, Spec, Submission, TestSet
from holdout_service.store.schema.base import Json
from holdout_service.tasks import TASKS, find_metric
from holdout_service.vault.core.access import Access, Locked
from holdout_service.vault.core.contents import Fingerprints
from holdout_service.vault.core.release import FAILED


@dataclass(frozen=True, repr=False)
class Scored:
    look: Look  # without its entrant, number and release
    # Of the first metric. The ladder decides by these, and they are not kept.
    signed_score: float
    standard_error: float


def pinned_metrics(test_set: TestSet) -> list[Metric]:
    layout = Layout.model_validate(test_set.layout)
    TASKS[layout.task].require_installed(layout)
    return [find_metric(pin["name"], layout.task, pin["version"]) for pin in test_set.metrics]


def rows_of(answers: Answers, *, private: bool) -> metrics.Ints | None:
    """Return the indices of the public or the private rows, or None if all rows are public."""
    return None if answers.private is None else np.flatnonzero(answers.private == private)


def score(test_set: TestSet, answers: Answers, predicted: Predicted) -> Scored:
    """Return a look that is ready to be stored. It needs no database connection."""
    chosen, task = pinned_metrics(test_set), TASKS[answers.truth.task.name]
    usable = [metric for metric in chosen if task.suits(predicted, metric.takes)]
    first, sign = chosen[0].name, 1 if test_set.metrics[0]["better"] == Better.HIGHER else -1
    look = Look(test_set_id=test_set.id)
    truth, slices, private_notes = answers.truth, answers.slices, []

    def rounded(estimates: dict[str, Estimate], slice_size: int = 0) -> Json:
        """Round for storage, so that nothing finer exists to leak later."""
        digits = test_set.digits
        if digits and slice_size:
            digits = min(digits, metrics.default_digits(slice_size))
        scores = metrics.released(estimates, chosen, truth, digits, of_slice=slice_size > 0)
        return {name: score.stored() for name, score in scores.items()}

    def signed_score(scores: Json) -> float:
        return float(sign * scores[first]["value"]) if first in scores else FAILED

    if (private := rows_of(answers, private=True)) is not None:
        hidden = metrics.score(usable, truth.take(private), predicted.take(private))
        look.private_scores = rounded(hidden.estimates)
        look.private_signed_score = signed_score(look.private_scores)
        private_notes = [
            _failed_in_private(metric.name)
            for metric in usable
            if metric.name not in hidden.estimates
        ]
    if (public := rows_of(answers, private=False)) is not None:
        truth, predicted = truth.take(public), predicted.take(public)
        slices = {name: column[public] for name, column in slices.items()}

    scored = metrics.score(usable, truth, predicted)
    look.scores = rounded(scored.estimates)
    look.signed_score = signed_score(look.scores)
    look.score_notes = [asdict(note) for note in (*scored.notes, *private_notes)]
    look.slices = {
        name: {
            value: rounded(metrics.score_slice(usable, truth, predicted, rows), len(rows))
            for value, rows in parts.items()
        }
        for name, parts in metrics.slice_rows(slices, truth.weights).items()
    } or None
    look.slice_rows = {
        name: slice_sizes(answers.slices[name], parts)
        for name, parts in (look.slices or {}).items()
    } or None

    if first not in look.scores:
        return Scored(look, FAILED, 0.0)
    if "step" in (shown := look.scores[first]):
        # The ladder's verdict on the exact numbers would be one more digit of them.
        margin = min(shown["value"] - shown["low"], shown["high"] - shown["value"])
        return Scored(look, look.signed_score, margin / Z_95)
    return Scored(look, sign * scored.estimates[first].value, scored.estimates[first].se)


def failed(test_set: TestSet, scores: Container[str]) -> list[str]:
    """Return the set's metrics that have no value among these scores."""
    return [metric["name"] for metric in test_set.metrics if metric["name"] not in scores]


def _failed_in_private(metric: str) -> Note:
    """Return a note that waits for the reveal, as its code is not `metric_failed`."""
    return Note(
        "private_metric_failed",
        f"On the private rows, {metric} could not be computed, so it has no value. "
        "Tell the vault's operator.",
    )


def file_fingerprint(access: Access, digest: bytes) -> bytes:
    return fingerprint(access.caller.runtime.fingerprint_key, access.test_set.id, digest)


def look_fingerprint(access: Access, of_file: bytes, spec: Spec) -> bytes:
    """Return a fingerprint that differs by entrant, so the log cannot show rivals' equal files."""
    key = access.caller.runtime.fingerprint_key
    return fingerprint(key, of_file, spec.entrant, repr(spec.threshold))


def log_score(
    access: Locked, submission: Submission, outcome: Outcome, stored: Fingerprints | None
) -> int:
    """Log a submission's scores, and return the entry's index."""
    index = access.tx.head.size
    action = Action.SCORE_JOB if submission.ran else Action.SUBMIT
    with access.tx.batch() as batch:
        add_score_entries(batch, access.test_set, submission, outcome, stored, action)
    return index


def add_score_entries(
    batch: Batch,
    test_set: TestSet,
    submission: Submission,
    outcome: Outcome,
    stored: Fingerprints | None,
    action: Action,
    beside: Body | None = None,
) -> None:
    """`stored` has the fingerprints of its predictions, unless those were known already."""
    spec, look = submission.spec, submission.look

    def score_fields(kind: str, scores: Body) -> Body:
        missing = failed(test_set, scores)
        return {
            kind: scores,
            **({"failed": missing} if missing else {}),
            # Known predictions repeat a score that an earlier method may have made.
            **({"method": METHOD} if outcome is Outcome.OK else {}),
        }

    body = {
        **score_fields("scores", look.scores),
        "predictions_fingerprint": look.fingerprint.hex(),
        "by_custodian": submission.by_custodian,
        **({"fingerprints": stored} if stored else {}),
        **({"leak": submission.leak} if submission.leak else {}),
        **({"ran": submission.ran} if submission.ran else {}),
        **(beside or {}),
    }
    log = partial(batch.log, entrant=spec.entrant, spec=spec.hash, look=look.number)
    log(body, action=action, outcome=outcome, opens=Opens.WITH_SCORE)
    if look.private_scores is not None:
        private = score_fields("private_scores", look.private_scores)
        log(private, action=Action.SCORE_PRIVATE, opens=Opens.AT_REVEAL)
