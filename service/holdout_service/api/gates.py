from fastapi import Response

from holdout.protocol.actions import Action
from holdout_service.api.guard import CurrentUser, guarded_router
from holdout_service.api.replies import created, creates
from holdout_service.api.throttling import SLOT
from holdout_service.vault.gating import history, terms, verdicts
from holdout_service.vault.gating.history import Gates
from holdout_service.vault.gating.verdicts import Judgement

router = guarded_router("gates")


@router.put("/test-sets/{name}/gate", name=Action.SET_GATE)
def set_gate(name: str, caller: CurrentUser, request: terms.RuleRequest) -> Gates:
    """Set the rule by which all that is scored from now on is judged."""
    return terms.set_gate(caller, name, request)


@router.get("/test-sets/{name}/gate", name=Action.SHOW_GATE)
def show_gates(name: str, caller: CurrentUser) -> Gates:
    """The gate's rules, what was in production, and the verdicts."""
    return history.show_gates(caller, name)


@router.post("/test-sets/{name}/promotions", name=Action.PROMOTE)
def promote(name: str, caller: CurrentUser, request: terms.PromoteRequest) -> Gates:
    """Make a scored spec `@production`, the baseline of all that is scored from now on."""
    return terms.promote(caller, name, request)


@router.post(
    "/test-sets/{name}/verdicts", name=Action.GATE, dependencies=[SLOT], **creates(Judgement)
)
def judge(
    name: str, caller: CurrentUser, request: verdicts.VerdictRequest, response: Response
) -> Judgement:
    """A scored spec's verdict, with its receipt. Asking again gives the same."""
    return created(verdicts.judge(caller, name, request), response)
