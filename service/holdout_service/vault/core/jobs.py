"""What other use cases must know of jobs: which are under way, and how a score was run."""

from pydantic import BaseModel, Field
from sqlalchemy import ColumnElement, select

from holdout.protocol.codes import Code
from holdout.protocol.jobs import JobState
from holdout.protocol.options import run
from holdout.protocol.wording import listing
from holdout_service.messages import Refusal
from holdout_service.store.schema import Job, Submission
from holdout_service.vault.core.access import Access

UNDER_WAY = Job.state.in_([JobState.QUEUED, JobState.RUNNING])


class Ran(BaseModel):
    """A runner made these predictions from the spec's bundle."""

    runner: str
    bundle: str = Field(description="Its digest.")
    environment: str = Field(description="Its digest, as the runner stated it.")
    fitted: bool = Field(description="Whether the runner first fitted it on the train part.")


def ran_of(submission: Submission) -> Ran | None:
    return Ran(**submission.ran) if submission.ran else None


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
