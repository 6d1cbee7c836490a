"""A competition's entrants: finding them, their disqualifications and their finals."""

from sqlalchemy import select

from holdout.protocol.actions import BASELINES, Role
from holdout.protocol.codes import Code
from holdout_service.accounts.names import canonical_name
from holdout_service.messages import Refusal
from holdout_service.store.schema import Entrant, Grant, Spec, Submission
from holdout_service.vault.core.access import Access
from holdout_service.vault.core.budget import entrant_budget
from holdout_service.vault.core.roles import roles_of


def require_competition(access: Access, what: str) -> None:
    if not access.test_set.is_competition:
        raise Refusal(
            Code.CONFLICT,
            f"{access.test_set.name} is a shared set, and only a competition has {what}.",
        )


def get_entrant(access: Access, name: str) -> Entrant:
    """Return a team's or lone user's row, adding it if they have a role and have frozen nothing."""
    require_competition(access, "separate entrants")
    session, test_set = access.session, access.test_set
    name = canonical_name(session, name)
    if entrant := session.get(Entrant, (test_set.id, name)):
        return entrant
    user = roles_of(session, test_set, name)
    if user.entrant not in (None, name):
        raise Refusal(
            Code.NOT_FOUND,
            f"{name} counts for {user.entrant} on {test_set.name}. Name that.",
            cause="in_a_team",
        )
    if name != BASELINES and not session.get(Grant, (test_set.id, name, Role.SUBMITTER)):
        raise Refusal(
            Code.NOT_FOUND,
            f"{name} is no entrant of {test_set.name}. Name a team, or a user who competes alone.",
            cause="no_entrant",
        )
    entrant = Entrant(test_set_id=test_set.id, name=name)
    session.add(entrant)
    session.flush()
    return entrant


def disqualified_entrants(access: Access) -> dict[str, str]:
    """Return the reason for each disqualified entrant, by name."""
    query = select(Entrant.name, Entrant.disqualified_for).where(
        Entrant.test_set_id == access.test_set.id, Entrant.disqualified_for.is_not(None)
    )
    return {name: reason for name, reason in access.session.execute(query) if reason}


def require_qualified(access: Access) -> None:
    entrant = access.own_entrant
    if reason := entrant_budget(access, entrant).disqualified_for:
        raise Refusal(
            Code.NOT_ALLOWED,
            f"{entrant} is disqualified from {access.test_set.name}, and only its custodian "
            f"can undo that. The reason: {reason}",
            cause="disqualified",
        )


def finals_by_entrant(access: Access) -> dict[str, list[str]]:
    query = select(Spec.entrant, Spec.hash).join(Submission).where(Submission.is_final)
    of_set = query.where(Spec.test_set_id == access.test_set.id).order_by(Spec.id)
    finals: dict[str, list[str]] = {}
    for entrant, spec in access.session.execute(of_set):
        finals.setdefault(entrant, []).append(spec)
    return finals
