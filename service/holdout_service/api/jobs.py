"""Jobs: the routes of those who queue them, and those of runners."""

from collections.abc import Callable
from functools import partial
from typing import Annotated, TypeVar

import anyio
from fastapi import Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse

from holdout.protocol.actions import Action
from holdout.protocol.jobs import LONGEST_WAIT, Lease, Step
from holdout_service.api.bodies import Upload
from holdout_service.api.guard import CurrentUser, InQuery, guarded_router
from holdout_service.api.replies import created, creates, form_body
from holdout_service.api.throttling import SLOT
from holdout_service.api.transfers import BYTES, DOWNLOAD, Offset, streamed, whole_or_zip
from holdout_service.models import Page
from holdout_service.vault.jobs import leases, queue, reading, steps
from holdout_service.vault.jobs.reading import JobInfo

router = guarded_router("jobs")

_JOB = "/test-sets/{name}/jobs/{job}"
_LEASE = "/test-sets/{name}/leases/{lease}"
_QUICKEST_POLL, _SLOWEST_POLL = 0.05, 0.25  # seconds

Found = TypeVar("Found")


async def wait_for(request: Request, seconds: float, look: Callable[[], Found]) -> Found:
    """Ask the database, which other replicas write too, until `look` finds something.

    It gives up after `seconds`, if the caller hangs up, or if the server is stopping.
    """
    start = anyio.current_time()
    while not (found := await run_in_threadpool(look)):
        waited = anyio.current_time() - start
        if waited >= seconds:
            break
        await anyio.sleep(min(max(waited / 10, _QUICKEST_POLL), _SLOWEST_POLL, seconds - waited))
        if getattr(request.state, "is_stopping", False) or await request.is_disconnected():
            break
    return found


@router.post("/test-sets/{name}/jobs", name=Action.QUEUE_JOB, **creates(JobInfo))
def queue_job(
    name: str, caller: CurrentUser, request: queue.JobRequest, response: Response
) -> JobInfo:
    """Have a runner run an uploaded bundle. The same bundle again returns its job."""
    return created(queue.queue(caller, name, request), response)


@router.get("/test-sets/{name}/jobs", name=Action.LIST_JOBS)
def list_jobs(name: str, caller: CurrentUser, query: InQuery[reading.JobQuery]) -> Page[JobInfo]:
    """The jobs that the caller may see, newest first."""
    return reading.list_jobs(caller, name, query)


@router.get(_JOB, name=Action.SHOW_JOB)
async def show_job(
    name: str,
    job: str,
    caller: CurrentUser,
    request: Request,
    wait: Annotated[float, Query(ge=0, le=LONGEST_WAIT, description="Seconds, for its end.")] = 0,
    seen: Annotated[str | None, Query(description="Or until its `progress` is another.")] = None,
) -> JobInfo:
    """A job, with its result or its failure. The reply can wait for either."""
    if wait:
        await wait_for(request, wait, partial(reading.has_news, caller, name, job, seen))
    return await run_in_threadpool(reading.show, caller, name, job)


@router.get(f"{_JOB}/logs", name=Action.READ_JOB_LOGS)
def job_logs(name: str, job: str, caller: CurrentUser) -> reading.JobLogs:
    """What each step printed. That of the test rows is for custodians."""
    return reading.logs(caller, name, job)


@router.get(f"{_JOB}/bundle", name=Action.FETCH_BUNDLE, **DOWNLOAD)
def download_bundle(name: str, job: str, caller: CurrentUser, offset: Offset) -> StreamingResponse:
    """The archive that a job runs, or was scored with."""
    return streamed(reading.download_bundle(caller, name, job, offset))


@router.post(f"{_JOB}/cancel", name=Action.CANCEL_JOB)
def cancel_job(name: str, job: str, caller: CurrentUser) -> JobInfo:
    """End a job, and free its look. Once it has seen the test rows, this counts as a failure."""
    return queue.cancel(caller, name, job)


@router.post(
    "/leases",
    name=Action.LEASE_JOB,
    response_model=Lease,
    responses={204: {"description": "No job is waiting."}},
)
async def lease_job(
    caller: CurrentUser, offer: leases.LeaseRequest, request: Request
) -> Lease | Response:
    """As a runner, take the next job of any of one's sets. The reply can wait for one."""
    await run_in_threadpool(leases.require_runner, caller)
    await run_in_threadpool(leases.require_cache_current, caller, offer)
    lease = await wait_for(request, offer.wait, partial(leases.lease, caller, offer))
    return lease or Response(status_code=204)


@router.post(f"{_LEASE}/heartbeat", name=Action.RENEW_LEASE)
def renew_lease(
    name: str, lease: str, caller: CurrentUser, beat: leases.Heartbeat
) -> leases.Renewed:
    """Keep a job. A conflict says that it was cancelled, or that the lease has ended."""
    return leases.heartbeat(caller, name, lease, beat)


@router.get(f"{_LEASE}/bundle", name=Action.FETCH_LEASED_BUNDLE, **DOWNLOAD)
def download_leased_bundle(
    name: str, lease: str, caller: CurrentUser, offset: Offset
) -> StreamingResponse:
    """The leased job's archive. `Range: bytes=N-` resumes."""
    return streamed(leases.download_bundle(caller, name, lease, offset))


@router.get(
    f"{_LEASE}/steps/{{step}}/inputs/{{file}}",
    name=Action.FETCH_JOB_INPUTS,
    dependencies=[SLOT],
    response_class=Response,
    responses={200: {"content": {BYTES: {}}}},
)
def download_job_input(
    name: str, lease: str, step: Step, file: str, caller: CurrentUser
) -> Response:
    """One of the files of the leased job's current step."""
    return whole_or_zip(leases.download_input(caller, name, lease, step, file), BYTES)


@router.put(
    f"{_LEASE}/steps/{{step}}",
    name=Action.END_STEP,
    openapi_extra=form_body(steps.StepReport, None, "output"),
)
def end_step(
    name: str, lease: str, step: Step, caller: CurrentUser, upload: Upload
) -> steps.Progress:
    """Report a step, with its output or its failure. Sending it again changes nothing."""
    upload.allow("settings", "output")
    report = upload.settings(steps.StepReport)
    del upload.by_name["settings"]
    return steps.end_step(caller, name, lease, step, report, upload.drain())


@router.delete(_LEASE, name=Action.RETURN_LEASE)
def return_lease(name: str, lease: str, caller: CurrentUser) -> leases.Renewed:
    """Put the leased job back in the queue."""
    return leases.give_back(caller, name, lease)
