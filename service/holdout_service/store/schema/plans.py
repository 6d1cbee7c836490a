from datetime import datetime

from sqlalchemy import ForeignKey, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from holdout_service.store.schema.accounts import Account
from holdout_service.store.schema.base import Base, Json
from holdout_service.store.schema.sets import TestSet


class Plan(Base):
    """Specs that were frozen together, and whose scores come out together or not at all."""

    __tablename__ = "plans"
    __table_args__ = (
        UniqueConstraint("test_set_id", "entrant", "hash"),
        UniqueConstraint("test_set_id", "entrant", "name"),
    )

    id: Mapped[int] = mapped_column(primary_key=True)
    test_set_id: Mapped[str] = mapped_column(ForeignKey(TestSet.id))
    entrant: Mapped[str]
    hash: Mapped[str]  # of `runs`
    name: Mapped[str]
    runs: Mapped[list[Json]]  # each an arm, a seed and a spec's hash
    planned_by: Mapped[str] = mapped_column(ForeignKey(Account.name))
    planned_at: Mapped[datetime]
    completed_at: Mapped[datetime | None]
    abandoned_at: Mapped[datetime | None]
    abandoned_for: Mapped[str | None]
