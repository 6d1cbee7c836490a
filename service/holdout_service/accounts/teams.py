"""Teams. Who joins or leaves one changes roles on test sets, so the vault's rules decide that."""

from collections import defaultdict

from pydantic import BaseModel
from sqlalchemy import select
from sqlalchemy.orm import Session

from holdout.protocol.actions import Action
from holdout_service.accounts.callers import Caller, Transaction
from holdout_service.accounts.names import add_account
from holdout_service.models import Page, Paging, page_of
from holdout_service.store.schema import Account, Member


class TeamInfo(BaseModel):
    name: str
    members: list[str]


def members_of(session: Session, team: str) -> list[str]:
    return sorted(session.scalars(select(Member.user).where(Member.team == team)))


def create_team(tx: Transaction, name: str) -> Account:
    team = add_account(tx.session, name, tx.now, is_team=True)
    tx.log({"team": name}, action=Action.ADD_TEAM)
    return team


def list_teams(caller: Caller, paging: Paging) -> Page[TeamInfo]:
    """All teams for an admin; one's own for anyone else."""
    caller.require_whole_vault()
    with caller.reading() as session:
        members = defaultdict(list)
        for team, user in session.execute(select(Member.team, Member.user)):
            members[team].append(user)
        query = select(Account.name).where(Account.is_team)
        teams = [
            team
            for team in session.scalars(query.order_by(Account.created_at, Account.name))
            if caller.is_admin or caller.name in members[team]
        ]
        return page_of(teams, paging, lambda it: TeamInfo(name=it, members=sorted(members[it])))
