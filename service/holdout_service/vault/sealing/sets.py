"""Showing a sealed set."""

from holdout.protocol.actions import Action
from holdout_service.accounts.callers import Caller
from holdout_service.vault.core.access import peek
from holdout_service.vault.core.overview import TestSetInfo, describe
from holdout_service.vault.sealing.amending.examination import awaits_examination, examine


def show(caller: Caller, name: str) -> TestSetInfo:
    with peek(caller, name, Action.SHOW) as access:
        info = None if awaits_examination(access) else describe(access)
    if info is None:
        examine(caller, name)
        with peek(caller, name, Action.SHOW) as access:
            info = describe(access)
    caller.log()
    return info
