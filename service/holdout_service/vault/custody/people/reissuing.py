"""New tokens for imported users whose first ones never reached them."""

from collections import defaultdict
from collections.abc import Collection
from datetime import datetime

from sqlalchemy import func, select

from holdout.protocol.actions import Outcome
from holdout_service.accounts.callers import Transaction
from holdout_service.accounts.revocation import revoke, works
from holdout_service.accounts.tokens import TokenRequest, issue
from holdout_service.store.schema import Account, Entry, Token


def not_yet_in(tx: Transaction, users: Collection[Account]) -> dict[str, list[Token]]:
    """The enabled users who have used none of their working tokens, each with those tokens.

    Every request is logged, so whoever has no entry since a token was made has not used it.
    """
    names = [user.name for user in users if not user.is_disabled]
    if not names:
        return {}
    held = defaultdict(list)
    for token in tx.session.scalars(select(Token).where(Token.user.in_(names), works(tx.now))):
        held[token.user].append(token)
    # A try with a token that has ended is logged under its user too, but as a refusal.
    last = select(Entry.actor, func.max(Entry.time)).where(Entry.actor.in_(names))
    last = last.where(Entry.outcome != Outcome.REFUSED).group_by(Entry.actor)
    last_seen = dict(tx.session.execute(last).all())
    return {
        name: held[name]
        for name in names
        if name not in last_seen or all(token.created_at > last_seen[name] for token in held[name])
    }


def reissue(tx: Transaction, user: str, unused: list[Token], expires_at: datetime | None) -> str:
    """Return the new secret. A token with a label or for one set has a purpose, and stays."""
    for token in unused:
        if not (token.label or token.test_set):
            revoke(tx, token)
    return issue(tx, user, TokenRequest(expires_at=expires_at)).token
