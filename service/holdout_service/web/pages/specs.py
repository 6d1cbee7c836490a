"""A set's specs, an entrant's finals, and one spec beside another."""

from itertools import takewhile

from fastapi import Response

from holdout.protocol.actions import Action
from holdout_service.api.throttling import SLOT
from holdout_service.models import Paging, ShortText
from holdout_service.vault.core.results import SpecInfo
from holdout_service.vault.results import compare
from holdout_service.vault.results.plans import list_plans
from holdout_service.vault.results.specs import SpecsQuery, changes, list_specs, show_spec
from holdout_service.vault.sealing.sets import show
from holdout_service.vault.submissions import finals
from holdout_service.web.guard import CurrentVisit, page_router
from holdout_service.web.rendering import link
from holdout_service.web.visits import SCREENFUL, WHOLE, Visit

router = page_router("/sets/{name}")


@router.get("/specs", name=Action.SHOW)
def specs(visit: CurrentVisit, name: str) -> Response:
    info = show(visit.caller, name)
    # New finals replace the old, so whoever picks them has to see all of their specs at once.
    picks = Action.PICK in info.allowed
    query = visit.query.read(SpecsQuery, limit=WHOLE if picks else SCREENFUL)
    listed = list_specs(visit.then(Action.LIST_SPECS), name, query)
    plans = list_plans(visit.then(Action.LIST_PLANS), name, Paging()).items
    return visit.page("specs", set=info, specs=listed, plans=plans, picks=picks)


@router.post("/finals", name=Action.PICK)
def pick_finals(visit: CurrentVisit, name: str) -> Response:
    form = visit.form
    finals.pick(visit.caller, name, form.read(finals.Picks, specs=form.texts("specs")), form.seen)
    return visit.go(link("sets", name, "specs", done="picked"))


@router.get("/specs/{spec}", name=Action.SHOW_SPEC)
def one_spec(
    visit: CurrentVisit, name: str, spec: str, entrant: ShortText | None = None, against: str = ""
) -> Response:
    """`against` is another spec's hash, a slash and its entrant."""
    this = show_spec(visit.caller, name, spec, entrant)
    info = show(visit.then(Action.SHOW), name)
    listed = _comparable(visit, name, this)
    others = {_key(other): other for other in listed if _key(other) != _key(this)}
    chosen = others.get(against) or _predecessor(this, listed)
    other = None
    if chosen:
        other = show_spec(visit.then(Action.SHOW_SPEC), name, chosen.hash, chosen.entrant)
    return visit.page(
        "spec",
        set=info,
        spec=this,
        others=others,
        against=chosen and _key(chosen),
        other=other,
        changes=changes(other.pipeline, this.pipeline) if other else [],
    )


# Not a link: each new pair counts against a budget.
@router.post("/specs/{spec}/comparisons", name=Action.COMPARE, dependencies=[SLOT])
def compare_specs(visit: CurrentVisit, name: str, spec: str) -> Response:
    form = visit.form
    other, _, entrant = form.name("against").partition("/")
    pair = form.read(
        compare.Pair,
        entrant=None,
        a=spec,
        a_entrant=form.text("entrant"),
        b=other,
        b_entrant=entrant or None,
    )
    return visit.page("comparison", comparison=compare.compare(visit.caller, name, pair))


def _key(spec: SpecInfo) -> str:
    return f"{spec.hash}/{spec.entrant}"


def _comparable(visit: Visit, name: str, this: SpecInfo) -> list[SpecInfo]:
    """Return all specs that the reader sees or, if too many for a list, the same entrant's."""
    listed = list_specs(visit.then(Action.LIST_SPECS), name, SpecsQuery())
    if listed.next_cursor:
        own = SpecsQuery(entrant=this.entrant, limit=WHOLE)
        listed = list_specs(visit.then(Action.LIST_SPECS), name, own)
    return listed.items


def _predecessor(this: SpecInfo, listed: list[SpecInfo]) -> SpecInfo | None:
    """Return the spec that this one corrects, or else the one that its entrant froze before it."""
    own = (spec for spec in listed if spec.entrant == this.entrant)
    earlier = list(takewhile(lambda spec: spec.hash != this.hash, own))
    corrected = [spec for spec in earlier if spec.hash == this.supersedes]
    return (corrected or earlier)[-1] if earlier else None
