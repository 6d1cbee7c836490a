"""A restore from a backup forks every log, and each says so."""

from datetime import datetime

from sqlalchemy import select
from sqlalchemy.orm import Session

from holdout.protocol.actions import Action
from holdout_service.audit.appending import VAULT_LOG, Event, append, lock_log
from holdout_service.store.schema import LogHead, VaultInfo


def begin_epoch(session: Session, now: datetime, backup_time: datetime | None = None) -> int:
    """Call it in the transaction that makes a restored database the vault. Returns the epoch."""
    vault = session.scalars(select(VaultInfo)).one()
    # A backup knows of no later restore. Counting on from it alone would give two restores of one
    # backup the same origin, and the vault would sign two histories under it.
    vault.epoch = max(vault.epoch + 1, int(now.timestamp()))
    event = Event(Action.RESTORE, body={"epoch": vault.epoch, "backup_time": backup_time})
    others = select(LogHead.id).where(LogHead.id != VAULT_LOG).order_by(LogHead.id)
    for log_id in [VAULT_LOG, *session.scalars(others)]:
        append(session, lock_log(session, log_id), now, [event])
    return vault.epoch
