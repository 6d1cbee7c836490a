"""Who competes, for a competition's custodians and reviewers."""

from collections import defaultdict

from pydantic import BaseModel, Field
from sqlalchemy import select

from holdout.protocol.actions import BASELINES, Action, Role
from holdout_service.accounts.callers import Caller
from holdout_service.models import Page, Paging, page_of
from holdout_service.store.schema import Grant
from holdout_service.vault.core.access import Access, read
from holdout_service.vault.core.budget import budgets_of
from holdout_service.vault.core.entrants import (
    disqualified_entrants,
    finals_by_entrant,
    require_competition,
)
from holdout_service.vault.core.erased import erased_refusal
from holdout_service.vault.core.roles import bindings_of, role_holders, unbound_entrant


class EntrantInfo(BaseModel):
    entrant: str
    users: list[str] = Field(description="Whose looks count for it, whatever their team is now.")
    looks: int
    looks_used: int
    looks_left: int
    finals: list[str]
    disqualified: str | None = Field(description="The reason.")


def list_entrants(caller: Caller, name: str, paging: Paging) -> Page[EntrantInfo]:
    with read(caller, name, Action.LIST_GRANTS) as access:
        if access.test_set.erased_at:  # Its grants can still be listed, but its budgets are gone.
            raise erased_refusal(access.session, access.test_set)
        require_competition(access, "separate entrants")
        return page_of(_roster(access), paging, lambda info: info)


def _roster(access: Access) -> list[EntrantInfo]:
    """Return every entrant, including those who have frozen nothing yet."""
    session, test_set = access.session, access.test_set
    entrant_of = {
        user: unbound_entrant(user, [grant.who for grant in grants])
        for user, grants in role_holders(session, test_set).items()
    } | bindings_of(session, test_set)
    users = defaultdict(list)
    for user, entrant in sorted(entrant_of.items()):
        users[entrant].append(user)
    submitters = select(Grant.who).where(
        Grant.test_set_id == test_set.id, Grant.role == Role.SUBMITTER
    )
    teams = set(session.scalars(submitters)) - set(entrant_of)

    names = sorted((set(users) | teams) - {BASELINES})
    budgets = budgets_of(access, names)
    finals, disqualified = finals_by_entrant(access), disqualified_entrants(access)
    return [
        EntrantInfo(
            entrant=name,
            users=users[name],
            looks=budgets[name].total,
            looks_used=budgets[name].used,
            looks_left=budgets[name].left,
            finals=finals.get(name, []),
            disqualified=disqualified.get(name),
        )
        for name in names
    ]
