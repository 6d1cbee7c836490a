"""Users manage their own tokens, and an admin anyone's."""

from datetime import datetime

from pydantic import BaseModel, ConfigDict, Field
from sqlalchemy import select

from holdout.protocol.actions import Action
from holdout.protocol.codes import Code
from holdout_service.accounts.authentication import create_secret, require_still_valid
from holdout_service.accounts.callers import Caller, Transaction
from holdout_service.accounts.names import fold_name, get_account
from holdout_service.messages import Refusal
from holdout_service.models import Deadline, Page, Paging, Request, ShortText, page_of
from holdout_service.store.schema import Token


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


def issue(tx: Transaction, user: str, request: TokenRequest) -> NewToken:
    require_still_valid(tx)
    if request.expires_at and request.expires_at <= tx.now:
        raise Refusal(Code.INVALID_REQUEST, "That expiry is in the past. Give a later time.")
    # Otherwise a token that expires could renew itself for ever.
    inherited = tx.caller.token.expires_at if user == tx.caller.name else None
    token = Token(
        user=user,
        label=request.label,
        issuer=tx.caller.name,
        made_with=tx.caller.token.id,
        test_set=request.test_set,
        created_at=tx.now,
        expires_at=min(filter(None, (request.expires_at, inherited)), default=None),
    )
    secret = create_secret(tx.session, token)
    info = TokenInfo.model_validate(token).model_dump()
    tx.log(info, action=Action.CREATE_TOKEN)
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
