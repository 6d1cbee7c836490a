from datetime import datetime

from sqlalchemy import BigInteger, Double, ForeignKey, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column, relationship

from holdout.protocol.specs import short
from holdout_service.store.schema.accounts import Account
from holdout_service.store.schema.base import Base, Json
from holdout_service.store.schema.encrypted import EncryptedFloat, EncryptedJson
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


class Spec(Base):
    __tablename__ = "specs"
    __table_args__ = (UniqueConstraint("test_set_id", "entrant", "hash"),)

    id: Mapped[int] = mapped_column(primary_key=True)
    test_set_id: Mapped[str] = mapped_column(ForeignKey(TestSet.id))
    entrant: Mapped[str]
    hash: Mapped[str]
    pipeline: Mapped[str] = mapped_column(deferred=True)  # the exact text that was hashed
    threshold: Mapped[float | None] = mapped_column(Double)
    supersedes: Mapped[str | None]
    name: Mapped[str | None]
    declared: Mapped[Json]  # what was recorded beside the pipeline, and not hashed
    leaks: Mapped[Json | None]  # what the checks of its training data found
    plan_id: Mapped[int | None] = mapped_column(ForeignKey(Plan.id), index=True)
    frozen_by: Mapped[str] = mapped_column(ForeignKey(Account.name))
    frozen_at: Mapped[datetime]

    @property
    def display_name(self) -> str:
        return self.name or short(self.hash)


class Look(Base):
    """Scores are stored rounded, so that nothing finer can leak, and encrypted, withheld or not."""

    __tablename__ = "looks"
    __table_args__ = (
        UniqueConstraint("test_set_id", "entrant", "number"),
        UniqueConstraint("test_set_id", "entrant", "fingerprint"),
    )

    id: Mapped[int] = mapped_column(primary_key=True)
    test_set_id: Mapped[str] = mapped_column(ForeignKey(TestSet.id))
    entrant: Mapped[str]
    number: Mapped[int]
    fingerprint: Mapped[bytes]  # of the predictions and the threshold
    spent_at: Mapped[datetime]

    # All are nullable in the database, since SQLite cannot add a column that is not.
    scores: Mapped[Json] = mapped_column("encrypted_scores", EncryptedJson, nullable=True)
    private_scores: Mapped[Json | None] = mapped_column("encrypted_private_scores", EncryptedJson)
    slices: Mapped[Json | None] = mapped_column("encrypted_slices", EncryptedJson)
    slice_rows: Mapped[Json | None] = mapped_column("encrypted_slice_rows", EncryptedJson)
    score_notes: Mapped[list[Json]] = mapped_column(
        "encrypted_score_notes", EncryptedJson(block=512), nullable=True
    )
    # The first metric's value, signed so that higher is better.
    signed_score: Mapped[float] = mapped_column("encrypted_merit", EncryptedFloat, nullable=True)
    private_signed_score: Mapped[float | None] = mapped_column(
        "encrypted_private_merit", EncryptedFloat
    )
    is_shown: Mapped[bool]  # the release policy lets it out before the reveal
    is_held: Mapped[bool] = mapped_column(default=False)  # by a plan, whatever the policy
    is_inherited: Mapped[bool] = mapped_column(default=False)  # from the set that this one amends


class Submission(Base):
    __tablename__ = "submissions"

    # A spec is one (set, entrant, hash), so this key is what backs "once".
    spec_id: Mapped[int] = mapped_column(ForeignKey(Spec.id), primary_key=True)
    look_id: Mapped[int] = mapped_column(ForeignKey(Look.id), index=True)
    fingerprint: Mapped[bytes]  # of the predictions alone
    scored_by: Mapped[str] = mapped_column(ForeignKey(Account.name))
    scored_at: Mapped[datetime]
    by_custodian: Mapped[bool]
    notes: Mapped[list[Json]]
    entry: Mapped[int] = mapped_column(BigInteger)  # its index in the set's log
    is_final: Mapped[bool] = mapped_column(default=False)
    leak: Mapped[Json | None]  # of test rows into its training data
    ran: Mapped[Json | None]  # None: the predictions were sent as a file

    spec: Mapped[Spec] = relationship(lazy="joined", innerjoin=True)
    look: Mapped[Look] = relationship(lazy="joined", innerjoin=True)


class ComparedPair(Base):
    __tablename__ = "compared_pairs"

    test_set_id: Mapped[str] = mapped_column(ForeignKey(TestSet.id), primary_key=True)
    asker: Mapped[str] = mapped_column(primary_key=True)
    earlier_look_id: Mapped[int] = mapped_column(ForeignKey(Look.id), primary_key=True)
    later_look_id: Mapped[int] = mapped_column(ForeignKey(Look.id), primary_key=True)
