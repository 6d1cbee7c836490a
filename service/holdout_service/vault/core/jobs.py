"""What other use cases must know of jobs: which are under way, and how a score was run."""

import json

from pydantic import BaseModel, Field
from sqlalchemy import ColumnElement, exists, select
from sqlalchemy.orm import Session

from holdout.protocol.codes import Code
from holdout.protocol.jobs import Bundle, JobState
from holdout.protocol.options import run
from holdout.protocol.wording import listing
from holdout_service.messages import Refusal
from holdout_service.store.schema import Job, Plan, Spec, Submission, TestSet
from holdout_service.vault.core.access import Access
from holdout_service.vault.core.state import is_over

UNDER_WAY = Job.state.in_([JobState.QUEUED, JobState.RUNNING])


class Ran(BaseModel):
    """A runner made these predictions from the spec's bundle."""

    runner: str
    bundle: str = Field(description="Its digest.")
    environment: str = Field(description="Its digest, as the runner stated it.")
    fitted: bool = Field(description="Whether the runner first fitted it on the train part.")


def ran_of(submission: Submission) -> Ran | None:
    return Ran(**submission.ran) if submission.ran else None


def spec_awaiting(session: Session, user: str, digest: str) -> str | None:
    """Name a spec of the user's that has yet to run this bundle: a plan's, or one never tried."""
    was_tried = exists().where(
        Job.test_set_id == Spec.test_set_id,
        Job.entrant == Spec.entrant,
        Job.spec == Spec.hash,
        ~Job.on_dev,
    )
    is_planned = exists().where(Plan.id == Spec.plan_id, Plan.abandoned_at.is_(None))
    query = (
        select(Spec, TestSet)
        .join_from(Spec, TestSet)
        .where(Spec.frozen_by == user, Spec.pipeline.contains(digest))
        .where(~exists().where(Submission.spec_id == Spec.id))
        .where(is_planned | (Spec.plan_id.is_(None) & ~was_tried))
    )
    for spec, test_set in session.execute(query.order_by(Spec.id)).all():
        bundle = Bundle.named_in(json.loads(spec.pipeline))
        if bundle and bundle.digest == digest and not is_over(test_set):
            return f"{spec.display_name} on {test_set.name}"
    return None


def require_no_job(access: Access, *which: ColumnElement[bool]) -> None:
    """Refuse while a job on the test rows is under way. Its look and its score are promised."""
    name = access.test_set.name
    query = select(Job.name).where(Job.test_set_id == access.test_set.id, UNDER_WAY, ~Job.on_dev)
    if found := access.session.scalars(query.where(*which).order_by(Job.id).limit(100)).all():
        raise Refusal(
            Code.CONFLICT,
            f"This has to wait for jobs on {name} that are under way: {listing(found)}. "
            "Let them end, or cancel them.",
            options=[run("jobs", name)],
            cause="job_under_way",
        )
