"""Sets that are linked by `amend`. They share most labels, so neither may give the other away."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from holdout.protocol.actions import Role
from holdout.protocol.codes import Code
from holdout.protocol.options import run
from holdout_service.messages import Refusal
from holdout_service.store.schema import TestSet
from holdout_service.vault.core.access import Access
from holdout_service.vault.core.roles import roles_of


def _successor_of(session: Session, test_set: TestSet) -> TestSet | None:
    if test_set.amended_at is None:
        return None
    return session.scalars(select(TestSet).where(TestSet.amends_id == test_set.id)).one()


def lineage(session: Session, test_set: TestSet) -> list[TestSet]:
    """Return the set's first version and each amendment of it, in order."""
    versions = [test_set]
    while earlier := versions[0].amends_id:
        versions.insert(0, session.get_one(TestSet, earlier))
    while later := _successor_of(session, versions[-1]):
        versions.append(later)
    return versions


def sealers_of(session: Session, test_set: TestSet) -> set[str]:
    """Return everyone who uploaded labels to any version of the set."""
    return {version.sealed_by for version in lineage(session, test_set)}


def require_latest(access: Access) -> None:
    name = access.test_set.name
    if access.test_set.amended_at:
        raise Refusal(
            Code.CONFLICT,
            f"{name} has been amended. Amend its successor, which is among its links.",
            options=[run("show", name)],
        )


def require_successor_closed(access: Access) -> None:
    """Refuse while the successor is open: closing unlocks slices that would tell its labels."""
    successor = _successor_of(access.session, access.test_set)
    if successor and not successor.closed_at:
        raise _waits_for_successor(access.test_set, "closed")


def require_successor_revealed(access: Access) -> None:
    successor = _successor_of(access.session, access.test_set)
    if successor and not successor.revealed_at:
        raise _waits_for_successor(access.test_set, "revealed")


def require_rows_current(access: Access) -> None:
    """Refuse to serve rows from which an open successor dropped columns that tell the labels."""
    if access.oversees or access.test_set.amended_at is None:
        return
    latest = lineage(access.session, access.test_set)[-1]
    before, now = ((version.decisions or {}).get("drop") for version in (access.test_set, latest))
    if before != now and not latest.closed_at:
        raise Refusal(
            Code.CLOSED,
            f"{access.test_set.name} was amended, and its rows are now served by its successor "
            "alone. Find that among its links.",
            options=[run("show", access.test_set.name)],
        )


def require_lineage_retired(access: Access) -> None:
    name = access.test_set.name
    if not all(version.retired_at for version in lineage(access.session, access.test_set)):
        raise Refusal(
            Code.NOT_ALLOWED,
            f"{name} shares its labels with a set that is linked to it by an amendment and is not "
            "retired. Find it among the links, and retire it too.",
            options=[run("show", name)],
        )


def require_custody_of_latest(access: Access) -> None:
    """Refuse a custodian who was revoked on the latest version alone, as 0.1.0 allowed."""
    latest = lineage(access.session, access.test_set)[-1]
    if Role.CUSTODIAN not in roles_of(access.session, latest, access.caller.name).roles:
        raise Refusal(
            Code.NOT_ALLOWED,
            f"{access.test_set.name} shares its labels with a later version, of which you are no "
            "custodian. Ask that version's custodian.",
        )


def _waits_for_successor(test_set: TestSet, done: str) -> Refusal:
    return Refusal(
        Code.CONFLICT,
        f"{test_set.name} was amended, and its successor has nearly the same labels. "
        f"That must be {done} first. Find it among the links.",
        options=[run("show", test_set.name)],
    )
