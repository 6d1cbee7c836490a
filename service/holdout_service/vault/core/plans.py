"""Plans: finding one, describing it, and completing it as its runs are scored."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field
from sqlalchemy import Select, exists, select, update

from holdout.protocol.actions import Action
from holdout.protocol.codes import Code
from holdout.protocol.options import Option, run
from holdout_service.accounts.names import canonical_name
from holdout_service.messages import Refusal
from holdout_service.models import is_none
from holdout_service.store.schema import Look, Plan, Release, Spec, Submission
from holdout_service.vault.core.access import Access, Locked
from holdout_service.vault.core.jobs import Ran, ran_of
from holdout_service.vault.core.leaks import Leak, leak_of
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
    ran: Ran | None = Field(default=None, exclude_if=is_none)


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


def find_plan(access: Access, reference: str, entrant: str | None) -> Plan:
    query = visible_plans(access).where((Plan.name == reference) | (Plan.hash == reference))
    if entrant is not None:
        query = query.where(Plan.entrant == canonical_name(access.session, entrant))
    found, name = access.session.scalars(query.limit(2)).all(), access.test_set.name
    if not found:
        message = f"{name} has no plan {reference}."
        raise Refusal(Code.NOT_FOUND, message, options=[run("plans", name, "to see its plans")])
    if len(found) > 1:
        message = f"Several entrants have a plan {reference}."
        raise Refusal(Code.CONFLICT, message, options=[Option("entrant", None, "to say whose")])
    return found[0]


def submissions_of(access: Access, plans: Sequence[Plan]) -> dict[int, dict[str, Submission]]:
    """Return the scored runs, by their plan's id and then their spec's hash."""
    scored: dict[int, dict[str, Submission]] = {plan.id: {} for plan in plans}
    query = select(Submission).join(Spec).where(Spec.plan_id.in_(scored))
    for submission in access.session.scalars(query):
        assert submission.spec.plan_id
        scored[submission.spec.plan_id][submission.spec.hash] = submission
    return scored


def plan_info(
    access: Access, plan: Plan, scored: Mapping[str, Submission] | None = None
) -> PlanInfo:
    """Describe a plan. `scored` spares a query where its submissions are loaded already."""
    if scored is None:
        scored = submissions_of(access, [plan])[plan.id]

    def describe_run(arm: str, seed: int | None, spec: str) -> Run:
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
            ran=ran_of(submission) if submission else None,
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
        runs=[describe_run(**planned) for planned in plan.runs],
    )


def visible_plans(access: Access) -> Select[Plan]:
    plans = select(Plan).where(Plan.test_set_id == access.test_set.id)
    return plans if access.oversees else plans.where(Plan.entrant == access.entrant)


def require_no_ladder(access: Access) -> None:
    if access.test_set.release is Release.LADDER:
        raise Refusal(
            Code.CONFLICT,
            f"{access.test_set.name} shows only scores that beat the best so far, so it cannot "
            "report on a plan. Submit the specs one by one.",
            cause="ladder",
        )


def unscored_specs(access: Locked, plan_id: int) -> list[Spec]:
    is_scored = exists().where(Submission.spec_id == Spec.id)
    return list(access.session.scalars(select(Spec).where(Spec.plan_id == plan_id, ~is_scored)))


def own_looks(access: Access, plan_id: int) -> set[int]:
    """Return the ids of the looks that a plan spent. Known predictions reuse an earlier look."""
    of_runs = select(Submission.look_id).join(Spec).where(Spec.plan_id == plan_id)
    plans = select(Submission.look_id, Spec.plan_id).join(Spec)
    latest_first = plans.where(Submission.look_id.in_(of_runs)).order_by(Submission.entry.desc())
    spender = dict(access.session.execute(latest_first).all())  # The earliest is kept.
    return {look for look, plan in spender.items() if plan == plan_id}


def complete_if_all_scored(access: Locked, plan_id: int) -> None:
    """Complete the plan and stop holding its scores, if each of its runs is scored."""
    if unscored_specs(access, plan_id):
        return
    plan = access.session.get_one(Plan, plan_id)
    plan.completed_at = access.now
    # Only its own, or a plan of one run would let out any score that another plan holds.
    spent = Look.id.in_(own_looks(access, plan_id))
    access.session.execute(update(Look).where(spent).values(is_held=False))
    access.log({"plan": plan.hash}, action=Action.COMPLETE_PLAN, spec=None)
