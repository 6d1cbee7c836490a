"""A test set's state, from its custodian's steps and its dates."""

from datetime import datetime
from enum import StrEnum, auto

from sqlalchemy import ColumnElement, case, or_

from holdout.protocol.codes import Code
from holdout.protocol.options import run
from holdout_service.messages import Refusal
from holdout_service.models import format_time
from holdout_service.store.schema import TestSet
from holdout_service.vault.core.access import Access
from holdout_service.vault.core.lineage import lineage


class State(StrEnum):
    UPCOMING = auto()
    OPEN = auto()
    CLOSED = auto()
    RETIRED = auto()
    ERASED = auto()


def state_of(test_set: TestSet, now: datetime) -> State:
    if test_set.erased_at:
        return State.ERASED
    if test_set.retired_at:
        return State.RETIRED
    is_past_deadline = test_set.closes_at and test_set.closes_at <= now
    if test_set.closed_at or test_set.amended_at or is_past_deadline:
        return State.CLOSED
    if test_set.opens_at and now < test_set.opens_at:
        return State.UPCOMING
    return State.OPEN


def state_in_sql(now: datetime) -> ColumnElement[str]:
    """Return `state_of` as a query can filter by it."""
    has_ended = TestSet.closed_at.is_not(None), TestSet.amended_at.is_not(None)
    return case(
        (TestSet.erased_at.is_not(None), "erased"),
        (TestSet.retired_at.is_not(None), "retired"),
        (or_(*has_ended, TestSet.closes_at <= now), "closed"),
        (TestSet.opens_at > now, "upcoming"),
        else_="open",
    )


def is_closed_for_good(test_set: TestSet) -> bool:
    """Return whether a custodian closed the set. A deadline that has passed can still be moved."""
    return test_set.closed_at is not None


def is_over(test_set: TestSet) -> bool:
    """Return whether the set can never take another submission."""
    return is_closed_for_good(test_set) or test_set.amended_at is not None


def require_begun(access: Access) -> None:
    """Refuse a submitter before the set opens. Custodians may submit baselines earlier."""
    # An amended set has its successor's rows, and so its successor's start.
    test_set = lineage(access.session, access.test_set)[-1]
    if state_of(test_set, access.now) is State.UPCOMING and not access.oversees:
        assert test_set.opens_at
        raise Refusal(
            Code.CLOSED,
            f"{access.test_set.name} opens at {format_time(test_set.opens_at)}. Come back then.",
            opens_at=test_set.opens_at,
        )


def require_not_amended(test_set: TestSet) -> None:
    if test_set.amended_at:
        raise Refusal(
            Code.CLOSED,
            f"{test_set.name} was amended at {format_time(test_set.amended_at)}. Its "
            "successor has the same rows, specs and looks. Find it among this set's links.",
            options=[run("show", test_set.name)],
        )


def require_changeable(test_set: TestSet) -> None:
    """Refuse to change the budget or dates of a set that can take no more submissions."""
    require_not_amended(test_set)
    if is_closed_for_good(test_set):
        raise Refusal(
            Code.CLOSED, f"{test_set.name} is closed for good, so its looks and dates are final."
        )


def require_open(access: Access) -> None:
    require_not_amended(access.test_set)
    require_begun(access)
    test_set = access.test_set
    if state_of(test_set, access.now) in (State.CLOSED, State.RETIRED):
        closed_at = min(filter(None, (test_set.closed_at, test_set.closes_at)))
        raise Refusal(
            Code.CLOSED,
            f"{test_set.name} closed at {format_time(closed_at)} and takes nothing new. "
            "Its results can still be read; for a new score, use a fresh test set.",
            closed_at=closed_at,
        )


def require_dates_in_order(
    opens_at: datetime | None, closes_at: datetime | None, now: datetime
) -> None:
    earliest = max(now, opens_at or now)
    if closes_at and closes_at <= earliest:
        raise Refusal(
            Code.INVALID_REQUEST,
            f"The set would close at {format_time(closes_at)}, before anyone could submit. "
            f"Give a time after {format_time(earliest)}.",
            cause="closes_too_early",
        )
