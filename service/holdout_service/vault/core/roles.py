"""A user's roles on a test set, and the entrant that they count for."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from sqlalchemy import BindParameter, ColumnElement, Select, bindparam, func, select
from sqlalchemy.orm import Session

from holdout.protocol.actions import ANY_ROLE, BASELINES, EVERYONE, Action, Outcome, Role, roles_for
from holdout.protocol.codes import Code
from holdout_service.accounts.callers import Transaction
from holdout_service.accounts.names import Named
from holdout_service.accounts.teams import members_of_each
from holdout_service.messages import Refusal
from holdout_service.store.bulk import among, insert_all
from holdout_service.store.prepared import PreparedQuery, take_row
from holdout_service.store.schema import Account, Binding, Entrant, Grant, Member, TestSet


@dataclass(frozen=True)
class UserRoles:
    roles: frozenset[Role]
    entrant: str | None  # None for someone who cannot submit


def _held_by(user: str | BindParameter[str]) -> ColumnElement[bool]:
    """Return the condition for grants that a user holds, in person or through a team."""
    return (Grant.who == user) | Grant.who.in_(select(Member.team).where(Member.user == user))


def has_role(user: str, roles: Collection[Role] = ANY_ROLE) -> ColumnElement[bool]:
    """Return the condition for test sets on which a user has one of these roles."""
    return TestSet.id.in_(select(Grant.test_set_id).where(_held_by(user), Grant.role.in_(roles)))


def _with_roles(*columns: Any) -> Select[*tuple[Any, ...]]:
    """Select `columns` of the test set `name`, after each grant and the binding of `user`."""
    user: BindParameter[str] = bindparam("user")
    return (
        select(Grant.who, Grant.role, Binding.entrant, *columns)
        .select_from(TestSet)
        .outerjoin(Grant, (Grant.test_set_id == TestSet.id) & _held_by(user))
        .outerjoin(Binding, (Binding.test_set_id == TestSet.id) & (Binding.user == user))
        .where(TestSet.name == bindparam("name"))
    )


_ROLES = PreparedQuery(_with_roles())
_SET_AND_ROLES = PreparedQuery(_with_roles(TestSet.__table__))


def roles_of(session: Session, test_set: TestSet, user: str) -> UserRoles:
    return _roles_in(_ROLES.rows(session, name=test_set.name, user=user), test_set, user)


def set_and_roles(session: Session, name: str, user: str) -> tuple[TestSet, UserRoles] | None:
    """Return a set, to read only, and the user's roles on it, in one query."""
    if not (rows := _SET_AND_ROLES.rows(session, name=name, user=user)):
        return None
    test_set = take_row(TestSet, iter(rows[0][3:]))
    return test_set, _roles_in(rows, test_set, user)


def _roles_in(rows: list[list[Any]], test_set: TestSet, user: str) -> UserRoles:
    grants = [(row[0], row[1]) for row in rows if row[0] is not None]
    return _user_roles(test_set, user, grants, bound_to=rows[0][2])


def roles_on_each(session: Session, test_sets: Collection[TestSet], user: str) -> list[UserRoles]:
    """Return `roles_of` for each of many sets, in two queries."""
    ids, grants = [test_set.id for test_set in test_sets], defaultdict(list)
    for grant in session.scalars(select(Grant).where(Grant.test_set_id.in_(ids), _held_by(user))):
        grants[grant.test_set_id].append((grant.who, grant.role))
    own = select(Binding).where(Binding.test_set_id.in_(ids), Binding.user == user)
    bindings = {binding.test_set_id: binding.entrant for binding in session.scalars(own)}
    return [
        _user_roles(test_set, user, grants[test_set.id], bindings.get(test_set.id))
        for test_set in test_sets
    ]


def _user_roles(
    test_set: TestSet, user: str, grants: Sequence[tuple[str, Role]], bound_to: str | None
) -> UserRoles:
    roles = frozenset(role for _, role in grants)
    if test_set.erased_at or not roles & roles_for(Action.SUBMIT):
        return UserRoles(roles, None)
    if not test_set.is_competition:
        return UserRoles(roles, EVERYONE)
    return UserRoles(roles, bound_to or unbound_entrant(user, [who for who, _ in grants]))


def unbound_entrant(user: str, granted: Collection[str]) -> str:
    """Return whom a user counts for before their first freeze: their team, or else themselves."""
    return next((who for who in granted if who != user), user)


def bind_to_entrant(session: Session, test_set: TestSet, user: str, entrant: str) -> None:
    """Bind `user` to `entrant` for good, so that changing teams refills no budget."""
    _add_entrant(session, test_set, entrant)
    if test_set.is_competition and session.get(Binding, (test_set.id, user)) is None:
        session.add(Binding(test_set_id=test_set.id, user=user, entrant=entrant))


def _add_entrant(session: Session, test_set: TestSet, name: str) -> None:
    if session.get(Entrant, (test_set.id, name)) is None:
        session.add(Entrant(test_set_id=test_set.id, name=name))


class Held(NamedTuple):
    """A role, and the user or team that it was granted to."""

    who: str
    role: Role


def role_holders(
    session: Session, test_set: TestSet, users: Collection[str] | None = None
) -> dict[str, list[Held]]:
    """Return the grants of each user with a role on the set, or only of `users`."""
    user = func.coalesce(Member.user, Grant.who)
    query = (
        select(user, Grant.who, Grant.role)
        .select_from(Grant)
        .join(Account, Account.name == Grant.who)
        .outerjoin(Member, Member.team == Grant.who)
        .where(Grant.test_set_id == test_set.id, ~Account.is_team | Member.user.is_not(None))
    )
    if users is not None:
        query = query.where(among(session, user, users))
    held = defaultdict(list)
    for name, who, role in session.execute(query).all():
        held[name].append(Held(who, role))
    return held


def bindings_of(
    session: Session, test_set: TestSet, users: Collection[str] | None = None
) -> dict[str, str]:
    """Return the entrant that each user is bound to."""
    query = select(Binding.user, Binding.entrant).where(Binding.test_set_id == test_set.id)
    if users is not None:
        query = query.where(among(session, Binding.user, users))
    return dict(session.execute(query).all())


def enforce_separation(session: Session, test_set: TestSet, users: Collection[str]) -> None:
    """Refuse if one of `users` would both oversee a competition and compete in it.

    Call it after they gained a role. It binds custodians, reviewers and runners to the baselines.
    """
    if not test_set.is_competition:
        _keep_runners_apart(session, test_set, users)
        return
    held, bound = role_holders(session, test_set, users), bindings_of(session, test_set, users)
    overseers = []
    for user in dict.fromkeys(users):
        if conflict := _role_conflict(user, held[user], bound.get(user)):
            cause, fault = conflict
            message = f"In the competition {test_set.name}, {user} {fault}"
            raise Refusal(Code.CONFLICT, message, cause=cause)
        if user not in bound and any(grant.role is not Role.SUBMITTER for grant in held[user]):
            overseers.append(user)
    if overseers:
        # They can read every pipeline now, and may hold the labels: they never compete.
        _add_entrant(session, test_set, BASELINES)
        binding = {"test_set_id": test_set.id, "entrant": BASELINES}
        insert_all(session, Binding, [{**binding, "user": user} for user in overseers])


def _keep_runners_apart(session: Session, test_set: TestSet, users: Collection[str]) -> None:
    """On a shared set, refuse another role for a runner who is no custodian.

    A runner reads the test inputs and vouches for what was run. Where those are hidden, a binding
    to the baselines remembers who may have read them.
    """
    held, bound = role_holders(session, test_set, users), bindings_of(session, test_set, users)
    new_runners = []
    for user in dict.fromkeys(users):
        roles = {grant.role for grant in held[user]}
        is_runner = Role.RUNNER in roles
        if (is_runner or user in bound) and roles - {Role.RUNNER} and Role.CUSTODIAN not in roles:
            raise Refusal(
                Code.CONFLICT,
                f"A runner of {test_set.name} reads its test inputs, so {user} cannot be, or have "
                "been, one and also a submitter or a reviewer. Give the runner a user of its own.",
                cause="runner_apart",
            )
        if is_runner and test_set.hidden_inputs and user not in bound:
            new_runners.append({"test_set_id": test_set.id, "entrant": BASELINES, "user": user})
    insert_all(session, Binding, new_runners)


def _role_conflict(user: str, grants: list[Held], bound_to: str | None) -> tuple[str, str] | None:
    """Return the cause and the words of a conflict, if there is one."""
    roles = {grant.role for grant in grants}
    teams = sorted({grant.who for grant in grants} - {user})
    if len(roles) > 1:
        both = " and ".join(sorted(roles))
        return "two_roles", f"would be both {both}. Nobody holds two roles there."
    if Role.SUBMITTER not in roles:
        if bound_to not in (None, BASELINES):
            return (
                "competed",
                f"has competed for {bound_to}, and so cannot be its custodian, reviewer or runner.",
            )
    elif bound_to == BASELINES:
        return "oversaw", "has been a custodian, a reviewer or a runner, and so cannot compete."
    elif bound_to is None and len(teams) > 1:
        both = " and ".join(teams)
        return "two_teams", f"would compete for both {both}. Take them out of one first."
    return None


def give_role(tx: Transaction, test_set: TestSet, accounts: Collection[Named], role: Role) -> None:
    """Grant `role` to each account, with a log entry for each."""
    session = tx.session
    query = select(Grant.who).filter_by(test_set_id=test_set.id, role=role)
    names = [account.name for account in accounts]
    existing = set(session.scalars(query.where(among(session, Grant.who, names))))
    teams = members_of_each(session, [account.name for account in accounts if account.is_team])
    users, new = [], []
    with tx.batch() as batch:
        for who in names:
            members = teams.get(who)
            if is_new := who not in existing:
                new.append({"test_set_id": test_set.id, "who": who, "role": role})
            users += [who] if members is None else members
            body: dict[str, Any] = {"who": who, "role": role, "members": members}
            if role is Role.RUNNER:
                body["runs_jobs"] = True
            batch.log(body, action=Action.GRANT, outcome=Outcome.OK if is_new else Outcome.REPLAYED)
    insert_all(session, Grant, new)
    enforce_separation(session, test_set, users)


def grants_on(session: Session, test_set: TestSet) -> list[tuple[Named, Role]]:
    query = select(Grant.role, Account.name, Account.is_team, Account.is_disabled)
    query = query.join_from(Grant, Account).where(Grant.test_set_id == test_set.id)
    query = query.order_by(Grant.role, Grant.who)
    return [(Named(*row[1:]), row[0]) for row in session.execute(query)]
