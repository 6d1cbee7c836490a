"""Making a token's secret, and recognising it again."""

import hashlib
import secrets
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import bindparam, select
from sqlalchemy.orm import Session

from holdout.protocol.actions import Action
from holdout.protocol.codes import Code
from holdout_service.accounts.callers import Caller, Transaction
from holdout_service.messages import Refusal
from holdout_service.models import format_time
from holdout_service.runtime import Runtime
from holdout_service.store.schema import TestSet, Token

# Built once, like the other queries of every request: that takes as long as running them.
_TOKEN = select(Token).where(Token.secret_hash == bindparam("hash"))


def hash_secret(secret: str) -> bytes:
    # 256 random bits cannot be guessed, so a slow hash would add nothing.
    return hashlib.sha256(secret.encode()).digest()


def mint(session: Session, token: Token) -> str:
    """Store `token` under a new id and secret. Returns the secret, which is not kept."""
    secret = f"holdout_{secrets.token_urlsafe(32)}"
    token.id = secrets.token_hex(6)
    token.secret_hash = hash_secret(secret)
    session.add(token)
    return secret


class Lapse(NamedTuple):
    """Why a known token or sign-in no longer works."""

    cause: str  # a word, for the log
    message: str


def authenticate(
    runtime: Runtime, secret: str | None, action: Action, test_set: str | None = None
) -> Caller:
    """`test_set` is the name of the set that the request is about, if any."""
    if not secret:
        fault = "Send a token as `Authorization: Bearer TOKEN`, or run `holdout login URL`."
        raise failed_login(runtime, None, fault)
    with runtime.database.read() as session:
        token = session.scalar(_TOKEN, {"hash": hash_secret(secret)})
    if token is None:
        fault = "This vault does not know that token. Check it, or ask an admin for a new one."
        raise failed_login(runtime, None, fault)
    return admit(runtime, token, action, test_set)


def admit(
    runtime: Runtime,
    token: Token,
    action: Action,
    test_set: str | None = None,
    of_sign_in: Lapse | None = None,
) -> Caller:
    """The caller behind a known token, unless it or the sign-in that stands for it has lapsed."""
    lapse = lapse_of(token, runtime.clock()) or of_sign_in
    if lapse is None:
        return Caller(runtime, token, action)
    if test_set:
        with runtime.database.read() as session:
            set_id = session.scalar(select(TestSet.id).where(TestSet.name == test_set))
        if set_id:
            runtime.tally.count_on_set(set_id, action, token, lapse.cause)
    raise failed_login(runtime, token.user, lapse.message)


def require_still_valid(tx: Transaction) -> None:
    """Call it under the vault's lock, before a token or a sign-in is made.

    One that is made just after its maker was revoked or disabled would otherwise outlast that.
    """
    if lapse := lapse_of(tx.session.get_one(Token, tx.caller.token.id), tx.now):
        raise Refusal(Code.UNAUTHENTICATED, lapse.message)


def failed_login(runtime: Runtime, user: str | None, message: str) -> Refusal:
    runtime.tally.count(Action.FAILED_LOGINS, user)
    return Refusal(Code.UNAUTHENTICATED, message)


def lapse_of(token: Token, now: datetime) -> Lapse | None:
    if token.revoked_at:
        return Lapse("revoked", "This token was revoked. Ask an admin for a new one.")
    if token.expires_at and token.expires_at <= now:
        expiry = format_time(token.expires_at)
        return Lapse("expired", f"This token expired at {expiry}. Ask an admin for a new one.")
    if token.account.is_disabled:
        return Lapse("disabled", f"The user {token.user} is disabled. Ask an admin to enable it.")
    return None
