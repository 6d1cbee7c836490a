"""Correcting labels, and what that did to the scores."""

from fastapi import Response

from holdout.protocol.actions import Action
from holdout_service.models import Paging
from holdout_service.vault.links import amend, amendment
from holdout_service.vault.sets.show import show
from holdout_service.web.guard import Visiting, page_router
from holdout_service.web.paging import SCREENFUL
from holdout_service.web.rendering import link

router = page_router("/sets/{name}")


@router.post("/amend", name=Action.AMEND)
def amend_labels(visit: Visiting, name: str) -> Response:
    form = visit.form
    form.require_confirmation(name, f"This cannot be undone: type {name} to confirm it.")
    settings = form.read(amend.AmendSettings)
    successor = amend.amend(visit.caller, name, settings, form.files("fixes")[0])
    return visit.go(link("sets", successor.name, done="amended"))


@router.get("/rescored", name=Action.SHOW_AMENDMENT)
def rescored(visit: Visiting, name: str) -> Response:
    page = amendment.show_amendment(visit.caller, name, visit.query.read(Paging, limit=SCREENFUL))
    return visit.page("rescored", rescored=page, set=show(visit.then(Action.SHOW), name))
