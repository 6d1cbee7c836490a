"""Which notice is next. Any replica may take it, and one that dies leaves it to the others."""

import json
import random
import secrets
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta

from pydantic_core import to_json
from sqlalchemy import ColumnElement, exists, or_, select, update
from sqlalchemy.orm import Session

from holdout.protocol.actions import ANY_ROLE, EVERYONE, OVERSEERS, Action, Outcome
from holdout_service.accounts.authentication import rejection_of
from holdout_service.accounts.callers import Caller, Transaction
from holdout_service.audit.appending import lock_log
from holdout_service.messages import Refusal
from holdout_service.runtime import Runtime
from holdout_service.store.keys import fingerprint
from holdout_service.store.schema import (
    Binding,
    Entry,
    Grant,
    LogHead,
    Member,
    Opens,
    Subscription,
    TestSet,
    Token,
)
from holdout_service.store.schema.base import Json
from holdout_service.vault.core.access import Locked, admit_locked
from holdout_service.vault.core.roles import roles_of
from holdout_service.vault.core.subscriptions import alarm_for
from holdout_service.vault.notices.addresses import allowed_host
from holdout_service.vault.notices.events import (
    PARTS,
    WATCHED,
    Happening,
    Notice,
    deadline_notice,
    may_see,
)
from holdout_service.vault.notices.messages import Message, message_for

FIRST_RETRY_SECONDS, _LONGEST_RETRY_SECONDS = 5, 3600
MOST_FAILURES = 180  # about a week
_ENTRIES_A_TURN = 50  # under the set's lock
GONE = "status_410"


@dataclass(frozen=True)
class Reply:
    """How an attempt went. Nothing else of a receiver's reply is read."""

    problem: str | None = None
    retry_after: float = 0  # seconds


@dataclass(frozen=True)
class _Step:
    """A move along the log, perhaps with a notice to deliver first."""

    position: Json  # the subscription's columns after it
    notice: Notice | None = None
    time: datetime | None = None
    source: str = ""  # the same in each attempt, and for nothing else


@dataclass(frozen=True, repr=False)
class Delivery:
    subscription: str
    lease: str
    message: Message
    position: Json


_IS_WATCHED = Entry.action.in_(WATCHED) & (Entry.outcome != Outcome.REPLAYED)
_SIZE = select(LogHead.size).where(LogHead.id == Subscription.test_set_id).scalar_subquery()


def _has_news() -> ColumnElement[bool]:
    """Return the condition for subscriptions with an entry ahead that may be for them.

    It spares a competition's subscribers a turn for each rival's entry. `may_see` decides.
    """
    user, test_set = Subscription.user, Subscription.test_set_id
    teams = select(Member.team).where(Member.user == user).correlate_except(Member)
    bound = select(Binding.entrant).where(Binding.test_set_id == test_set, Binding.user == user)
    oversees = exists().where(
        Grant.test_set_id == test_set,
        Grant.role.in_(OVERSEERS),
        (Grant.who == user) | Grant.who.in_(teams),
    )
    is_theirs = or_(
        *(Entry.entrant.is_(None), Entry.entrant == EVERYONE, Entry.entrant == user),
        *(Entry.entrant.in_(teams), Entry.entrant.in_(bound.correlate_except(Binding))),
        oversees.correlate_except(Grant),
    )
    ahead = (Entry.log_id == test_set) & (Entry.index >= Subscription.next_entry)
    return exists().where(ahead, _IS_WATCHED, is_theirs).correlate_except(Entry)


_HAS_NEWS = _has_news()


def due(runtime: Runtime) -> list[str]:
    """Return the subscriptions that may have a notice, sound ones first. Idle, it is one query."""
    now = runtime.clock()
    is_free = Subscription.waits_until.is_(None) | (Subscription.waits_until <= now)
    ready = select(Subscription.id).where(~Subscription.is_stopped, is_free)
    is_behind = Subscription.next_entry < _SIZE
    rings = Subscription.deadline.is_not(None) & (Subscription.alarm_at <= now)
    with runtime.database.read() as session:
        if session.scalar(ready.where(is_behind | rings).limit(1)) is None:
            return []
    with runtime.database.write() as session:
        passed_by = ready.where(is_behind, ~_HAS_NEWS).with_for_update(skip_locked=True)
        catch_up = update(Subscription).where(Subscription.id.in_(passed_by.correlate(None)))
        session.connection().execute(catch_up.values(next_entry=_SIZE, next_part=0))
    with runtime.database.read() as session:
        return list(session.scalars(ready.where(_HAS_NEWS | rings).order_by(Subscription.failures)))


def take(runtime: Runtime, subscription_id: str) -> Delivery | None:
    """Log the subscription's next notice, and lease it to the caller, who must `settle` it."""
    own = select(Subscription).filter_by(id=subscription_id)
    with runtime.database.write() as session:
        # 1. Under the set's lock, so that roles, the log and the position are of one moment.
        if (set_id := session.scalar(own.with_only_columns(Subscription.test_set_id))) is None:
            return None
        head, now = lock_log(session, set_id), runtime.clock()
        subscription = session.scalar(own.with_for_update())
        if not subscription or subscription.is_stopped or (subscription.waits_until or now) > now:
            return None

        # 2. It reads as its token does.
        test_set = session.get_one(TestSet, set_id)
        if problem := why_no_access(session, test_set, subscription.token, now):
            subscription.is_stopped, subscription.problem = True, problem
            return None
        if problem := why_not_callable(runtime, subscription):
            _fail(subscription, Reply(problem), now)  # The operator may mend that.
            return None
        caller = Caller(runtime, subscription.token, Action.NOTIFY, set_id)
        access = admit_locked(Transaction(caller, session, head, now), test_set)

        # 3. Pass what gives no notice.
        for step in _steps(access, subscription):
            if step.notice:
                break
            _move(subscription, step.position)
        else:
            return None

        # 4. A retry is logged again only if it tells something else, such as a released score.
        assert step.time
        key, notice = runtime.fingerprint_key, step.notice
        notice_id = f"msg_{fingerprint(key, subscription.id, step.source, notice.type).hex()[:32]}"
        content = fingerprint(key, notice_id, to_json([notice, step.time])).hex()
        if subscription.logged != content:
            subscription.logged = content
            log_notice(access, subscription, notice, notice_id)
        lease = subscription.lease = secrets.token_hex(8)
        subscription.waits_until = now + timedelta(
            seconds=2 * runtime.limits.notice_timeout_seconds
        )
        session.flush()
        session.expunge(subscription)
        session.expunge(test_set)
    message = message_for(runtime, test_set, subscription, notice, notice_id, step.time)
    return Delivery(subscription_id, lease, message, step.position)


def log_notice(access: Locked, subscription: Subscription, notice: Notice, notice_id: str) -> None:
    # A type can tell what an entrant's sealed entry holds.
    opens = Opens.IN_CONFIDENCE if access.test_set.is_competition else Opens.ALWAYS
    body = {"subscription": subscription.id, "type": notice.type, "id": notice_id}
    access.log(body, opens=opens)


def why_no_access(session: Session, test_set: TestSet, token: Token, now: datetime) -> str | None:
    if rejection := rejection_of(token, now):
        return rejection.cause
    if token.test_set not in (None, test_set.name):
        return "limited_token"
    return None if roles_of(session, test_set, token.user).roles & ANY_ROLE else "no_role"


def why_not_callable(runtime: Runtime, subscription: Subscription) -> str | None:
    try:
        allowed_host(subscription.target["address"], runtime.limits.notice_hosts)
    except Refusal:
        return "host_not_allowed"
    return None


def _steps(access: Locked, subscription: Subscription) -> Iterator[_Step]:
    """Yield what comes next, in the order of time. The caller moves along between two steps."""
    ahead = select(Entry).where(
        Entry.log_id == subscription.test_set_id,
        Entry.index >= subscription.next_entry,
        _IS_WATCHED,
    )
    entries = access.session.scalars(ahead.order_by(Entry.index).limit(_ENTRIES_A_TURN)).all()
    for entry in entries:
        yield from _alarms(subscription, entry.time)
        event, passed = Happening(access, entry), {"next_entry": entry.index + 1, "next_part": 0}
        first = subscription.next_part if entry.index == subscription.next_entry else 0
        for part, (name, actions, notice_of) in enumerate(PARTS[first:], first):
            is_wanted = name in subscription.events and entry.action in actions
            if not (is_wanted and may_see(access, entry)):
                continue
            if notice := notice_of(event, subscription.events[name]):
                position = {"next_entry": entry.index, "next_part": part + 1}
                yield _Step(position, notice, event.time(), entry.leaf)
        yield _Step(passed | _new_alarm(subscription, entry))
    if len(entries) < _ENTRIES_A_TURN:
        yield from _alarms(subscription, access.now)
        yield _Step({"next_entry": access.tx.head.size, "next_part": 0})


def _alarms(subscription: Subscription, until: datetime) -> Iterator[_Step]:
    deadline, alarm_at = subscription.deadline, subscription.alarm_at
    if deadline and alarm_at and alarm_at <= until and not subscription.next_part:
        has_passed = alarm_at == deadline
        notice = deadline_notice(deadline, has_passed=has_passed)
        position = {"alarm_at": None if has_passed else deadline}
        yield _Step(position, notice, alarm_at, f"{alarm_at.isoformat()} {deadline.isoformat()}")


def _new_alarm(subscription: Subscription, entry: Entry) -> Json:
    changes = (Action.RESCHEDULE, Action.CLOSE, Action.AMEND)
    if entry.outcome is not Outcome.OK or entry.action not in changes:
        return {}
    closes_at = json.loads(entry.body)["closes_at"] if entry.action == Action.RESCHEDULE else None
    return alarm_for(
        subscription.events, closes_at and datetime.fromisoformat(closes_at), entry.time
    )


def _move(subscription: Subscription, position: Json) -> None:
    for column, value in position.items():
        setattr(subscription, column, value)


def settle(runtime: Runtime, delivery: Delivery, reply: Reply) -> None:
    """Move past a notice that arrived, or wait to retry it. A lost lease changes nothing."""
    held = select(Subscription).filter_by(id=delivery.subscription, lease=delivery.lease)
    with runtime.database.write() as session:
        if (subscription := session.scalar(held.with_for_update())) is None:
            return
        now, subscription.lease = runtime.clock(), None
        if reply.problem:
            _fail(subscription, reply, now)
        else:
            _move(subscription, delivery.position | {"waits_until": None, "problem": None})
            subscription.failures, subscription.delivered_at = 0, now
            subscription.delivered += 1


def _fail(subscription: Subscription, reply: Reply, now: datetime) -> None:
    backoff = FIRST_RETRY_SECONDS * 2**subscription.failures
    seconds = min(max(backoff, reply.retry_after), _LONGEST_RETRY_SECONDS) * random.uniform(1, 1.1)
    subscription.failures += 1
    subscription.problem, subscription.lease = reply.problem, None
    subscription.waits_until = now + timedelta(seconds=seconds)
    subscription.is_stopped = reply.problem == GONE or subscription.failures >= MOST_FAILURES


def hold_back(runtime: Runtime, subscription_id: str) -> None:
    """Count an error of the vault's own as a failure, so that it does not recur each second."""
    with runtime.database.write() as session:
        if subscription := session.get(Subscription, subscription_id, with_for_update=True):
            _fail(subscription, Reply("internal"), runtime.clock())
