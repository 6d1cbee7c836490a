"""Making a token's secret, and recognising it again."""

import hashlib
import secrets
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import bindparam, select
from sqlalchemy.orm import Session

from holdout.protocol.actions import Action
from holdout.protocol.codes import Code
from holdout.protocol.options import Option, run
from holdout_service.accounts.callers import Caller, Transaction
from holdout_service.messages import Refusal
from holdout_service.models import format_time
from holdout_service.runtime import Runtime
from holdout_service.store.bulk import NewRows
from holdout_service.store.prepared import PreparedQuery, take_row
from holdout_service.store.schema import Account, TestSet, Token

_TOKEN = PreparedQuery(
    select(Account.__table__, Token.__table__)
    .join_from(Token, Account)
    .where(Token.secret_hash == bindparam("hash"))
)


def hash_secret(secret: str) -> bytes:
    # 256 random bits cannot be guessed, so a slow hash would add nothing.
    return hashlib.sha256(secret.encode()).digest()


def create_secret(rows: Session | NewRows, token: Token) -> str:
    """Store `token` under a new id, and return its secret, of which only the hash is kept."""
    secret = f"holdout_{secrets.token_urlsafe(32)}"
    token.id = secrets.token_hex(6)
    token.secret_hash = hash_secret(secret)
    rows.add(token)
    return secret


class Rejection(NamedTuple):
    """Why a known token or sign-in no longer works."""

    cause: str  # a word, for the log and the refusal
    message: str


def authenticate(
    runtime: Runtime, secret: str | None, action: Action, test_set: str | None = None
) -> Caller:
    """Return the token's caller. `test_set` names the set that the request is about, if any."""
    if not secret:
        message = "Log in, or send a token as `Authorization: Bearer TOKEN`."
        raise failed_login(runtime, None, message, run("login"))
    with runtime.database.connect() as connection:
        found = _TOKEN.rows(connection, hash=hash_secret(secret))
    if not found:
        message = "This vault does not know that token. Check it, or ask an admin for a new one."
        raise failed_login(runtime, None, message)
    values = iter(found[0])
    token = take_row(Token, values, account=take_row(Account, values))
    return admit(runtime, token, action, test_set)


def admit(
    runtime: Runtime,
    token: Token,
    action: Action,
    test_set: str | None = None,
    sign_in_rejection: Rejection | None = None,
) -> Caller:
    """Return the caller of a known token, unless it or the browser's sign-in no longer works."""
    rejection = rejection_of(token, runtime.clock()) or sign_in_rejection
    if rejection is None:
        return Caller(runtime, token, action)
    if test_set:
        with runtime.database.read() as session:
            set_id = session.scalar(select(TestSet.id).where(TestSet.name == test_set))
        if set_id:
            runtime.tally.count_on_set(set_id, action, token, rejection.cause)
    raise failed_login(runtime, token.user, rejection.message, cause=rejection.cause)


def require_still_valid(tx: Transaction) -> None:
    """Check the caller's token again under the vault's lock, before a token or sign-in is made.

    Otherwise one that is made just after its maker was revoked would outlast the revocation.
    """
    if rejection := rejection_of(tx.session.get_one(Token, tx.caller.token.id), tx.now):
        raise Refusal(Code.UNAUTHENTICATED, rejection.message, cause=rejection.cause)


def failed_login(
    runtime: Runtime, user: str | None, message: str, *options: Option, **members: str
) -> Refusal:
    """Count a failed login, and return its refusal."""
    runtime.tally.count(Action.FAILED_LOGINS, user)
    return Refusal(Code.UNAUTHENTICATED, message, options=options, **members)


def rejection_of(token: Token, now: datetime) -> Rejection | None:
    if token.revoked_at:
        return Rejection("revoked", "This token was revoked. Ask an admin for a new one.")
    if token.expires_at and token.expires_at <= now:
        expiry = format_time(token.expires_at)
        return Rejection("expired", f"This token expired at {expiry}. Ask an admin for a new one.")
    if token.account.is_disabled:
        return Rejection(
            "disabled", f"The user {token.user} is disabled. Ask an admin to enable it."
        )
    return None
