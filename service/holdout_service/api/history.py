from typing import Annotated

from fastapi import Query
from fastapi.responses import PlainTextResponse

from holdout.protocol.actions import Action
from holdout_service.api.guard import Asking, guarded_router
from holdout_service.models import Page
from holdout_service.vault.history import checkpoints, log
from holdout_service.vault.history.log import LogEntry, LogQuery

router = guarded_router("history")


@router.get("/test-sets/{name}/log", name=Action.READ_LOG)
def read_log(name: str, caller: Asking, query: Annotated[LogQuery, Query()]) -> Page[LogEntry]:
    """Every access to the set, oldest first."""
    return log.read_log(caller, name, query)


@router.get("/test-sets/{name}/checkpoint", name=Action.PROVE, response_class=PlainTextResponse)
def checkpoint(name: str, caller: Asking) -> str:
    """The size and root of the set's log, as a signed note."""
    return checkpoints.checkpoint(caller, name)


@router.get("/log", name=Action.READ_LOG)
def read_vault_log(caller: Asking, query: Annotated[LogQuery, Query()]) -> Page[LogEntry]:
    """The vault's own events, for an admin."""
    return log.read_vault_log(caller, query)


@router.get("/checkpoint", name=Action.PROVE, response_class=PlainTextResponse)
def vault_checkpoint(caller: Asking) -> str:
    """The size and root of the vault's own log, as a signed note."""
    return checkpoints.vault_checkpoint(caller)


@router.get("/key", name=Action.SHOW_KEY)
def show_key(caller: Asking) -> checkpoints.VaultKey:
    """The public key that checkpoints verify against."""
    return checkpoints.show_key(caller)
