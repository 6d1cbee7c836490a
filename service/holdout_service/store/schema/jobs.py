from datetime import datetime
from typing import Literal

from sqlalchemy import Double, ForeignKey, Index, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from holdout.protocol.jobs import JobState, Step
from holdout_service.store.cipher import Cipher
from holdout_service.store.schema.accounts import Account
from holdout_service.store.schema.base import Base, Json
from holdout_service.store.schema.secrets import Upload
from holdout_service.store.schema.sets import TestSet

Secret = Literal["outcome", "logs"]


class Job(Base):
    """One execution of a bundle. It changes only under its set's lock."""

    __tablename__ = "jobs"
    __table_args__ = (
        UniqueConstraint("test_set_id", "name"),
        Index(None, "test_set_id", "entrant", "spec"),
        Index(None, "test_set_id", "entrant", "queued_at"),
        Index(None, "party", "leased_at"),
    )

    id: Mapped[int] = mapped_column(primary_key=True)
    test_set_id: Mapped[str] = mapped_column(ForeignKey(TestSet.id))
    name: Mapped[str]  # its id in replies: random, so that it counts no rival's jobs
    entrant: Mapped[str]
    party: Mapped[str]  # who takes turns: the entrant in a competition, and otherwise the user
    queued_by: Mapped[str] = mapped_column(ForeignKey(Account.name))
    queued_at: Mapped[datetime]
    by_custodian: Mapped[bool]

    # A dev job freezes nothing, so a job has its own copy of what it needs from its spec.
    on_dev: Mapped[bool]
    spec: Mapped[str]
    spec_name: Mapped[str | None]
    pipeline: Mapped[str] = mapped_column(deferred=True)
    threshold: Mapped[float | None] = mapped_column(Double)
    bundle: Mapped[Json]
    file_options: Mapped[Json]  # for reading its output
    environment: Mapped[str]
    # It keeps the bundle from being deleted: while the job is under way, or its test score stands.
    upload_id: Mapped[str | None] = mapped_column(ForeignKey(Upload.blob_id), index=True)

    state: Mapped[JobState] = mapped_column(index=True)
    step: Mapped[Step | None]
    saw_test_rows: Mapped[bool] = mapped_column(default=False)  # under any lease
    holds_look: Mapped[bool]  # reserved, or lost to its failure; a score's is a row of `looks`
    ended_at: Mapped[datetime | None]

    # Of its latest lease.
    attempts: Mapped[int] = mapped_column(default=0)
    lease: Mapped[str | None] = mapped_column(unique=True)
    runner: Mapped[str | None] = mapped_column(ForeignKey(Account.name))
    environment_digest: Mapped[str | None]
    leased_at: Mapped[datetime | None]
    lease_ends_at: Mapped[datetime | None]

    # Both may quote the test inputs, and are encrypted with the set's key.
    outcome: Mapped[bytes | None]
    logs: Mapped[bytes | None] = mapped_column(deferred=True)

    @staticmethod
    def context(name: str, column: str) -> str:
        return f"{name}/{column}"

    def encrypt(self, cipher: Cipher, column: Secret, text: str) -> None:
        setattr(self, column, cipher.encrypt(text.encode(), self.context(self.name, column)))

    def decrypted(self, cipher: Cipher, column: Secret) -> bytes | None:
        stored: bytes | None = getattr(self, column)
        return stored and cipher.decrypt(stored, self.context(self.name, column))
