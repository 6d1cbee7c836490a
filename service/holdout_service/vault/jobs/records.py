"""A job's row: its steps, what is kept encrypted with it, and how it ends without a score."""

from dataclasses import dataclass
from datetime import datetime

from pydantic import BaseModel, Field
from sqlalchemy import ColumnElement, select

from holdout.protocol.actions import Action
from holdout.protocol.codes import Code
from holdout.protocol.jobs import FREE_FAILURES, JobState, Step
from holdout.protocol.options import run
from holdout_service.messages import Note, Problem, Refusal
from holdout_service.store.cipher import Cipher
from holdout_service.store.schema import Entrant, Job, Spec, TestSet
from holdout_service.vault.core.access import Access, Locked
from holdout_service.vault.core.hidden import has_examples
from holdout_service.vault.core.release import Scores


class Failure(BaseModel):
    cause: str
    message: str
    problems: list[Problem] = Field(default=[], description="Of its output.")


class DevScores(BaseModel):
    rows: int
    scores: Scores
    notes: list[Note]


class Ending(BaseModel):
    failure: Failure | None = None
    dev: DevScores | None = None


class StepLog(BaseModel):
    step: Step
    log: str = Field(description="What the command printed.")
    exit_status: int | None = None
    seconds: float | None = None
    notes: list[Note] = Field(default=[], description="On its output.")


class _Logs(BaseModel):
    steps: list[StepLog]


@dataclass(frozen=True)
class Secrets:
    """A job's ending and logs. What comes from its `test` step is for custodians alone."""

    job: Job
    cipher: Cipher

    @classmethod
    def of(cls, access: Access, job: Job) -> "Secrets":
        return cls(job, Cipher(access.caller.runtime.keyring.get(access.session, job.test_set_id)))

    def ending(self) -> Ending:
        stored = self.job.decrypted(self.cipher, "outcome")
        return Ending.model_validate_json(stored) if stored else Ending()

    def logs(self) -> list[StepLog]:
        stored = self.job.decrypted(self.cipher, "logs")
        return _Logs.model_validate_json(stored).steps if stored else []

    def keep_ending(self, ending: Ending) -> None:
        self.job.encrypt(self.cipher, "outcome", ending.model_dump_json())

    def keep_log(self, log: StepLog) -> None:
        earlier = [kept for kept in self.logs() if kept.step is not log.step]
        self.job.encrypt(self.cipher, "logs", _Logs(steps=[*earlier, log]).model_dump_json())


def steps_of(test_set: TestSet, job: Job) -> list[Step]:
    is_needed = {
        Step.FIT: job.bundle["fit"] is not None,
        Step.REHEARSAL: has_examples(test_set),
        Step.TEST: not job.on_dev,
    }
    return [step for step in Step if is_needed.get(step, True)]


def guards_test_step(test_set: TestSet) -> bool:
    """Return whether failures on the test rows are counted, and their reasons withheld.

    Without rows to rehearse on, the first try of a bundle is on those. They are not hidden then,
    so its failure tells only what a download and a free check would.
    """
    return test_set.hidden_inputs or has_examples(test_set)


def awaits_runner(now: datetime) -> ColumnElement[bool]:
    """Return the condition for jobs that are queued, or whose lease has run out."""
    is_lapsed = (Job.state == JobState.RUNNING) & (Job.lease_ends_at <= now)
    return (Job.state == JobState.QUEUED) | is_lapsed


def state_at(job: Job, now: datetime) -> JobState:
    is_lapsed = job.state is JobState.RUNNING and job.lease_ends_at and job.lease_ends_at <= now
    return JobState.QUEUED if is_lapsed else job.state


def visible_jobs(access: Access) -> ColumnElement[bool]:
    of_set = Job.test_set_id == access.test_set.id
    return of_set if access.oversees else of_set & (Job.entrant == access.entrant)


def find_job(access: Access, reference: str) -> Job:
    query = select(Job).where(visible_jobs(access), Job.name == reference.lower())
    if job := access.session.scalar(query):
        return job
    name = access.test_set.name
    message = f"You have no job {reference} on {name}."
    raise Refusal(Code.NOT_FOUND, message, options=[run("jobs", name, "to see its jobs")])


def spec_of(access: Access, job: Job) -> Spec:
    own = select(Spec).filter_by(test_set_id=job.test_set_id, entrant=job.entrant, hash=job.spec)
    return access.session.scalars(own).one()


def end_unscored(
    access: Locked, job: Job, failure: Failure | None, *, is_excused: bool = False
) -> None:
    """End a job with its failure or, without one, as cancelled.

    How a job ends is up to its bundle, and so tells of any test row that it saw. That is why such
    ends are counted, unless a custodian `is_excused` it by cancelling.
    """
    job.state = JobState.FAILED if failure else JobState.CANCELLED
    job.ended_at, job.upload_id = access.now, None
    Secrets.of(access, job).keep_ending(Ending(failure=failure))
    about = {"job": job.name}
    if job.on_dev:
        body = about | {"state": job.state}
        access.log(body, action=Action.END_DEV_JOB, entrant=job.entrant, spec=job.spec)
        return

    entrant = access.session.get_one(Entrant, (job.test_set_id, job.entrant))
    if spec_of(access, job).plan_id is None:
        entrant.reserved_looks -= 1
    job.saw_test_rows = is_counted = job.saw_test_rows and not is_excused
    entrant.failed_jobs += is_counted
    job.holds_look = is_counted and entrant.failed_jobs > FREE_FAILURES
    access.log(
        {**about, "on_test_rows": is_counted},
        action=Action.FAIL_JOB if failure else Action.CANCEL_JOB,
        entrant=job.entrant,
        spec=job.spec,
    )
