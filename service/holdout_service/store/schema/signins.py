from datetime import datetime

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column, relationship

from holdout_service.store.schema.accounts import Account, Token
from holdout_service.store.schema.base import Base


class SignIn(Base):
    """A browser that acts as a token. It ends with that token, or before it."""

    __tablename__ = "sign_ins"

    id: Mapped[str] = mapped_column(primary_key=True)
    secret_hash: Mapped[bytes] = mapped_column(unique=True)
    token_id: Mapped[str] = mapped_column(ForeignKey(Token.id), index=True)
    by_provider: Mapped[bool]  # then nobody knows the secret of its token
    created_at: Mapped[datetime]
    expires_at: Mapped[datetime]
    ended_at: Mapped[datetime | None]  # when its user was disabled; enabling them does not undo it

    token: Mapped[Token] = relationship(lazy="joined", innerjoin=True)


class ProviderIdentity(Base):
    """Who a user is at an OpenID Connect provider. An address can pass on; a subject cannot."""

    __tablename__ = "provider_identities"

    issuer: Mapped[str] = mapped_column(primary_key=True)
    user: Mapped[str] = mapped_column(ForeignKey(Account.name), primary_key=True)
    subject: Mapped[str] = mapped_column(index=True)
