"""Showing and listing the sets that are sealed."""

from datetime import datetime

from pydantic import BaseModel, Field
from sqlalchemy import func, select

from holdout.protocol.actions import Action, Role
from holdout_service.accounts.callers import Caller
from holdout_service.accounts.listing import Listed, ListQuery, find
from holdout_service.store.schema import TestSet
from holdout_service.tasks import TaskName
from holdout_service.vault.core.access import Access, peek
from holdout_service.vault.core.budget import Budget, budget_on_each
from holdout_service.vault.core.links import Link, successions_of
from holdout_service.vault.core.overview import TestSetInfo, describe
from holdout_service.vault.core.roles import has_role, roles_on_each
from holdout_service.vault.core.rules import rules_of
from holdout_service.vault.core.state import State, state_of
from holdout_service.vault.sealing.amending.examination import awaits_examination, examine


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
    sealed_at: datetime
    links: list[Link] = Field(description="To the sets that it succeeds, and that succeed it.")


def show(caller: Caller, name: str) -> TestSetInfo:
    with peek(caller, name, Action.SHOW) as access:
        info = None if awaits_examination(access) else describe(access)
    if info is None:
        examine(caller, name)
        with peek(caller, name, Action.SHOW) as access:
            info = describe(access)
    caller.log()
    return info


def list_test_sets(caller: Caller, query: ListQuery) -> Listed[TestSetSummary]:
    folded_name = func.lower(TestSet.name)  # A set's name is ASCII.
    mine = select(TestSet).where(has_role(caller.name), query.matches(folded_name))
    if caller.token.test_set is not None:
        mine = mine.where(TestSet.name == caller.token.test_set)
    with caller.reading() as session:
        found = find(session, mine, query, folded_name, TestSet.sealed_at)
        standings, now = roles_on_each(session, found.rows, caller.name), caller.runtime.clock()
        accesses = [
            Access(caller, session, test_set, standing.roles, standing.entrant, now)
            for test_set, standing in zip(found.rows, standings, strict=True)
        ]
        links = successions_of(session, caller, found.rows)
        return found.as_page(list(map(_summary, accesses, budget_on_each(accesses), links)))


def _summary(access: Access, budget: Budget | None, links: list[Link]) -> TestSetSummary:
    rules = rules_of(access.test_set)
    return TestSetSummary(
        **rules.model_dump(include=set(TestSetSummary.model_fields) - {"looks"}),
        state=state_of(access.test_set, access.now),
        roles=sorted(access.roles),
        looks=budget.total if budget else rules.looks,
        looks_left=budget.left if budget else None,
        sealed_at=access.test_set.sealed_at,
        links=links,
    )
