"""A user's roles on a test set, and the entrant that they count for."""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import partial

from sqlalchemy import BindParameter, ColumnElement, bindparam, func, select
from sqlalchemy.orm import Session

from holdout.protocol.actions import BASELINES, EVERYONE, Action, Outcome, Role, roles_for
from holdout.protocol.codes import Code
from holdout_service.accounts.callers import Transaction
from holdout_service.accounts.teams import members_of
from holdout_service.messages import Refusal
from holdout_service.store.schema import Account, Binding, Entrant, Grant, Member, TestSet


@dataclass(frozen=True)
class UserRoles:
    roles: frozenset[Role]
    entrant: str | None  # None for someone who cannot submit


def _held_by(user: str | BindParameter[str]) -> ColumnElement[bool]:
    """Return the condition for grants that a user holds, in person or through a team."""
    return (Grant.who == user) | Grant.who.in_(select(Member.team).where(Member.user == user))


def has_role(user: str) -> ColumnElement[bool]:
    """Return the condition for test sets on which a user has any role."""
    return TestSet.id.in_(select(Grant.test_set_id).where(_held_by(user)))


_GRANTS = select(Grant.who, Grant.role).where(
    Grant.test_set_id == bindparam("test_set"), _held_by(bindparam("user"))
)


def roles_of(session: Session, test_set: TestSet, user: str) -> UserRoles:
    grants = session.execute(_GRANTS, {"test_set": test_set.id, "user": user}).all()
    return _user_roles(test_set, user, grants, lambda: session.get(Binding, (test_set.id, user)))


def roles_on_each(session: Session, test_sets: Collection[TestSet], user: str) -> list[UserRoles]:
    """Return `roles_of` for each of many sets, in two queries."""
    ids, grants = [test_set.id for test_set in test_sets], defaultdict(list)
    for grant in session.scalars(select(Grant).where(Grant.test_set_id.in_(ids), _held_by(user))):
        grants[grant.test_set_id].append((grant.who, grant.role))
    own = select(Binding).where(Binding.test_set_id.in_(ids), Binding.user == user)
    bindings = {binding.test_set_id: binding for binding in session.scalars(own)}
    return [
        _user_roles(test_set, user, grants[test_set.id], partial(bindings.get, test_set.id))
        for test_set in test_sets
    ]


def _user_roles(
    test_set: TestSet,
    user: str,
    grants: Sequence[tuple[str, Role]],
    find_binding: Callable[[], Binding | None],
) -> UserRoles:
    roles = frozenset(role for _, role in grants)
    if not roles & roles_for(Action.SUBMIT):
        return UserRoles(roles, None)
    if not test_set.is_competition:
        return UserRoles(roles, EVERYONE)
    if binding := find_binding():
        return UserRoles(roles, binding.entrant)
    return UserRoles(roles, unbound_entrant(user, [who for who, _ in grants]))


def unbound_entrant(user: str, granted: Collection[str]) -> str:
    """Return whom a user counts for before their first freeze: their team, or else themselves."""
    return next((who for who in granted if who != user), user)


def bind_to_entrant(session: Session, test_set: TestSet, user: str, entrant: str) -> None:
    """Bind `user` to `entrant` for good, so that changing teams refills no budget."""
    if session.get(Entrant, (test_set.id, entrant)) is None:
        session.add(Entrant(test_set_id=test_set.id, name=entrant))
    if test_set.is_competition and session.get(Binding, (test_set.id, user)) is None:
        session.add(Binding(test_set_id=test_set.id, user=user, entrant=entrant))


def role_holders(
    session: Session, test_set: TestSet, users: Collection[str] | None = None
) -> dict[str, list[Grant]]:
    """Return the grants of each user with a role on the set, or only of `users`."""
    user = func.coalesce(Member.user, Grant.who)
    query = (
        select(Grant, user)
        .join(Account, Account.name == Grant.who)
        .outerjoin(Member, Member.team == Grant.who)
        .where(Grant.test_set_id == test_set.id, ~Account.is_team | Member.user.is_not(None))
    )
    held = defaultdict(list)
    for grant, name in session.execute(query if users is None else query.where(user.in_(users))):
        held[name].append(grant)
    return held


def bindings_of(
    session: Session, test_set: TestSet, users: Collection[str] | None = None
) -> dict[str, str]:
    """Return the entrant that each user is bound to."""
    query = select(Binding.user, Binding.entrant).where(Binding.test_set_id == test_set.id)
    rows = session.execute(query if users is None else query.where(Binding.user.in_(users)))
    return dict(rows.all())


def enforce_separation(session: Session, test_set: TestSet, users: Collection[str]) -> None:
    """Refuse if one of `users` would both oversee a competition and compete in it.

    Call it after they gained a role. It binds custodians and reviewers to the baselines.
    """
    if not test_set.is_competition:
        return
    held, bound = role_holders(session, test_set, users), bindings_of(session, test_set, users)
    for user in users:
        roles = {grant.role for grant in held[user]}
        if conflict := _role_conflict(user, held[user], bound.get(user)):
            raise Refusal(Code.CONFLICT, f"In the competition {test_set.name}, {user} {conflict}")
        if roles - {Role.SUBMITTER}:
            # They can read every pipeline now, and may hold the labels: they never compete.
            bind_to_entrant(session, test_set, user, BASELINES)


def _role_conflict(user: str, grants: list[Grant], bound_to: str | None) -> str | None:
    roles = {grant.role for grant in grants}
    teams = sorted({grant.who for grant in grants} - {user})
    if len(roles) > 1:
        return f"would be both {' and '.join(sorted(roles))}. Nobody holds two roles there."
    if Role.SUBMITTER not in roles:
        if bound_to not in (None, BASELINES):
            return f"has competed for {bound_to}, and so cannot be its custodian or reviewer."
    elif bound_to == BASELINES:
        return "has been a custodian or a reviewer, and so cannot compete."
    elif bound_to is None and len(teams) > 1:
        return f"would compete for both {' and '.join(teams)}. Take them out of one first."
    return None


def give_role(tx: Transaction, test_set: TestSet, accounts: list[Account], role: Role) -> None:
    """Grant `role` to each account, with a log entry for each."""
    users = []
    for account in accounts:
        is_new = tx.session.get(Grant, (test_set.id, account.name, role)) is None
        if is_new:
            tx.session.add(Grant(test_set_id=test_set.id, who=account.name, role=role))
        members = members_of(tx.session, account.name) if account.is_team else None
        users += [account.name] if members is None else members
        body = {"who": account.name, "role": role, "members": members}
        tx.log(body, action=Action.GRANT, outcome=Outcome.OK if is_new else Outcome.REPLAYED)
    enforce_separation(tx.session, test_set, users)


def grants_on(session: Session, test_set: TestSet) -> list[tuple[Account, Role]]:
    query = select(Account, Grant.role).join(Grant).where(Grant.test_set_id == test_set.id)
    rows = session.execute(query.order_by(Grant.role, Grant.who))
    return [(account, role) for account, role in rows]
