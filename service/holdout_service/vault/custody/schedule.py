"""When a test set opens and closes."""

from datetime import datetime
from typing import Annotated, Self

from pydantic import BeforeValidator, model_validator

from holdout.protocol.actions import Action
from holdout.protocol.codes import Code
from holdout_service.accounts.callers import Caller
from holdout_service.messages import Note, Refusal
from holdout_service.models import Deadline, Request, Text, Time, format_time
from holdout_service.store.schema import TestSet
from holdout_service.vault.core.access import write
from holdout_service.vault.core.overview import TestSetInfo, describe
from holdout_service.vault.core.stale import require_seen
from holdout_service.vault.core.state import State, require_changeable, state_of


def _never(value: object) -> object:
    return None if isinstance(value, str) and value.strip().lower() == "never" else value


class Schedule(Request):
    """A time that is left out stays as it is. Null removes it, as does a deadline of `never`."""

    opens_at: Time | None = None
    closes_at: Annotated[Deadline | None, BeforeValidator(_never)] = None
    reason: Text

    @model_validator(mode="after")
    def _moves_something(self) -> Self:
        if self.model_fields_set == {"reason"}:
            raise ValueError("give --opens-at, --closes-at or both")
        return self


def require_dates_in_order(
    opens_at: datetime | None, closes_at: datetime | None, now: datetime
) -> None:
    earliest = max(now, opens_at or now)
    if closes_at and closes_at <= earliest:
        raise Refusal(
            Code.INVALID_REQUEST,
            f"The set would close at {format_time(closes_at)}, before anyone could submit. "
            f"Give a time after {format_time(earliest)}.",
        )


def require_dates_seen(test_set: TestSet, seen: str | None) -> None:
    opens_at, closes_at = test_set.opens_at, test_set.closes_at
    start = f"opens at {format_time(opens_at)} and " if opens_at else ""
    end = f"closes at {format_time(closes_at)}" if closes_at else "has no deadline"
    require_seen(
        seen, [opens_at, closes_at], f"The dates were moved: {test_set.name} {start}{end}."
    )


def reschedule(
    caller: Caller, name: str, schedule: Schedule, seen: str | None = None
) -> TestSetInfo:
    with write(caller, name, Action.RESCHEDULE) as access:
        test_set = access.test_set
        require_changeable(test_set)
        require_dates_seen(test_set, seen)
        deadline = test_set.closes_at
        if "opens_at" in schedule.model_fields_set and schedule.opens_at != test_set.opens_at:
            if state_of(test_set, access.now) is not State.UPCOMING:
                raise Refusal(Code.CONFLICT, f"{name} has opened already. Move only its deadline.")
            test_set.opens_at = schedule.opens_at
        if "closes_at" in schedule.model_fields_set:
            test_set.closes_at = schedule.closes_at
        require_dates_in_order(test_set.opens_at, test_set.closes_at, access.now)
        dates = {"opens_at": test_set.opens_at, "closes_at": test_set.closes_at}
        access.log({**dates, "reason": schedule.reason})
        info = describe(access)
        if test_set.looks_per_day and deadline and (test_set.closes_at or deadline) > deadline:
            message = (
                "More days bring no more looks: the total budget is as it was. "
                f"A top-up adds some (`holdout top-up {name} N`)."
            )
            info.notes.append(Note("budget_unchanged", message))
        return info
