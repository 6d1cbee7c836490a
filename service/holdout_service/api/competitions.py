from holdout.protocol.actions import Action
from holdout_service.api.guard import Asking, guarded_router
from holdout_service.vault.competitions import disqualify, finals
from holdout_service.vault.competitions.disqualify import Disqualification, EntrantStatus

router = guarded_router("competitions")


@router.put("/test-sets/{name}/finals", name=Action.PICK)
def pick_finals(name: str, caller: Asking, picks: finals.Picks) -> finals.Finals:
    """Choose the submissions by which the caller's entrant is ranked at the reveal."""
    return finals.pick(caller, name, picks)


@router.post("/test-sets/{name}/disqualifications", name=Action.DISQUALIFY)
def disqualify_entrant(name: str, caller: Asking, request: Disqualification) -> EntrantStatus:
    """Take an entrant out of the ranking, or undo that."""
    return disqualify.disqualify(caller, name, request)
