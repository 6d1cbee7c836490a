"""The HTML pages."""

from fastapi import FastAPI, Request, Response
from starlette.staticfiles import StaticFiles

from holdout.protocol.codes import Code
from holdout_service.api import problems
from holdout_service.messages import Refusal
from holdout_service.settings import Settings
from holdout_service.web import signin, verify
from holdout_service.web.pages import (
    account,
    admin,
    amend,
    custody,
    downloads,
    gates,
    history,
    jobs,
    notices,
    plans,
    seal,
    sets,
    specs,
    submit,
    uploads,
)
from holdout_service.web.rendering import POLICY, page, refusal_page

ROUTERS = [
    module.router
    for module in (
        sets,
        downloads,
        specs,
        plans,
        gates,
        submit,
        jobs,
        uploads,
        seal,
        custody,
        amend,
        history,
        notices,
        account,
        admin,
    )
]


def add_pages(app: FastAPI, settings: Settings) -> None:
    app.router.routes += [route for router in ROUTERS for route in router.routes]
    # These need no sign-in, and tell nothing of any test set or user.
    app.router.routes += [signin.ROUTE, *verify.ROUTES]
    if settings.oidc_issuer is not None:
        from holdout_service.web import provider  # Its libraries take long to import.

        app.router.routes += provider.routes(settings.oidc_issuer, settings)
    app.add_route("/docs", _api_docs, include_in_schema=False)
    app.mount("/static/swagger", StaticFiles(packages=[("fastapi_swagger", "resources")]))
    app.mount("/static", StaticFiles(packages=[(__name__, "static")]))


async def unrouted(request: Request, error: Exception) -> Response:
    """Answer an unknown address: a browser with a page, and others with a problem document."""
    if request.url.path.startswith("/api/") or "text/html" not in request.headers.get("accept", ""):
        return await problems.unrouted(request, error)
    return refusal_page(request, Refusal(Code.NOT_FOUND, "There is no page at this address."))


async def _api_docs(request: Request) -> Response:
    response = page(request, "api_docs")
    # Swagger UI's stylesheet holds its icons.
    response.headers["Content-Security-Policy"] = POLICY.replace("img-src", "img-src data:")
    return response
