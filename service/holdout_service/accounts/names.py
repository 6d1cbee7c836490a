"""The names of users and teams."""

import unicodedata
from datetime import datetime
from typing import Annotated, Literal

from pydantic import AfterValidator
from sqlalchemy import select
from sqlalchemy.orm import Session

from holdout.protocol.actions import BASELINES, EVERYONE
from holdout.protocol.codes import Code
from holdout.protocol.options import run
from holdout_service.messages import Refusal
from holdout_service.models import ShortText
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


def kind_of(account: Account) -> Kind:
    return "team" if account.is_team else "user"


def find_account(session: Session, name: str) -> Account | None:
    """Return the account of this name in any letter case, so that Ada cannot pass for ada."""
    return session.scalar(select(Account).where(Account.folded_name == fold_name(name)))


def canonical_name(session: Session, name: str) -> str:
    """Return a user's, team's or entrant's name as logs and specs hold it."""
    account = find_account(session, name)
    return account.name if account else fold_name(name)


def get_account(session: Session, name: str, kind: Kind | None = None) -> Account:
    account = find_account(session, name)
    if account is None or kind not in (None, kind_of(account)):
        raise Refusal(
            Code.NOT_FOUND,
            f"There is no {kind or 'user or team'} called {name}. An admin can add one.",
            options=[run("add_team") if kind == "team" else run("add_user")],
        )
    return account


def add_account(
    session: Session, name: str, now: datetime, *, is_team: bool = False, is_admin: bool = False
) -> Account:
    if taken := find_account(session, name):
        raise Refusal(
            Code.CONFLICT,
            f"There is a {kind_of(taken)} called {taken.name} already. Choose another name.",
        )
    account = Account(
        name=name, folded_name=fold_name(name), is_team=is_team, is_admin=is_admin, created_at=now
    )
    session.add(account)
    session.flush()
    return account
