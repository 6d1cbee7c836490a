"""A plan's reserved looks and held scores, as its specs are submitted."""

from sqlalchemy import ColumnElement, select, update

from holdout.protocol.actions import Action
from holdout_service.store.schema import Entrant, Look, Plan, Spec, Submission
from holdout_service.vault.access import Locked

_IS_OPEN: ColumnElement[bool] = Plan.completed_at.is_(None) & Plan.abandoned_at.is_(None)


def reserve(access: Locked, looks: int) -> None:
    """Set looks aside for the caller's entrant, or with a negative number give them back."""
    entrant = access.session.get_one(Entrant, (access.test_set.id, access.own_entrant))
    entrant.reserved_looks += looks
    access.session.flush()


def unscored_specs(access: Locked, plan_id: int) -> list[Spec]:
    is_scored = Spec.id.in_(select(Submission.spec_id))
    return list(access.session.scalars(select(Spec).where(Spec.plan_id == plan_id, ~is_scored)))


def complete_if_all_arrived(access: Locked, plan_id: int) -> None:
    if unscored_specs(access, plan_id):
        return
    session = access.session
    plan = session.get_one(Plan, plan_id)
    plan.completed_at = access.now
    looks = select(Submission.look_id).join(Spec)
    # Equal predictions share a look, so a small plan must not let out a larger one's scores.
    awaited = looks.join(Plan).where(Plan.test_set_id == plan.test_set_id, _IS_OPEN)
    arrived = Look.id.in_(looks.where(Spec.plan_id == plan_id)) & Look.id.not_in(awaited)
    session.execute(update(Look).where(arrived).values(is_held=False))
    access.log({"plan": plan.hash}, action=Action.COMPLETE_PLAN, spec=None)
