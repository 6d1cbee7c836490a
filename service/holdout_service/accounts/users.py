"""Adding and listing users. A user is never deleted, since history names them."""

from datetime import datetime

from pydantic import BaseModel, Field
from sqlalchemy import select

from holdout.protocol.actions import Action
from holdout_service.accounts.authentication import require_still_valid
from holdout_service.accounts.callers import Batch, Caller
from holdout_service.accounts.listing import Listed, ListQuery, find
from holdout_service.accounts.names import (
    AccountName,
    find_account,
    new_account,
    require_free,
)
from holdout_service.accounts.tokens import TokenInfo, TokenRequest, issue
from holdout_service.models import Deadline, Request
from holdout_service.store.schema import Account, Member, ProviderIdentity


class UserRequest(Request):
    name: AccountName
    admin: bool = False
    expires_at: Deadline | None = Field(default=None, description="Of their first token.")


class UserInfo(BaseModel):
    name: str
    admin: bool
    disabled: bool
    created_at: datetime


class ListedUser(UserInfo):
    bound: bool = Field(description="To an identity at a single sign-on provider.")


class NewUser(UserInfo):
    token: str = Field(description="Their first token. It is shown this once.")


class Identity(UserInfo):
    teams: list[str]
    token: TokenInfo
    key: str = Field(description="The vault's public key, as a C2SP verifier key.")


def user_info(user: Account) -> UserInfo:
    return UserInfo(
        name=user.name, admin=user.is_admin, disabled=user.is_disabled, created_at=user.created_at
    )


def create_user(batch: Batch, request: UserRequest) -> NewUser:
    """Add a user, whose name is free, and their first token to the batch."""
    user = new_account(request.name, batch.now, is_admin=request.admin)
    batch.rows.add(user)
    batch.log({"user": user.name, "admin": user.is_admin}, action=Action.ADD_USER)
    first = issue(batch, user.name, TokenRequest(expires_at=request.expires_at))
    return NewUser(**user_info(user).model_dump(), token=first.token)


def add_user(caller: Caller, request: UserRequest) -> NewUser:
    caller.require_admin()
    with caller.locked() as tx, tx.batch() as batch:
        require_free(find_account(tx.session, request.name))
        require_still_valid(tx)
        return create_user(batch, request)


def list_users(caller: Caller, query: ListQuery) -> Listed[ListedUser]:
    caller.require_admin()
    with caller.reading() as session:
        matching = select(Account).where(~Account.is_team, query.matches(Account.folded_name))
        found = find(session, matching, query, Account.folded_name, Account.created_at)
        bound = set(session.scalars(select(ProviderIdentity.user)))
        return found.as_page(
            [ListedUser(**dict(user_info(user)), bound=user.name in bound) for user in found.rows]
        )


def whoami(caller: Caller) -> Identity:
    with caller.reading() as session:
        return Identity(
            **user_info(caller.token.account).model_dump(),
            teams=sorted(session.scalars(select(Member.team).where(Member.user == caller.name))),
            token=TokenInfo.model_validate(caller.token),
            key=str(caller.runtime.signer.key),
        )
