"""Check a file for free, freeze its pipeline, and spend a look on it."""

from typing import Any

from fastapi import Response

from holdout.protocol import bundles
from holdout.protocol.actions import Action
from holdout.protocol.pipeline_files import parse_pipeline
from holdout_service.tasks import TASKS
from holdout_service.vault.results.specs import SpecsQuery, list_specs
from holdout_service.vault.sealing.sets import show
from holdout_service.vault.submissions import check, freeze, leak_check, submit
from holdout_service.vault.submissions.freeze import invalid, threshold_of
from holdout_service.vault.submissions.preview import preview_submission
from holdout_service.web.forms import Form
from holdout_service.web.guard import CurrentVisit, page_router
from holdout_service.web.rendering import link
from holdout_service.web.reviews import require_reviewed, stamp
from holdout_service.web.visits import WHOLE, Visit

router = page_router("/sets/{name}")

_PACKING = {
    "clutter": bundles.CLUTTER,
    "secretFiles": bundles.SECRET_FILES,
    "folderMarks": bundles.FOLDER_MARKS,
    "searchedBytes": bundles.SEARCHED_BYTES,
}


@router.get("/submit", name=Action.SHOW)
def submit_form(visit: CurrentVisit, name: str) -> Response:
    return entry_form(visit, name, takes_bundle=False)


def entry_form(visit: Visit, name: str, *, takes_bundle: bool) -> Response:
    info = show(visit.caller, name)
    own = SpecsQuery(entrant=info.entrant, limit=WHOLE)
    specs = list_specs(visit.then(Action.LIST_SPECS), name, own).items if info.entrant else []
    if takes_bundle or info.hidden_inputs:
        return visit.page("run", set=info, specs=specs, packing=_PACKING)
    return visit.page("submit", set=info, specs=specs, rows_wanted=TASKS[info.task].prediction_rows)


@router.post("/checks", name=Action.CHECK)
def check_file(visit: CurrentVisit, name: str) -> Response:
    form = visit.form
    threshold = None if form.text("spec") else threshold_of(pipeline_in(form))
    options = form.read(check.CheckOptions, threshold=threshold)
    return visit.page(
        "check", check=check.check(visit.caller, name, form.files("predictions"), options)
    )


@router.post("/leak-checks", name=Action.CHECK_LEAKS)
def check_leaks(visit: CurrentVisit, name: str) -> Response:
    data, options = visit.form.file("training"), visit.form.read(leak_check.LeakOptions)
    return visit.page("leaks", leaks=leak_check.check_leaks(visit.caller, name, data, options))


@router.post("/specs", name=Action.FREEZE)
def freeze_pipeline(visit: CurrentVisit, name: str) -> Response:
    spec = freeze.freeze(visit.caller, name, _freeze_request(visit.form))
    done = "frozen-before" if spec.replayed else "frozen"
    return visit.go(link("sets", name, "specs", spec.hash, entrant=spec.entrant, done=done))


@router.post("/submissions/review", name=Action.CHECK)
def review_submission(visit: CurrentVisit, name: str) -> Response:
    spec, files, options = _submission(visit.form)
    return visit.page(
        "submission",
        preview=preview_submission(visit.caller, name, spec, files, options),
        file_names=visit.form.texts("predictions_name"),
        accept_leak=options.accept_leak,
        stamp=stamp(visit, spec, options, *files),
    )


@router.post("/submissions", name=Action.SUBMIT)
def submit_file(visit: CurrentVisit, name: str) -> Response:
    visit.form.require_confirmation("look", "Review it, and tick the box under the review.")
    spec, files, options = _submission(visit.form)
    require_reviewed(visit, spec, options, *files)
    result = submit.submit(visit.caller, name, spec, files, options)
    done = "replayed" if result.replayed else "scored"
    return visit.go(link("sets", name, "specs", result.spec, entrant=result.entrant, done=done))


def _submission(form: Form) -> tuple[str | freeze.FreezeRequest, list[bytes], submit.FileOptions]:
    files, options = form.files("predictions"), form.read(submit.FileOptions)
    return form.name("spec") if form.text("spec") else _freeze_request(form), files, options


def _freeze_request(form: Form) -> freeze.FreezeRequest:
    pipeline, dev_score = pipeline_in(form), form.text("dev_score")
    if not pipeline:
        raise invalid("Say how the predictions were made: name the model, or give a pipeline file.")
    return form.read(
        freeze.FreezeRequest,
        pipeline=pipeline,
        dev_scores=dev_score and {form.name("dev_metric"): dev_score},
    )


def pipeline_in(form: Form) -> dict[str, Any]:
    """A file is read as the command line reads it, so that both give it the same hash."""
    model, details = form.text("model"), form.text("details")
    file = form.optional_file("pipeline")
    if file and (model or details):
        raise invalid("Give a pipeline file or describe the pipeline, but not both.")
    try:
        if file:
            return parse_pipeline(file, form.text("pipeline_name") or "pipeline.yaml")
        pipeline = parse_pipeline(details.encode(), "the settings") if details else {}
    except ValueError as error:
        raise invalid(str(error)) from None
    if model and pipeline.setdefault("model", model.strip()) != model.strip():
        raise invalid("The settings name another model. Name it in one place.")
    return pipeline
