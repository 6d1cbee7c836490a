"""Teams. Who joins or leaves one changes roles on test sets, so the vault's rules decide that."""

from collections.abc import Collection

from pydantic import BaseModel
from sqlalchemy import select
from sqlalchemy.orm import Session, aliased

from holdout.protocol.actions import Action
from holdout_service.accounts.callers import Batch, Caller
from holdout_service.accounts.listing import Listed, ListQuery, find
from holdout_service.accounts.names import new_account
from holdout_service.store.bulk import among
from holdout_service.store.schema import Account, Member


class TeamInfo(BaseModel):
    name: str
    members: list[str]


def members_of(session: Session, team: str) -> list[str]:
    return sorted(session.scalars(select(Member.user).where(Member.team == team)))


def create_team(batch: Batch, name: str) -> None:
    """Add a team, whose name is free, to the batch."""
    batch.rows.add(new_account(name, batch.now, is_team=True))
    batch.log({"team": name}, action=Action.ADD_TEAM)


def members_of_each(session: Session, teams: Collection[str]) -> dict[str, list[str]]:
    members: dict[str, list[str]] = {team: [] for team in teams}
    query = select(Member.team, Member.user).where(among(session, Member.team, teams))
    for team, user in sorted(map(tuple, session.execute(query))):
        members[team].append(user)
    return members


def list_teams(caller: Caller, query: ListQuery) -> Listed[TeamInfo]:
    """List all teams to an admin, and their own to anyone else. A search also matches members."""
    caller.require_whole_vault()
    member = aliased(Account)
    by_member = select(Member.team).join(member, member.name == Member.user)
    matching = select(Account.name).where(
        Account.is_team,
        query.matches(Account.folded_name)
        | Account.name.in_(by_member.where(query.matches(member.folded_name))),
    )
    if not caller.is_admin:
        matching = matching.where(Account.name.in_(by_member.where(Member.user == caller.name)))
    with caller.reading() as session:
        found = find(session, matching, query, Account.folded_name, Account.created_at)
        members = members_of_each(session, found.rows)
        return found.as_page([TeamInfo(name=team, members=members[team]) for team in found.rows])
