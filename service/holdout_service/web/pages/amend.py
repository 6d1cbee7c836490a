"""Correcting a set's labels or settings, and what that did to the scores."""

from typing import Any

from fastapi import Response

from holdout.protocol.actions import Action
from holdout.protocol.options import ADD_UP, answered
from holdout_service.messages import FileRefused
from holdout_service.tasks import TASKS
from holdout_service.tasks.base.options import option_fields
from holdout_service.vault.core.access import log_refusal
from holdout_service.vault.results import side_by_side
from holdout_service.vault.sealing.amend import amend
from holdout_service.vault.sealing.preview import open_questions, preview_amendment
from holdout_service.vault.sealing.sets import show
from holdout_service.vault.sealing.settings import AmendSettings
from holdout_service.web.forms import Form
from holdout_service.web.guard import CurrentVisit, page_router
from holdout_service.web.rendering import link
from holdout_service.web.reviews import answers_in, as_value, require_reviewed, stamp

router = page_router("/sets/{name}")


@router.get("/amend", name=Action.PREVIEW_AMENDMENT)
def amend_form(visit: CurrentVisit, name: str) -> Response:
    questions = open_questions(visit.caller, name)
    test_set = show(visit.then(Action.SHOW), name)
    return visit.page(
        "amend",
        set=test_set,
        questions=questions,
        as_value=as_value,
        tasks=[task.name for task in TASKS.values() if TASKS[test_set.task].may_become(task)],
        task_options=option_fields(test_set.task),
    )


@router.post("/amend/review", name=Action.PREVIEW_AMENDMENT)
def review_amendment(visit: CurrentVisit, name: str) -> Response:
    form = visit.form
    settings, fixes = _settings(form, reason="reviewed"), form.optional_file("fixes")
    preview, problems = None, []
    try:
        preview = preview_amendment(visit.caller, name, settings, fixes)
    except FileRefused as refusal:
        log_refusal(visit.caller, name, refusal)
        problems = list(refusal.problems)
    return visit.page(
        "amend_review",
        name=name,
        preview=preview,
        problems=problems,
        stamp=stamp(visit, _for_good(settings), fixes),
        file_name=form.text("fixes_name"),
        answers=list(dict.fromkeys(answers_in(form))),
        ADD_UP=ADD_UP,
        as_value=as_value,
    )


@router.post("/amend", name=Action.AMEND)
def amend_set(visit: CurrentVisit, name: str) -> Response:
    form = visit.form
    form.require_typed(name)
    settings, fixes = _settings(form), form.optional_file("fixes")
    require_reviewed(visit, _for_good(settings), fixes)
    successor = amend(visit.caller, name, settings, fixes)
    return visit.go(link("sets", successor.name, "rescored", done="amended"))


@router.get("/rescored", name=Action.SHOW_AMENDMENT)
def rescored(visit: CurrentVisit, name: str) -> Response:
    page = side_by_side.show_amendment(visit.caller, name, visit.paging)
    return visit.page("rescored", rescored=page, set=show(visit.then(Action.SHOW), name))


def _for_good(settings: AmendSettings) -> str:
    return settings.model_dump_json(exclude={"reason"})


def _settings(form: Form, **fixed: str) -> AmendSettings:
    given: dict[str, Any] = {
        "name": form.name("name"),
        "target": form.listed("target"),
        "metrics": form.listed("metrics"),
        "classes": form.listed("classes") or None,
        "read_as": form.listed("read_as"),
        "drop": form.texts("drop"),
        "slices": form.texts("slices") if form.texts("slices") != form.texts("sliced") else None,
    }
    if form.text("no_group"):
        given["group"] = False
    return form.read(AmendSettings, **answered(given, answers_in(form)) | fixed)
