from fastapi import Response
from fastapi.responses import PlainTextResponse, StreamingResponse

from holdout.protocol.actions import Action
from holdout_service.api.guard import CurrentUser, InQuery, guarded_router
from holdout_service.api.throttling import SLOT
from holdout_service.models import Page, ShortText
from holdout_service.reports.document import POLICY
from holdout_service.reports.report import Report, ReportOptions, make_report
from holdout_service.vault.evidence import checkpoints, export, log, proofs, receipts
from holdout_service.vault.evidence.log import LogEntry, LogQuery

router = guarded_router("history")


@router.get("/test-sets/{name}/log", name=Action.READ_LOG)
def read_log(name: str, caller: CurrentUser, query: InQuery[LogQuery]) -> Page[LogEntry]:
    """Every access to the set, oldest first."""
    return log.read_log(caller, name, query)


@router.get("/test-sets/{name}/checkpoint", name=Action.PROVE, response_class=PlainTextResponse)
def checkpoint(name: str, caller: CurrentUser) -> str:
    """The size and root of the set's log, as a signed note."""
    return checkpoints.checkpoint(caller, name)


@router.get("/test-sets/{name}/proofs/inclusion", name=Action.PROVE)
def prove_inclusion(
    name: str, caller: CurrentUser, query: InQuery[proofs.InclusionQuery]
) -> proofs.Inclusion:
    """That an entry is in the log at some size (RFC 9162, 2.1.3)."""
    return proofs.inclusion(caller, name, query)


@router.get("/test-sets/{name}/proofs/consistency", name=Action.PROVE)
def prove_consistency(
    name: str, caller: CurrentUser, query: InQuery[proofs.ConsistencyQuery]
) -> proofs.Consistency:
    """That the log only grew from one size to another (RFC 9162, 2.1.4)."""
    return proofs.consistency(caller, name, query)


@router.get("/test-sets/{name}/proofs/restores", name=Action.PROVE)
def prove_restores(name: str, caller: CurrentUser) -> proofs.Proofs:
    """The entries that log a restore from a backup, under the present checkpoint."""
    return proofs.restores(caller, name)


@router.get("/test-sets/{name}/receipts/{spec:path}", name=Action.RECEIPT)
def show_receipt(
    name: str, spec: str, caller: CurrentUser, entrant: ShortText | None = None
) -> receipts.Receipt:
    """The proof of a spec's score, with all that is released by now. It verifies offline."""
    return receipts.show_receipt(caller, name, spec, entrant)


@router.get(
    "/test-sets/{name}/export",
    name=Action.EXPORT,
    response_class=StreamingResponse,
    responses={200: {"content": {"application/json": {}}}},
)
def export_history(name: str, caller: CurrentUser, labels: bool = False) -> StreamingResponse:
    """The set's history with its specs; with `labels`, a retired set's labels and predictions."""
    pieces = export.export(caller, name, labels=labels)
    return StreamingResponse(pieces, media_type="application/json")


@router.get("/log", name=Action.READ_LOG)
def read_vault_log(caller: CurrentUser, query: InQuery[LogQuery]) -> Page[LogEntry]:
    """The vault's own events, for an admin."""
    return log.read_vault_log(caller, query)


@router.get("/checkpoint", name=Action.PROVE, response_class=PlainTextResponse)
def vault_checkpoint(caller: CurrentUser) -> str:
    """The size and root of the vault's own log, as a signed note."""
    return checkpoints.vault_checkpoint(caller)


@router.get("/key", name=Action.SHOW_KEY)
def show_key(caller: CurrentUser) -> checkpoints.VaultKey:
    """The public key that checkpoints verify against."""
    return checkpoints.show_key(caller)


_KINDS = {"html": ("text/html", "html"), "markdown": ("text/markdown", "md")}


@router.get(
    "/test-sets/{name}/report",
    name=Action.REPORT,
    dependencies=[SLOT],
    response_class=Response,
    responses={200: {"content": {media_type: {} for media_type, _ in _KINDS.values()}}},
)
def report(name: str, caller: CurrentUser, options: InQuery[ReportOptions]) -> Response:
    """All that the caller may know of the set, on one self-contained page for a reviewer."""
    return report_reply(make_report(caller, name, options))


def report_reply(report: Report, *, download: bool = False) -> Response:
    """A browser shows HTML, and would save it in its own spelling. `download` keeps the bytes."""
    media_type, suffix = _KINDS[report.format]
    disposition = "inline" if report.format == "html" and not download else "attachment"
    headers = {
        "Content-Disposition": f'{disposition}; filename="{report.stem}.{suffix}"',
        "Content-Security-Policy": f"{POLICY}; frame-ancestors 'none'",
        "X-Content-Type-Options": "nosniff",
        "Cache-Control": "no-store",
    }
    return Response(report.content, media_type=media_type, headers=headers)
