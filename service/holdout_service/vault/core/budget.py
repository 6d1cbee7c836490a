"""Look budgets. Any changed byte makes a new spec, so it is the budget that protects a set."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, time, timedelta

from sqlalchemy import bindparam, func, select

from holdout.protocol.actions import EVERYONE, Action, Outcome
from holdout.protocol.codes import Code
from holdout.protocol.jobs import FREE_FAILURES
from holdout.protocol.wording import counted
from holdout_service.messages import Refusal
from holdout_service.models import format_time
from holdout_service.store.bulk import among
from holdout_service.store.prepared import PreparedQuery
from holdout_service.store.schema import (
    Entrant,
    Entry,
    Job,
    Look,
    TestSet,
)
from holdout_service.vault.core.access import Access, Locked
from holdout_service.vault.core.lineage import lineage


@dataclass(frozen=True)
class Budget:
    total: int
    used: int
    forfeited: int  # those of the used that failed jobs have cost, and that have no number
    per_day: int | None
    used_today: int
    reserved: int  # for plans' specs that are not scored yet, and for jobs
    disqualified_for: str | None  # Then none of it can be spent.

    @property
    def left(self) -> int:
        # Failed jobs of a plan can cost more looks than were left beside it.
        return max(0, self.total - self.used - self.reserved)

    @property
    def next_number(self) -> int:
        return self.used - self.forfeited + 1

    @property
    def left_today(self) -> int | None:
        return None if self.per_day is None else min(self.left, self.per_day - self.used_today)


def _midnight(now: datetime) -> datetime:
    return datetime.combine(now.astimezone(UTC).date(), time.min, UTC)


def _next_midnight(now: datetime) -> datetime:
    return _midnight(now) + timedelta(days=1)


_ENTRANT = (
    *(Entrant.test_set_id, Entrant.name, Entrant.disqualified_for),
    *(Entrant.extra_looks, Entrant.reserved_looks, Entrant.failed_jobs),
)
_JOBS_TODAY = select(func.count()).where(
    *(Job.test_set_id == Entrant.test_set_id, Job.entrant == Entrant.name),
    *(Job.queued_at >= bindparam("midnight"), Job.holds_look),
)
_SPENDING = (
    select(*_ENTRANT, func.count(Look.id))
    .add_columns(func.count(Look.id).filter(Look.spent_at >= bindparam("midnight")))
    .add_columns(_JOBS_TODAY.scalar_subquery())
    .outerjoin(Look, (Look.test_set_id == Entrant.test_set_id) & (Look.entrant == Entrant.name))
    .group_by(*_ENTRANT)
)
_SPENDING_ON_ONE_SET = _SPENDING.where(Entrant.test_set_id == bindparam("test_set"))
_SPENDING_OF_ONE = PreparedQuery(_SPENDING_ON_ONE_SET.where(Entrant.name == bindparam("entrant")))


def _budget(
    test_set: TestSet,
    disqualified_for: str | None = None,
    extra: int = 0,
    reserved: int = 0,
    failed_jobs: int = 0,
    looks: int = 0,
    looks_today: int = 0,
    jobs_today: int = 0,
) -> Budget:
    total = test_set.looks + test_set.extra_looks + extra
    forfeited, today = max(0, failed_jobs - FREE_FAILURES), looks_today + jobs_today
    used, per_day = looks + forfeited, test_set.looks_per_day
    return Budget(total, used, forfeited, per_day, today, reserved, disqualified_for)


def budgets_of(access: Access, entrants: Collection[str]) -> dict[str, Budget]:
    session, test_set = access.session, access.test_set
    query = _SPENDING_ON_ONE_SET.where(among(session, Entrant.name, entrants))
    rows = session.execute(query, {"test_set": test_set.id, "midnight": _midnight(access.now)})
    spending = {name: counts for _, name, *counts in rows}
    return {name: _budget(test_set, *spending.get(name, ())) for name in entrants}


def entrant_budget(access: Access, entrant: str) -> Budget:
    return access.once(_query_budget, entrant)


def _query_budget(access: Access, entrant: str) -> Budget:
    rows = _SPENDING_OF_ONE.rows(
        access.session, test_set=access.test_set.id, entrant=entrant, midnight=_midnight(access.now)
    )
    return _budget(access.test_set, *(rows[0][2:] if rows else ()))


def budget_of(access: Access) -> Budget | None:
    """Return the budget that the caller spends from. A competition's reviewer has none."""
    entrant = _budget_owner(access)
    return None if entrant is None else entrant_budget(access, entrant)


def budget_on_each(accesses: Sequence[Access]) -> list[Budget | None]:
    """Return `budget_of` for one caller on many sets, in one query."""
    if not accesses:
        return []
    session, now = accesses[0].session, accesses[0].now
    query = _SPENDING.where(Entrant.test_set_id.in_([access.test_set.id for access in accesses]))
    query = query.where(Entrant.name.in_({_budget_owner(access) for access in accesses}))
    parameters = {"midnight": _midnight(now)}
    spending = {
        (set_id, name): counts for set_id, name, *counts in session.execute(query, parameters)
    }
    return [
        _budget(access.test_set, *spending.get((access.test_set.id, entrant), ()))
        if (entrant := _budget_owner(access))
        else None
        for access in accesses
    ]


def _budget_owner(access: Access) -> str | None:
    if access.test_set.erased_at:
        return None
    return access.entrant if access.test_set.is_competition else EVERYONE


def require_look(access: Access, *, is_reserved: bool = False) -> Budget:
    """Refuse if the caller has no look to spend now. A plan's look `is_reserved` already."""
    budget = entrant_budget(access, access.own_entrant)
    if is_reserved:
        budget = replace(budget, reserved=budget.reserved - 1)
    if why := why_no_look(access, budget):
        resets_at = _next_midnight(access.now) if budget.left > 0 else None
        raise Refusal(Code.BUDGET_SPENT, f"Nothing was scored. {why}", resets_at=resets_at)
    return budget


def why_no_look(access: Access, budget: Budget) -> str | None:
    """Return why a spec outside a plan would get no look now, or None if it would get one."""
    total = f"budget of {counted(budget.total, 'look')} at {access.test_set.name}"
    if budget.left > 0:
        return _why_none_today(access, budget)
    if budget.reserved:
        return (
            f"The {total} has {budget.used:,} spent and {budget.reserved:,} reserved for plans and "
            "jobs. " + (_why_none_today(access, budget) or "Finish those, or give one up.")
        )
    fresh = "" if access.test_set.is_competition else ", seal a fresh set,"
    return (
        f"The {total} is spent and does not reset. Each look wears a test set: go on with dev "
        f"data{fresh} or ask the custodian for a top-up."
    )


def _why_none_today(access: Access, budget: Budget) -> str | None:
    if budget.per_day is None or budget.used_today < budget.per_day:
        return None
    test_set, resets_at = access.test_set, _next_midnight(access.now)
    spent = f"Today's budget of {counted(budget.per_day, 'look')} at {test_set.name} is spent"
    if test_set.closes_at and test_set.closes_at <= resets_at:
        return (
            f"{spent}, and the set closes at {format_time(test_set.closes_at)}, before it resets."
        )
    return f"{spent}. There are new ones from {format_time(resets_at)}."


def looks_before_deadline(access: Access, budget: Budget) -> int | None:
    """Return how many looks the daily budget allows until the deadline, if the set has both."""
    closes_at = access.test_set.closes_at
    if budget.per_day is None or closes_at is None:
        return None
    days = math.ceil((closes_at - _midnight(access.now)) / timedelta(days=1))
    return days * budget.per_day - budget.used_today


def require_looks(access: Access, needed: int) -> None:
    """Refuse a plan that could not be finished: it would spend looks and release nothing."""
    name, entrant = access.test_set.name, access.own_entrant
    budget = entrant_budget(access, entrant)
    before_deadline = looks_before_deadline(access, budget)
    if needed > budget.left:
        left, more = budget.left, "a top-up"
        limit = f"{name} has {left:,} left"
    elif before_deadline is not None and needed > before_deadline:
        left, more = before_deadline, "a later deadline"
        limit = f"the daily budget of {name} leaves {left:,} before its deadline"
    else:
        return
    need = f"The plan needs {needed:,} looks" if needed > 1 else "A plan needs a look for each run"
    advice = "Plan fewer runs, or ask" if left else "Ask"
    raise Refusal(Code.BUDGET_SPENT, f"{need}, and {limit}. {advice} the custodian for {more}.")


def reserve(access: Locked, looks: int) -> None:
    """Set looks aside for the caller's entrant, or with a negative number give them back."""
    entrant = access.session.get_one(Entrant, (access.test_set.id, access.own_entrant))
    entrant.reserved_looks += looks
    access.session.flush()


def dev_checks(access: Access) -> int | None:
    """Count the scorings of the dev rows that the caller may know of, over all versions."""
    if "dev" not in access.test_set.tables:
        return None
    query = select(func.count()).where(
        Entry.log_id.in_([version.id for version in lineage(access.session, access.test_set)]),
        Entry.action == Action.CHECK_DEV,
        Entry.outcome == Outcome.OK,
    )
    if not access.oversees:
        query = query.where(Entry.entrant == access.entrant)
    return access.session.scalars(query).one()
