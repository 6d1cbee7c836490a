"""Jobs as submitters, reviewers and custodians may see them."""

from collections.abc import Sequence
from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field
from sqlalchemy import exists, func, select

from holdout.protocol.actions import Action, Role
from holdout.protocol.codes import Code
from holdout.protocol.jobs import DEFAULT_ENVIRONMENT, FREE_FAILURES, Bundle, JobState, Step
from holdout_service.accounts.callers import Caller
from holdout_service.accounts.names import canonical_name
from holdout_service.messages import Note, Refusal
from holdout_service.models import Page, Paging, ShortText
from holdout_service.runtime import Runtime
from holdout_service.store.schema import Account, Grant, Job, Spec, Submission, Token, Upload
from holdout_service.vault.core.access import Access, peek, read
from holdout_service.vault.core.jobs import UNDER_WAY
from holdout_service.vault.core.results import Result, results_of
from holdout_service.vault.core.uploads import FILES, Download, StoredFile, open_files
from holdout_service.vault.jobs.records import (
    DevScores,
    Failure,
    Secrets,
    StepLog,
    awaits_runner,
    find_job,
    guards_test_step,
    state_at,
    steps_of,
    visible_jobs,
)

_WITHHELD = Failure(
    cause="withheld",
    message="It failed on the test rows. Only a custodian can see why, since the reason could "
    "quote them. Look for what the rehearsal lacks, such as more rows, a missing value or a new "
    f"category. After {FREE_FAILURES} such failures, each costs a look.",
)
_INHERITED = Failure(
    cause="inherited", message="It failed on an earlier version of this set, which has the reason."
)


class JobFailure(Failure):
    on_test_rows: bool = Field(description="Whether it counts towards the free failures.")
    cost_look: bool


class JobInfo(BaseModel):
    test_set: str
    id: str
    on: Literal["test", "dev"]
    state: JobState
    step: Step | None = Field(description="Where it is, or where it ended.")
    steps: list[Step]
    progress: str = Field(description="It changes with `state` and `step`.")
    ahead: int | None = Field(description="While it is queued: the set's older jobs that wait too.")
    spec: str
    name: str | None
    entrant: str
    bundle: Bundle
    runs_in: str = Field(description="The environment's name.")
    queued_by: str
    queued_at: datetime
    replayed: bool = False
    failure: JobFailure | None = Field(description="Also of a cancel that counts as one.")
    result: Result | None = Field(description="Of a scored job on the test rows.")
    dev: DevScores | None = Field(description="Of a scored job on the dev rows.")
    notes: list[Note]
    runner: str | None = Field(description="For custodians, as are the three that follow.")
    attempts: int | None
    started_at: datetime | None
    ended_at: datetime | None


def job_infos(access: Access, jobs: Sequence[Job]) -> list[JobInfo]:
    results = _results(access, jobs)
    is_custodian = Role.CUSTODIAN in access.roles
    waiting = []
    if any(state_at(job, access.now) is JobState.QUEUED for job in jobs):
        of_set = select(Job.id).where(Job.test_set_id == access.test_set.id)
        waiting = sorted(access.session.scalars(of_set.where(awaits_runner(access.now))))
    places = {job_id: place for place, job_id in enumerate(waiting)}

    def describe(job: Job) -> JobInfo:
        state, ending = state_at(job, access.now), Secrets.of(access, job).ending()
        is_queued = state is JobState.QUEUED
        return JobInfo(
            test_set=access.test_set.name,
            id=job.name,
            on="dev" if job.on_dev else "test",
            state=state,
            step=None if is_queued else job.step,
            steps=steps_of(access.test_set, job),
            progress=_progress(job, access.now),
            ahead=places.get(job.id, 0) if is_queued else None,
            spec=job.spec,
            name=job.spec_name,
            entrant=job.entrant,
            bundle=Bundle(**job.bundle),
            runs_in=job.environment,
            queued_by=job.queued_by,
            queued_at=job.queued_at,
            failure=_failure(access, job, ending.failure),
            result=results.get((job.entrant, job.spec)) if _has_result(job) else None,
            dev=ending.dev,
            notes=access.once(_why_it_may_wait, job.environment) if is_queued else [],
            runner=job.runner if is_custodian else None,
            attempts=job.attempts if is_custodian else None,
            started_at=job.leased_at if is_custodian else None,
            ended_at=job.ended_at if is_custodian else None,
        )

    return [describe(job) for job in jobs]


def job_info(access: Access, job: Job) -> JobInfo:
    return job_infos(access, [job])[0]


def _progress(job: Job, now: datetime) -> str:
    state = state_at(job, now)
    return f"{state}:{job.step}" if state is JobState.RUNNING else state.value


def _has_result(job: Job) -> bool:
    return job.state is JobState.SCORED and not job.on_dev


def _results(access: Access, jobs: Sequence[Job]) -> dict[tuple[str, str], Result]:
    if not (hashes := {job.spec for job in jobs if _has_result(job)}):
        return {}
    query = select(Submission).join(Spec).where(Spec.test_set_id == access.test_set.id)
    query = query.where(Spec.entrant.in_({job.entrant for job in jobs}), Spec.hash.in_(hashes))
    results = results_of(access, access.session.scalars(query).all())
    return {(result.entrant, result.spec): result for result in results}


def _withholds_test_step(access: Access, job: Job) -> bool:
    if job.step is not Step.TEST or Role.CUSTODIAN in access.roles:
        return False
    return guards_test_step(access.test_set) or job.state is not JobState.FAILED


def _failure(access: Access, job: Job, failure: Failure | None) -> JobFailure | None:
    if job.state is JobState.CANCELLED and job.saw_test_rows:
        message = "It was cancelled after it had seen the test rows, which counts as a failure."
        failure = Failure(cause="cancelled", message=message)
    elif job.state is not JobState.FAILED:
        return None
    elif _withholds_test_step(access, job):
        failure = _WITHHELD
    failure = failure or _INHERITED
    return JobFailure(**dict(failure), on_test_rows=job.saw_test_rows, cost_look=job.holds_look)


def _why_it_may_wait(access: Access, environment: str) -> list[Note]:
    """Idle runners leave no trace, so this goes by roles and by earlier jobs."""
    test_set = access.test_set
    granted = exists().where(Grant.test_set_id == test_set.id, Grant.role == Role.RUNNER)
    operators = (
        select(Token).join(Account).where(Account.runs_every_set, Token.revoked_at.is_(None))
    )
    if not access.session.scalar(select(granted | operators.exists())):
        message = (
            f"{test_set.name} has no runner, so this job waits. Ask its custodian to grant that "
            "role and start one, or the vault's operator to start one for every set."
        )
        return [Note("no_runner", message)]
    leased = select(Job).filter_by(test_set_id=test_set.id, environment=environment)
    is_known = select(leased.where(Job.attempts > 0).exists())
    if environment == DEFAULT_ENVIRONMENT or access.session.scalar(is_known):
        return []
    message = (
        f"No job of {test_set.name} has run in the environment {environment} yet. If this one "
        "keeps waiting, ask the custodian which environments the runners offer."
    )
    return [Note("new_environment", message)]


def show(caller: Caller, name: str, reference: str) -> JobInfo:
    with read(caller, name, Action.SHOW_JOB) as access:
        job = find_job(access, reference)
        caller.spec, access.logged["job"] = job.spec, job.name
        return job_info(access, job)


def has_news(caller: Caller, name: str, reference: str, seen: str | None) -> bool:
    """Return whether the job has ended, or its `progress` is not `seen`. `show` must follow."""
    with peek(caller, name, Action.SHOW_JOB) as access:
        job = find_job(access, reference)
        return job.state.has_ended or seen not in (None, _progress(job, access.now))


class JobQuery(Paging):
    limit: int = Field(default=100, ge=1, le=1000)
    state: JobState | None = None
    entrant: ShortText | None = None


def list_jobs(caller: Caller, name: str, query: JobQuery) -> Page[JobInfo]:
    with read(caller, name, Action.LIST_JOBS) as access:
        jobs = select(Job).where(visible_jobs(access))
        if query.state is JobState.QUEUED:
            jobs = jobs.where(awaits_runner(access.now))
        elif query.state:
            jobs = jobs.where(Job.state == query.state, ~awaits_runner(access.now))
        if query.entrant:
            jobs = jobs.where(Job.entrant == canonical_name(access.session, query.entrant))
        # Counted from the oldest, a page stays the same while jobs are added.
        left = access.session.scalars(select(func.count()).select_from(jobs.subquery())).one()
        end = min(left, query.cursor or left)
        start = max(0, end - query.limit)
        page = access.session.scalars(jobs.order_by(Job.id).offset(start).limit(end - start)).all()
        return Page(items=job_infos(access, page[::-1]), next_cursor=str(start) if start else None)


class JobLogs(BaseModel):
    steps: list[StepLog]
    withheld: bool = Field(description="Whether the `test` step's is left out.")


def logs(caller: Caller, name: str, reference: str) -> JobLogs:
    with read(caller, name, Action.READ_JOB_LOGS) as access:
        job = find_job(access, reference)
        caller.spec, access.logged["job"] = job.spec, job.name
        kept, is_withheld = Secrets.of(access, job).logs(), _withholds_test_step(access, job)
    shown = [log for log in kept if not (is_withheld and log.step is Step.TEST)]
    # It may hold the inputs, and reports say who had those before they froze a spec.
    if Role.CUSTODIAN not in access.roles and any(it.step is Step.TEST and it.log for it in shown):
        caller.log(action=Action.FETCH_INPUTS)
    return JobLogs(steps=shown, withheld=is_withheld)


def bundle_file(access: Access, job: Job) -> StoredFile:
    own = FILES.where(Upload.blob_id == job.upload_id)
    if files := open_files(access.session, access.caller.runtime, own):
        return files[0]
    raise Refusal(
        Code.NOT_FOUND,
        "A bundle is kept with its job only while that is under way, or has a test score.",
    )


def download_bundle(caller: Caller, name: str, reference: str, offset: int) -> Download:
    with peek(caller, name, Action.FETCH_BUNDLE) as access:
        job = find_job(access, reference)
        caller.spec, file = job.spec, bundle_file(access, job)
    download = file.download(caller.runtime, offset)
    caller.log({"job": job.name, "from": download.start})
    return download


def queue_depths(runtime: Runtime) -> dict[tuple[str, JobState], int]:
    """Count the jobs of all sets that are queued or running, by environment and state."""
    waits = awaits_runner(runtime.clock())
    query = select(Job.environment, func.count().filter(waits), func.count().filter(~waits))
    with runtime.database.read() as session:
        rows = session.execute(query.where(UNDER_WAY).group_by(Job.environment)).all()
    return {
        (environment, state): count
        for environment, *counts in rows
        for state, count in zip((JobState.QUEUED, JobState.RUNNING), counts, strict=True)
    }
