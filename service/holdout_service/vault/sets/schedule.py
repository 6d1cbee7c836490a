"""When a test set opens and closes."""

from datetime import datetime

from holdout.protocol.actions import Action
from holdout.protocol.codes import Code
from holdout_service.accounts.callers import Caller
from holdout_service.messages import Refusal
from holdout_service.models import Request, Text, Time, spoken
from holdout_service.vault.access import write
from holdout_service.vault.sets.show import TestSetInfo, describe
from holdout_service.vault.sets.state import State, is_closed_for_good, state_of


class Schedule(Request):
    """A time that is left out stays as it is; null removes it."""

    opens_at: Time | None = None
    closes_at: Time | None = None
    reason: Text


def require_dates_in_order(
    opens_at: datetime | None, closes_at: datetime | None, now: datetime
) -> None:
    earliest = max(now, opens_at or now)
    if closes_at and closes_at <= earliest:
        raise Refusal(
            Code.INVALID_REQUEST,
            f"The set would close at {spoken(closes_at)}, before anyone could submit. "
            f"Give a time after {spoken(earliest)}.",
        )


def reschedule(caller: Caller, name: str, schedule: Schedule) -> TestSetInfo:
    with write(caller, name, Action.RESCHEDULE) as access:
        test_set = access.test_set
        if is_closed_for_good(test_set):
            raise Refusal(Code.CLOSED, f"{name} is closed for good, so its dates cannot change.")
        if "opens_at" in schedule.model_fields_set and schedule.opens_at != test_set.opens_at:
            if state_of(test_set, access.now) is not State.UPCOMING:
                raise Refusal(Code.CONFLICT, f"{name} has opened already. Move only its deadline.")
            test_set.opens_at = schedule.opens_at
        if "closes_at" in schedule.model_fields_set:
            test_set.closes_at = schedule.closes_at
        require_dates_in_order(test_set.opens_at, test_set.closes_at, access.now)
        dates = {"opens_at": test_set.opens_at, "closes_at": test_set.closes_at}
        access.log({**dates, "reason": schedule.reason})
        return describe(access)
