"""What a custodian does with a sealed set."""

from collections.abc import Sequence

from fastapi import Response

from holdout.protocol.actions import Action
from holdout_service.messages import Note
from holdout_service.models import Paging
from holdout_service.vault.custody import filing, grants, lifecycle
from holdout_service.vault.erasing import erase
from holdout_service.vault.results import roster
from holdout_service.vault.sealing import sets
from holdout_service.web.forms import checked
from holdout_service.web.guard import CurrentVisit, page_router
from holdout_service.web.rendering import link
from holdout_service.web.visits import WHOLE, Visit

router = page_router("/sets/{name}")


@router.get("/manage", name=Action.LIST_GRANTS)
def manage(visit: CurrentVisit, name: str) -> Response:
    return _manage(visit, name)


def _manage(visit: Visit, name: str, notes: Sequence[Note] = ()) -> Response:
    held = grants.list_grants(visit.caller, name, Paging(limit=WHOLE)).items
    info, entrants = sets.show(visit.then(Action.SHOW), name), []
    if info.competition:
        caller = visit.then(Action.LIST_GRANTS)
        entrants = roster.list_entrants(caller, name, Paging(limit=WHOLE)).items
    return visit.page("manage", set=info, grants=held, entrants=entrants, revoked_notes=notes)


@router.post("/grants", name=Action.GRANT)
def grant(visit: CurrentVisit, name: str) -> Response:
    request = visit.form.read(grants.GrantRequest, who=visit.form.listed("who"))
    grants.grant(visit.caller, name, request)
    return _back(visit, name)


@router.post("/grants/{who}/revoke", name=Action.REVOKE)
def revoke(visit: CurrentVisit, name: str, who: str) -> Response:
    revoked = grants.revoke(visit.caller, name, who, visit.form.seen)
    if not revoked.caller_oversees:
        return visit.go("/")
    if not revoked.notes:
        return _back(visit, name)
    visit.then(Action.LIST_GRANTS)
    return _manage(visit, name, revoked.notes)


@router.post("/description", name=Action.DESCRIBE)
def describe(visit: CurrentVisit, name: str) -> Response:
    text = visit.form.text("description") or ""
    request = visit.form.read(lifecycle.Description, description=text)
    lifecycle.set_description(visit.caller, name, request, visit.form.seen)
    return visit.go(link("sets", name, done="saved"))


@router.post("/tags", name=Action.TAG)
def change_tags(visit: CurrentVisit, name: str) -> Response:
    filing.change_tags(visit.caller, name, visit.form.read(filing.TagChange))
    return _back(visit, name)


@router.post("/archive", name=Action.ARCHIVE)
def archive(visit: CurrentVisit, name: str) -> Response:
    filing.archive(visit.caller, name)
    return _back(visit, name)


@router.post("/unarchive", name=Action.UNARCHIVE)
def unarchive(visit: CurrentVisit, name: str) -> Response:
    filing.archive(visit.caller, name, undo=True)
    return _back(visit, name)


@router.post("/schedule", name=Action.RESCHEDULE)
def reschedule(visit: CurrentVisit, name: str) -> Response:
    form = visit.form
    # Here an empty field counts: it removes its date.
    sent = {key: form.text(key) for key in lifecycle.Schedule.model_fields if key in form.fields}
    lifecycle.reschedule(visit.caller, name, checked(lifecycle.Schedule, sent), form.seen)
    return _back(visit, name)


@router.post("/top-ups", name=Action.TOP_UP)
def add_looks(visit: CurrentVisit, name: str) -> Response:
    lifecycle.top_up(visit.caller, name, visit.form.read(lifecycle.TopUp))
    return _back(visit, name)


@router.post("/disqualifications", name=Action.DISQUALIFY)
def disqualify_entrant(visit: CurrentVisit, name: str) -> Response:
    lifecycle.disqualify(visit.caller, name, visit.form.read(lifecycle.Disqualification))
    return _back(visit, name)


@router.post("/close", name=Action.CLOSE)
def close(visit: CurrentVisit, name: str) -> Response:
    visit.form.require_typed(name)
    lifecycle.close(visit.caller, name, visit.form.seen)
    return _back(visit, name, "closed")


@router.post("/reveal", name=Action.REVEAL)
def reveal(visit: CurrentVisit, name: str) -> Response:
    visit.form.require_typed(name)
    lifecycle.reveal(visit.caller, name)
    return visit.go(link("sets", name, done="revealed"))


@router.post("/retire", name=Action.RETIRE)
def retire(visit: CurrentVisit, name: str) -> Response:
    visit.form.require_typed(name)
    lifecycle.retire(visit.caller, name)
    return visit.go(link("sets", name, done="retired"))


@router.get("/erase", name=Action.PREVIEW_ERASURE)
def review_erasure(visit: CurrentVisit, name: str) -> Response:
    review = erase.review(visit.caller, name)
    if review.erased:
        return visit.go(link("sets", name, "log"))
    return visit.page("erase", review=review.model_dump())


@router.post("/erase", name=Action.ERASE)
def erase_set(visit: CurrentVisit, name: str) -> Response:
    visit.form.require_typed(name)
    erased = erase.erase(visit.caller, name, visit.form.read(erase.EraseRequest, confirm=name))
    return visit.go(
        link("sets", erased.name, "log", done="erased" if erased.purged else "unpurged")
    )


def _back(visit: Visit, name: str, done: str = "saved") -> Response:
    return visit.go(link("sets", name, "manage", done=done))
