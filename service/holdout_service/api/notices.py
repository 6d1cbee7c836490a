"""Subscriptions to a set's notices."""

from fastapi import Request, Response
from fastapi.concurrency import run_in_threadpool

from holdout.protocol.actions import Action
from holdout_service.api.delivering import delivering, post
from holdout_service.api.guard import CurrentUser, InQuery, guarded_router
from holdout_service.api.replies import created, creates
from holdout_service.models import Page, Paging
from holdout_service.vault.notices import subscriptions
from holdout_service.vault.notices.subscriptions import (
    Subscribed,
    SubscriptionInfo,
    SubscriptionRequest,
    Tested,
)

router = guarded_router("notices")
router.lifespan_context = delivering

_ALL = "/test-sets/{name}/subscriptions"
_ONE = _ALL + "/{subscription}"


@router.post(_ALL, name=Action.SUBSCRIBE, **creates(Subscribed))
def subscribe(
    name: str, caller: CurrentUser, request: SubscriptionRequest, response: Response
) -> Subscribed:
    """Have notices posted to an address. The same address again changes its events."""
    return created(subscriptions.subscribe(caller, name, request), response)


@router.get(_ALL, name=Action.LIST_SUBSCRIPTIONS)
def list_subscriptions(
    name: str, caller: CurrentUser, paging: InQuery[Paging]
) -> Page[SubscriptionInfo]:
    """The caller's subscriptions and how their deliveries go. A custodian gets everyone's."""
    return subscriptions.list_subscriptions(caller, name, paging)


@router.post(f"{_ONE}/test", name=Action.TEST_NOTICES)
async def send_test(name: str, subscription: str, caller: CurrentUser, request: Request) -> Tested:
    """Post a test message, and tell whether it arrived."""
    message = await run_in_threadpool(subscriptions.message_for_test, caller, name, subscription)
    return subscriptions.tested(subscription, await post(message, request.app.state.settings))


@router.post(f"{_ONE}/resume", name=Action.RESUME_NOTICES)
def resume_notices(name: str, subscription: str, caller: CurrentUser) -> SubscriptionInfo:
    """Go on now with the first notice that did not arrive, as the caller's token."""
    return subscriptions.resume(caller, name, subscription)


@router.delete(_ONE, name=Action.UNSUBSCRIBE)
def unsubscribe(name: str, subscription: str, caller: CurrentUser) -> SubscriptionInfo:
    """Remove a subscription, with its address."""
    return subscriptions.unsubscribe(caller, name, subscription)
