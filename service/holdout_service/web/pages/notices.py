"""Subscribe to a set's notices, and see how their deliveries go."""

from typing import Any

from fastapi import Response
from fastapi.concurrency import run_in_threadpool

from holdout.protocol.actions import Action
from holdout.protocol.notices import EVENTS, NUMBERS
from holdout_service.accounts.callers import Caller
from holdout_service.api.delivering import post
from holdout_service.vault.notices import subscriptions
from holdout_service.vault.sealing.sets import show
from holdout_service.web.guard import CurrentVisit, page_router
from holdout_service.web.rendering import link
from holdout_service.web.visits import Visit

router = page_router("/sets/{name}")

_ONE = "/subscriptions/{subscription}"


@router.get("/subscriptions", name=Action.SHOW)
def list_subscriptions(visit: CurrentVisit, name: str) -> Response:
    return _page(visit, name, visit.caller)


@router.post("/subscriptions", name=Action.SUBSCRIBE)
def subscribe(visit: CurrentVisit, name: str) -> Response:
    form = visit.form
    on = [
        f"{event}:{number}" if event in NUMBERS and (number := form.text(event)) else event
        for event in form.texts("events")
    ]
    request = form.read(subscriptions.SubscriptionRequest, on=on)
    new = subscriptions.subscribe(visit.caller, name, request)
    return _page(visit, name, visit.then(Action.SHOW), subscribed=new)


@router.post(f"{_ONE}/test", name=Action.TEST_NOTICES)
async def send_test(visit: CurrentVisit, name: str, subscription: str) -> Response:
    message = await run_in_threadpool(
        subscriptions.message_for_test, visit.caller, name, subscription
    )
    tested = subscriptions.tested(
        subscription, await post(message, visit.request.app.state.settings)
    )
    return await run_in_threadpool(_page, visit, name, visit.then(Action.SHOW), tested=tested)


@router.post(f"{_ONE}/resume", name=Action.RESUME_NOTICES)
def resume(visit: CurrentVisit, name: str, subscription: str) -> Response:
    subscriptions.resume(visit.caller, name, subscription)
    return visit.go(link("sets", name, "subscriptions", done="resumed"))


@router.post(f"{_ONE}/remove", name=Action.UNSUBSCRIBE)
def unsubscribe(visit: CurrentVisit, name: str, subscription: str) -> Response:
    subscriptions.unsubscribe(visit.caller, name, subscription)
    return visit.go(link("sets", name, "subscriptions", done="unsubscribed"))


def _page(visit: Visit, name: str, caller: Caller, **more: Any) -> Response:
    info, paging = show(caller, name), visit.paging
    listed = subscriptions.list_subscriptions(visit.then(Action.LIST_SUBSCRIPTIONS), name, paging)
    return visit.page(
        "subscriptions",
        set=info,
        subscriptions=listed,
        hosts=visit.caller.runtime.limits.notice_hosts,
        events=EVENTS,
        numbers=NUMBERS,
        **more,
    )
