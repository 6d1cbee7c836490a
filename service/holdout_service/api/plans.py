from fastapi import Response

from holdout.protocol.actions import Action
from holdout_service.api.guard import CurrentUser, InQuery, guarded_router
from holdout_service.api.replies import created, creates
from holdout_service.api.throttling import SLOT
from holdout_service.models import Page, Paging, ShortText
from holdout_service.vault.core.plans import PlanInfo
from holdout_service.vault.results import plans
from holdout_service.vault.submissions import planning
from holdout_service.vault.submissions.planning import Planned

router = guarded_router("plans")


@router.post("/test-sets/{name}/plans", name=Action.PLAN, **creates(Planned))
def make_plan(
    name: str, caller: CurrentUser, request: planning.PlanRequest, response: Response
) -> Planned:
    """Freeze arms and seeds together and reserve their looks. Scores wait for the last run."""
    return created(planning.make_plan(caller, name, request), response)


@router.get("/test-sets/{name}/plans", name=Action.LIST_PLANS)
def list_plans(name: str, caller: CurrentUser, paging: InQuery[Paging]) -> Page[PlanInfo]:
    """The plans that the caller may read."""
    return plans.list_plans(caller, name, paging)


@router.get("/test-sets/{name}/plans/{plan:path}", name=Action.SHOW_PLAN, dependencies=[SLOT])
def show_plan(
    name: str, plan: str, caller: CurrentUser, entrant: ShortText | None = None
) -> plans.PlanReport:
    """One plan, by its name or hash; once complete, with means and paired differences."""
    return plans.show_plan(caller, name, plan, entrant)


@router.post("/test-sets/{name}/plans/{plan:path}/abandon", name=Action.ABANDON_PLAN)
def abandon_plan(
    name: str, plan: str, caller: CurrentUser, request: planning.Abandonment
) -> PlanInfo:
    """Give up a plan. No score is released, and only unscored specs' looks come back."""
    return planning.abandon_plan(caller, name, plan, request)
