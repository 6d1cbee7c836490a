"""Subscribing, and listing, testing, resuming and removing subscriptions."""

import re
import secrets
from datetime import datetime
from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, Field, StringConstraints
from sqlalchemy import Select, select
from sqlalchemy.orm import joinedload

from holdout.protocol.actions import Action, Outcome, Role
from holdout.protocol.codes import Code
from holdout.protocol.notices import EVENTS, NUMBERS, Format
from holdout.protocol.options import run
from holdout.protocol.wording import listing
from holdout_service.accounts.callers import Caller
from holdout_service.messages import Note, Refusal
from holdout_service.models import (
    Page,
    Paging,
    Request,
    ShortText,
    format_time,
    is_none,
    page_of,
    wrap_in_list,
)
from holdout_service.store.schema import Subscription
from holdout_service.store.schema.base import Json
from holdout_service.vault.core.access import Access, read, write
from holdout_service.vault.core.state import is_over
from holdout_service.vault.core.subscriptions import (
    alarm_for,
    logged_fields,
    new_subscription,
    spelled,
)
from holdout_service.vault.notices.addresses import allowed_host, usual_format
from holdout_service.vault.notices.events import Notice
from holdout_service.vault.notices.messages import Message, message_for, new_secret
from holdout_service.vault.notices.outbox import (
    GONE,
    Reply,
    log_notice,
    why_no_access,
    why_not_callable,
)

MOST_OF_A_USER = 10  # on one set

_EVENT = re.compile(r"([a-z-]+)(?:[:=]([0-9]{1,6}))?")
_PROBLEMS = {
    "unreachable": "The receiver could not be reached.",
    "certificate": "The receiver's certificate could not be verified.",
    "timeout": "The receiver did not answer in time.",
    GONE: "The receiver answered 410 Gone, which asks for no more.",
    "host_not_allowed": "The vault's operator no longer allows its host.",
    "internal": "The vault failed to make a notice. Its operator can find why in the server's log.",
    "revoked": "The token that subscribed was revoked.",
    "expired": "The token or sign-in that subscribed has expired.",
    "disabled": "Its subscriber was disabled.",
    "no_role": "Its subscriber lost their role on this set.",
    "limited_token": "The token that subscribed is limited to another set.",
}


class SubscriptionRequest(Request):
    url: Annotated[str, StringConstraints(strip_whitespace=True, max_length=2000)] = Field(
        repr=False, description="It is kept encrypted, and never shown again."
    )
    on: Annotated[list[ShortText], BeforeValidator(wrap_in_list)] = Field(
        default=list(EVENTS), max_length=50, description="Events, such as `look` or `looks-left:3`."
    )
    format: Format | None = Field(default=None, description="By default, by the address.")


class DeliveryProblem(BaseModel):
    cause: str
    message: str


class SubscriptionInfo(BaseModel):
    test_set: str
    id: str
    user: str
    host: str = Field(description="The entry of the operator's list that allowed its address.")
    format: str
    on: list[str]
    state: Literal["active", "retrying", "stopped"]
    problem: DeliveryProblem | None
    failures: int = Field(description="Attempts in a row.")
    retry_at: datetime | None
    delivered: int
    delivered_at: datetime | None
    created_at: datetime
    expires_at: datetime | None = Field(description="That of its token.")


class Subscribed(SubscriptionInfo):
    secret: str | None = Field(exclude_if=is_none, description="It signs a webhook's notices.")
    replayed: bool
    notes: list[Note]


class Tested(BaseModel):
    id: str
    delivered: bool
    problem: DeliveryProblem | None


def subscribe(caller: Caller, name: str, request: SubscriptionRequest) -> Subscribed:
    """Subscribe an address. The same one again keeps its place and secret, and is resumed."""
    with write(caller, name, Action.SUBSCRIBE) as access:
        events, address = _parse_events(request.on), request.url
        host = allowed_host(address, caller.runtime.limits.notice_hosts)
        own = access.session.scalars(_visible(access).filter_by(user=caller.name)).all()
        earlier = next((other for other in own if other.target["address"] == address), None)
        if earlier:
            subscription = earlier
            if events.get("closing") != earlier.events.get("closing"):
                deadline = None if is_over(access.test_set) else access.test_set.closes_at
                alarm = alarm_for(events, deadline, access.now)
                earlier.deadline, earlier.alarm_at = alarm["deadline"], alarm["alarm_at"]
            earlier.events, earlier.format = events, request.format or earlier.format
            _restart(access, earlier)
        elif len(own) >= MOST_OF_A_USER:
            raise Refusal(
                Code.CONFLICT,
                f"You have {MOST_OF_A_USER} subscriptions on {name} already. Remove one first.",
                cause="too_many_subscriptions",
                options=[run("subscriptions", name, "to see them")],
            )
        else:
            subscription = new_subscription(
                access,
                user=caller.name,
                token_id=caller.token.id,
                events=events,
                format=request.format or usual_format(address),
                host=host,
                target={"address": address, "secret": new_secret()},
            )
        access.log(logged_fields(subscription))
        return Subscribed(
            **dict(_describe(access, subscription)),
            secret=subscription.target["secret"] if subscription.format == "webhook" else None,
            replayed=earlier is not None,
            notes=_notes(caller),
        )


def _notes(caller: Caller) -> list[Note]:
    if (expires_at := caller.token.expires_at) is None:
        return []
    message = (
        f"The notices stop at {format_time(expires_at)}, when your token or sign-in expires. "
        "Resume them with a later one, or with a token that does not expire."
    )
    return [Note("notices_expire", message)]


def _parse_events(given: list[str]) -> Json:
    """
    >>> _parse_events(["Look, looks_left:5", "closing"])
    {'look': None, 'looks-left': 5, 'closing': 24}
    """
    text = re.sub(r"\s*:\s*", ":", " ".join(given).lower().replace("_", "-"))
    events: Json = {}
    for word in re.findall(r"[^\s,;]+", text) or [""]:
        found = _EVENT.fullmatch(word)
        if not found or found[1] not in (NUMBERS if found[2] else EVENTS):
            # Not quoted: it may be an address in the wrong place.
            raise Refusal(
                Code.INVALID_REQUEST,
                f"Choose events among {listing(list(EVENTS), most=len(EVENTS))}. Two take a "
                "number: looks-left:3 is for three looks or fewer, and closing:24 warns 24 hours "
                "ahead.",
                cause="unknown_event",
            )
        events[found[1]] = int(found[2]) if found[2] else NUMBERS.get(found[1])
    return {event: events[event] for event in EVENTS if event in events}


def list_subscriptions(caller: Caller, name: str, paging: Paging) -> Page[SubscriptionInfo]:
    with read(caller, name, Action.LIST_SUBSCRIPTIONS) as access:
        query = _visible(access).options(joinedload(Subscription.token))
        rows = access.session.scalars(query.order_by(Subscription.created_at, Subscription.id))
        return page_of(rows.all(), paging, lambda row: _describe(access, row))


def unsubscribe(caller: Caller, name: str, subscription_id: str) -> SubscriptionInfo:
    with write(caller, name, Action.UNSUBSCRIBE) as access:
        subscription = _find(access, subscription_id, is_own=False)
        info = _describe(access, subscription)
        access.log(logged_fields(subscription))
        access.session.delete(subscription)
        return info


def resume(caller: Caller, name: str, subscription_id: str) -> SubscriptionInfo:
    """Go on at once from the first notice that did not arrive, as the caller's present token."""
    with write(caller, name, Action.RESUME_NOTICES) as access:
        subscription = _find(access, subscription_id, is_own=True)
        is_same = subscription.token_id == caller.token.id and not subscription.problem
        _restart(access, subscription)
        access.log(logged_fields(subscription), outcome=Outcome.REPLAYED if is_same else Outcome.OK)
        return _describe(access, subscription)


def _restart(access: Access, subscription: Subscription) -> None:
    subscription.token_id, subscription.is_stopped = access.caller.token.id, False
    subscription.failures, subscription.problem = 0, None
    if subscription.lease is None:  # Otherwise a notice is on its way, and must stay the only one.
        subscription.waits_until = None
    access.session.flush()
    access.session.expire(subscription, ["token"])


def message_for_test(caller: Caller, name: str, subscription_id: str) -> Message:
    """Log a test message, and return it. It goes out beside the queue, and is not retried."""
    with write(caller, name, Action.TEST_NOTICES) as access:
        subscription, test_set = _find(access, subscription_id, is_own=True), access.test_set
        allowed_host(subscription.target["address"], caller.runtime.limits.notice_hosts)
        on, notice_id = spelled(subscription.events), f"msg_{secrets.token_hex(16)}"
        summary = f"A test of {caller.name}'s subscription {subscription.id}, to {', '.join(on)}."
        notice = Notice("subscription.test", summary, {"on": on})
        log_notice(access, subscription, notice, notice_id)
        access.session.expunge(subscription)
        access.session.expunge(test_set)
    return message_for(caller.runtime, test_set, subscription, notice, notice_id, access.now)


def tested(subscription_id: str, reply: Reply) -> Tested:
    return Tested(id=subscription_id, delivered=not reply.problem, problem=_problem(reply.problem))


def _visible(access: Access) -> Select[Subscription]:
    query = select(Subscription).filter_by(test_set_id=access.test_set.id)
    return query if Role.CUSTODIAN in access.roles else query.filter_by(user=access.caller.name)


def _find(access: Access, subscription_id: str, *, is_own: bool) -> Subscription:
    name, query = access.test_set.name, _visible(access).filter_by(id=subscription_id.lower())
    if (subscription := access.session.scalar(query.with_for_update())) is None:
        raise Refusal(
            Code.NOT_FOUND,
            f"You have no subscription with that id on {name}.",
            options=[run("subscriptions", name, "to see them")],
        )
    if is_own and subscription.user != access.caller.name:
        message = f"That subscription is {subscription.user}'s. A custodian can only remove it."
        raise Refusal(Code.NOT_ALLOWED, message)
    return subscription


def _describe(access: Access, subscription: Subscription) -> SubscriptionInfo:
    """What will stop its next notice is shown at once."""
    barred = why_no_access(access.session, access.test_set, subscription.token, access.now)
    problem = (
        barred or why_not_callable(access.caller.runtime, subscription) or subscription.problem
    )
    is_stopped = bool(barred) or subscription.is_stopped
    return SubscriptionInfo(
        test_set=access.test_set.name,
        id=subscription.id,
        user=subscription.user,
        host=subscription.host,
        format=subscription.format,
        on=spelled(subscription.events),
        state="stopped" if is_stopped else "retrying" if problem else "active",
        problem=_problem(problem),
        failures=subscription.failures,
        retry_at=subscription.waits_until if problem and not is_stopped else None,
        delivered=subscription.delivered,
        delivered_at=subscription.delivered_at,
        created_at=subscription.created_at,
        expires_at=subscription.token.expires_at,
    )


def _problem(cause: str | None) -> DeliveryProblem | None:
    if cause is None:
        return None
    status = cause.removeprefix("status_")
    redirect = " No redirect is followed: subscribe the final address." if status[0] == "3" else ""
    message = _PROBLEMS.get(cause, f"The receiver answered with status {status}.{redirect}")
    return DeliveryProblem(cause=cause, message=message)
