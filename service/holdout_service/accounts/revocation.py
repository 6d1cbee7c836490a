"""Revoking a token, and with it those that a thief could have made to keep their way in."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime

from pydantic import Field
from sqlalchemy import ColumnElement, select

from holdout.protocol.actions import Action, Outcome
from holdout.protocol.codes import Code
from holdout.protocol.options import run
from holdout.protocol.wording import listing
from holdout_service.accounts.callers import Caller, Transaction
from holdout_service.accounts.tokens import TokenInfo
from holdout_service.messages import Note, Refusal
from holdout_service.store.schema import Account, Token


class RevokedToken(TokenInfo):
    also_revoked: list[TokenInfo] = Field(description="Those that its user had made with it.")
    notes: list[Note]


def revoke_token(caller: Caller, token_id: str) -> RevokedToken:
    if token_id != caller.token.id:
        caller.require_whole_vault()
    with caller.locked() as tx:
        token = tx.session.get(Token, token_id)
        if token is None or not (token.user == caller.name or caller.is_admin):
            raise Refusal(
                Code.NOT_FOUND,
                "You have no token with that id.",
                options=[run("tokens", effect="to see your tokens")],
            )
        others = revoke(tx, token)
        return RevokedToken(
            **TokenInfo.model_validate(token).model_dump(),
            also_revoked=[TokenInfo.model_validate(other) for other in others],
            notes=list(_notes_on_other_users(tx, [token, *others])),
        )


def revoke(tx: Transaction, token: Token) -> list[Token]:
    """Revoke `token` and its descendants, each with a log entry, and return the descendants."""
    could_administer = has_working_admin(tx)
    descendants = [other for other in _descendants(tx, token) if not other.revoked_at]
    for ending in (token, *descendants):
        outcome = Outcome.REPLAYED if ending.revoked_at else Outcome.OK
        ending.revoked_at = ending.revoked_at or tx.now
        cause = {} if ending is token else {"along_with": token.id}
        body = {"id": ending.id, "user": ending.user, **cause}
        tx.log(body, action=Action.REVOKE_TOKEN, outcome=outcome)
    if could_administer and not has_working_admin(tx):
        raise Refusal(
            Code.CONFLICT,
            "That would leave no admin with a working token. Make a new token first, "
            "and revoke this one with it.",
        )
    return descendants


def has_working_admin(tx: Transaction) -> bool:
    admins = select(Token.id).join(Account).where(Account.is_admin, ~Account.is_disabled)
    query = admins.where(is_active(tx.now), Token.test_set.is_(None))
    return tx.session.scalar(query.limit(1)) is not None


def is_active(now: datetime) -> ColumnElement[bool]:
    return Token.revoked_at.is_(None) & (Token.expires_at.is_(None) | (Token.expires_at > now))


def _descendants(tx: Transaction, token: Token) -> list[Token]:
    """Return the tokens that its user made with it, directly or through others.

    The caller's own is spared with its descendants, or nobody could replace a token.
    """
    children = defaultdict(list)
    own = select(Token).where(Token.user == token.user, Token.id != tx.caller.token.id)
    for child in tx.session.scalars(own.order_by(Token.created_at, Token.id)):
        children[child.made_with].append(child)
    found = [token]
    for parent in found:
        found += children.pop(parent.id, [])
    return found[1:]


def _notes_on_other_users(tx: Transaction, revoked: Sequence[Token]) -> Iterator[Note]:
    """Yield a note on the tokens that these issued to other users.

    Those stay, or replacing an admin's token would shut out everyone that they have added.
    """
    made = Token.made_with.in_([token.id for token in revoked]) & (Token.user != revoked[0].user)
    query = select(Token.user).where(made, is_active(tx.now)).order_by(Token.created_at.desc())
    if users := list(dict.fromkeys(tx.session.scalars(query))):
        yield Note(
            "issued_tokens_stay",
            f"The tokens that it issued to other users still work. Latest first: {listing(users)}. "
            "If it was stolen, look in the vault's log for any that its owner did not issue.",
        )
