"""More looks, on the record."""

from pydantic import Field

from holdout.protocol.actions import Action
from holdout.protocol.codes import Code
from holdout_service.accounts.callers import Caller
from holdout_service.messages import Note, Refusal
from holdout_service.models import Request, ShortText, Text
from holdout_service.vault.core.access import write
from holdout_service.vault.core.budget import budgets_of
from holdout_service.vault.core.entrants import get_entrant
from holdout_service.vault.core.overview import TestSetInfo, describe
from holdout_service.vault.core.settings import MAX_LOOKS, Looks
from holdout_service.vault.core.state import require_changeable


class TopUp(Request):
    looks: Looks
    reason: Text
    entrant: ShortText | None = Field(default=None, description="Every entrant by default.")


def top_up(caller: Caller, name: str, request: TopUp) -> TestSetInfo:
    with write(caller, name, Action.TOP_UP) as access:
        require_changeable(access.test_set)
        entrant = get_entrant(access, request.entrant) if request.entrant else None
        receiver = entrant or access.test_set
        receiver.extra_looks += request.looks
        if receiver.extra_looks > MAX_LOOKS:
            raise Refusal(Code.CONFLICT, f"Top-ups add up to at most {MAX_LOOKS:,} looks.")
        body = {"looks": request.looks, "reason": request.reason}
        access.log(body, entrant=entrant.name if entrant else None)
        info = describe(access)
        if entrant:  # The rest of the reply is about the caller's own budget.
            budget = budgets_of(access, [entrant.name])[entrant.name]
            message = f"{entrant.name} has {budget.left:,} of {budget.total:,} looks left."
            info.notes.append(Note("topped_up", message))
        return info
