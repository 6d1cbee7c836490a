"""Look budgets. Any changed byte makes a new spec, so these are what protects a test set."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import UTC, datetime, time, timedelta

from sqlalchemy import func, select

from holdout.protocol.actions import EVERYONE
from holdout.protocol.codes import Code
from holdout_service.messages import Refusal
from holdout_service.models import spoken
from holdout_service.store.schema import Entrant, Look
from holdout_service.vault.access import Access


@dataclass(frozen=True)
class Budget:
    total: int
    used: int
    per_day: int | None
    used_today: int

    @property
    def left(self) -> int:
        return self.total - self.used

    @property
    def left_today(self) -> int | None:
        return None if self.per_day is None else min(self.left, self.per_day - self.used_today)


def _midnight(now: datetime) -> datetime:
    return datetime.combine(now.astimezone(UTC).date(), time.min, UTC)


def budgets_of(access: Access, entrants: Collection[str]) -> dict[str, Budget]:
    test_set = access.test_set
    today = func.count(Look.id).filter(Look.spent_at >= _midnight(access.now))
    query = (
        select(Entrant.name, Entrant.extra_looks, func.count(Look.id), today)
        .outerjoin(Look, (Look.test_set_id == Entrant.test_set_id) & (Look.entrant == Entrant.name))
        .where(Entrant.test_set_id == test_set.id, Entrant.name.in_(entrants))
        .group_by(Entrant.name, Entrant.extra_looks)
    )
    total, per_day = test_set.looks + test_set.extra_looks, test_set.looks_per_day
    return dict.fromkeys(entrants, Budget(total, 0, per_day, 0)) | {
        name: Budget(total + extra, used, per_day, used_today)
        for name, extra, used, used_today in access.session.execute(query)
    }


def budget_of(access: Access) -> Budget | None:
    """The caller's own, which on a shared set is everyone's. A competition's reviewer has none."""
    entrant = access.entrant if access.test_set.is_competition else EVERYONE
    return None if entrant is None else budgets_of(access, [entrant])[entrant]


def next_look(access: Access) -> int:
    """The number of the caller's next look, if there is one to spend."""
    name, entrant = access.test_set.name, access.own_entrant
    budget = budgets_of(access, [entrant])[entrant]
    if budget.left <= 0:
        raise Refusal(
            Code.BUDGET_SPENT,
            f"All {budget.total} looks at {name} are spent, so nothing was scored. Each look wears "
            "a test set: go on with dev data, seal a fresh set, or ask the custodian for a top-up.",
        )
    if budget.left_today is not None and budget.left_today <= 0:
        resets_at = _midnight(access.now) + timedelta(days=1)
        raise Refusal(
            Code.BUDGET_SPENT,
            f"Today's {budget.per_day} looks at {name} are spent, so nothing was scored. "
            f"Send the file again from {spoken(resets_at)}.",
            resets_at=resets_at,
        )
    return budget.used + 1
