from datetime import datetime

from sqlalchemy import ForeignKey, false
from sqlalchemy.orm import Mapped, mapped_column, relationship

from holdout_service.store.schema.base import Base


class Account(Base):
    """A user or a team. They share one set of names, and a name never changes: logs hold it."""

    __tablename__ = "accounts"

    name: Mapped[str] = mapped_column(primary_key=True)
    folded_name: Mapped[str] = mapped_column(unique=True)
    is_team: Mapped[bool]
    is_admin: Mapped[bool] = mapped_column(default=False)
    is_disabled: Mapped[bool] = mapped_column(default=False)
    runs_every_set: Mapped[bool] = mapped_column(default=False, server_default=false())
    created_at: Mapped[datetime]


class Member(Base):
    __tablename__ = "members"

    team: Mapped[str] = mapped_column(ForeignKey(Account.name), primary_key=True)
    user: Mapped[str] = mapped_column(ForeignKey(Account.name), primary_key=True, index=True)


class Token(Base):
    __tablename__ = "tokens"

    id: Mapped[str] = mapped_column(primary_key=True)
    secret_hash: Mapped[bytes] = mapped_column(unique=True)
    user: Mapped[str] = mapped_column(ForeignKey(Account.name), index=True)
    label: Mapped[str | None]
    issuer: Mapped[str | None]  # None: the operator, on the server
    made_with: Mapped[str | None]  # the id of the token that asked for it
    test_set: Mapped[str | None]  # the name of the only set that it opens
    created_at: Mapped[datetime]
    expires_at: Mapped[datetime | None]
    revoked_at: Mapped[datetime | None]

    account: Mapped[Account] = relationship(lazy="joined", innerjoin=True)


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
