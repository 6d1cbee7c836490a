"""Making a plan, following its runs to their means, and abandoning it."""

import re
from typing import Any

from fastapi import Response

from holdout.protocol.actions import Action
from holdout.protocol.pipeline_files import parse_pipeline, require_plan
from holdout_service.api.throttling import SLOT
from holdout_service.models import ShortText
from holdout_service.vault.core.plans import PlanInfo
from holdout_service.vault.results import plans
from holdout_service.vault.sealing.sets import show
from holdout_service.vault.submissions import planning
from holdout_service.vault.submissions.freeze import invalid
from holdout_service.web.forms import Form, checked
from holdout_service.web.guard import CurrentVisit, page_router
from holdout_service.web.rendering import link
from holdout_service.web.reviews import require_reviewed, stamp

router = page_router("/sets/{name}")


@router.get("/plan", name=Action.SHOW)
def plan_form(visit: CurrentVisit, name: str) -> Response:
    return visit.page("new_plan", set=show(visit.caller, name))


@router.post("/plan/review", name=Action.PREVIEW_PLAN)
def review_plan(visit: CurrentVisit, name: str) -> Response:
    plan = _plan(visit.form)
    preview = planning.preview_plan(visit.caller, name, plan)
    return visit.page(
        "plan_review", name=name, plan=plan, preview=preview, stamp=stamp(visit, plan)
    )


@router.post("/plan", name=Action.PLAN)
def make_plan(visit: CurrentVisit, name: str) -> Response:
    visit.form.require_confirmation("plan", "Review the plan, and tick the box under the review.")
    plan = _plan(visit.form)
    require_reviewed(visit, plan)
    made = planning.make_plan(visit.caller, name, plan)
    return visit.go(link("sets", name, "plans", made.hash, entrant=made.entrant, done="planned"))


@router.get("/plans/{plan}", name=Action.SHOW_PLAN, dependencies=[SLOT])
def one_plan(
    visit: CurrentVisit, name: str, plan: str, entrant: ShortText | None = None
) -> Response:
    found = plans.show_plan(visit.caller, name, plan, entrant)
    return visit.page("plan", plan=found, set=show(visit.then(Action.SHOW), name))


@router.post("/plans/{plan}/abandon/review", name=Action.SHOW_PLAN)
def review_abandoning(visit: CurrentVisit, name: str, plan: str) -> Response:
    found = planning.own_plan(visit.caller, name, plan)
    return visit.page("abandon_review", plan=found, stamp=stamp(visit, _scored_runs(found)))


@router.post("/plans/{plan}/abandon", name=Action.ABANDON_PLAN)
def abandon(visit: CurrentVisit, name: str, plan: str) -> Response:
    visit.form.require_confirmation("abandon", "Press Review, and tick the box under the review.")
    request = visit.form.read(planning.Abandonment)
    ended = planning.abandon_plan(
        visit.caller, name, plan, request, lambda now: require_reviewed(visit, _scored_runs(now))
    )
    return visit.go(link("sets", name, "plans", ended.hash, entrant=ended.entrant))


def _scored_runs(plan: PlanInfo) -> str:
    """A run that a teammate submits after the review would be lost unseen."""
    return " ".join(run.spec for run in plan.runs if run.look)


def _plan(form: Form) -> planning.PlanRequest:
    """A file is read as the command line reads it. A name or a note beside it comes first."""
    file, arms, seeds = form.optional_file("file"), form.text("arms"), form.text("seeds")
    if file and (arms or seeds):
        raise invalid("Give a plan file or type the arms and seeds, but not both.")
    try:
        if file:
            file_name = form.text("file_name") or "plan.yaml"
            plan = parse_pipeline(file, file_name)
            require_plan(plan, file_name)
        else:
            plan = {"arms": _arms(arms), "seeds": _seeds(seeds or "")}
    except ValueError as error:
        raise invalid(str(error)) from None
    typed = {field: text for field in ("name", "note") if (text := form.text(field))}
    return checked(planning.PlanRequest, plan | typed)


def _arms(text: str | None) -> dict[str, Any]:
    arms = parse_pipeline(text.encode(), "the arms") if text else {}
    if not arms or not all(isinstance(pipeline, dict) for pipeline in arms.values()):
        raise ValueError("Give each arm a name and a pipeline, as in `small: {depth: 2}`.")
    return arms


def _seeds(text: str) -> list[int]:
    words = re.findall(r"[^\s,;\[\]]+", text)
    if not all(re.fullmatch(r"-?[0-9]{1,16}", word) for word in words):
        raise ValueError("Seeds are whole numbers with commas between, as in `0, 1, 2`.")
    return [int(word) for word in words]
