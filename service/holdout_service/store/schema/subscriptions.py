from datetime import datetime

from sqlalchemy import BigInteger, ForeignKey
from sqlalchemy.orm import Mapped, mapped_column, relationship

from holdout_service.store.schema.accounts import Account, Token
from holdout_service.store.schema.base import Base, Json
from holdout_service.store.schema.encrypted import EncryptedJson
from holdout_service.store.schema.sets import TestSet


class Subscription(Base):
    """An address, and how far in a set's log its notices have come. No notice is stored."""

    __tablename__ = "subscriptions"

    id: Mapped[str] = mapped_column(primary_key=True)
    test_set_id: Mapped[str] = mapped_column(ForeignKey(TestSet.id), index=True)
    user: Mapped[str] = mapped_column(ForeignKey(Account.name))
    token_id: Mapped[str] = mapped_column(ForeignKey(Token.id))  # it reads as this token
    created_at: Mapped[datetime]
    events: Mapped[Json]  # each with its number, or None
    format: Mapped[str]
    host: Mapped[str]  # as the operator's list names it
    target: Mapped[Json] = mapped_column("encrypted_target", EncryptedJson(block=512))

    # The next entry, and the next of the notices that one entry can give.
    next_entry: Mapped[int] = mapped_column(BigInteger)
    next_part: Mapped[int] = mapped_column(default=0)
    # The set's deadline as of that entry, and when a notice of it is due.
    deadline: Mapped[datetime | None]
    alarm_at: Mapped[datetime | None]

    logged: Mapped[str | None]  # a keyed hash of the last notice that has its log entry
    lease: Mapped[str | None]
    waits_until: Mapped[datetime | None]  # the end of the lease, or the next retry
    delivered: Mapped[int] = mapped_column(default=0)
    delivered_at: Mapped[datetime | None]
    failures: Mapped[int] = mapped_column(default=0)  # in a row
    problem: Mapped[str | None]  # of the last attempt
    is_stopped: Mapped[bool] = mapped_column(default=False)

    token: Mapped[Token] = relationship()
