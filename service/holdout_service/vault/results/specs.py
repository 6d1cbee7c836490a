"""What is told about specs."""

import json
from collections.abc import Sequence
from datetime import datetime
from typing import Any

from pydantic import BaseModel, Field
from sqlalchemy import select

from holdout.protocol.actions import Action
from holdout_service.accounts.callers import Caller
from holdout_service.models import Page, Paging, ShortText
from holdout_service.store.schema import Spec, Submission
from holdout_service.vault.core.access import Access, read
from holdout_service.vault.core.declarations import Declared
from holdout_service.vault.core.leak_findings import LeakFindings, findings_of
from holdout_service.vault.core.results import Result, results_of
from holdout_service.vault.core.specs import find_spec, visible_specs


class SpecsQuery(Paging):
    entrant: ShortText | None = None


class SpecInfo(BaseModel):
    test_set: str
    hash: str
    name: str | None
    entrant: str
    frozen_by: str
    frozen_at: datetime
    supersedes: str | None
    declared: Declared
    leaks: LeakFindings | None = Field(description="Null if no training data was checked.")
    result: Result | None = Field(description="Null until it is scored.")


class SpecDetails(SpecInfo):
    pipeline: dict[str, Any]
    superseded_by: list[str]


class Frozen(SpecDetails):
    replayed: bool


def spec_infos(access: Access, specs: Sequence[Spec]) -> list[SpecInfo]:
    query = select(Submission).where(Submission.spec_id.in_([spec.id for spec in specs]))
    submissions = access.session.scalars(query).all()
    scored = (submission.spec_id for submission in submissions)
    results = dict(zip(scored, results_of(access, submissions), strict=True))
    return [
        SpecInfo(
            test_set=access.test_set.name,
            hash=spec.hash,
            name=spec.name,
            entrant=spec.entrant,
            frozen_by=spec.frozen_by,
            frozen_at=spec.frozen_at,
            supersedes=spec.supersedes,
            declared=Declared(**spec.declared),
            leaks=findings_of(spec),
            result=results.get(spec.id),
        )
        for spec in specs
    ]


def spec_details(access: Access, spec: Spec) -> SpecDetails:
    successors = select(Spec.hash).where(
        Spec.test_set_id == spec.test_set_id,
        Spec.entrant == spec.entrant,
        Spec.supersedes == spec.hash,
    )
    return SpecDetails(
        **dict(spec_infos(access, [spec])[0]),
        pipeline=json.loads(spec.pipeline),
        superseded_by=list(access.session.scalars(successors.order_by(Spec.id))),
    )


def show_spec(caller: Caller, name: str, reference: str, entrant: str | None) -> SpecDetails:
    with read(caller, name, Action.SHOW_SPEC) as access:
        spec = find_spec(access, reference, entrant)
        caller.spec = spec.hash
        return spec_details(access, spec)


def list_specs(caller: Caller, name: str, query: SpecsQuery) -> Page[SpecInfo]:
    with read(caller, name, Action.LIST_SPECS) as access:
        found = select(Spec).where(visible_specs(access, query.entrant)).order_by(Spec.id)
        specs = access.session.scalars(found.offset(query.cursor).limit(query.limit + 1)).all()
        return Page(
            items=spec_infos(access, specs[: query.limit]),
            next_cursor=str(query.cursor + query.limit) if len(specs) > query.limit else None,
        )
