"""Replies for a browser. Templates escape everything, and the policy lets nothing else run."""

import zlib
from functools import cache
from http import HTTPStatus
from importlib.resources import files
from typing import Any
from urllib.parse import quote, urlencode

from fastapi import Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from holdout.protocol.actions import BASELINES
from holdout.protocol.wording import counted
from holdout_service.messages import FileRefused, Refusal
from holdout_service.stale import version_of
from holdout_service.vault.core.access import oversees
from holdout_service.vault.core.release import has_reveal
from holdout_service.web import cookies, filters, plots, prose

POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
HEADERS = {
    "Content-Security-Policy": POLICY,
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


def link(*parts: str, **query: object) -> str:
    """Return a URL of this vault, whatever the characters of a name in it.

    >>> link("admin", "users", "a?b", cursor=0, entrant=None)
    '/admin/users/a%3Fb?cursor=0'
    """
    given = urlencode({name: value for name, value in query.items() if value is not None})
    return "/" + "/".join(quote(part, safe=":@") for part in parts) + (f"?{given}" if given else "")


def public_url(request: Request) -> str:
    return str(request.app.state.settings.public_url or request.base_url).rstrip("/")


@cache
def _asset(name: str) -> str:
    """Return a URL that changes with the file, so no browser pairs a new page and an old script."""
    content = files("holdout_service.web").joinpath("static", name).read_bytes()
    return f"/static/{name}?v={zlib.crc32(content):x}"


_templates = Environment(
    loader=PackageLoader("holdout_service.web"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.filters |= filters.FILTERS | {
    "markdown": prose.markdown,
    "message": prose.message,
    "option": prose.option,
    "version_of": version_of,
}
_templates.globals |= {
    "asset": _asset,
    "here": lambda is_here: Markup('aria-current="page"' if is_here else ""),
    "link": link,
    "plots": plots,
    "oversees": oversees,
    "withholds_scores": lambda info: has_reveal(info.competition, info.private_rows, info.release),
    "BASELINES": BASELINES,
    "DONE": filters.DONE,
    "views": filters.VIEWS,
    "zip": zip,
}


def page(request: Request, template: str, /, status: int = 200, **context: Any) -> Response:
    caller = getattr(request.state, "caller", None)
    secret = cookies.read(request, "sign-in")
    shared = {
        "me": caller
        and {"name": caller.name, "is_admin": caller.is_admin, "only_set": caller.token.test_set},
        "csrf": cookies.form_token(secret) if caller and secret else None,
        "now": request.app.state.runtime.clock(),
        "path": request.url.path,
        "query": request.query_params,
        "max_upload_bytes": request.app.state.settings.max_upload_bytes,
        "vault_url": public_url(request),
    }
    html = _templates.get_template(f"{template}.html").render(shared | context)
    return HTMLResponse(html, status, HEADERS)


def refusal_page(request: Request, refusal: Refusal) -> Response:
    status = refusal.code.status
    title = filters.REFUSALS.get(refusal.code, HTTPStatus(status).phrase)
    if isinstance(refusal, FileRefused) and all(each.is_question for each in refusal.problems):
        title = f"The vault has {counted(len(refusal.problems), 'question')}"
    return page(request, "refusal", status, title=title, refusal=refusal)


def is_scripted(request: Request) -> bool:
    return "holdout-script" in request.headers


def redirect(request: Request, url: str) -> Response:
    """Tell a script where to go: had it followed, the next page would be logged twice."""
    if is_scripted(request):
        return Response(status_code=204, headers={**HEADERS, "Location": url})
    return RedirectResponse(url, 303, HEADERS)


def attachment(file_name: str) -> dict[str, str]:
    """Return a download's headers. `file_name` comes from a set's name, so it needs no quoting."""
    return {**HEADERS, "Content-Disposition": f'attachment; filename="{file_name}"'}
