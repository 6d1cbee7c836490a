from sqlalchemy.orm import Mapped, mapped_column

from holdout_service.store.schema.base import Base


class VaultInfo(Base):
    """The one row that says which vault this is."""

    __tablename__ = "vault"

    id: Mapped[str] = mapped_column(primary_key=True)
    key_id: Mapped[str]
    epoch: Mapped[int]  # grows with each restore, which forks history


class WrappedKey(Base):
    __tablename__ = "keys"

    name: Mapped[str] = mapped_column(primary_key=True)
    wrapped: Mapped[bytes]


class BlobChunk(Base):
    __tablename__ = "blob_chunks"

    blob: Mapped[str] = mapped_column(primary_key=True)
    index: Mapped[int] = mapped_column(primary_key=True)
    sealed: Mapped[bytes]
