"""Leases: handing the next job to a runner, and taking it back from one that has gone quiet."""

import secrets
from datetime import datetime, timedelta
from typing import NamedTuple

from pydantic import BaseModel, Field
from sqlalchemy import ColumnElement, exists, func, select
from sqlalchemy.orm import Session, aliased

from holdout.protocol.actions import Action, Role
from holdout.protocol.codes import Code
from holdout.protocol.jobs import (
    LONGEST_WAIT,
    MOST_CACHED,
    JobLimits,
    JobState,
    Lease,
    LeasedStep,
    Step,
)
from holdout_service.accounts.authentication import require_still_valid
from holdout_service.accounts.callers import Caller
from holdout_service.audit.appending import VAULT_LOG
from holdout_service.limits import Limits
from holdout_service.messages import Refusal
from holdout_service.models import Request, ShortText
from holdout_service.store.schema import Job, TestSet, Upload
from holdout_service.vault.core.access import Access, Locked, peek, write
from holdout_service.vault.core.roles import has_role
from holdout_service.vault.core.served_files import Content
from holdout_service.vault.core.uploads import Download
from holdout_service.vault.jobs import vault_runner
from holdout_service.vault.jobs.inputs import input_files, read_input
from holdout_service.vault.jobs.queue import EnvironmentName
from holdout_service.vault.jobs.reading import bundle_file
from holdout_service.vault.jobs.records import (
    Failure,
    Secrets,
    StepLog,
    awaits_runner,
    end_unscored,
    state_at,
    steps_of,
)

MAX_ATTEMPTS = 5
LOG_BYTES = 2**17  # kept of each step

_RUNNERS_LOST = Failure(
    cause="runners_lost",
    message=f"{MAX_ATTEMPTS} runners took this job, and none finished it. Ask the set's custodian "
    "whether they are being stopped or run out of memory, and then queue it again.",
)


class LeaseRequest(Request):
    environments: dict[EnvironmentName, ShortText] = Field(
        min_length=1,
        max_length=100,
        description="The digest of each that the runner offers, by name.",
        examples=[{"default": "sha256:…"}],
    )
    wait: float = Field(default=0, ge=0, le=LONGEST_WAIT, description="Seconds, for a job.")
    cached: list[ShortText] = Field(
        default=[],
        max_length=MOST_CACHED,
        description="Digests of bundles that the runner keeps. A conflict names those to delete.",
    )


class _Next(NamedTuple):
    job_id: int
    test_set: str
    is_granted: bool


class _Taken(Exception):
    """Another runner was faster. It rolls the transaction back."""


def require_runner(caller: Caller) -> None:
    if caller.token.account.runs_every_set:
        return
    with caller.runtime.database.read() as session:
        if not session.scalar(select(exists().where(_sets_of(caller)))):
            raise Refusal(
                Code.NOT_ALLOWED,
                f"{caller.name} is no runner of any test set. Ask a custodian to grant that role.",
                cause="no_runner",
            )


def require_cache_current(caller: Caller, request: LeaseRequest) -> None:
    """Have a runner delete the bundles of erased sets. It learns nothing of sets but its own."""
    if not request.cached:
        return
    digest = Job.bundle["digest"].as_string()
    query = select(digest).join_from(Job, TestSet).where(_sets_of(caller)).distinct()
    with caller.runtime.database.read() as session:
        current = session.scalars(query.where(digest.in_(request.cached))).all()
    if stale := sorted(set(request.cached).difference(current)):
        message = "Some of the cached bundles are of none of your sets' jobs. Delete them."
        raise Refusal(Code.CONFLICT, message, cause="stale_bundles", bundles=stale)


def lease(caller: Caller, request: LeaseRequest) -> Lease | None:
    """Lease the next job of any of the caller's sets. Without one, nothing is logged."""
    while True:
        caller.log_id, caller.entrant, caller.spec = VAULT_LOG, None, None
        with caller.runtime.database.read() as session:
            if (found := _next_job(session, caller, request)) is None:
                return None
        if not found.is_granted:
            vault_runner.add_to_set(caller, found.test_set)
        try:
            with write(caller, found.test_set, Action.LEASE_JOB) as access:
                require_still_valid(access.tx)
                leased = _take(access, access.session.get_one(Job, found.job_id), request)
        except _Taken:
            continue
        if leased:
            return leased


def _sets_of(caller: Caller) -> ColumnElement[bool]:
    own = has_role(caller.name, {Role.RUNNER})
    if caller.token.account.runs_every_set:
        own |= vault_runner.not_yet_added()
    return own if caller.token.test_set is None else own & (TestSet.name == caller.token.test_set)


def _next_job(session: Session, caller: Caller, request: LeaseRequest) -> _Next | None:
    """Return the oldest job of the party whose last turn is longest ago."""
    firsts = (
        select(func.min(Job.id))
        .join(TestSet)
        .where(awaits_runner(caller.runtime.clock()), Job.environment.in_(request.environments))
        .where(_sets_of(caller))
        .group_by(Job.party)
    )
    earlier = aliased(Job)
    last_turn = select(func.max(earlier.leased_at)).where(earlier.party == Job.party)
    query = (
        select(Job.id, TestSet.name, has_role(caller.name, {Role.RUNNER}))
        .join_from(Job, TestSet)
        .where(Job.id.in_(firsts.correlate(None)))
        .order_by(last_turn.scalar_subquery().nulls_first(), Job.id)
    )
    row = session.execute(query.limit(1)).first()
    return _Next(*row) if row else None


def _take(access: Locked, job: Job, request: LeaseRequest) -> Lease | None:
    """Lease a job or, if too many runners have lost it, fail it and return None."""
    if state_at(job, access.now) is not JobState.QUEUED:
        raise _Taken
    caller, test_set = access.caller, access.test_set
    caller.entrant, caller.spec = job.entrant, job.spec
    if job.attempts >= MAX_ATTEMPTS:
        job.lease = None
        end_unscored(access, job, _RUNNERS_LOST)
        return None

    job.state, job.step, job.logs = JobState.RUNNING, Step.PREPARE, None
    job.lease, job.runner, job.leased_at = secrets.token_hex(16), caller.name, access.now
    job.attempts += 1
    job.environment_digest = request.environments[job.environment]
    renew(access, job)
    access.log(
        {"job": job.name, "attempt": job.attempts, "environment": job.environment_digest},
        action=Action.LEASE_DEV_JOB if job.on_dev else Action.LEASE_JOB,
    )
    commands = {Step.PREPARE: None, Step.FIT: job.bundle["fit"]}
    return Lease(
        id=job.lease,
        test_set=test_set.name,
        job=job.name,
        seconds=caller.runtime.limits.job_lease_seconds,
        bundle=job.bundle["digest"],
        bundle_bytes=access.session.get_one(Upload, job.upload_id).size,
        environment=job.environment,
        steps=[
            LeasedStep(step, commands.get(step, job.bundle["command"]), input_files(test_set, step))
            for step in steps_of(test_set, job)
        ],
        limits=_job_limits(caller.runtime.limits),
    )


def _job_limits(limits: Limits) -> JobLimits:
    return JobLimits(
        seconds=limits.max_job_seconds,
        memory_bytes=limits.max_job_memory_bytes,
        processes=limits.max_job_processes,
        disk_bytes=limits.max_job_disk_bytes,
        # The step's report travels in the same request.
        output_bytes=max(limits.max_upload_bytes // 2, limits.max_upload_bytes - 8 * LOG_BYTES),
        log_bytes=LOG_BYTES,
    )


def renew(access: Locked, job: Job) -> None:
    seconds = access.caller.runtime.limits.job_lease_seconds
    job.lease_ends_at = access.now + timedelta(seconds=seconds)


def last_leased(access: Access, lease_id: str) -> Job:
    """Return the job whose latest lease is this one of the caller's, in whatever state."""
    caller = access.caller
    query = select(Job).filter_by(
        test_set_id=access.test_set.id, lease=lease_id, runner=caller.name
    )
    if (job := access.session.scalar(query)) is None:
        raise _lost()
    caller.entrant, caller.spec = job.entrant, job.spec
    return job


def require_held(job: Job, now: datetime) -> Job:
    if job.state is JobState.CANCELLED:
        raise Refusal(Code.CONFLICT, "The job was cancelled. Stop it.", cause="cancelled")
    if state_at(job, now) is not JobState.RUNNING:
        raise _lost()
    return job


def require_current(job: Job, step: Step) -> None:
    if job.step is not step:
        message = f"The job is at its step {job.step}. Take its steps in order."
        raise Refusal(Code.CONFLICT, message, cause="wrong_step")


def _held(access: Access, lease_id: str) -> Job:
    return require_held(last_leased(access, lease_id), access.now)


def _lost() -> Refusal:
    message = "This lease has ended, and another runner may have the job. Stop it."
    return Refusal(Code.CONFLICT, message, cause="lease_lost")


def log_tail(log: str) -> str:
    return log.encode(errors="replace")[-LOG_BYTES:].decode(errors="ignore")


class Heartbeat(Request):
    step: Step | None = None
    log: str | None = Field(default=None, description="What that step has printed so far.")


class Renewed(BaseModel):
    seconds: float = Field(description="For which the lease now lasts.")


def heartbeat(caller: Caller, name: str, lease_id: str, beat: Heartbeat) -> Renewed:
    with write(caller, name, Action.RENEW_LEASE) as access:
        job = _held(access, lease_id)
        renew(access, job)
        # One that crossed a step's report would put its log under the wrong step.
        if beat.log and beat.step and beat.step is job.step:
            Secrets.of(access, job).keep_log(StepLog(step=beat.step, log=log_tail(beat.log)))
        access.log({"job": job.name})
    return Renewed(seconds=caller.runtime.limits.job_lease_seconds)


def give_back(caller: Caller, name: str, lease_id: str) -> Renewed:
    with write(caller, name, Action.RETURN_LEASE) as access:
        job = _held(access, lease_id)
        job.state = JobState.QUEUED
        access.log({"job": job.name})
    return Renewed(seconds=0)


def download_bundle(caller: Caller, name: str, lease_id: str, offset: int) -> Download:
    with peek(caller, name, Action.FETCH_LEASED_BUNDLE) as access:
        job = _held(access, lease_id)
        file = bundle_file(access, job)
    download = file.download(caller.runtime, offset)
    caller.log({"job": job.name, "from": download.start})
    return download


def download_input(caller: Caller, name: str, lease_id: str, step: Step, file: str) -> Content:
    """Return a file of the current step. So no test row leaves before the rehearsal has passed."""
    with peek(caller, name, Action.FETCH_JOB_INPUTS) as access:
        job = _held(access, lease_id)
        require_current(job, step)
        write_file = read_input(access, job, step, file)
    caller.log({"job": job.name, "step": step, "file": file})
    return write_file()
