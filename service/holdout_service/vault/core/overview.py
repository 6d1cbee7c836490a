"""What is told about a test set."""

from datetime import datetime
from typing import Any

from pydantic import BaseModel, Field
from sqlalchemy import func, select

from holdout.protocol.actions import Action, Role
from holdout_service.accounts.callers import Caller
from holdout_service.accounts.listing import Listed, ListQuery, find
from holdout_service.messages import Note
from holdout_service.metrics import Task
from holdout_service.store.schema import TestSet
from holdout_service.vault.core.access import Access, peek
from holdout_service.vault.core.allowed import allowed_and_refused
from holdout_service.vault.core.budget import Budget, budget_of, budget_on_each, why_no_look
from holdout_service.vault.core.dev import dev_checks
from holdout_service.vault.core.faults import current_warnings, faults_with_advice
from holdout_service.vault.core.links import Link, link_notes, links_of, successions_of
from holdout_service.vault.core.release import why_no_slices
from holdout_service.vault.core.roles import has_role, roles_on_each
from holdout_service.vault.core.rule_changes import Change, changes_between
from holdout_service.vault.core.rules import Rules, rules_of
from holdout_service.vault.core.state import State, state_of
from holdout_service.vault.sealing.amending.examination import awaits_examination, examine


class TestSetInfo(Rules):
    id: str
    description: str
    tables: dict[str, dict[str, str]] = Field(description="Downloads, with their columns' types.")
    state: State
    sealed_by: str
    sealed_at: datetime
    closed_at: datetime | None
    revealed_at: datetime | None
    retired_at: datetime | None
    roles: list[Role] = Field(description="The caller's.")
    entrant: str | None = Field(description="Whom the caller's looks count for.")
    looks_used: int | None
    looks_left: int | None
    looks_left_today: int | None
    looks_reserved: int | None = Field(description="For plans' runs. They do not count as left.")
    why_no_look: str | None = Field(description="Why a new spec would get no look now.")
    why_no_slices: str | None = Field(description="Why the caller's scores come without slices.")
    allowed: list[Action] = Field(
        description="What the caller can do now, of the actions that depend on more than a role."
    )
    refused: dict[Action, str] = Field(
        description="The others that the caller's roles cover, each with the reason."
    )
    dev_checks: int | None = Field(description="How often the dev rows were scored.")
    links: list[Link]
    decisions: dict[str, Any] | None = Field(
        description="The settings that answered questions at sealing. For custodians and reviewers."
    )
    changes: list[Change] = Field(description="Of its settings, from the set that it amends.")
    faults: list[Note] = Field(description="Those of the notes that were found after sealing.")
    notes: list[Note]


class Sealed(TestSetInfo):
    replayed: bool


class TestSetSummary(BaseModel):
    name: str
    state: State
    task: Task
    rows: int
    metrics: list[str]
    competition: bool
    closes_at: datetime | None
    roles: list[Role]
    looks: int
    looks_left: int | None
    sealed_at: datetime
    links: list[Link] = Field(description="To the sets that it succeeds, and that succeed it.")


def describe(access: Access) -> TestSetInfo:
    test_set = access.test_set
    budget = budget_of(access)
    rules = dict(rules_of(test_set)) | ({"looks": budget.total} if budget else {})
    notes = [*test_set.result_notes, *(current_warnings(test_set) if access.oversees else [])]
    faults = faults_with_advice(test_set) if access.oversees else []
    amended = access.session.get(TestSet, test_set.amends_id) if test_set.amends_id else None
    links = links_of(access)
    allowed, refused = allowed_and_refused(access)
    return TestSetInfo(
        **rules,
        id=test_set.id,
        description=test_set.description,
        tables=test_set.tables,
        state=state_of(test_set, access.now),
        sealed_by=test_set.sealed_by,
        sealed_at=test_set.sealed_at,
        closed_at=test_set.closed_at,
        revealed_at=test_set.revealed_at,
        retired_at=test_set.retired_at,
        roles=sorted(access.roles),
        entrant=access.entrant,
        looks_used=budget.used if budget else None,
        looks_left=budget.left if budget else None,
        looks_left_today=budget.left_today if budget else None,
        looks_reserved=budget.reserved if budget else None,
        why_no_look=why_no_look(access, budget) if budget and Action.SUBMIT in allowed else None,
        why_no_slices=why_no_slices(access),
        allowed=allowed,
        refused=refused,
        dev_checks=dev_checks(access),
        links=links,
        decisions=test_set.decisions if access.oversees else None,
        changes=changes_between(amended, test_set) if amended else [],
        faults=faults,
        notes=[*(Note.parse(note) for note in notes), *faults, *link_notes(links)],
    )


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
