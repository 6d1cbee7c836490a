from datetime import datetime
from enum import StrEnum, auto

from sqlalchemy import JSON, ForeignKey, false, text
from sqlalchemy.orm import Mapped, mapped_column

from holdout.protocol.actions import Role
from holdout_service.store.schema.accounts import Account
from holdout_service.store.schema.base import Base, Json
from holdout_service.store.schema.logs import LogHead


class Release(StrEnum):
    NOW = auto()
    LADDER = auto()
    DEFERRED = auto()


class TestSet(Base):
    __tablename__ = "test_sets"

    id: Mapped[str] = mapped_column(ForeignKey(LogHead.id), primary_key=True)
    name: Mapped[str] = mapped_column(unique=True)
    description: Mapped[str]
    sealed_by: Mapped[str] = mapped_column(ForeignKey(Account.name))
    sealed_at: Mapped[datetime]
    request_fingerprint: Mapped[bytes]  # tells a retry from another set of the same name
    # The first is equal only for the same labels from the same sealer.
    labels_fingerprint: Mapped[bytes] = mapped_column(index=True)
    inputs_fingerprint: Mapped[bytes | None] = mapped_column(index=True)

    source_uploads: Mapped[Json | None]  # the sealer's that it was made of, by keyed hashes

    # Fixed at sealing.
    layout: Mapped[Json]
    tables: Mapped[Json]  # those that it serves, each with its columns' types
    metrics: Mapped[list[Json]]  # each with the version that it is pinned to
    digits: Mapped[int | None]  # None: full
    is_competition: Mapped[bool]
    release: Mapped[Release]
    private_rows: Mapped[int]
    looks: Mapped[int]
    looks_per_day: Mapped[int | None]
    finals: Mapped[int]
    open_slices: Mapped[bool]
    hidden_inputs: Mapped[bool] = mapped_column(server_default=false())
    result_notes: Mapped[list[Json]]  # go with every score
    input_roles: Mapped[Json]  # the columns that leak checks read as text and as time
    split: Mapped[Json | None]  # how it was cut, if the vault did that
    replaces_id: Mapped[str | None] = mapped_column(ForeignKey("test_sets.id"), index=True)
    amends_id: Mapped[str | None] = mapped_column(ForeignKey("test_sets.id"), unique=True)

    # Custodians and reviewers only: "sorted by label" would be a hint to anyone else.
    warnings: Mapped[list[Json]]
    decisions: Mapped[Json | None]  # None: it was sealed before the vault asked questions
    faults: Mapped[list[Json] | None]  # found after sealing. None: it was not examined

    is_linked: Mapped[bool] = mapped_column(default=False)  # spares most reads a search for links
    tags: Mapped[str] = mapped_column(default="", server_default=text("''"))  # with commas between
    archived_at: Mapped[datetime | None]
    extra_looks: Mapped[int] = mapped_column(default=0)
    opens_at: Mapped[datetime | None]
    closes_at: Mapped[datetime | None]
    amended_at: Mapped[datetime | None]  # its successor takes the submissions from then on
    closed_at: Mapped[datetime | None]
    revealed_at: Mapped[datetime | None]
    retired_at: Mapped[datetime | None]
    erased_at: Mapped[datetime | None]
    purged_at: Mapped[datetime | None]  # when the bucket and the database's files were rid of it
    # Of an erased set's first version: they stand in for the fingerprints of all.
    sketches: Mapped[Json | None] = mapped_column(JSON(none_as_null=True))
    erased_looks: Mapped[int] = mapped_column(default=0, server_default="0")  # at the same rows


class Grant(Base):
    __tablename__ = "grants"

    test_set_id: Mapped[str] = mapped_column(ForeignKey(TestSet.id), primary_key=True)
    who: Mapped[str] = mapped_column(ForeignKey(Account.name), primary_key=True, index=True)
    role: Mapped[Role] = mapped_column(primary_key=True)


class Entrant(Base):
    __tablename__ = "entrants"

    test_set_id: Mapped[str] = mapped_column(ForeignKey(TestSet.id), primary_key=True)
    name: Mapped[str] = mapped_column(primary_key=True)
    extra_looks: Mapped[int] = mapped_column(default=0)
    reserved_looks: Mapped[int] = mapped_column(default=0)  # for plans' specs, and for jobs
    failed_jobs: Mapped[int] = mapped_column(default=0, server_default="0")  # on the test rows
    disqualified_for: Mapped[str | None]


class Binding(Base):
    """The entrant that a user counts for in a competition, for good."""

    __tablename__ = "bindings"

    test_set_id: Mapped[str] = mapped_column(ForeignKey(TestSet.id), primary_key=True)
    user: Mapped[str] = mapped_column(ForeignKey(Account.name), primary_key=True)
    entrant: Mapped[str]
