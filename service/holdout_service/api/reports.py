from typing import Annotated

from fastapi import Query, Response

from holdout.protocol.actions import Action
from holdout_service.api.guard import CurrentUser, guarded_router
from holdout_service.api.throttling import SLOT
from holdout_service.reports.document import POLICY
from holdout_service.reports.report import Report, ReportOptions, make_report

router = guarded_router("history")

_KINDS = {"html": ("text/html", "html"), "markdown": ("text/markdown", "md")}


@router.get(
    "/test-sets/{name}/report",
    name=Action.REPORT,
    dependencies=[SLOT],
    response_class=Response,
    responses={200: {"content": {media_type: {} for media_type, _ in _KINDS.values()}}},
)
def report(name: str, caller: CurrentUser, options: Annotated[ReportOptions, Query()]) -> Response:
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
