"""A corrected spec's result always shows the score that it takes the place of."""

from collections.abc import Sequence

from pydantic import BaseModel, Field
from sqlalchemy import select
from sqlalchemy.orm import joinedload

from holdout_service.models import is_none
from holdout_service.store.schema import Spec, Submission
from holdout_service.vault.core.access import Access
from holdout_service.vault.core.leaked_scores import Leak, leak_of
from holdout_service.vault.core.release import Released, Scores, Withheld, release_of


class Superseded(BaseModel):
    spec: str
    name: str | None
    reason: str
    look: int | None = Field(description="Null if it was never scored.")
    scores: Scores | None = Field(description="Null if never scored, and while withheld.")
    withheld: Withheld | None = Field(default=None, exclude_if=is_none, description="Why.")
    leak: Leak | None = Field(default=None, exclude_if=is_none)


def superseded_of(access: Access, specs: Sequence[Spec]) -> dict[int, Superseded]:
    """What each of `specs` supersedes, by its id. One that supersedes nothing is left out."""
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

    def told(spec: Spec, spec_hash: str) -> Superseded:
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

    return {spec.id: told(spec, spec_hash) for spec, spec_hash in corrections.items()}
