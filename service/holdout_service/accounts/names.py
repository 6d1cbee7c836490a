"""The names of users and teams."""

import unicodedata
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Annotated, Literal, NamedTuple, TypeVar

from pydantic import AfterValidator
from sqlalchemy import select
from sqlalchemy.orm import Session

from holdout.protocol.actions import BASELINES, EVERYONE
from holdout.protocol.codes import Code
from holdout.protocol.options import run
from holdout_service.messages import Refusal
from holdout_service.models import ShortText
from holdout_service.store.bulk import among
from holdout_service.store.schema import Account

FIRST_ADMIN = "admin"

Kind = Literal["user", "team"]


def fold_name(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold()


def _validate_name(name: str) -> str:
    if "/" in name or not name.strip("."):
        raise ValueError("a name has no slash, and is not dots alone")
    if fold_name(name) in (EVERYONE, BASELINES):
        raise ValueError(f"'{EVERYONE}' and '{BASELINES}' are the vault's own; choose another name")
    return name


AccountName = Annotated[ShortText, AfterValidator(_validate_name)]


class Named(NamedTuple):
    """As little of an account as a request for thousands of them needs."""

    name: str
    is_team: bool
    is_disabled: bool = False


def kind_of(account: Account | Named) -> Kind:
    return "team" if account.is_team else "user"


def find_account(session: Session, name: str) -> Account | None:
    """Return the account of this name in any letter case, so that Ada cannot pass for ada."""
    return session.scalar(select(Account).where(Account.folded_name == fold_name(name)))


def canonical_name(session: Session, name: str) -> str:
    """Return a user's, team's or entrant's name as logs and specs hold it."""
    account = find_account(session, name)
    return account.name if account else fold_name(name)


def find_accounts(session: Session, names: Iterable[str]) -> dict[str, Named]:
    """Return the accounts that have these names, by their folded names."""
    query = select(Account.folded_name, Account.name, Account.is_team, Account.is_disabled)
    rows = session.execute(query.where(among(session, Account.folded_name, map(fold_name, names))))
    return {row[0]: Named(*row[1:]) for row in rows}


def get_account(session: Session, name: str, kind: Kind | None = None) -> Account:
    return _required(find_account(session, name), name, kind)


def get_accounts(session: Session, names: Sequence[str], kind: Kind | None = None) -> list[Named]:
    found = find_accounts(session, names)
    return [_required(found.get(fold_name(name)), name, kind) for name in names]


_Found = TypeVar("_Found", Account, Named)


def _required(account: _Found | None, name: str, kind: Kind | None) -> _Found:
    if account is None or kind not in (None, kind_of(account)):
        raise Refusal(
            Code.NOT_FOUND,
            f"There is no {kind or 'user or team'} called {name}. An admin can add one.",
            options=[run("add_team") if kind == "team" else run("add_user")],
        )
    return account


def require_free(taken_by: Account | Named | None) -> None:
    if taken_by:
        raise Refusal(
            Code.CONFLICT,
            f"There is a {kind_of(taken_by)} called {taken_by.name} already. Choose another name.",
            cause="name_taken",
        )


def new_account(
    name: str, now: datetime, *, is_team: bool = False, is_admin: bool = False
) -> Account:
    return Account(
        name=name,
        folded_name=fold_name(name),
        is_team=is_team,
        is_admin=is_admin,
        is_disabled=False,
        created_at=now,
    )


def add_account(session: Session, name: str, now: datetime, *, is_admin: bool = False) -> Account:
    require_free(find_account(session, name))
    account = new_account(name, now, is_admin=is_admin)
    session.add(account)
    session.flush()
    return account
