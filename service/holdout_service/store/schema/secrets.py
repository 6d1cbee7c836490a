from datetime import datetime

from sqlalchemy import BigInteger, ForeignKey, false
from sqlalchemy.orm import Mapped, mapped_column

from holdout_service.store.schema.accounts import Account
from holdout_service.store.schema.base import Base


class VaultInfo(Base):
    """The one row that says which vault this is."""

    __tablename__ = "vault"

    id: Mapped[str] = mapped_column(primary_key=True)
    key_id: Mapped[str]
    epoch: Mapped[int] = mapped_column(BigInteger)  # grows with each restore, which forks history
    storage: Mapped[str | None]  # its folder in a bucket, as a URL


class WrappedKey(Base):
    __tablename__ = "keys"

    name: Mapped[str] = mapped_column(primary_key=True)
    wrapped: Mapped[bytes]


class Blob(Base):
    __tablename__ = "blobs"

    id: Mapped[str] = mapped_column(primary_key=True)
    created_at: Mapped[datetime]
    name: Mapped[str | None] = mapped_column(unique=True)  # None while it is a draft
    name_tag: Mapped[bytes | None]  # keyed, so that a name cannot be moved to another blob
    salt: Mapped[bytes | None]  # encrypted; None while it follows from the blob's first key
    in_bucket: Mapped[bool] = mapped_column(server_default=false())
    discarded_at: Mapped[datetime | None]  # from then on it takes no name and no chunk


class BlobChunk(Base):
    __tablename__ = "blob_chunks"

    blob_id: Mapped[str] = mapped_column(ForeignKey(Blob.id), primary_key=True)
    index: Mapped[int] = mapped_column(primary_key=True)
    sealed: Mapped[bytes]  # empty if the blob is in the bucket


class Upload(Base):
    """A user's file. All of its size counts against their quota from the start."""

    __tablename__ = "uploads"

    blob_id: Mapped[str] = mapped_column(ForeignKey(Blob.id), primary_key=True)
    user: Mapped[str] = mapped_column(ForeignKey(Account.name), index=True)
    size: Mapped[int] = mapped_column(BigInteger)
    created_at: Mapped[datetime]
    expires_at: Mapped[datetime | None] = mapped_column(index=True)  # None once it is whole
    details: Mapped[bytes]  # encrypted: its hash, name and size
    chunk_hashes: Mapped[bytes] = mapped_column(deferred=True)  # encrypted
