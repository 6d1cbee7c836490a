"""Running the replaced set's production again, from the bundle that its job keeps.

Whoever uploaded the bundle, the caller is a custodian of the earlier set and could download it.
"""

from dataclasses import dataclass
from typing import Any

from sqlalchemy import select

from holdout.protocol.actions import Action
from holdout.protocol.specs import PRODUCTION
from holdout_service.audit.appending import lock_log
from holdout_service.store.schema import Job, Spec
from holdout_service.vault.core.access import Access, Locked
from holdout_service.vault.core.succession import earlier_production, job_to_rerun

# These were said of the earlier set's dev rows, specs and leaks.
_OF_THE_EARLIER_SET = ("dev_scores", "reason", "accept_leak")


@dataclass(frozen=True)
class Rerun:
    spec: Spec  # on this set: a draft, unless it is frozen here
    job: Job  # of the earlier set

    @property
    def settings(self) -> dict[str, Any]:
        """Where the earlier job ran, and how its output was read."""
        return {"runs_in": self.job.environment, **_lasting(self.job.file_options)}

    def log_use_of_bundle(self, access: Locked) -> None:
        """Log it in the earlier set. Hold the vault's lock."""
        earlier = access.tx.also(lock_log(access.session, self.job.test_set_id))
        earlier.log({"job": self.job.name}, action=Action.FETCH_BUNDLE)


def find_rerun(access: Access, reference: str | None) -> Rerun | None:
    """Until a set has its own production, a job for that means the replaced set's."""
    if (reference or "").lower() != PRODUCTION or (earlier := earlier_production(access)) is None:
        return None
    job, test_set_id = job_to_rerun(access, earlier), access.test_set.id
    frozen = select(Spec).filter_by(test_set_id=test_set_id, hash=earlier.hash)
    spec = access.session.scalar(frozen) or Spec(
        test_set_id=test_set_id,
        hash=earlier.hash,
        pipeline=earlier.pipeline,
        threshold=earlier.threshold,
        name=earlier.name,
        declared=_lasting(earlier.declared),
        frozen_by=access.caller.name,
    )
    return Rerun(spec, job)


def _lasting(settings: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in settings.items() if key not in _OF_THE_EARLIER_SET}
