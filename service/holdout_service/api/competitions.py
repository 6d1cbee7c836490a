from holdout.protocol.actions import Action
from holdout_service.api.guard import CurrentUser, InQuery, guarded_router
from holdout_service.models import Page, Paging
from holdout_service.vault.custody import lifecycle
from holdout_service.vault.custody.lifecycle import Disqualification, EntrantStatus
from holdout_service.vault.results import roster
from holdout_service.vault.submissions import finals

router = guarded_router("competitions")


@router.get("/test-sets/{name}/entrants", name=Action.LIST_GRANTS)
def list_entrants(
    name: str, caller: CurrentUser, paging: InQuery[Paging]
) -> Page[roster.EntrantInfo]:
    """Each entrant's users, looks and finals, for custodians and reviewers."""
    return roster.list_entrants(caller, name, paging)


@router.put("/test-sets/{name}/finals", name=Action.PICK)
def pick_finals(name: str, caller: CurrentUser, picks: finals.Picks) -> finals.Finals:
    """Choose the submissions by which the caller's entrant is ranked at the reveal."""
    return finals.pick(caller, name, picks)


@router.post("/test-sets/{name}/disqualifications", name=Action.DISQUALIFY)
def disqualify_entrant(name: str, caller: CurrentUser, request: Disqualification) -> EntrantStatus:
    """Take an entrant out of the ranking, or undo that."""
    return lifecycle.disqualify(caller, name, request)
