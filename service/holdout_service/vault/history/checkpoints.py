"""Signed checkpoints. They go unlogged, or asking for one would outdate it."""

from pydantic import BaseModel, Field

from holdout.protocol.actions import Action
from holdout_service.accounts.callers import Caller
from holdout_service.audit.appending import VAULT_LOG
from holdout_service.vault.access import peek


class VaultKey(BaseModel):
    key: str = Field(description="The vault's public key, as a C2SP verifier key.")


def checkpoint(caller: Caller, name: str) -> str:
    with peek(caller, name, Action.PROVE) as access:
        return caller.runtime.signer.checkpoint(access.session, caller.log_id)


def vault_checkpoint(caller: Caller) -> str:
    caller.require_admin()
    with caller.runtime.database.read() as session:
        return caller.runtime.signer.checkpoint(session, VAULT_LOG)


def show_key(caller: Caller) -> VaultKey:
    caller.log()
    return VaultKey(key=str(caller.runtime.signer.key))
