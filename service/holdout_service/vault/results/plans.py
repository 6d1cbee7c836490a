"""What is told about plans."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field
from sqlalchemy import Select, select

from holdout.protocol.actions import Action
from holdout.protocol.codes import Code
from holdout_service.accounts.callers import Caller
from holdout_service.accounts.names import canonical_name
from holdout_service.messages import Refusal
from holdout_service.models import Page, Paging, is_none, page_of
from holdout_service.store.schema import Plan, Spec, Submission
from holdout_service.vault.core.access import Access, read
from holdout_service.vault.core.leaked_scores import Leak, leak_of
from holdout_service.vault.core.release import (
    Released,
    Rows,
    Scores,
    Withheld,
    deciding_rows,
    release,
)


class Run(BaseModel):
    arm: str
    seed: int | None
    spec: str
    look: int | None = Field(description="Null until it is scored.")
    scores: Scores | None = Field(description="Null until the plan is complete and released.")
    withheld: Withheld | None = Field(default=None, exclude_if=is_none, description="Why.")
    private_scores: Scores | None = Field(default=None, exclude_if=is_none)
    leak: Leak | None = Field(default=None, exclude_if=is_none)


class PlanInfo(BaseModel):
    test_set: str
    name: str
    hash: str
    entrant: str
    state: Literal["open", "complete", "abandoned"]
    planned_by: str
    planned_at: datetime
    abandoned_for: str | None = Field(description="The reason.")
    on: Rows = Field(description="The rows that its means and differences are of.")
    runs: list[Run]


class Planned(PlanInfo):
    replayed: bool


def list_plans(caller: Caller, name: str, paging: Paging) -> Page[PlanInfo]:
    with read(caller, name, Action.LIST_PLANS) as access:
        plans = access.session.scalars(_visible_plans(access).order_by(Plan.id)).all()
        page = page_of(plans, paging, lambda plan: plan)
        scored = submissions_of(access, page.items)
        infos = [info_with(access, plan, scored[plan.id]) for plan in page.items]
        return Page(items=infos, next_cursor=page.next_cursor)


def find_plan(access: Access, reference: str, entrant: str | None) -> Plan:
    query = _visible_plans(access).where((Plan.name == reference) | (Plan.hash == reference))
    if entrant is not None:
        query = query.where(Plan.entrant == canonical_name(access.session, entrant))
    found, name = access.session.scalars(query.limit(2)).all(), access.test_set.name
    if not found:
        message = f"{name} has no plan {reference}. Look at its plans (`holdout plans {name}`)."
        raise Refusal(Code.NOT_FOUND, message)
    if len(found) > 1:
        message = f"Several entrants have a plan {reference}. Name one with --entrant."
        raise Refusal(Code.CONFLICT, message)
    return found[0]


def submissions_of(access: Access, plans: Sequence[Plan]) -> dict[int, dict[str, Submission]]:
    """The runs that are scored, by their plan's id and then their spec's hash."""
    scored: dict[int, dict[str, Submission]] = {plan.id: {} for plan in plans}
    query = select(Submission).join(Spec).where(Spec.plan_id.in_(scored))
    for submission in access.session.scalars(query):
        assert submission.spec.plan_id
        scored[submission.spec.plan_id][submission.spec.hash] = submission
    return scored


def plan_info(access: Access, plan: Plan) -> PlanInfo:
    return info_with(access, plan, submissions_of(access, [plan])[plan.id])


def info_with(access: Access, plan: Plan, scored: Mapping[str, Submission]) -> PlanInfo:
    def run(arm: str, seed: int | None, spec: str) -> Run:
        submission = scored.get(spec)
        look = submission.look if submission else None
        shown = release(access, look) if look and plan.completed_at else Released(withheld="plan")
        return Run(
            arm=arm,
            seed=seed,
            spec=spec,
            look=look.number if look else None,
            scores=shown.scores,
            withheld=shown.withheld if look else None,
            private_scores=shown.private_scores,
            leak=leak_of(access, submission) if submission else None,
        )

    return PlanInfo(
        test_set=access.test_set.name,
        name=plan.name,
        hash=plan.hash,
        entrant=plan.entrant,
        state="complete" if plan.completed_at else "abandoned" if plan.abandoned_at else "open",
        planned_by=plan.planned_by,
        planned_at=plan.planned_at,
        abandoned_for=plan.abandoned_for,
        on=deciding_rows(access.test_set),
        runs=[run(**it) for it in plan.runs],
    )


def _visible_plans(access: Access) -> Select[Plan]:
    plans = select(Plan).where(Plan.test_set_id == access.test_set.id)
    return plans if access.oversees else plans.where(Plan.entrant == access.entrant)
