"""Taking an entrant out of the ranking, with a reason. Their history stays."""

from pydantic import BaseModel, Field

from holdout.protocol.actions import BASELINES, Action, Outcome
from holdout.protocol.codes import Code
from holdout_service.accounts.callers import Caller
from holdout_service.messages import Refusal
from holdout_service.models import Request, ShortText, Text
from holdout_service.vault.core.access import write
from holdout_service.vault.core.entrants import (
    get_entrant,
)


class Disqualification(Request):
    entrant: ShortText
    reason: Text = Field(description="It is shown on the board.")
    undo: bool = False


class EntrantStatus(BaseModel):
    entrant: str
    disqualified: str | None = Field(description="The reason.")


def disqualify(caller: Caller, name: str, request: Disqualification) -> EntrantStatus:
    with write(caller, name, Action.DISQUALIFY) as access:
        entrant = get_entrant(access, request.entrant)
        if entrant.name == BASELINES:
            raise Refusal(Code.CONFLICT, "Baselines have no rank to lose. Name an entrant.")
        reason = None if request.undo else request.reason
        outcome = Outcome.REPLAYED if entrant.disqualified_for == reason else Outcome.OK
        entrant.disqualified_for = reason
        body = {"reason": request.reason, "undo": request.undo}
        access.log(body, entrant=entrant.name, outcome=outcome)
        return EntrantStatus(entrant=entrant.name, disqualified=entrant.disqualified_for)
