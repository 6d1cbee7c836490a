from datetime import datetime
from enum import StrEnum, auto

from sqlalchemy import BigInteger, ForeignKey, Index, String, false
from sqlalchemy.orm import Mapped, mapped_column

from holdout.protocol.actions import Outcome
from holdout_service.store.schema.base import Base
from holdout_service.store.schema.encrypted import LogBody, LogSalt


class Opens(StrEnum):
    """When an entry's body is shown to someone who may see its leaf."""

    ALWAYS = auto()
    IN_CONFIDENCE = auto()  # to its own entrant, custodians and reviewers
    WITH_SCORE = auto()  # once the scores of its look are released
    AT_REVEAL = auto()
    # Erasing has destroyed the salt and the body.
    NEVER = auto()
    AS_REMAINS = auto()  # `body` holds its keys without free text

    @property
    def holds_score(self) -> bool:
        return self in (Opens.WITH_SCORE, Opens.AT_REVEAL)


class LogHead(Base):
    """A log's growing end. Its row is the lock on all that the log covers."""

    __tablename__ = "logs"

    id: Mapped[str] = mapped_column(primary_key=True)
    size: Mapped[int] = mapped_column(BigInteger)
    frontier: Mapped[bytes]
    # Every request reads this row under its lock, so these two stop those that race.
    is_erased: Mapped[bool] = mapped_column(default=False, server_default=false())
    key_id: Mapped[str | None]  # of the key to the scores, which a writer must have


class Entry(Base):
    __tablename__ = "log_entries"
    __table_args__ = (Index(None, "log_id", "action", "index"),)

    log_id: Mapped[str] = mapped_column(ForeignKey(LogHead.id), primary_key=True)
    index: Mapped[int] = mapped_column(BigInteger, primary_key=True)
    leaf: Mapped[str]
    # Both are encrypted where the body holds a score, so SQL finds nothing in such a body.
    salt: Mapped[bytes] = mapped_column(LogSalt)
    body: Mapped[str] = mapped_column(LogBody)
    opens: Mapped[Opens]
    # The roots of the full subtrees that end here, lowest first: a proof is one query for these.
    subtrees: Mapped[bytes]

    # Copies from the leaf, to filter by.
    time: Mapped[datetime]
    # Not an enum: during an upgrade, a newer replica may log an action that this one does not know.
    action: Mapped[str] = mapped_column(String(32))
    outcome: Mapped[Outcome]
    actor: Mapped[str | None]
    entrant: Mapped[str | None]
    spec: Mapped[str | None]
    look: Mapped[int | None]
