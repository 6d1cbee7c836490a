"""Sign-ins: a browser holds a secret of its own, and acts as the token that it stands for.

They are rows, so every replica knows them, and ending one takes effect at once.
"""

import secrets
from datetime import datetime, timedelta

from pydantic import BaseModel
from sqlalchemy import delete, select, update

from holdout.protocol.actions import Action
from holdout.protocol.codes import Code
from holdout_service.accounts.authentication import (
    Rejection,
    admit,
    failed_login,
    hash_secret,
    rejection_of,
    require_still_valid,
)
from holdout_service.accounts.callers import Caller, Transaction
from holdout_service.accounts.names import get_account
from holdout_service.accounts.tokens import require_own_or_admin
from holdout_service.messages import Refusal
from holdout_service.models import format_time
from holdout_service.runtime import Runtime
from holdout_service.store.schema import SignIn, Token

_GONE = "This browser's sign-in has ended: it ran out, or was ended on the account page."


class SignInInfo(BaseModel):
    id: str
    token: str
    by_provider: bool
    created_at: datetime
    expires_at: datetime


def sign_in(caller: Caller, lasts: timedelta) -> str:
    """Return the secret for the browser to keep."""
    with caller.locked() as tx:
        return create_sign_in(tx, lasts, by_provider=False)


def create_sign_in(tx: Transaction, lasts: timedelta, *, by_provider: bool) -> str:
    require_still_valid(tx)
    token, secret = tx.caller.token, secrets.token_urlsafe(32)
    tx.session.execute(delete(SignIn).where(SignIn.expires_at <= tx.now))
    new = SignIn(
        id=secrets.token_hex(6),
        secret_hash=hash_secret(secret),
        token_id=token.id,
        by_provider=by_provider,
        created_at=tx.now,
        expires_at=min(filter(None, (tx.now + lasts, token.expires_at))),
    )
    tx.session.add(new)
    tx.log({"id": new.id, "expires_at": new.expires_at}, action=Action.SIGN_IN)
    return secret


def authenticate_sign_in(
    runtime: Runtime, secret: str | None, action: Action, test_set: str | None
) -> tuple[Caller, str]:
    """Return the caller behind a browser's secret, and the id of its sign-in."""
    if not secret:
        raise Refusal(Code.UNAUTHENTICATED, "Sign in to see this page.")
    if (row := _find(runtime, secret)) is None:
        raise failed_login(runtime, None, _GONE)
    return admit(
        runtime, row.token, action, test_set, _rejection_of_sign_in(row, runtime.clock())
    ), row.id


def why_ended(runtime: Runtime, secret: str) -> str | None:
    """Return why a browser's sign-in no longer works, or None if it does."""
    if (row := _find(runtime, secret)) is None:
        return _GONE
    now = runtime.clock()
    rejection = rejection_of(row.token, now) or _rejection_of_sign_in(row, now)
    return rejection.message if rejection else None


def _find(runtime: Runtime, secret: str) -> SignIn | None:
    with runtime.database.read() as session:
        return session.scalar(select(SignIn).where(SignIn.secret_hash == hash_secret(secret)))


def _rejection_of_sign_in(row: SignIn, now: datetime) -> Rejection | None:
    if row.ended_at:
        ended_at = format_time(row.ended_at)
        return Rejection(
            "signed_out", f"This sign-in ended at {ended_at}, when its user was disabled."
        )
    if row.expires_at <= now:
        return Rejection("signed_out", f"This sign-in ran out at {format_time(row.expires_at)}.")
    return None


def list_sign_ins(caller: Caller, user: str) -> list[SignInInfo]:
    """Return a user's working sign-ins. A token for one test set sees only its own."""
    require_own_or_admin(caller, user)
    with caller.reading() as session:
        query = (
            select(SignIn)
            .join(Token)
            .where(Token.user == get_account(session, user, "user").name)
            .where(Token.revoked_at.is_(None), SignIn.ended_at.is_(None))
            .where(SignIn.expires_at > caller.runtime.clock())
        )
        return [
            SignInInfo(
                id=row.id,
                token=row.token_id,
                by_provider=row.by_provider,
                created_at=row.created_at,
                expires_at=row.expires_at,
            )
            for row in session.scalars(query.order_by(SignIn.created_at))
            if _may_end(caller, row)
        ]


def sign_out(caller: Caller, sign_in_id: str) -> str:
    """End a sign-in, and return whose it was."""
    with caller.locked() as tx:
        row = tx.session.get(SignIn, sign_in_id)
        if row is None or not _may_end(caller, row):
            raise Refusal(Code.NOT_FOUND, "You have no such sign-in. It may have ended already.")
        tx.session.delete(row)
        tx.log({"id": row.id, "user": row.token.user})
        return row.token.user


def end_sign_ins(tx: Transaction, user: str) -> None:
    """End a user's sign-ins. The rows stay until they expire, so logs can name who tries one."""
    own = SignIn.token_id.in_(select(Token.id).where(Token.user == user))
    tx.session.execute(update(SignIn).where(own, SignIn.ended_at.is_(None)).values(ended_at=tx.now))


def _may_end(caller: Caller, row: SignIn) -> bool:
    if caller.token.test_set is not None:
        return row.token_id == caller.token.id
    return row.token.user == caller.name or caller.is_admin
