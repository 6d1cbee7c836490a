"""A runner's report of a step: the job goes on, fails, or gets its score."""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Annotated

from pydantic import BaseModel, Field, StringConstraints

from holdout.protocol.actions import Action, Outcome
from holdout.protocol.codes import Code
from holdout.protocol.jobs import JobState, Step
from holdout_service import datasets, work
from holdout_service.accounts.callers import Caller
from holdout_service.messages import FileRefused, Refusal
from holdout_service.models import Request
from holdout_service.store.schema import Job, Opens, TestSet
from holdout_service.tasks import TASKS
from holdout_service.vault.core.access import Access, Locked, peek, write
from holdout_service.vault.core.budget import reserve
from holdout_service.vault.core.contents import Contents
from holdout_service.vault.core.jobs import Ran
from holdout_service.vault.jobs.leases import (
    last_leased,
    log_tail,
    renew,
    require_current,
    require_held,
)
from holdout_service.vault.jobs.records import (
    DevScores,
    Ending,
    Failure,
    Secrets,
    StepLog,
    end_unscored,
    guards_test_step,
    spec_of,
    steps_of,
)
from holdout_service.vault.submissions import submit
from holdout_service.vault.submissions.check import dev_scores
from holdout_service.vault.submissions.submit import Candidate, FileOptions

_TICK_SECONDS = 0.5
_LONGEST_MESSAGE = 2000


class RunnerFailure(Request):
    cause: Annotated[str, StringConstraints(pattern="^[a-z_]{1,40}$")]
    message: str = Field(description="For the submitter: what happened, and what to do.")


class StepReport(Request):
    log: str = ""
    exit_status: int | None = Field(default=None, ge=-(2**31), lt=2**32)
    seconds: float | None = Field(default=None, ge=0)
    failure: RunnerFailure | None = None


class Progress(BaseModel):
    next: Step | None = Field(description="Null if the job has ended.")
    state: JobState


_Decision = Callable[[Locked, Job], None]


@dataclass(frozen=True)
class _Reported:
    caller: Caller
    test_set: TestSet
    lease_id: str
    log: StepLog

    def settle(self, decide: _Decision) -> Progress:
        """Keep the step's log and `decide`, unless the report is late or repeated."""
        step = self.log.step
        if step is Step.TEST and self.test_set.hidden_inputs:
            # A bundle chooses when it ends, and the log and anyone who waits show the moment.
            time.sleep(-time.time() % _TICK_SECONDS)
        with write(self.caller, self.test_set.name, Action.END_STEP) as access:
            job = last_leased(access, self.lease_id)
            if _is_repeat(access, job, step):
                access.log({"job": job.name, "step": step}, outcome=Outcome.REPLAYED)
            else:
                Secrets.of(access, job).keep_log(self.log)
                decide(replace(access, entrant=job.entrant), job)
            return Progress(next=None if job.state.has_ended else job.step, state=job.state)

    def fail(self, failure: Failure) -> Progress:
        with work.serving(None):  # even if the request was refused its memory
            return self.settle(lambda access, job: end_unscored(access, job, failure))


def end_step(
    caller: Caller, name: str, lease_id: str, step: Step, report: StepReport, files: Iterable[bytes]
) -> Progress:
    """Take a step's log and its output `files`. Sending them again changes nothing."""
    log = StepLog(
        step=step, log=log_tail(report.log), exit_status=report.exit_status, seconds=report.seconds
    )
    # 1. Does the caller hold the job? That is checked again under the lock.
    with peek(caller, name, Action.END_STEP) as access:
        job, test_set = last_leased(access, lease_id), access.test_set
        predicts = step in (Step.REHEARSAL, Step.TEST)
        has_output = not _is_repeat(access, job, step) and predicts and report.failure is None
        contents = Contents.of(access)
        if has_output:
            ids, answers = _rows(contents, job, step)
    reported = _Reported(caller, test_set, lease_id, log)
    if report.failure:
        message = log_tail(report.failure.message[:_LONGEST_MESSAGE])
        return reported.fail(Failure(cause=report.failure.cause, message=message))
    if not has_output:
        return reported.settle(_advance)

    # 2. Read the output as a sent file is read. A refusal would be logged for all to see.
    options = FileOptions.model_validate(job.file_options)
    if answers is None and "dev" not in test_set.tables:
        words = (*options.read_as, *TASKS[contents.layout.task].words_for_examples)
        options = options.model_copy(update={"read_as": words})
    try:
        predictions = datasets.read_predictions(
            files,
            contents.layout.model_copy(update={"rows": len(ids)}),
            ids,
            caller.runtime.limits,
            threshold=job.threshold,
            column=options.column,
            dialect=options.dialect(),
        )
    except Refusal as refusal:
        if refusal.code not in (Code.INVALID_FILE, Code.TOO_LARGE):
            raise
        return reported.fail(_bad_output(refusal))
    log.notes = [*predictions.notes, *predictions.warnings]

    # 3. Score it, unless it was only a rehearsal.
    if answers is None:
        return reported.settle(_advance)
    if job.on_dev:
        scores, notes = dev_scores(test_set, answers, predictions.predicted)
        dev = DevScores(rows=len(ids), scores=scores, notes=[*log.notes, *notes])
        return reported.settle(lambda access, job: _keep_dev_scores(access, job, dev))
    with submit.scoring(access, contents, answers, predictions, options) as candidate:
        return reported.settle(lambda access, job: _keep_score(access, job, candidate))


def _is_repeat(access: Access, job: Job, step: Step) -> bool:
    """Return whether this step has been reported. Refuse if it has not, and is not due."""
    steps, is_over = steps_of(access.test_set, job), job.state in (JobState.SCORED, JobState.FAILED)
    if not is_over:
        require_held(job, access.now)
    assert job.step
    if step in steps[: steps.index(job.step) + is_over]:
        return True
    require_current(job, step)
    return False


def _rows(
    contents: Contents, job: Job, step: Step
) -> tuple[datasets.RowIds, datasets.Answers | None]:
    """Return the ids that the output must have, and the labels if it is to be scored."""
    if step is Step.TEST:
        return contents.ids(), contents.answers()
    return contents.dev() if job.on_dev else (contents.example_ids(), None)


def _bad_output(refusal: Refusal) -> Failure:
    return Failure(
        cause="bad_output",
        message="Its output was refused. It must have a prediction for each row of the inputs "
        f"that it was given. {refusal.message}",
        problems=list(refusal.problems) if isinstance(refusal, FileRefused) else [],
    )


def _advance(access: Locked, job: Job) -> None:
    assert job.step
    steps = steps_of(access.test_set, job)
    access.log({"job": job.name, "step": job.step})
    job.step = steps[steps.index(job.step) + 1]
    job.saw_test_rows |= job.step is Step.TEST and guards_test_step(access.test_set)
    renew(access, job)


def _keep_dev_scores(access: Locked, job: Job, dev: DevScores) -> None:
    job.state, job.ended_at, job.upload_id = JobState.SCORED, access.now, None
    Secrets.of(access, job).keep_ending(Ending(dev=dev))
    body = {"scores": dev.scores, "job": job.name}
    access.log(body, action=Action.CHECK_DEV, opens=Opens.IN_CONFIDENCE)


def _keep_score(access: Locked, job: Job, candidate: Candidate) -> None:
    """The job was admitted when it was queued, so no deadline or budget refuses it now."""
    assert job.environment_digest
    job.state, job.ended_at, job.holds_look = JobState.SCORED, access.now, False
    reserve(access, -1)
    ran = Ran(
        runner=access.caller.name,
        bundle=job.bundle["digest"],
        environment=job.environment_digest,
        fitted=job.bundle["fit"] is not None,
    )
    origin = submit.Origin(job.queued_by, job.queued_at, job.by_custodian, ran)
    # Notes on the output may quote it. A leak that was found meanwhile marks the score.
    reason = candidate.accept_leak or "Its job had been queued before the leak was found."
    submit.record(
        access, spec_of(access, job), replace(candidate, notes=[], accept_leak=reason), origin
    )
