"""Issuing, listing and revoking tokens. Users manage their own, and an admin anyone's."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime

from pydantic import BaseModel, ConfigDict, Field
from sqlalchemy import ColumnElement, select

from holdout.protocol.actions import Action, Outcome
from holdout.protocol.codes import Code
from holdout.protocol.options import run
from holdout.protocol.wording import listing
from holdout_service.accounts.authentication import create_secret
from holdout_service.accounts.callers import Batch, Caller, Transaction
from holdout_service.accounts.names import fold_name, get_account
from holdout_service.messages import Note, Refusal
from holdout_service.models import Deadline, Page, Paging, Request, ShortText, page_of
from holdout_service.store.bulk import among
from holdout_service.store.schema import Account, Token


class TokenRequest(Request):
    user: ShortText | None = Field(
        default=None, description="Whose it is; the caller's by default."
    )
    label: ShortText | None = None
    expires_at: Deadline | None = None
    test_set: ShortText | None = Field(default=None, description="The only test set that it opens.")


class TokensQuery(Paging):
    user: ShortText | None = None


class TokenInfo(BaseModel):
    model_config = ConfigDict(from_attributes=True)

    id: str
    user: str
    label: str | None
    issuer: str | None
    made_with: str | None = Field(description="The id of the token that asked for it.")
    test_set: str | None
    created_at: datetime
    expires_at: datetime | None
    revoked_at: datetime | None


class NewToken(TokenInfo):
    token: str = Field(description="The secret. It is shown this once.")


def issue(batch: Batch, user: str, request: TokenRequest) -> NewToken:
    """Add a token to the batch. Whoever stores that calls `require_still_valid` first."""
    caller = batch.caller
    if request.expires_at and request.expires_at <= batch.now:
        raise Refusal(
            Code.INVALID_REQUEST,
            "That expiry is in the past. Give a later time.",
            cause="in_the_past",
        )
    # Otherwise a token that expires could renew itself for ever.
    inherited = caller.token.expires_at if user == caller.name else None
    token = Token(
        user=user,
        label=request.label,
        issuer=caller.name,
        made_with=caller.token.id,
        test_set=request.test_set,
        created_at=batch.now,
        expires_at=min(filter(None, (request.expires_at, inherited)), default=None),
    )
    secret = create_secret(batch.rows, token)
    info = TokenInfo.model_validate(token).model_dump()
    batch.log(info, action=Action.CREATE_TOKEN)
    return NewToken(**info, token=secret)


def list_tokens(caller: Caller, query: TokensQuery) -> Page[TokenInfo]:
    caller.require_whole_vault()
    user = query.user or caller.name
    require_own_or_admin(caller, user)
    with caller.reading() as session:
        owner = get_account(session, user, "user")
        owned = select(Token).where(Token.user == owner.name).order_by(Token.created_at, Token.id)
        return page_of(session.scalars(owned).all(), query, TokenInfo.model_validate)


def require_own_or_admin(caller: Caller, user: str) -> None:
    if fold_name(user) != fold_name(caller.name):
        caller.require_admin()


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
    with tx.batch() as batch:
        for ending in (token, *descendants):
            outcome = Outcome.REPLAYED if ending.revoked_at else Outcome.OK
            ending.revoked_at = ending.revoked_at or tx.now
            cause = {} if ending is token else {"along_with": token.id}
            body = {"id": ending.id, "user": ending.user, **cause}
            batch.log(body, action=Action.REVOKE_TOKEN, outcome=outcome)
    if could_administer and not has_working_admin(tx):
        raise Refusal(
            Code.CONFLICT,
            "That would leave no admin with a working token. Make a new token first, "
            "and revoke this one with it.",
            cause="last_admin",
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
    made = among(tx.session, Token.made_with, [token.id for token in revoked])
    made &= Token.user != revoked[0].user
    query = select(Token.user).where(made, is_active(tx.now)).order_by(Token.created_at.desc())
    if users := list(dict.fromkeys(tx.session.scalars(query))):
        yield Note(
            "issued_tokens_stay",
            f"The tokens that it issued to other users still work. Latest first: {listing(users)}. "
            "If it was stolen, look in the vault's log for any that its owner did not issue.",
        )
