"""A plan's reserved looks and held scores, as its specs are submitted."""

from sqlalchemy import exists, select, update

from holdout.protocol.actions import Action
from holdout.protocol.codes import Code
from holdout_service.messages import Refusal
from holdout_service.store.schema import Entrant, Look, Plan, Release, Spec, Submission
from holdout_service.vault.core.access import Access, Locked
from holdout_service.vault.core.budget import budgets_of, looks_before_deadline


def require_no_ladder(access: Access) -> None:
    if access.test_set.release is Release.LADDER:
        raise Refusal(
            Code.CONFLICT,
            f"{access.test_set.name} shows only scores that beat the best so far, so it cannot "
            "report on a plan. Submit the specs one by one.",
        )


def require_looks(access: Access, needed: int) -> None:
    """A plan that cannot be finished would spend looks and release nothing."""
    name, entrant = access.test_set.name, access.own_entrant
    budget = budgets_of(access, [entrant])[entrant]
    in_time = looks_before_deadline(access, budget)
    if needed > budget.left:
        left, more = budget.left, "a top-up"
        limit = f"{name} has {left:,} left"
    elif in_time is not None and needed > in_time:
        left, more = in_time, "a later deadline"
        limit = f"the daily budget of {name} leaves {left:,} before its deadline"
    else:
        return
    need = f"The plan needs {needed:,} looks" if needed > 1 else "A plan needs a look for each run"
    advice = "Plan fewer runs, or ask" if left else "Ask"
    raise Refusal(Code.BUDGET_SPENT, f"{need}, and {limit}. {advice} the custodian for {more}.")


def reserve(access: Locked, looks: int) -> None:
    """Set looks aside for the caller's entrant, or with a negative number give them back."""
    entrant = access.session.get_one(Entrant, (access.test_set.id, access.own_entrant))
    entrant.reserved_looks += looks
    access.session.flush()


def unscored_specs(access: Locked, plan_id: int) -> list[Spec]:
    is_scored = exists().where(Submission.spec_id == Spec.id)
    return list(access.session.scalars(select(Spec).where(Spec.plan_id == plan_id, ~is_scored)))


def own_looks(access: Access, plan_id: int) -> set[int]:
    """The ids of the looks that a plan spent. A run with known predictions has another's."""
    of_runs = select(Submission.look_id).join(Spec).where(Spec.plan_id == plan_id)
    plans = select(Submission.look_id, Spec.plan_id).join(Spec)
    latest_first = plans.where(Submission.look_id.in_(of_runs)).order_by(Submission.entry.desc())
    spender = dict(access.session.execute(latest_first).all())  # The earliest is kept.
    return {look for look, plan in spender.items() if plan == plan_id}


def complete_if_all_arrived(access: Locked, plan_id: int) -> None:
    if unscored_specs(access, plan_id):
        return
    plan = access.session.get_one(Plan, plan_id)
    plan.completed_at = access.now
    # Only its own, or a plan of one run would let out any score that another plan holds.
    spent = Look.id.in_(own_looks(access, plan_id))
    access.session.execute(update(Look).where(spent).values(is_held=False))
    access.log({"plan": plan.hash}, action=Action.COMPLETE_PLAN, spec=None)
