"""A custodian's steps after sealing, from describing a set to retiring it.

Closing, revealing and retiring cannot be undone, and repeating one changes nothing.
"""

from typing import Annotated, Self

from pydantic import BaseModel, BeforeValidator, Field, model_validator

from holdout.protocol.actions import BASELINES, Action, Outcome
from holdout.protocol.codes import Code
from holdout.protocol.options import Option, run
from holdout_service.accounts.callers import Caller
from holdout_service.messages import Note, Refusal
from holdout_service.models import Deadline, Markdown, Request, ShortText, Text, Time, format_time
from holdout_service.stale import require_seen
from holdout_service.store.schema import TestSet
from holdout_service.vault.core.access import Locked, write
from holdout_service.vault.core.budget import entrant_budget
from holdout_service.vault.core.entrants import (
    get_entrant,
)
from holdout_service.vault.core.fields import MAX_LOOKS, Looks
from holdout_service.vault.core.overview import TestSetInfo, describe
from holdout_service.vault.core.preconditions import require_preconditions
from holdout_service.vault.core.ranking import settle_finals
from holdout_service.vault.core.state import (
    State,
    require_dates_in_order,
    state_of,
)


class Description(Request):
    description: Markdown


def set_description(
    caller: Caller, name: str, request: Description, seen: str | None = None
) -> TestSetInfo:
    with write(caller, name, Action.DESCRIBE) as access:
        require_seen(seen, [access.test_set.description], "The description has been edited since.")
        access.test_set.description = request.description
        access.log(request.model_dump())
        return describe(access)


def close(caller: Caller, name: str, seen: str | None = None) -> TestSetInfo:
    """Close the set for good. `seen` is the version of the dates that a form showed."""
    with write(caller, name, Action.CLOSE) as access:
        if access.test_set.closed_at:
            return _replay(access)
        _require_dates_seen(access.test_set, seen)
        require_preconditions(access, Action.CLOSE)
        _close(access)
        return describe(access)


def reveal(caller: Caller, name: str) -> TestSetInfo:
    with write(caller, name, Action.REVEAL) as access:
        if access.test_set.revealed_at:
            return _replay(access)
        require_preconditions(access, Action.REVEAL)
        _close(access)
        access.test_set.revealed_at = access.now
        access.log({"finals": settle_finals(access)})
        return describe(access)


def retire(caller: Caller, name: str) -> TestSetInfo:
    with write(caller, name, Action.RETIRE) as access:
        if access.test_set.retired_at:
            return _replay(access)
        require_preconditions(access, Action.RETIRE)
        _close(access)
        access.test_set.retired_at = access.now
        access.log()
        return describe(access)


def _close(access: Locked) -> None:
    """Close the set unless a custodian has. One that only its deadline closed could be reopened."""
    if not access.test_set.closed_at:
        access.test_set.closed_at = access.now
        access.log(action=Action.CLOSE)


def _replay(access: Locked) -> TestSetInfo:
    access.log(outcome=Outcome.REPLAYED)
    return describe(access)


def _parse_never(value: object) -> object:
    return None if isinstance(value, str) and value.strip().lower() == "never" else value


class Schedule(Request):
    """A time that is left out stays as it is. Null removes it, as does a deadline of `never`."""

    opens_at: Time | None = None
    closes_at: Annotated[Deadline | None, BeforeValidator(_parse_never)] = None
    reason: Text

    @model_validator(mode="after")
    def _moves_something(self) -> Self:
        if self.model_fields_set == {"reason"}:
            options = [Option("opens_at"), Option("closes_at")]
            raise Refusal(Code.INVALID_REQUEST, "No time is given to move.", options=options)
        return self


def _require_dates_seen(test_set: TestSet, seen: str | None) -> None:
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
        require_preconditions(access, Action.RESCHEDULE)
        _require_dates_seen(test_set, seen)
        deadline = test_set.closes_at
        if "opens_at" in schedule.model_fields_set and schedule.opens_at != test_set.opens_at:
            if state_of(test_set, access.now) is not State.UPCOMING:
                raise Refusal(
                    Code.CONFLICT,
                    f"{name} has opened already. Move only its deadline.",
                    cause="opened",
                )
            test_set.opens_at = schedule.opens_at
        if "closes_at" in schedule.model_fields_set:
            test_set.closes_at = schedule.closes_at
        require_dates_in_order(test_set.opens_at, test_set.closes_at, access.now)
        dates = {"opens_at": test_set.opens_at, "closes_at": test_set.closes_at}
        access.log({**dates, "reason": schedule.reason})
        info = describe(access)
        if test_set.looks_per_day and deadline and (test_set.closes_at or deadline) > deadline:
            message = "More days bring no more looks: the total budget is as it was."
            more = run("top_up", name, "to add some")
            info.notes.append(Note("budget_unchanged", message, (more,)))
        return info


class TopUp(Request):
    looks: Looks
    reason: Text
    entrant: ShortText | None = Field(default=None, description="Every entrant by default.")


def top_up(caller: Caller, name: str, request: TopUp) -> TestSetInfo:
    with write(caller, name, Action.TOP_UP) as access:
        require_preconditions(access, Action.TOP_UP)
        entrant = get_entrant(access, request.entrant) if request.entrant else None
        receiver = entrant or access.test_set
        receiver.extra_looks += request.looks
        if receiver.extra_looks > MAX_LOOKS:
            raise Refusal(Code.CONFLICT, f"Top-ups add up to at most {MAX_LOOKS:,} looks.")
        body = {"looks": request.looks, "reason": request.reason}
        access.log(body, entrant=entrant.name if entrant else None)
        info = describe(access)
        if entrant:  # The rest of the reply is about the caller's own budget.
            budget = entrant_budget(access, entrant.name)
            message = f"{entrant.name} has {budget.left:,} of {budget.total:,} looks left."
            info.notes.append(Note("topped_up", message))
        return info


class Disqualification(Request):
    entrant: ShortText
    reason: Text = Field(description="It is shown on the board.")
    undo: bool = False


class EntrantStatus(BaseModel):
    entrant: str
    disqualified: str | None = Field(description="The reason.")


def disqualify(caller: Caller, name: str, request: Disqualification) -> EntrantStatus:
    with write(caller, name, Action.DISQUALIFY) as access:
        entrant = get_entrant(access, request.entrant)
        if entrant.name == BASELINES:
            raise Refusal(
                Code.CONFLICT, "Baselines have no rank to lose. Name an entrant.", cause="baselines"
            )
        reason = None if request.undo else request.reason
        outcome = Outcome.REPLAYED if entrant.disqualified_for == reason else Outcome.OK
        entrant.disqualified_for = reason
        body = {"reason": request.reason, "undo": request.undo}
        access.log(body, entrant=entrant.name, outcome=outcome)
        return EntrantStatus(entrant=entrant.name, disqualified=entrant.disqualified_for)
