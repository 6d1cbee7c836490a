"""The logs, and the files that prove them."""

from fastapi import Response
from fastapi.responses import StreamingResponse

from holdout._views.log import request
from holdout.protocol.actions import Action
from holdout.protocol.specs import short
from holdout_service.api.history import report_reply
from holdout_service.api.throttling import SLOT
from holdout_service.models import ShortText
from holdout_service.reports.report import ReportOptions, make_report
from holdout_service.vault.evidence import checkpoints, export, log, receipts
from holdout_service.vault.sealing.sets import show
from holdout_service.web.guard import CurrentVisit, page_router
from holdout_service.web.rendering import attachment
from holdout_service.web.visits import SCREENFUL, Visit

router = page_router()

_ACTIONS = list(Action)
_OF_A_SET = _ACTIONS[: _ACTIONS.index(Action.CREATE_VAULT)]


@router.get("/sets/{name}/log", name=Action.READ_LOG)
def set_log(visit: CurrentVisit, name: str) -> Response:
    erased = log.erased_message(visit.caller, name)
    entries = log.read_log(visit.caller, name, _filters(visit))
    if erased:
        shown = {"name": name, "message": erased, "entries": entries}
        return visit.page("erased", **shown, actions=_worded(_OF_A_SET))
    info = show(visit.then(Action.SHOW), name)
    return visit.page("set_log", set=info, entries=entries, actions=_worded(_OF_A_SET))


@router.get("/sets/{name}/proof", name=Action.SHOW)
def proof(visit: CurrentVisit, name: str) -> Response:
    info = show(visit.caller, name)
    return visit.page("proof", set=info, key=checkpoints.show_key(visit.then(Action.SHOW_KEY)).key)


@router.get("/sets/{name}/report", name=Action.REPORT, dependencies=[SLOT])
def report(visit: CurrentVisit, name: str, download: bool = False) -> Response:
    made = make_report(visit.caller, name, visit.query.read(ReportOptions))
    return report_reply(made, download=download)


@router.get("/sets/{name}/export", name=Action.EXPORT)
def export_history(visit: CurrentVisit, name: str, labels: bool = False) -> Response:
    pieces = export.export(visit.caller, name, labels=labels)
    headers = attachment(f"{name}-history.json")
    return StreamingResponse(pieces, headers=headers, media_type="application/json")


@router.get("/sets/{name}/specs/{spec}/receipt", name=Action.RECEIPT)
def receipt(
    visit: CurrentVisit, name: str, spec: str, entrant: ShortText | None = None
) -> Response:
    text = receipts.show_receipt(visit.caller, name, spec, entrant).model_dump_json(indent=2)
    headers = attachment(f"{name}-{short(visit.caller.spec or '')}-receipt.json")
    return Response(text, headers=headers, media_type="application/json")


@router.get("/admin/log", name=Action.READ_LOG)
def vault_log(visit: CurrentVisit) -> Response:
    entries = log.read_vault_log(visit.caller, _filters(visit))
    return visit.page("vault_log", entries=entries, actions=_worded(_ACTIONS))


def _filters(visit: Visit) -> log.LogQuery:
    own_views = bool(visit.query.text("own_views"))
    return visit.query.read(log.LogQuery, limit=SCREENFUL, newest_first=True, own_views=own_views)


def _worded(actions: list[Action]) -> list[tuple[Action, str]]:
    return [(action, request(action)) for action in sorted(actions, key=request)]
