"""Specs and their results as replies show them."""

import json
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Any

from pydantic import BaseModel, Field
from sqlalchemy import select
from sqlalchemy.orm import joinedload

from holdout_service.messages import Note
from holdout_service.metrics import Better
from holdout_service.models import is_none
from holdout_service.store.schema import Spec, Submission, TestSet
from holdout_service.vault.core.access import Access
from holdout_service.vault.core.budget import Budget, budgets_of
from holdout_service.vault.core.erased import result_notes
from holdout_service.vault.core.jobs import Ran, ran_of
from holdout_service.vault.core.leaks import Leak, LeakFindings, findings_of, leak_notes, leak_of
from holdout_service.vault.core.release import (
    Released,
    Rows,
    Scores,
    SliceRows,
    Slices,
    Withheld,
    release_of,
    shown_rows,
)
from holdout_service.vault.core.specs import Declared, declared_notes


class Superseded(BaseModel):
    """The spec that a corrected one replaces. Its score is always shown beside the new one."""

    spec: str
    name: str | None
    reason: str
    look: int | None = Field(description="Null if it was never scored.")
    scores: Scores | None = Field(description="Null if never scored, and while withheld.")
    withheld: Withheld | None = Field(default=None, exclude_if=is_none, description="Why.")
    leak: Leak | None = Field(default=None, exclude_if=is_none)


def superseded_of(access: Access, specs: Sequence[Spec]) -> dict[int, Superseded]:
    """Return what each of `specs` supersedes, by its id, leaving out those that supersede none."""
    corrections = {spec: spec.supersedes for spec in specs if spec.supersedes}
    if not corrections:
        return {}
    query = (
        select(Spec.entrant, Spec.hash, Spec.name, Submission)
        .outerjoin(Submission, Submission.spec_id == Spec.id)
        # Their usual inner joins would drop a spec that was never scored.
        .options(joinedload(Submission.spec, innerjoin=False))
        .options(joinedload(Submission.look, innerjoin=False))
        .where(Spec.test_set_id == access.test_set.id, Spec.hash.in_(set(corrections.values())))
    )
    rows = access.session.execute(query)
    earlier = {(entrant, spec_hash): (name, sent) for entrant, spec_hash, name, sent in rows}

    def describe(spec: Spec, spec_hash: str) -> Superseded:
        name, submission = earlier[spec.entrant, spec_hash]
        look = submission.look if submission else None
        shown = release_of(access, submission) if submission else Released()
        return Superseded(
            spec=spec_hash,
            name=name,
            reason=spec.declared["reason"],
            look=look.number if look else None,
            scores=shown.scores,
            withheld=shown.withheld,
            leak=leak_of(access, submission) if submission else None,
        )

    return {spec.id: describe(spec, spec_hash) for spec, spec_hash in corrections.items()}


class Result(BaseModel):
    test_set: str
    spec: str
    name: str | None
    entrant: str
    look: int
    looks_left: int
    looks_left_today: int | None = Field(description="Null without a daily budget.")
    replayed: bool = False
    on: Rows = Field(description="The rows that `scores` and `slices` are of.")
    scores: Scores | None = Field(description="Null while withheld.")
    withheld: Withheld | None = Field(default=None, exclude_if=is_none, description="Why.")
    private_scores: Scores | None = Field(default=None, exclude_if=is_none)
    slices: Slices | None = Field(default=None, exclude_if=is_none)
    slice_rows: SliceRows | None = Field(
        default=None, exclude_if=is_none, description="Public and private rows together."
    )
    supersedes: Superseded | None = Field(default=None, exclude_if=is_none)
    leak: Leak | None = Field(default=None, exclude_if=is_none)
    ran: Ran | None = Field(description="Null if the predictions were sent as a file.")
    notes: list[Note]
    scored_at: datetime = Field(description="Of a job: when it was queued.")
    scored_by: str = Field(description="Of a job: who queued it.")
    by_custodian: bool = Field(description="Whether its sender may have seen the labels.")
    final: bool = Field(description="Whether it is one of its entrant's finals.")
    entry: int = Field(description="Its index in the set's log.")


def results_of(access: Access, submissions: Sequence[Submission]) -> list[Result]:
    if not submissions:
        return []
    specs = [submission.spec for submission in submissions]
    budgets = budgets_of(access, {spec.entrant for spec in specs})
    superseded = superseded_of(access, specs)
    return [
        _result(access, submission, budgets[spec.entrant], superseded.get(spec.id))
        for submission, spec in zip(submissions, specs, strict=True)
    ]


def result_of(access: Access, submission: Submission) -> Result:
    return results_of(access, [submission])[0]


def _result(
    access: Access, submission: Submission, budget: Budget, superseded: Superseded | None
) -> Result:
    test_set, spec = access.test_set, submission.spec
    released = release_of(access, submission)
    leak = leak_of(access, submission)
    about_leak = leak_notes(submission, leak)
    codes = {note.code for note in about_leak}  # 0.1.0 stored these with the submission
    stored = (note for note in submission.notes if note["code"] not in codes)
    notes = [
        *about_leak,
        *map(Note.parse, stored),
        *result_notes(test_set),
        *released.notes,
        *declared_notes(spec.declared),
        *_dev_score_notes(test_set, spec.declared.get("dev_scores", {}), released.scores or {}),
    ]
    if submission.by_custodian:
        message = f"Submitted by {submission.scored_by}, a custodian, who may have seen the labels."
        notes.append(Note("by_custodian", message))
    return Result(
        test_set=test_set.name,
        spec=spec.hash,
        name=spec.name,
        entrant=spec.entrant,
        look=submission.look.number,
        looks_left=budget.left,
        looks_left_today=budget.left_today,
        on=shown_rows(test_set),
        scores=released.scores,
        withheld=released.withheld,
        private_scores=released.private_scores,
        slices=released.slices,
        slice_rows=released.slice_rows,
        supersedes=superseded,
        leak=leak,
        ran=ran_of(submission),
        notes=notes,
        scored_at=submission.scored_at,
        scored_by=submission.scored_by,
        by_custodian=submission.by_custodian,
        final=submission.is_final,
        entry=submission.entry,
    )


def _dev_score_notes(test_set: TestSet, dev: dict[str, float], scores: Scores) -> Iterator[Note]:
    """Warn of dev scores above the test interval.

    Pass released scores only: a note on a withheld one would let anyone bisect it.
    """
    for metric in test_set.metrics:
        name = metric["name"]
        if name not in dev or name not in scores:
            continue
        value, test = dev[name], scores[name]
        if value > test.high if metric["better"] == Better.HIGHER else value < test.low:
            yield Note(
                "dev_score_above_interval",
                f"The dev {name} ({value:.4g}) is better than the whole test interval "
                f"({test.low:.4g} to {test.high:.4g}). Look for a step that was fitted on dev "
                "rows, too much tuning on them, or test rows unlike them.",
            )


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
