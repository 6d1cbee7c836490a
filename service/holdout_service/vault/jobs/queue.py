"""Queueing a job, and cancelling one."""

import json
import secrets
from dataclasses import asdict
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, Field, StringConstraints, ValidationError, model_validator
from sqlalchemy import func, select

from holdout.protocol.actions import EVERYONE, Action, Outcome, Role
from holdout.protocol.codes import Code
from holdout.protocol.jobs import (
    BUNDLE,
    DEFAULT_ENVIRONMENT,
    ENVIRONMENT_NAME,
    FREE_FAILURES,
    Bundle,
    JobState,
)
from holdout.protocol.options import run
from holdout_service.accounts.callers import Caller
from holdout_service.audit.appending import VAULT_LOG
from holdout_service.messages import Note, Refusal
from holdout_service.models import Request, ShortText, Text, with_message
from holdout_service.store.schema import Entrant, Job, Spec, Submission
from holdout_service.tasks import TASKS
from holdout_service.vault.core.access import Access, Locked, peek, read, write
from holdout_service.vault.core.budget import require_look, reserve
from holdout_service.vault.core.contents import Contents
from holdout_service.vault.core.jobs import UNDER_WAY
from holdout_service.vault.core.preconditions import require_part, require_preconditions
from holdout_service.vault.core.results import result_of
from holdout_service.vault.core.roles import bind_to_entrant
from holdout_service.vault.core.specs import find_spec
from holdout_service.vault.core.uploads import SEE_UPLOADS, FileHash, StoredFile, find_file
from holdout_service.vault.jobs.reading import JobInfo, bundle_file, job_info
from holdout_service.vault.jobs.records import end_unscored, find_job, guards_test_step
from holdout_service.vault.jobs.reruns import Rerun, find_rerun
from holdout_service.vault.submissions import freeze
from holdout_service.vault.submissions.freeze import FreezeRequest, invalid
from holdout_service.vault.submissions.leaked_scores import admit_dev_leak, admit_leak
from holdout_service.vault.submissions.submit import FileOptions, may_hold_labels, own_spec

MAX_DEV_JOBS = 20  # under way, for one user on one set. Looks bound the others.

EnvironmentName = Annotated[
    str,
    StringConstraints(pattern=ENVIRONMENT_NAME),
    with_message("use up to 40 lower-case letters, digits, dots, hyphens and underscores"),
]


class BundleRequest(Request):
    digest: FileHash = Field(description="The `hash` of one of the caller's uploads.")
    command: Text = Field(description="The shell command that predicts.")
    fit: Text | None = Field(default=None, description="One that first fits on the train part.")


class JobRequest(FreezeRequest, FileOptions):
    bundle: BundleRequest | None = Field(default=None, description="It is put in the pipeline.")
    pipeline: dict[str, Any] = {}  # noqa: RUF012
    spec: ShortText | None = Field(
        default=None,
        description="A frozen one that names a bundle. Until a set has its own, `@production` is "
        "that of the set that it replaces.",
    )
    on: Literal["test", "dev"] = "test"
    runs_in: EnvironmentName = Field(
        default=DEFAULT_ENVIRONMENT, description="The name of a runner's environment."
    )

    @model_validator(mode="after")
    def _names_one_pipeline(self) -> Self:
        if self.spec and (self.bundle or self.pipeline):
            message = "A frozen spec has its bundle and its pipeline. Give it alone, or give those."
            raise Refusal(Code.INVALID_REQUEST, message)
        return self

    def after(self, rerun: Rerun | None) -> Self:
        """Fill in what is not given from the job that is run again."""
        if rerun is None:
            return self
        given = self.model_dump(exclude_unset=True, exclude_none=True)
        return self.model_validate(rerun.settings | given)

    def to_freeze(self) -> FreezeRequest:
        pipeline = self.pipeline
        if self.bundle:
            pipeline = Bundle(**dict(self.bundle)).added_to(pipeline)
            if self.pipeline.get(BUNDLE, pipeline[BUNDLE]) != pipeline[BUNDLE]:
                raise invalid(
                    f"The pipeline's key {BUNDLE} is for the job's own bundle, and holds "
                    "something else. Rename it or take it out."
                )
        declared = {name: getattr(self, name) for name in FreezeRequest.model_fields}
        return FreezeRequest(**declared | {"pipeline": pipeline})


def queue(caller: Caller, name: str, request: JobRequest) -> JobInfo:
    """Queue a job, or return the one for the same bundle that is under way or scored.

    On the test rows, its spec is frozen and its look reserved together with it.
    """
    on_dev = request.on == "dev"
    action = Action.QUEUE_DEV_JOB if on_dev else Action.QUEUE_JOB
    with peek(caller, name, action) as access:
        rerun = find_rerun(access, request.spec)
        spec, notes = _spec_for(access, request, rerun)
        job = _draft(access, spec, request.after(rerun))
        if on_dev and spec.leaks:
            require_part(access, "dev")
            admit_dev_leak(spec, len(Contents.of(access).example_ids()), request.accept_leak)

    # The vault's lock keeps the bundle from being deleted meanwhile.
    with write(caller, name, action, after=VAULT_LOG) as access:
        if first := _same_job(access, job):
            access.log({"job": first.name}, outcome=Outcome.REPLAYED)
            return job_info(access, first).model_copy(update={"replayed": True, "notes": notes})
        if job.bundle["fit"]:
            require_part(access, "train")
        if on_dev:
            _admit_on_dev(access)
        else:
            _reserve_on_test(access, own_spec(access, spec), job)
        job.upload_id = _uploaded(access, job.bundle["digest"], rerun).blob.id
        job.entrant, job.queued_at = access.own_entrant, access.now
        job.party = caller.name if job.entrant == EVERYONE else job.entrant
        job.by_custodian = may_hold_labels(access)
        access.session.add(job)
        access.session.flush()
        fitted = job.bundle["fit"] is not None
        access.log({"job": job.name, "bundle": job.bundle["digest"], "fitted": fitted})
        if rerun:
            rerun.log_use_of_bundle(access)
        info = job_info(access, job)
        return info.model_copy(update={"notes": [*notes, *info.notes]})


class JobPreview(BaseModel):
    test_set: str
    spec: str
    name: str | None
    pipeline: dict[str, Any]
    declared: dict[str, Any]
    is_frozen: bool
    job: str | None = Field(description="The one that is under way or scored already.")
    file_name: str
    environment: str
    size: int
    free_failures: int | None = Field(description="On the test rows. Null if all are free.")
    notes: list[Note]


def preview(caller: Caller, name: str, request: JobRequest) -> JobPreview:
    """Say what a job on the test rows would freeze and run. Nothing is stored or reserved."""
    with read(caller, name, Action.PREVIEW_JOB) as access:
        rerun = find_rerun(access, request.spec)
        spec, notes = _spec_for(access, request, rerun)
        job = _draft(access, spec, request.after(rerun))
        if not (first := _same_job(access, job)):
            require_preconditions(access, Action.QUEUE_JOB)
            admit_leak(access, spec, None, request.accept_leak)
            require_look(access, is_reserved=spec.plan_id is not None)
        file = _uploaded(access, job.bundle["digest"], rerun)
        entrant = access.session.get(Entrant, (job.test_set_id, access.own_entrant))
        free = max(0, FREE_FAILURES - (entrant.failed_jobs if entrant else 0))
        return JobPreview(
            test_set=name,
            spec=spec.hash,
            name=spec.name,
            pipeline=json.loads(spec.pipeline),
            declared=spec.declared,
            is_frozen=spec.id is not None,
            job=first.name if first else None,
            file_name=file.name,
            environment=job.environment,
            size=file.size,
            free_failures=free if guards_test_step(access.test_set) else None,
            notes=notes,
        )


def _spec_for(access: Access, request: JobRequest, rerun: Rerun | None) -> tuple[Spec, list[Note]]:
    notes: list[Note] = []
    if rerun:
        spec = rerun.spec
    elif request.spec:
        spec = find_spec(access, request.spec, access.own_entrant)
    else:
        spec, notes = freeze.draft_or_existing(access, request.to_freeze())
    access.caller.spec = spec.hash
    return spec, notes


def _draft(access: Access, spec: Spec, request: JobRequest) -> Job:
    if (bundle := Bundle.named_in(json.loads(spec.pipeline))) is None:
        raise invalid(
            f"The pipeline of {spec.display_name} names no bundle, so there is nothing to run. "
            "Send a bundle with its command."
        )
    TASKS[Contents.of(access).layout.task].require_words(request.read_as)
    try:
        BundleRequest(**asdict(bundle))  # A pipeline that was frozen by hand has not met this.
    except ValidationError:
        raise invalid(
            "A bundle's command has up to 2,000 characters, and no control character. "
            "Put a longer one in a script."
        ) from None
    return Job(
        test_set_id=access.test_set.id,
        name=secrets.token_hex(6),
        queued_by=access.caller.name,
        on_dev=request.on == "dev",
        spec=spec.hash,
        spec_name=spec.name,
        pipeline=spec.pipeline,
        threshold=spec.threshold,
        bundle=asdict(bundle),
        file_options=request.model_dump(
            mode="json", include=set(FileOptions.model_fields), exclude_defaults=True
        ),
        environment=request.runs_in,
        state=JobState.QUEUED,
        holds_look=request.on == "test",
    )


def _same_job(access: Access, job: Job) -> Job | None:
    """A spec has one test score, whereas a dev score is one environment's and one reading's."""
    query = select(Job).filter_by(
        test_set_id=job.test_set_id, entrant=access.entrant, spec=job.spec, on_dev=job.on_dev
    )
    for earlier in access.session.scalars(query.where(UNDER_WAY | (Job.state == JobState.SCORED))):
        settings = earlier.environment, earlier.file_options
        if not job.on_dev or settings == (job.environment, job.file_options):
            return earlier
    return None


def _admit_on_dev(access: Locked) -> None:
    require_preconditions(access, Action.QUEUE_DEV_JOB)
    own = select(func.count()).where(
        Job.test_set_id == access.test_set.id, Job.queued_by == access.caller.name, Job.on_dev
    )
    if access.session.scalars(own.where(UNDER_WAY)).one() >= MAX_DEV_JOBS:
        raise Refusal(
            Code.CONFLICT,
            f"You have {MAX_DEV_JOBS} jobs on the dev rows under way, which is the most. "
            "Let one end, or cancel one.",
            options=[run("jobs", access.test_set.name)],
            cause="too_many_jobs",
        )


def _reserve_on_test(access: Locked, spec: Spec, job: Job) -> None:
    if sent := access.session.get(Submission, spec.id):
        raise Refusal(
            Code.ALREADY_SCORED,
            f"Spec {spec.display_name} was scored from a file that {sent.scored_by} sent, and "
            "that result stands. To have its bundle run, add a key to the pipeline.",
            result=result_of(access, sent),
        )
    require_preconditions(access, Action.QUEUE_JOB)
    bind_to_entrant(access.session, access.test_set, access.caller.name, spec.entrant)
    admit_leak(access, spec, None, job.file_options.get("accept_leak"))
    require_look(access, is_reserved=spec.plan_id is not None)
    if spec.plan_id is None:
        reserve(access, 1)


def _uploaded(access: Access, digest: str, rerun: Rerun | None) -> StoredFile:
    if rerun:
        return bundle_file(access, rerun.job)
    caller = access.caller
    file = find_file(access.session, caller.runtime, caller.name, digest)
    if file is None or not file.is_complete:
        raise Refusal(
            Code.NOT_FOUND,
            f"You have no finished upload with the bundle's hash, {digest}. Upload it first.",
            options=[SEE_UPLOADS],
            cause="no_bundle",
        )
    return file


def cancel(caller: Caller, name: str, reference: str) -> JobInfo:
    """End a job now. Its runner learns of it with the next heartbeat."""
    with write(caller, name, Action.CANCEL_JOB) as access:
        job, is_custodian = find_job(access, reference), Role.CUSTODIAN in access.roles
        caller.spec = job.spec
        if not is_custodian and job.entrant == EVERYONE and job.queued_by != caller.name:
            message = (
                f"{job.queued_by} queued this job, and only they or a custodian can cancel it."
            )
            raise Refusal(Code.NOT_ALLOWED, message)
        if job.state is JobState.CANCELLED:
            access.log({"job": job.name}, outcome=Outcome.REPLAYED, entrant=job.entrant)
        elif job.state.has_ended:
            message = f"The job {job.name} has ended as {job.state}, so there is nothing to cancel."
            raise Refusal(Code.CONFLICT, message, cause="job_ended")
        else:
            end_unscored(access, job, None, is_excused=is_custodian)
        return job_info(access, job)
