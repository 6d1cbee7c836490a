"""Checking a prediction file for free, and scoring it on the dev rows."""

from collections.abc import Sequence
from typing import Literal

from pydantic import BaseModel, Field

from holdout.protocol.actions import Action
from holdout_service import datasets, metrics
from holdout_service.accounts.callers import Caller
from holdout_service.messages import Note
from holdout_service.metrics import Predicted, Score
from holdout_service.models import ShortText, is_none
from holdout_service.store.schema import Opens, TestSet
from holdout_service.vault.core.access import peek
from holdout_service.vault.core.budget import dev_checks
from holdout_service.vault.core.contents import Contents
from holdout_service.vault.core.preconditions import require_part, require_served
from holdout_service.vault.core.release import Scores
from holdout_service.vault.core.scoring import pinned_metrics
from holdout_service.vault.core.specs import find_spec
from holdout_service.vault.submissions.leaked_scores import admit_dev_leak
from holdout_service.vault.submissions.submit import FileOptions

_OF_EXAMPLES = Note(
    "examples_checked", "The test inputs are hidden, so the file was checked against the examples."
)


class CheckOptions(FileOptions):
    on: Literal["test", "dev"] = Field(default="test", description="Only dev rows are scored.")
    spec: ShortText | None = Field(default=None, description="The spec whose threshold applies.")
    threshold: float | None = Field(default=None, description="In place of a spec's.")


class Check(BaseModel):
    test_set: str
    on: Literal["test", "dev"]
    rows: int
    notes: list[Note]
    scores: Scores | None = Field(default=None, exclude_if=is_none, description="On dev rows.")
    dev_checks: int | None = Field(default=None, exclude_if=is_none, description="With this one.")


def check(caller: Caller, name: str, files: Sequence[bytes], options: CheckOptions) -> Check:
    on_dev = options.on == "dev"
    with peek(caller, name, Action.CHECK_DEV if on_dev else Action.CHECK) as access:
        require_served(access)
        spec = find_spec(access, options.spec, access.own_entrant) if options.spec else None
        caller.spec = spec.hash if spec else None
        contents = Contents.of(access)
        if on_dev:
            require_part(access, "dev")
            ids, answers = contents.dev()
            leak = admit_dev_leak(spec, len(ids), options.accept_leak)
            earlier_checks = dev_checks(access) or 0
        elif access.test_set.hidden_inputs:  # Which ids are unknown would tell which are not.
            ids = contents.example_ids()
        else:
            ids = contents.ids()

    frozen_threshold = spec.threshold if spec else None
    predictions = datasets.read_predictions(
        files,
        contents.layout.model_copy(update={"rows": len(ids)}),
        ids,
        caller.runtime.limits,
        column=options.column,
        dialect=options.dialect(),
        threshold=frozen_threshold if options.threshold is None else options.threshold,
    )
    notes = [*predictions.notes, *predictions.warnings]
    checked = Check(test_set=name, on=options.on, rows=len(ids), notes=notes)
    if not on_dev:
        if access.test_set.hidden_inputs:
            checked.notes.insert(0, _OF_EXAMPLES)
        caller.log()
        return checked
    checked.scores, score_notes = dev_scores(access.test_set, answers, predictions.predicted)
    checked.notes += score_notes
    checked.dev_checks = earlier_checks + 1
    body: dict[str, object] = {"scores": checked.scores}
    if leak:
        message = f"{leak['rows']:,} of {leak['of']:,} dev rows leaked into its training data."
        checked.notes.insert(0, Note("leak", message))
    if leak or options.accept_leak:
        body["leak"] = (leak or {}) | {"reason": options.accept_leak}
    caller.log(body, opens=Opens.IN_CONFIDENCE)
    return checked


def dev_scores(
    test_set: TestSet, answers: datasets.Answers, predicted: Predicted
) -> tuple[dict[str, Score], list[Note]]:
    """Score the dev rows. Their labels are public, so nothing is withheld or made coarse."""
    truth = answers.truth
    supported = [
        metric for metric in pinned_metrics(test_set) if not metrics.unsupported(metric, truth)
    ]
    scored = metrics.score(supported, truth, predicted)
    return {
        metric.name: metrics.rounded(scored.estimates[metric.name], metric, test_set.digits)
        for metric in supported
        if metric.name in scored.estimates
    }, scored.notes
