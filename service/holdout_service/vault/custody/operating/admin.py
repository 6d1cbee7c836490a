"""The way back in for an operator whose admins have all lost their tokens."""

from datetime import datetime

from sqlalchemy.orm import Session

from holdout.protocol.actions import Action
from holdout_service.accounts.authentication import mint
from holdout_service.accounts.tokens import TokenInfo
from holdout_service.audit.appending import VAULT_LOG, Event, append, lock_log
from holdout_service.runtime import Runtime
from holdout_service.settings import Settings
from holdout_service.store.private_files import write_secret
from holdout_service.store.schema import Account, Token
from holdout_service.vault.startup import FIRST_ADMIN


def new_admin_token(runtime: Runtime, settings: Settings) -> str:
    with runtime.database.write() as session:
        return issue_admin_token(session, settings, runtime.clock(), "admin-token")


def issue_admin_token(session: Session, settings: Settings, now: datetime, label: str) -> str:
    """For the first admin, who is enabled and an admin again if that had been taken away."""
    head, events = lock_log(session, VAULT_LOG), []
    admin = session.get_one(Account, FIRST_ADMIN)
    if admin.is_disabled or not admin.is_admin:
        admin.is_disabled, admin.is_admin = False, True
        change = {"user": admin.name, "admin": True, "disabled": False}
        events.append(Event(Action.CHANGE_USER, body=change))
    token = Token(user=admin.name, label=label, created_at=now)
    secret = mint(session, token)
    events.append(Event(Action.CREATE_TOKEN, body=TokenInfo.model_validate(token).model_dump()))
    append(session, head, now, events)
    write_secret(settings.admin_token_file, secret)
    return secret
