"""A set's specs, an entrant's finals, and one spec beside another."""

from itertools import takewhile

from fastapi import Response

from holdout.protocol.actions import Action
from holdout_service.api.bodies import SLOT
from holdout_service.models import Label, Paging
from holdout_service.vault.competitions import finals
from holdout_service.vault.plans.show import list_plans
from holdout_service.vault.scores import compare
from holdout_service.vault.sets.show import show
from holdout_service.vault.specs.changes import changes
from holdout_service.vault.specs.show import SpecsQuery, list_specs, show_spec
from holdout_service.web.guard import Visiting, page_router
from holdout_service.web.paging import SCREENFUL, WHOLE
from holdout_service.web.rendering import link

router = page_router("/sets/{name}")


@router.get("/specs", name=Action.SHOW)
def specs(visit: Visiting, name: str) -> Response:
    info = show(visit.caller, name)
    # New finals replace the old, so whoever picks them has to see all of their specs at once.
    picks = info.competition and info.state == "open" and "submitter" in info.roles
    query = visit.query.read(SpecsQuery, limit=WHOLE if picks else SCREENFUL)
    listed = list_specs(visit.then(Action.LIST_SPECS), name, query)
    plans = list_plans(visit.then(Action.LIST_PLANS), name, Paging()).items
    return visit.page("specs", set=info, specs=listed, plans=plans, picks=picks)


@router.post("/finals", name=Action.PICK)
def pick_finals(visit: Visiting, name: str) -> Response:
    finals.pick(visit.caller, name, visit.form.read(finals.Picks, specs=visit.form.texts("specs")))
    return visit.go(link("sets", name, "specs", done="picked"))


@router.get("/specs/{spec}", name=Action.SHOW_SPEC)
def one_spec(
    visit: Visiting, name: str, spec: str, entrant: Label | None = None, against: str = ""
) -> Response:
    """`against` is another spec's hash, a slash and its entrant."""
    this = show_spec(visit.caller, name, spec, entrant)
    info = show(visit.then(Action.SHOW), name)
    listed = list_specs(visit.then(Action.LIST_SPECS), name, SpecsQuery())
    if listed.next_cursor:
        own = SpecsQuery(entrant=this.entrant, limit=WHOLE)
        listed = list_specs(visit.then(Action.LIST_SPECS), name, own)
    others = {f"{it.hash}/{it.entrant}": it for it in listed.items}
    before = takewhile(lambda key: key != f"{this.hash}/{this.entrant}", others)
    earlier = [key for key in before if others[key].entrant == this.entrant]
    others.pop(f"{this.hash}/{this.entrant}", None)
    superseded = f"{this.supersedes}/{this.entrant}"
    chosen = next((key for key in (against, superseded, *earlier[-1:]) if key in others), None)
    other = None
    if chosen:
        caller = visit.then(Action.SHOW_SPEC)
        other = show_spec(caller, name, others[chosen].hash, others[chosen].entrant)
    return visit.page(
        "spec",
        set=info,
        spec=this,
        others=others,
        against=chosen,
        other=other,
        changes=changes(other.pipeline, this.pipeline) if other else [],
    )


# Not a link: each new pair counts against a budget.
@router.post("/comparisons", name=Action.COMPARE, dependencies=[SLOT])
def compare_specs(visit: Visiting, name: str) -> Response:
    pair = visit.form.read(compare.Pair)
    return visit.page("comparison", comparison=compare.compare(visit.caller, name, pair))
