"""A set that replaces a worn one, and the baseline that its gate still lacks."""

from collections.abc import Iterator
from datetime import datetime

from sqlalchemy import select
from sqlalchemy.orm import Session

from holdout.protocol.actions import Role
from holdout.protocol.codes import Code
from holdout.protocol.jobs import JobState
from holdout.protocol.options import run
from holdout_service.accounts.callers import Caller
from holdout_service.messages import Note, Refusal
from holdout_service.store.schema import Job, Spec, Submission, TestSet
from holdout_service.vault.core.access import Access
from holdout_service.vault.core.gates import production
from holdout_service.vault.core.lineage import lineage
from holdout_service.vault.core.roles import roles_of
from holdout_service.vault.core.state import is_over


def latest_in_custody(
    caller: Caller, session: Session, test_set: TestSet, now: datetime
) -> Access | None:
    """Return the set's latest version of which the caller is a custodian, if there is one."""
    for version in reversed(lineage(session, test_set)):
        user = roles_of(session, version, caller.name)
        if Role.CUSTODIAN in user.roles and version.erased_at is None:
            return Access(caller, session, version, user.roles, user.entrant, now)
    return None


def replaced_set(access: Access) -> Access | None:
    """Return the set that this one replaces, if the caller is a custodian of both."""
    caller, session = access.caller, access.session
    if not access.test_set.is_linked or Role.CUSTODIAN not in access.roles or caller.token.test_set:
        return None
    if (replaced := lineage(session, access.test_set)[0].replaces_id) is None:
        return None
    return latest_in_custody(caller, session, session.get_one(TestSet, replaced), access.now)


def earlier_production(access: Access) -> Spec | None:
    """Return what was in production on the replaced set, while nothing is on this one."""
    old = None if access.test_set.is_competition else replaced_set(access)
    return production(old) if old and not production(access) else None


def job_to_rerun(access: Access, earlier: Spec) -> Job:
    """Return the job that scored an earlier set's spec, or refuse if it cannot run on this set."""
    scored = select(Job).filter_by(test_set_id=earlier.test_set_id, spec=earlier.hash, on_dev=False)
    job = access.session.scalar(scored.filter_by(state=JobState.SCORED))
    tables = access.test_set.tables
    if job is None or job.upload_id is None:
        why = "the vault has no bundle of it"
    elif "inputs" not in tables:
        why = "this set has no inputs"
    elif job.bundle["fit"] and "train" not in tables:
        why = "it is fitted first, and this set has no training rows"
    else:
        return job
    raise Refusal(
        Code.CONFLICT,
        f"{_lacks_baseline(earlier)} The vault cannot rerun it, since {why}. Score it here, and "
        "promote it before any candidate is scored.",
        options=[run("promote", access.test_set.name)],
        cause="no_rerun",
    )


def baseline_notes(access: Access) -> Iterator[Note]:
    """Tell a custodian how to bring the replaced set's production over, until they have."""
    if is_over(access.test_set) or (earlier := earlier_production(access)) is None:
        return
    name = access.test_set.name
    scored = select(Spec.id).join(Submission, Submission.spec_id == Spec.id)
    here = scored.where(Spec.test_set_id == access.test_set.id, Spec.hash == earlier.hash)
    if access.session.scalar(here):
        message = f"{_lacks_baseline(earlier)} It is scored here: promote it."
        yield Note("no_baseline", message, (run("promote", name),))
        return
    try:
        job_to_rerun(access, earlier)
    except Refusal as refusal:
        yield Note("no_baseline", refusal.message, tuple(refusal.members["options"]))
    else:
        message = (
            f"{_lacks_baseline(earlier)} For one look its bundle can run on the fresh rows. "
            "A candidate that is scored before then has no baseline."
        )
        yield Note("rerun_offered", message, (run("rerun", name),))


def _lacks_baseline(earlier: Spec) -> str:
    return f"The replaced set's production, {earlier.display_name}, is not in production here."
