"""Around every page: the API's guard, with a cookie for a token and a page for a problem."""

from collections.abc import AsyncIterator
from typing import Annotated

from fastapi import APIRouter, Depends, Request, Response
from fastapi.concurrency import run_in_threadpool

from holdout.protocol.actions import Action
from holdout.protocol.codes import Code
from holdout_service.accounts import signins
from holdout_service.accounts.callers import Caller
from holdout_service.api.guard import GuardedRoute, set_name_in
from holdout_service.messages import Refusal
from holdout_service.web import cookies
from holdout_service.web.forms import Form, received
from holdout_service.web.rendering import is_scripted, link, redirect, refusal_page
from holdout_service.web.visits import Visit


class PageRoute(GuardedRoute):
    async def identify(self, request: Request) -> Caller:
        caller, request.state.sign_in = await run_in_threadpool(
            signins.authenticate_sign_in,
            request.app.state.runtime,
            cookies.read(request, "sign-in"),
            Action(self.name),
            set_name_in(request),
        )
        return caller

    def refuse(self, request: Request, refusal: Refusal) -> Response:
        # A script's answer stays an error, so that the page keeps what was typed and chosen.
        if refusal.code is Code.UNAUTHENTICATED and not is_scripted(request):
            here = request.url.path + (f"?{request.url.query}" if request.url.query else "")
            is_destination = request.method == "GET" and here != "/"
            return redirect(request, link("sign-in", next=here if is_destination else None))
        return refusal_page(request, refusal)


async def _visit(request: Request) -> AsyncIterator[Visit]:
    if request.method == "GET":
        yield Visit(request, Form({}))
        return
    async with received(request, takes_files=True) as form:
        cookies.require_own_form(request, "sign-in", form.text("csrf"))
        yield Visit(request, form)


_VISIT = Depends(_visit, scope="function")
CurrentVisit = Annotated[Visit, _VISIT]


def page_router(prefix: str = "") -> APIRouter:
    """Return a router whose routes all check the form's token. `name` in a path is a set's."""
    return APIRouter(
        prefix=prefix, route_class=PageRoute, dependencies=[_VISIT], include_in_schema=False
    )
