"""Send a bundle to be run, and follow its job."""

from functools import partial
from typing import Any

from fastapi import Response
from fastapi.concurrency import run_in_threadpool

from holdout.protocol.actions import Action
from holdout.protocol.codes import Code
from holdout_service.api.jobs import wait_for
from holdout_service.api.transfers import DOWNLOAD, Offset, streamed
from holdout_service.messages import Refusal
from holdout_service.vault.jobs import queue, reading
from holdout_service.vault.sealing.sets import show
from holdout_service.web.forms import Form
from holdout_service.web.guard import CurrentVisit, page_router
from holdout_service.web.pages.submit import entry_form, pipeline_in
from holdout_service.web.rendering import attachment, link
from holdout_service.web.reviews import require_reviewed, stamp
from holdout_service.web.visits import SCREENFUL, Visit

router = page_router("/sets/{name}")

_WAIT_SECONDS = 15  # After that a page is sent anyway, since its logs have grown.


@router.get("/run", name=Action.SHOW)
def run_form(visit: CurrentVisit, name: str) -> Response:
    return entry_form(visit, name, takes_bundle=True)


@router.post("/jobs/review", name=Action.PREVIEW_JOB)
def review_job(visit: CurrentVisit, name: str) -> Response:
    request = _request(visit.form)
    return visit.page(
        "job_review",
        preview=queue.preview(visit.caller, name, request),
        request=request,
        stamp=stamp(visit, request),
    )


@router.post("/jobs", name=Action.QUEUE_JOB)
def queue_job(visit: CurrentVisit, name: str) -> Response:
    request = _request(visit.form)
    if request.on == "test":
        visit.form.require_confirmation("look", "Review it, and tick the box under the review.")
        require_reviewed(visit, request)
    job = queue.queue(visit.caller, name, request)
    done = "queued-before" if job.replayed else "queued"
    return visit.go(link("sets", name, "jobs", job.id, done=done))


@router.get("/jobs", name=Action.SHOW)
def list_jobs(visit: CurrentVisit, name: str) -> Response:
    info, query = show(visit.caller, name), visit.query.read(reading.JobQuery, limit=SCREENFUL)
    return visit.page(
        "jobs", set=info, jobs=reading.list_jobs(visit.then(Action.LIST_JOBS), name, query)
    )


@router.get("/jobs/{job}", name=Action.SHOW_JOB)
async def show_job(visit: CurrentVisit, name: str, job: str) -> Response:
    """With `seen`, the progress that the browser shows, it first waits for another."""
    if seen := visit.query.text("seen"):
        has_news = partial(reading.has_news, visit.caller, name, job, seen)
        await wait_for(visit.request, _WAIT_SECONDS, has_news)
    return await run_in_threadpool(_job_page, visit, name, job)


def _job_page(visit: Visit, name: str, job: str) -> Response:
    return visit.page(
        "job",
        job=reading.show(visit.caller, name, job),
        logs=reading.logs(visit.then(Action.READ_JOB_LOGS), name, job),
        set=show(visit.then(Action.SHOW), name),
    )


@router.get("/jobs/{job}/bundle", name=Action.FETCH_BUNDLE, **DOWNLOAD)
def download_bundle(visit: CurrentVisit, name: str, job: str, offset: Offset) -> Response:
    response = streamed(reading.download_bundle(visit.caller, name, job, offset))
    response.headers.update(attachment(f"{name}-bundle.zip"))
    return response


@router.post("/jobs/{job}/cancel", name=Action.CANCEL_JOB)
def cancel_job(visit: CurrentVisit, name: str, job: str) -> Response:
    return visit.go(link("sets", name, "jobs", queue.cancel(visit.caller, name, job).id))


def _request(form: Form) -> queue.JobRequest:
    given: dict[str, Any] = {"pipeline": None, "bundle": None, "dev_scores": None}
    if not form.text("spec"):
        if not form.text("digest"):
            message = "Choose the bundle, and wait until it is uploaded."
            raise Refusal(Code.INVALID_REQUEST, message)
        if not form.text("command"):
            message = "Give the command that predicts, such as `python predict.py`."
            raise Refusal(Code.INVALID_REQUEST, message)
        bundle = {key: form.text(key) for key in ("digest", "command", "fit")}
        given["bundle"] = {key: text.strip() for key, text in bundle.items() if text}
        given["pipeline"] = pipeline_in(form)
    return form.read(queue.JobRequest, **given)
