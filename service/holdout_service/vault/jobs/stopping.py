"""The operator's runner stops after its server has closed, and so cannot give its job back."""

import json
from contextlib import suppress

from sqlalchemy import select
from sqlalchemy.orm import Session

from holdout.protocol.actions import Action, Outcome
from holdout.protocol.jobs import JobState
from holdout_service.accounts.authentication import authenticate
from holdout_service.messages import Refusal
from holdout_service.runtime import Runtime
from holdout_service.store.schema import Entry, Job, TestSet
from holdout_service.vault.jobs.leases import give_back


def give_back_all(runtime: Runtime, secret: str) -> None:
    """Return the leases that were taken with this token. Any that is refused runs out by itself."""
    with suppress(Refusal):
        token = authenticate(runtime, secret, Action.RETURN_LEASE).token
        running = select(TestSet.name, Job).join_from(Job, TestSet)
        running = running.where(Job.state == JobState.RUNNING, Job.runner == token.user)
        with runtime.database.read() as session:
            # The runners of all replicas are one user.
            held = [
                (name, job.lease)
                for name, job in session.execute(running).all()
                if job.lease and _leasing_token(session, job) == token.id
            ]
        for name, lease in held:
            give_back(authenticate(runtime, secret, Action.RETURN_LEASE, name), name, lease)


def _leasing_token(session: Session, job: Job) -> str:
    action = Action.LEASE_DEV_JOB if job.on_dev else Action.LEASE_JOB
    leases = select(Entry.leaf).filter_by(log_id=job.test_set_id, action=action, outcome=Outcome.OK)
    latest = leases.where(Entry.body.contains(f'"{job.name}"')).order_by(Entry.index.desc())
    return str(json.loads(session.scalars(latest.limit(1)).one())["token"])
