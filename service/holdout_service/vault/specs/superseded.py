"""A corrected spec's result always shows the score that it takes the place of."""

from pydantic import BaseModel, Field
from sqlalchemy import select

from holdout_service.store.schema import Spec, Submission
from holdout_service.vault.access import Access
from holdout_service.vault.scores.release import Scores, release


class Superseded(BaseModel):
    spec: str
    name: str | None
    reason: str
    look: int | None = Field(description="Null if it was never scored.")
    scores: Scores | None = Field(description="Null if never scored, and while withheld.")


def superseded_of(access: Access, spec: Spec) -> Superseded | None:
    if spec.supersedes is None:
        return None
    earlier = access.session.scalars(
        select(Spec).where(
            Spec.test_set_id == spec.test_set_id,
            Spec.entrant == spec.entrant,
            Spec.hash == spec.supersedes,
        )
    ).one_or_none()
    submission = access.session.get(Submission, earlier.id) if earlier else None
    return Superseded(
        spec=spec.supersedes,
        name=earlier.name if earlier else None,
        reason=spec.declared["reason"],
        look=submission.look.number if submission else None,
        scores=release(access, submission.look).scores if submission else None,
    )
