"""Changes to accounts that depend on test sets: joining and leaving teams, and issuing tokens."""

from collections import defaultdict
from collections.abc import Sequence

from pydantic import Field
from sqlalchemy import select

from holdout.protocol.actions import Action, Outcome, Role
from holdout_service.accounts.authentication import require_still_valid
from holdout_service.accounts.callers import Batch, Caller, Transaction
from holdout_service.accounts.names import (
    AccountName,
    find_account,
    get_account,
    get_accounts,
    require_free,
)
from holdout_service.accounts.teams import TeamInfo, create_team, members_of
from holdout_service.accounts.tokens import NewToken, TokenRequest, issue, require_own_or_admin
from holdout_service.audit.appending import lock_log
from holdout_service.models import Request, ShortText
from holdout_service.store.bulk import among
from holdout_service.store.schema import Grant, Member, TestSet
from holdout_service.vault.core.access import no_such_set
from holdout_service.vault.core.roles import enforce_separation, has_role


class TeamRequest(Request):
    name: AccountName
    members: list[ShortText] = Field(default=[], max_length=10_000)


Membership = tuple[str, str]  # a team and a user


def add_team(caller: Caller, request: TeamRequest) -> TeamInfo:
    caller.require_admin()
    memberships: set[Membership] = set()
    batch = Batch(caller, caller.runtime.clock())
    create_team(batch, request.name)
    with caller.runtime.database.read() as session:
        require_free(find_account(session, request.name))
        users = get_accounts(session, request.members, "user")  # Accounts are never deleted.
    for user in users:
        join(batch, (request.name, user.name), memberships)
    with caller.locked() as tx:
        require_free(find_account(tx.session, request.name))
        tx.store(batch)
    return TeamInfo(name=request.name, members=sorted(user for _, user in memberships))


def change_team(caller: Caller, team: str, user: str, *, joins: bool) -> TeamInfo:
    caller.require_admin()
    with caller.locked() as tx:
        team = get_account(tx.session, team, "team").name
        user = get_account(tx.session, user, "user").name
        member = tx.session.get(Member, (team, user))
        action = Action.JOIN_TEAM if joins else Action.LEAVE_TEAM
        if joins == (member is not None):
            tx.log(_body((team, user)), action=action, outcome=Outcome.REPLAYED)
        else:
            if member:
                tx.session.delete(member)
            else:
                tx.session.add(Member(team=team, user=user))
            tx.log(_body((team, user)), action=action)
            log_on_sets(tx, action, [(team, user)])
        return TeamInfo(name=team, members=members_of(tx.session, team))


def join(batch: Batch, membership: Membership, existing: set[Membership]) -> bool:
    """Add a membership to the batch and to `existing`, and return whether it is new."""
    is_new = membership not in existing
    if is_new:
        existing.add(membership)
        batch.rows.add(Member(**_body(membership)))
    outcome = Outcome.OK if is_new else Outcome.REPLAYED
    batch.log(_body(membership), action=Action.JOIN_TEAM, outcome=outcome)
    return is_new


def log_on_sets(tx: Transaction, action: Action, changed: Sequence[Membership]) -> None:
    """Log stored changes of teams wherever those have a role. `tx` holds the vault's lock."""
    session, sets_of, on_set = tx.session, defaultdict(set), defaultdict(list)
    of_teams = among(session, Grant.who, {team for team, _ in changed})
    for team, set_id in session.execute(select(Grant.who, Grant.test_set_id).where(of_teams)):
        sets_of[team].add(set_id)
    for team, user in changed:
        for set_id in sets_of[team]:
            on_set[set_id].append((team, user))
    for set_id, memberships in sorted(on_set.items()):
        with tx.also(lock_log(session, set_id)).batch() as batch:
            for membership in memberships:
                batch.log(_body(membership), action=action)
        if action is Action.JOIN_TEAM:
            users = [user for _, user in memberships]
            enforce_separation(session, session.get_one(TestSet, set_id), users)


def _body(membership: Membership) -> dict[str, str]:
    team, user = membership
    return {"team": team, "user": user}


def create_token(caller: Caller, request: TokenRequest) -> NewToken:
    caller.require_whole_vault()
    require_own_or_admin(caller, request.user or caller.name)
    with caller.locked() as tx:
        user = get_account(tx.session, request.user or caller.name, "user").name
        if request.test_set:
            # A slip would give a token that opens nothing. Others' sets get the answer of a slip.
            known = select(TestSet.id).where(has_role(user, set(Role)) | has_role(caller.name))
            if tx.session.scalar(known.where(TestSet.name == request.test_set)) is None:
                raise no_such_set(request.test_set)
        require_still_valid(tx)
        with tx.batch() as batch:
            return issue(batch, user, request)
