"""A test set as replies show it to one caller."""

from datetime import datetime
from typing import Any

from pydantic import Field

from holdout.protocol.actions import Action, Role
from holdout_service.messages import Note
from holdout_service.store.schema import TestSet
from holdout_service.tasks import TASKS
from holdout_service.vault.core.access import Access
from holdout_service.vault.core.budget import budget_of, dev_checks, why_no_look
from holdout_service.vault.core.erased import result_notes
from holdout_service.vault.core.faults import current_warnings, faults_with_advice
from holdout_service.vault.core.links import Link, link_notes, links_of
from holdout_service.vault.core.preconditions import allowed_and_refused
from holdout_service.vault.core.release import why_no_slices
from holdout_service.vault.core.rules import Change, Rules, changes_between, rules_of
from holdout_service.vault.core.state import State, state_of
from holdout_service.vault.core.succession import baseline_notes
from holdout_service.vault.core.tags import tags_of


class TestSetInfo(Rules):
    id: str
    value_type: str = Field(description="What a label is: class, number, text, set and so on.")
    description: str
    tags: list[str]
    tables: dict[str, dict[str, str]] = Field(description="Downloads, with their columns' types.")
    state: State
    sealed_by: str
    sealed_at: datetime
    closed_at: datetime | None
    revealed_at: datetime | None
    retired_at: datetime | None
    archived_at: datetime | None = Field(description="Since then, lists leave it out.")
    roles: list[Role] = Field(description="The caller's.")
    entrant: str | None = Field(description="Whom the caller's looks count for.")
    looks_used: int | None
    looks_left: int | None
    looks_left_today: int | None
    looks_reserved: int | None = Field(description="For plans and jobs. They are not left.")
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


def describe(access: Access) -> TestSetInfo:
    test_set = access.test_set
    budget = budget_of(access)
    rules = dict(rules_of(test_set)) | ({"looks": budget.total} if budget else {})
    warnings = current_warnings(test_set) if access.oversees else []
    faults = faults_with_advice(test_set) if access.oversees else []
    amended = access.session.get(TestSet, test_set.amends_id) if test_set.amends_id else None
    links = links_of(access)
    allowed, refused = allowed_and_refused(access)
    can_score = Action.SUBMIT in allowed or Action.QUEUE_JOB in allowed
    return TestSetInfo(
        **rules,
        id=test_set.id,
        value_type=TASKS[test_set.layout["task"]].value_type.name.lower(),
        description=test_set.description,
        tags=tags_of(test_set),
        tables=test_set.tables,
        state=state_of(test_set, access.now),
        sealed_by=test_set.sealed_by,
        sealed_at=test_set.sealed_at,
        closed_at=test_set.closed_at,
        revealed_at=test_set.revealed_at,
        retired_at=test_set.retired_at,
        archived_at=test_set.archived_at,
        roles=sorted(access.roles),
        entrant=access.entrant,
        looks_used=budget.used if budget else None,
        looks_left=budget.left if budget else None,
        looks_left_today=budget.left_today if budget else None,
        looks_reserved=budget.reserved if budget else None,
        why_no_look=why_no_look(access, budget) if budget and can_score else None,
        why_no_slices=why_no_slices(access),
        allowed=allowed,
        refused=refused,
        dev_checks=dev_checks(access),
        links=links,
        decisions=test_set.decisions if access.oversees else None,
        changes=changes_between(amended, test_set) if amended else [],
        faults=faults,
        notes=[
            *result_notes(test_set),
            *map(Note.parse, warnings),
            *faults,
            *link_notes(links),
            *baseline_notes(access),
        ],
    )
