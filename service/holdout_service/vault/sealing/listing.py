"""Finding the sets on which a caller has a role, in a fixed number of queries."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field
from sqlalchemy import Select, func, select
from sqlalchemy.orm import Session

from holdout.protocol.actions import CUSTODIANS, Role
from holdout_service.accounts.callers import Caller
from holdout_service.accounts.listing import Listed, ListQuery, find
from holdout_service.models import ShortText
from holdout_service.store.bulk import among
from holdout_service.store.schema import Grant, TestSet
from holdout_service.tasks import TaskName
from holdout_service.vault.core.access import Access
from holdout_service.vault.core.budget import Budget, budget_on_each
from holdout_service.vault.core.links import Link, successions_of
from holdout_service.vault.core.roles import has_role, roles_on_each
from holdout_service.vault.core.rules import rules_of
from holdout_service.vault.core.state import State, state_in_sql, state_of
from holdout_service.vault.core.tags import Tags, has_tag, tags_of
from holdout_service.vault.core.visibility import sees_whole_log

_FOLDED_NAME = func.lower(TestSet.name)  # A set's name is ASCII.
# Nobody could archive a set once it is erased, so it counts as archived.
_IS_ARCHIVED = TestSet.archived_at.is_not(None) | TestSet.erased_at.is_not(None)


class SetsQuery(ListQuery):
    search: ShortText | None = Field(
        default=None, description="Words that the name or a tag holds, in any case."
    )
    tag: Tags = Field(default=(), description="Only sets that have all of these.")
    state: Literal["upcoming", "open", "closed", "retired", "erased", "archived", "all"] | None = (
        Field(default=None, description="Archived and erased sets are listed only if asked for.")
    )
    mine: bool = Field(default=False, description="Only those of which the caller is a custodian.")


class TestSetSummary(BaseModel):
    name: str
    state: State
    task: TaskName
    rows: int
    metrics: list[str]
    competition: bool
    closes_at: datetime | None
    roles: list[Role]
    looks: int
    looks_left: int | None
    tags: list[str]
    owners: list[str] = Field(
        description="Its custodians. Until the reveal, a competition's entrant gets its sealer."
    )
    sealed_at: datetime
    archived_at: datetime | None
    links: list[Link] = Field(description="To the sets that it succeeds, and that succeed it.")


class ListedSets(Listed[TestSetSummary]):
    archived: int = Field(description="How many more would match if they were not archived.")


def list_test_sets(caller: Caller, query: SetsQuery) -> ListedSets:
    now = caller.runtime.clock()
    matching = _matching(caller, query, now)
    with caller.reading() as session:
        archived = 0
        if query.state == "archived":
            matching = matching.where(_IS_ARCHIVED)
        elif query.state not in ("all", "erased"):
            count = matching.where(_IS_ARCHIVED).with_only_columns(func.count(TestSet.id))
            archived, matching = session.scalars(count).one(), matching.where(~_IS_ARCHIVED)
        found = find(session, matching, query, _FOLDED_NAME, TestSet.sealed_at)
        standings = roles_on_each(session, found.rows, caller.name)
        accesses = [
            Access(caller, session, test_set, standing.roles, standing.entrant, now)
            for test_set, standing in zip(found.rows, standings, strict=True)
        ]
        budgets, owners = budget_on_each(accesses), _owners(session, accesses)
        links = successions_of(session, caller, found.rows)
        page = found.as_page(list(map(_summary, accesses, budgets, owners, links)))
        return ListedSets(**dict(page), archived=archived)


def _matching(caller: Caller, query: SetsQuery, now: datetime) -> Select[TestSet]:
    matching = select(TestSet).where(
        has_role(caller.name, CUSTODIANS) if query.mine else has_role(caller.name),
        query.matches(_FOLDED_NAME.concat(" ").concat(TestSet.tags)),
        *map(has_tag, query.tag),
    )
    if query.state not in (None, "archived", "all"):
        matching = matching.where(state_in_sql(now) == query.state)
    if caller.token.test_set is not None:
        matching = matching.where(TestSet.name == caller.token.test_set)
    return matching


def _owners(session: Session, accesses: Sequence[Access]) -> list[list[str]]:
    """Name a set's custodians only to those who can read its grants in the log."""
    readable = [access.test_set.id for access in accesses if sees_whole_log(access)]
    query = select(Grant.test_set_id, Grant.who).filter_by(role=Role.CUSTODIAN).order_by(Grant.who)
    custodians = defaultdict(list)
    for set_id, who in session.execute(query.where(among(session, Grant.test_set_id, readable))):
        custodians[set_id].append(who)
    return [custodians[access.test_set.id] or [access.test_set.sealed_by] for access in accesses]


def _summary(
    access: Access, budget: Budget | None, owners: list[str], links: list[Link]
) -> TestSetSummary:
    test_set, rules = access.test_set, rules_of(access.test_set)
    return TestSetSummary(
        **rules.model_dump(include=set(TestSetSummary.model_fields) - {"looks"}),
        state=state_of(test_set, access.now),
        roles=sorted(access.roles),
        looks=budget.total if budget else rules.looks,
        looks_left=budget.left if budget else None,
        tags=tags_of(test_set),
        owners=owners,
        sealed_at=test_set.sealed_at,
        archived_at=test_set.archived_at,
        links=links,
    )
