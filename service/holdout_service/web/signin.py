"""The sign-in page, and signing in with a token."""

import re
import secrets
from collections.abc import Awaitable, Callable
from datetime import timedelta
from functools import wraps

from fastapi import Request, Response
from fastapi.concurrency import run_in_threadpool
from starlette.routing import Route

from holdout.protocol.actions import Action
from holdout.protocol.codes import Code
from holdout_service.accounts import signins
from holdout_service.accounts.authentication import authenticate
from holdout_service.api.problems import as_refusal
from holdout_service.messages import Refusal
from holdout_service.settings import Settings
from holdout_service.web import cookies
from holdout_service.web.forms import received
from holdout_service.web.rendering import page, redirect

Endpoint = Callable[[Request], Awaitable[Response]]

# A browser reads //host and /\host as another site, and drops tabs and line breaks first.
_OWN_PATH = re.compile(r"/(?![/\\])[!-~]{0,2000}")


def _form(request: Request, refusal: Refusal | None = None, ended: str | None = None) -> Response:
    settings: Settings = request.app.state.settings
    visitor = cookies.read(request, "visitor") or secrets.token_urlsafe(32)
    response = page(
        request,
        "sign_in",
        refusal.code.status if refusal else 200,
        csrf=cookies.form_token(visitor),
        # On the way back from a provider, the destination is in the session.
        next=request.scope.get("session", {}).get("next") or next_url(request),
        provider=settings.oidc_issuer and settings.oidc_name,
        refusal=refusal,
        ended=ended,
    )
    cookies.write(request, response, "visitor", visitor, None)
    return response


def next_url(request: Request) -> str:
    wanted = request.query_params.get("next", "")
    return wanted if _OWN_PATH.fullmatch(wanted) else "/"


def signed_in(request: Request, secret: str, url: str) -> Response:
    response = redirect(request, url)
    # The cookie outlasts the sign-in, or the next visit could not be told why that has ended.
    seconds = int((request.app.state.settings.sign_in_lasts + timedelta(days=30)).total_seconds())
    cookies.write(request, response, "sign-in", secret, seconds)
    return response


def or_the_form(endpoint: Endpoint) -> Endpoint:
    """Wrap `endpoint` so that its refusals are shown above the sign-in form."""

    @wraps(endpoint)
    async def guarded(request: Request) -> Response:
        try:
            return await endpoint(request)
        except Exception as error:
            return _form(request, as_refusal(error))

    return guarded


@or_the_form
async def _by_token(request: Request) -> Response:
    state = request.app.state
    if request.method != "POST":
        if (earlier := cookies.read(request, "sign-in")) is None:
            return _form(request)
        return _form(
            request, ended=await run_in_threadpool(signins.why_ended, state.runtime, earlier)
        )
    async with received(request, takes_files=False) as form:
        cookies.require_own_form(request, "visitor", form.text("csrf"))
    if (token := form.text("token")) is None:
        raise Refusal(Code.UNAUTHENTICATED, "Paste your token. It begins with holdout_.")
    caller = await run_in_threadpool(authenticate, state.runtime, token.strip(), Action.SIGN_IN)
    state.rate_limit.admit(caller)
    secret = await run_in_threadpool(signins.sign_in, caller, state.settings.sign_in_lasts)
    return signed_in(request, secret, next_url(request))


ROUTE = Route("/sign-in", _by_token, methods=["GET", "POST"])
