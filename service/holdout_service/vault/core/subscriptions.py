"""Where a subscription starts, and how it passes to the set that follows its own."""

import secrets
from dataclasses import asdict
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import select

from holdout.protocol.actions import ANY_ROLE, Action
from holdout.protocol.options import run
from holdout.protocol.wording import counted
from holdout_service.messages import Note
from holdout_service.store.schema import Subscription, TestSet
from holdout_service.store.schema.base import Json
from holdout_service.vault.core.access import Locked
from holdout_service.vault.core.roles import roles_of
from holdout_service.vault.core.state import is_over

_CARRIED = ("user", "token_id", "events", "format", "host", "target", "is_stopped", "problem")


def new_subscription(access: Locked, **columns: Any) -> Subscription:
    """Add a subscription to what happens from now on."""
    test_set = access.test_set
    deadline = None if is_over(test_set) else test_set.closes_at
    subscription = Subscription(
        id=secrets.token_hex(6),
        test_set_id=test_set.id,
        created_at=access.now,
        next_entry=access.tx.head.size,
        **alarm_for(columns["events"], deadline, access.now),
        **columns,
    )
    access.session.add(subscription)
    access.session.flush()
    return subscription


def alarm_for(events: Json, deadline: datetime | None, now: datetime) -> Json:
    """Return the columns that make the first notice of a deadline come due."""
    if "closing" not in events or deadline is None or deadline <= now:
        return {"deadline": None, "alarm_at": None}
    warning_at = deadline - timedelta(hours=events["closing"])
    return {"deadline": deadline, "alarm_at": max(now, warning_at)}


def spelled(events: Json) -> list[str]:
    """
    >>> spelled({"look": None, "looks-left": 3})
    ['look', 'looks-left:3']
    """
    return [event if number is None else f"{event}:{number}" for event, number in events.items()]


def logged_fields(subscription: Subscription) -> Json:
    """Return what the log says of a subscription, which is nothing of its address."""
    on = spelled(subscription.events)
    return {"subscription": subscription.id, "user": subscription.user, "on": on}


def carry_subscriptions(old: TestSet, new: Locked) -> int:
    """Copy the subscriptions of those who have a role on the new set, and return their number."""
    query = select(Subscription).filter_by(test_set_id=old.id).order_by(Subscription.created_at)
    carried = [
        subscription
        for subscription in new.session.scalars(query).all()
        if roles_of(new.session, new.test_set, subscription.user).roles & ANY_ROLE
    ]
    with new.tx.batch() as batch:
        for earlier in carried:
            copy = new_subscription(new, **{key: getattr(earlier, key) for key in _CARRIED})
            batch.log(logged_fields(copy), action=Action.SUBSCRIBE, entrant=None, spec=None)
    if limited := sum(subscription.token.test_set is not None for subscription in carried):
        message = (
            f"Stopped at first: {counted(limited, 'subscription')} to notices, made with a token "
            "for the earlier set alone. Its subscriber resumes it with a token for this set, and "
            "then gets all that it missed."
        )
        note = Note("notices_stopped", message, (run("subscriptions", new.test_set.name),))
        new.test_set.warnings = [*new.test_set.warnings, asdict(note)]
    return len(carried)
