"""A custodian's steps after sealing: describe, close, reveal, retire.

The last three cannot be undone. Each can be repeated, which changes nothing.
"""

from holdout.protocol.actions import Action, Outcome
from holdout_service.accounts.callers import Caller
from holdout_service.models import Markdown, Request
from holdout_service.vault.core.access import Locked, write
from holdout_service.vault.core.allowed import (
    require_closable,
    require_retirable,
    require_revealable,
)
from holdout_service.vault.core.finals import settle_finals
from holdout_service.vault.core.overview import TestSetInfo, describe
from holdout_service.vault.core.stale import require_seen
from holdout_service.vault.custody.schedule import require_dates_seen


class Description(Request):
    description: Markdown


def set_description(
    caller: Caller, name: str, request: Description, seen: str | None = None
) -> TestSetInfo:
    with write(caller, name, Action.DESCRIBE) as access:
        require_seen(seen, [access.test_set.description], "The description has been edited since.")
        access.test_set.description = request.description
        access.log(request.model_dump())
        return describe(access)


def close(caller: Caller, name: str, seen: str | None = None) -> TestSetInfo:
    """`seen` is the version of its dates: a set that looked over may have been given more time."""
    with write(caller, name, Action.CLOSE) as access:
        if access.test_set.closed_at:
            return _repeated(access)
        require_dates_seen(access.test_set, seen)
        require_closable(access)
        _close(access)
        return describe(access)


def reveal(caller: Caller, name: str) -> TestSetInfo:
    with write(caller, name, Action.REVEAL) as access:
        if access.test_set.revealed_at:
            return _repeated(access)
        require_revealable(access)
        _close(access)
        access.test_set.revealed_at = access.now
        access.log({"finals": settle_finals(access)})
        return describe(access)


def retire(caller: Caller, name: str) -> TestSetInfo:
    with write(caller, name, Action.RETIRE) as access:
        if access.test_set.retired_at:
            return _repeated(access)
        require_retirable(access)
        _close(access)
        access.test_set.retired_at = access.now
        access.log()
        return describe(access)


def _close(access: Locked) -> None:
    """A set that only its deadline closed could be reopened until now."""
    if not access.test_set.closed_at:
        access.test_set.closed_at = access.now
        access.log(action=Action.CLOSE)


def _repeated(access: Locked) -> TestSetInfo:
    access.log(outcome=Outcome.REPLAYED)
    return describe(access)
