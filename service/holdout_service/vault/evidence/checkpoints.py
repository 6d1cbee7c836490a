"""Signed checkpoints. They go unlogged, or asking for one would outdate it."""

from pydantic import BaseModel, Field
from sqlalchemy import func, select

from holdout.protocol.actions import SCORINGS, Action, Outcome
from holdout_service.accounts.callers import Caller
from holdout_service.audit.appending import VAULT_LOG
from holdout_service.store.schema import Entry
from holdout_service.vault.core.access import peek

_CHANGE_THE_BOARD = (
    Action.SEAL,
    *SCORINGS,
    Action.COMPLETE_PLAN,
    Action.MARK_LEAK,
    Action.DISQUALIFY,
    Action.RESCHEDULE,
    Action.CLOSE,
    Action.REVEAL,
    Action.RETIRE,
    Action.ERASE,
)


class VaultKey(BaseModel):
    key: str = Field(description="The vault's public key, as a C2SP verifier key.")


def checkpoint(caller: Caller, name: str) -> str:
    with peek(caller, name, Action.PROVE) as access:
        return caller.runtime.signer.checkpoint(access.session, caller.log_id)


def board_checkpoint(caller: Caller, name: str) -> str:
    """The checkpoint up to the last entry that can have changed the board, for a screen to poll.

    The newest one would not do: each reading moves it, so two screens would wake each other.
    """
    with peek(caller, name, Action.PROVE) as access:
        log_id = access.test_set.id
        last = select(func.max(Entry.index)).where(
            Entry.log_id == log_id,
            Entry.action.in_(_CHANGE_THE_BOARD),
            Entry.outcome.in_((Outcome.OK, Outcome.KNOWN)),
        )
        size = (access.session.scalar(last) or 0) + 1
        return caller.runtime.signer.checkpoint(access.session, log_id, size)


def vault_checkpoint(caller: Caller) -> str:
    caller.require_admin()
    with caller.runtime.database.read() as session:
        return caller.runtime.signer.checkpoint(session, VAULT_LOG)


def show_key(caller: Caller) -> VaultKey:
    caller.log()
    return VaultKey(key=str(caller.runtime.signer.key))
