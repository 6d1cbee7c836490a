"""Examining, once, a set that was sealed before the vault asked questions or mended a metric.

That happens when a custodian or a reviewer first opens the set. So no start waits for it, and
nothing that a submitter can time depends on it.
"""

import logging
from collections.abc import Iterator
from dataclasses import asdict, replace

from sqlalchemy import select

from holdout.protocol.actions import Action, Outcome
from holdout.protocol.options import Option
from holdout.protocol.wording import POOL, counted, listing
from holdout_service import metrics
from holdout_service.accounts.callers import Caller
from holdout_service.messages import Note, Refusal
from holdout_service.metrics.resolution import is_loss
from holdout_service.store.schema import Look, Opens, Submission, TestSet
from holdout_service.tasks import TASKS
from holdout_service.vault.core.access import Access, peek, write
from holdout_service.vault.core.contents import stored_predictions
from holdout_service.vault.core.faults import LASTING
from holdout_service.vault.core.scoring import pinned_metrics, rows_of
from holdout_service.vault.sealing.amending.revising import revise
from holdout_service.vault.sealing.amending.stored import Stored
from holdout_service.vault.sealing.questions import Questions
from holdout_service.vault.sealing.settings import RuleChanges

logger = logging.getLogger(__name__)

_NOT_EXAMINED = Note(
    "not_examined",
    "It was sealed by an earlier version, and today's checks at sealing could not run on it. "
    "Tell the vault's operator.",
)


def awaits_examination(access: Access) -> bool:
    test_set = access.test_set
    if not (access.oversees and test_set.faults is None):
        return False
    try:
        pinned = pinned_metrics(test_set)
    except Refusal:
        return False  # until the operator has installed its plug-in
    return test_set.decisions is None or any(metric.misreads for metric in pinned)


def examine(caller: Caller, name: str) -> None:
    """Store and log the set's faults, if that is due. The request still owes its own entry."""
    caller = replace(caller)
    with peek(caller, name, caller.action) as access:
        if not awaits_examination(access):
            return
        stored = Stored.of(access)
        looks = _looks(access)
    faults = [asdict(fault) for fault in _faults(caller, stored, looks)]
    with write(caller, name, caller.action) as locked:
        outcome = Outcome.OK if locked.test_set.faults is None else Outcome.REPLAYED
        if outcome is Outcome.OK:
            locked.test_set.faults = faults
        body = {"faults": locked.test_set.faults}
        locked.log(
            body, action=Action.WARN, outcome=outcome, opens=Opens.IN_CONFIDENCE, entrant=None
        )


def _looks(access: Access) -> dict[Look, bool]:
    """Return each look, and whether a submitter was shown its score."""
    query = select(Submission).join(Look).where(Look.test_set_id == access.test_set.id)
    looks: dict[Look, bool] = {}
    for submission in access.session.scalars(query):
        look = submission.look
        is_told = look.is_shown and not (look.is_held or submission.by_custodian)
        looks[look] = looks.get(look, False) or is_told
    return looks


def _faults(caller: Caller, stored: Stored, looks: dict[Look, bool]) -> list[Note]:
    questions, test_set = Questions(), stored.test_set
    if test_set.decisions is not None:
        return list(_outdated_metrics(stored))
    of_predictions = _prediction_faults(caller, stored, list(looks))
    try:
        revise(stored, RuleChanges(), questions)
        return [
            *(Note(asked.code, asked.message, asked.options) for asked in questions.problems),
            *_outdated_metrics(stored),
            *of_predictions,
            *(note for note in questions.notes if note.code in LASTING),
            *_shown_seed(test_set),
            *_told_by_scores(stored, looks),
        ]
    except Exception as error:
        # The set must stay readable. The error's own text may quote a label.
        logger.error("The test set %s was not examined: %s.", test_set.id, type(error).__name__)
        return [_NOT_EXAMINED]


def _rescoring(test_set: TestSet) -> Option:
    return Option("metrics", ",".join(test_set.layout["metrics"]), "to score by today's versions")


def _outdated_metrics(stored: Stored) -> Iterator[Note]:
    truth = stored.labels.answers.truth
    pinned = pinned_metrics(stored.test_set)
    if names := [metric.name for metric in pinned if metric.misreads and metric.misreads(truth)]:
        message = f"Its version of {listing(names)} misreads labels of this kind."
        yield Note("outdated_metric", message, (_rescoring(stored.test_set),))


def _prediction_faults(caller: Caller, stored: Stored, looks: list[Look]) -> list[Note]:
    """Return the faults that show only in the stored predictions."""
    test_set, layout = stored.test_set, stored.labels.layout
    predictions = (stored_predictions(caller, test_set, look) for look in looks)
    return [
        replace(note, options=(_rescoring(test_set),)) if note.code == "outdated_metric" else note
        for note in TASKS[layout.task].prediction_faults(layout, predictions)
    ]


def _shown_seed(test_set: TestSet) -> Iterator[Note]:
    rule = (test_set.split or {}).get("rule", {})
    is_repeatable = not (test_set.is_competition or rule.get("test_came_cut"))
    if rule.get("method") == "stratified" and is_repeatable:
        yield Note(
            "seed_shown",
            "Submitters are shown the seed of its stratified split. Whoever repeats the draw can "
            "deduce a few test labels in a hundred.",
        )


def _told_by_scores(stored: Stored, looks: dict[Look, bool]) -> Iterator[Note]:
    """Yield what stored scores tell: they keep the rounding and slices of their day."""
    test_set, answers = stored.test_set, stored.labels.answers
    losses = [metric.name for metric in pinned_metrics(test_set) if is_loss(metric)]
    fine = [
        look
        for look, is_told in looks.items()
        if is_told and any("step" not in look.scores.get(name, {"step"}) for name in losses)
    ]
    if fine and test_set.digits:
        yield Note(
            "losses_told_labels",
            f"Submitters were shown {listing(losses)} to fixed digits, in "
            f"{counted(len(fine), 'look')}. A crafted file reads several labels from each such "
            "look, which matters if you do not trust them.",
        )

    failed = [look for look in looks if _scored_a_failure(look, test_set)]
    if failed:
        message = f"A metric failed in {counted(len(failed), 'look')}, and was scored as 0."
        yield Note("failure_scored", message, (_rescoring(test_set),))

    if len(answers.slices) > 1 and looks:
        public = rows_of(answers, private=False)
        answers = answers if public is None else answers.take(public)
        safe = metrics.slice_rows(answers.slices, answers.truth.weights)
        stored_slices = (pair for look in looks for pair in (look.slices or {}).items())
        if any(
            not values.keys() - {POOL} <= safe[column].keys() for column, values in stored_slices
        ):
            yield Note(
                "slices_told_labels",
                "The stored scores of its slices can be added and subtracted down to a few rows, "
                "and tell their labels to whoever reads them.",
            )


def _scored_a_failure(look: Look, test_set: TestSet) -> bool:
    """Today a metric that fails is missing from the scores."""
    has_failed = any(note["code"] == "metric_failed" for note in look.score_notes)
    return has_failed and len(look.scores) == len(test_set.metrics)
