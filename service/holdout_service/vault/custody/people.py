"""Changes to accounts that depend on test sets: joining and leaving teams, and issuing tokens."""

from pydantic import Field
from sqlalchemy import select

from holdout.protocol.actions import Action, Outcome
from holdout_service.accounts.callers import Caller, Transaction
from holdout_service.accounts.names import AccountName, get_account
from holdout_service.accounts.teams import TeamInfo, create_team, members_of
from holdout_service.accounts.tokens import NewToken, TokenRequest, issue, require_own_or_admin
from holdout_service.audit.appending import lock_log
from holdout_service.models import Request, ShortText
from holdout_service.store.schema import Grant, Member, TestSet
from holdout_service.vault.core.access import no_such_set
from holdout_service.vault.core.roles import enforce_separation, has_role


class TeamRequest(Request):
    name: AccountName
    members: list[ShortText] = Field(default=[], max_length=10_000)


def add_team(caller: Caller, request: TeamRequest) -> TeamInfo:
    caller.require_admin()
    with caller.locked() as tx:
        team = create_team(tx, request.name).name
        for user in request.members:
            set_membership(tx, team, get_account(tx.session, user, "user").name, joins=True)
        return TeamInfo(name=team, members=members_of(tx.session, team))


def change_team(caller: Caller, team: str, user: str, *, joins: bool) -> TeamInfo:
    caller.require_admin()
    with caller.locked() as tx:
        team = get_account(tx.session, team, "team").name
        set_membership(tx, team, get_account(tx.session, user, "user").name, joins=joins)
        return TeamInfo(name=team, members=members_of(tx.session, team))


def set_membership(tx: Transaction, team: str, user: str, *, joins: bool) -> None:
    """`tx` holds the vault's lock."""
    session = tx.session
    action, body = Action.JOIN_TEAM if joins else Action.LEAVE_TEAM, {"team": team, "user": user}
    member = session.get(Member, (team, user))
    if joins == (member is not None):
        tx.log(body, action=action, outcome=Outcome.REPLAYED)
        return

    touched = session.scalars(select(Grant.test_set_id).where(Grant.who == team).distinct())
    heads = [lock_log(session, set_id) for set_id in sorted(touched)]
    if member:
        session.delete(member)
    else:
        session.add(Member(team=team, user=user))
    tx.log(body, action=action)
    for head in heads:
        tx.also(head).log(body, action=action)
        if joins:
            enforce_separation(session, session.get_one(TestSet, head.id), [user])


def create_token(caller: Caller, request: TokenRequest) -> NewToken:
    caller.require_whole_vault()
    require_own_or_admin(caller, request.user or caller.name)
    with caller.locked() as tx:
        user = get_account(tx.session, request.user or caller.name, "user").name
        if request.test_set:
            # A slip would give a token that opens nothing. Others' sets get the answer of a slip.
            known = select(TestSet.id).where(has_role(user) | has_role(caller.name))
            if tx.session.scalar(known.where(TestSet.name == request.test_set)) is None:
                raise no_such_set(request.test_set)
        return issue(tx, user, request)
