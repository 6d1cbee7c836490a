"""A set's gate: its rule, what is in production, and verdicts."""

from fastapi import Response

from holdout.protocol.actions import Action
from holdout.protocol.specs import short
from holdout_service.api.throttling import SLOT
from holdout_service.metrics import Better
from holdout_service.tasks import find_metric
from holdout_service.vault.gating import history, terms, verdicts
from holdout_service.vault.results.specs import SpecsQuery, list_specs
from holdout_service.vault.sealing.sets import show
from holdout_service.web.forms import Form
from holdout_service.web.guard import CurrentVisit, page_router
from holdout_service.web.rendering import attachment, link
from holdout_service.web.visits import WHOLE

router = page_router("/sets/{name}")

_LIMITS = {Better.HIGHER: "at_least", Better.LOWER: "at_most"}


@router.get("/gate", name=Action.SHOW_GATE)
def gate(visit: CurrentVisit, name: str) -> Response:
    gates = history.show_gates(visit.caller, name)
    info = show(visit.then(Action.SHOW), name)
    specs = list_specs(visit.then(Action.LIST_SPECS), name, SpecsQuery(limit=WHOLE)).items
    scored = [spec for spec in reversed(specs) if spec.result]
    limits = {metric: _LIMITS[find_metric(metric, info.task).better] for metric in info.metrics}
    return visit.page("gate", set=info, gates=gates, scored=scored, limits=limits)


@router.post("/gate", name=Action.SET_GATE)
def set_gate(visit: CurrentVisit, name: str) -> Response:
    form = visit.form
    limits = {kind: _limits(form, kind) for kind in _LIMITS.values()}
    terms.set_gate(visit.caller, name, form.read(terms.RuleRequest, **limits), form.seen)
    return visit.go(link("sets", name, "gate", done="saved"))


@router.post("/promotions", name=Action.PROMOTE)
def promote(visit: CurrentVisit, name: str) -> Response:
    terms.promote(visit.caller, name, visit.form.read(terms.PromoteRequest), visit.form.seen)
    return visit.go(link("sets", name, "gate", done="saved"))


# Not a link: the first request for a verdict logs it.
@router.post("/verdicts", name=Action.GATE, dependencies=[SLOT])
def judge(visit: CurrentVisit, name: str) -> Response:
    judged = verdicts.judge(visit.caller, name, visit.form.read(verdicts.VerdictRequest))
    if visit.form.text("receipt"):
        headers = attachment(f"{name}-{short(judged.spec)}-verdict.json")
        text = judged.receipt.model_dump_json(indent=2)
        return Response(text, headers=headers, media_type="application/json")
    gates = history.show_gates(visit.then(Action.SHOW_GATE), name)
    return visit.page("verdict", judged=judged, gates=gates)


def _limits(form: Form, kind: str) -> dict[str, str]:
    fields = (field.partition(":") for field in form.fields)
    texts = {metric: form.text(f"{kind}:{metric}") for start, _, metric in fields if start == kind}
    return {metric: text for metric, text in texts.items() if text}
