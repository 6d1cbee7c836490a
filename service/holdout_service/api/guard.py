"""Around every route: authenticate before any byte is read, and let no reply out unlogged."""

import asyncio
import functools
import inspect
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.requests import HTTPConnection
from fastapi.routing import APIRoute
from fastapi.security import HTTPBearer
from fastapi.security.utils import get_authorization_scheme_param
from polars.exceptions import PanicException

from holdout.protocol.actions import Action
from holdout.protocol.codes import Code
from holdout_service.accounts.authentication import authenticate
from holdout_service.accounts.callers import Caller
from holdout_service.api.bodies import Model, has_long_body, with_json_body
from holdout_service.api.problems import as_refusal, clear_frames, documented, problem_response
from holdout_service.api.throttling import counted_until_read, slot
from holdout_service.messages import Refusal
from holdout_service.store.database import CONNECTIONS
from holdout_service.vault.core.access import log_refusal

Handler = Callable[[Request], Coroutine[Any, Any, Response]]

# Of their own, since handing work to anyio's threads costs as much as authenticating.
_authenticators = ThreadPoolExecutor(CONNECTIONS, "authenticator")


class GuardedRoute(APIRoute):
    """A route that authenticates, answers and checks that it logged. Its `name` is its action.

    The pages override `identify`, `prepare` and `refuse`, and keep the order of the steps.
    """

    def __init__(self, path: str, endpoint: Callable[..., Any], **options: Any) -> None:
        super().__init__(path, _run_in_one_thread(endpoint), **options)

    async def identify(self, request: Request) -> Caller:
        scheme, secret = get_authorization_scheme_param(request.headers.get("Authorization"))
        runtime, secret = request.app.state.runtime, secret if scheme.lower() == "bearer" else ""
        action, name = Action(self.name), set_name_in(request)
        return await asyncio.get_running_loop().run_in_executor(
            _authenticators, authenticate, runtime, secret, action, name
        )

    async def prepare(self, request: Request) -> Request:
        return request if self.body_field is None else await with_json_body(request)

    def refuse(self, request: Request, refusal: Refusal) -> Response:
        return problem_response(refusal)

    def get_route_handler(self) -> Handler:
        handle, action = super().get_route_handler(), Action(self.name)

        async def answer(request: Request, caller: Caller) -> Response:
            if not _is_printable(request):
                raise Refusal(Code.INVALID_REQUEST, "Remove the control characters from the URL.")
            is_long = self.body_field is not None and has_long_body(request)
            async with slot(request) if is_long else nullcontext():
                response = await handle(await self.prepare(request))
            # An idle runner is told nothing, and would ask for ever.
            is_idle = action is Action.LEASE_JOB and response.status_code == 204
            if not (caller.is_logged or is_idle or action is Action.PROVE):
                raise RuntimeError("an answer without a log entry")
            return counted_until_read(response)

        async def guarded(request: Request) -> Response:
            try:
                caller = request.state.caller = await self.identify(request)
                request.app.state.rate_limit.admit(caller)
                try:
                    response = await answer(request, caller)
                except (Exception, PanicException) as error:
                    refusal = as_refusal(error)
                    clear_frames(error)
                    name = set_name_in(request)
                    refusal = await run_in_threadpool(log_refusal, caller, name, refusal)
                    response = self.refuse(request, refusal)
            except Exception as error:
                # No caller, or no log: the refusal says nothing about any test set.
                response = self.refuse(request, as_refusal(error))
            response.headers["Cache-Control"] = "no-store"
            return response

        return guarded


def _run_in_one_thread(endpoint: Callable[..., Any]) -> Callable[..., Any]:
    """Wrap a plain `def`, after which FastAPI would use a second thread to check the reply."""
    if inspect.iscoroutinefunction(endpoint):
        return endpoint

    @functools.wraps(endpoint)
    async def in_a_thread(**arguments: Any) -> Any:
        return await run_in_threadpool(functools.partial(endpoint, **arguments))

    return in_a_thread


def set_name_in(request: Request) -> str | None:
    return request.path_params.get("name") if _is_printable(request) else None


def _is_printable(request: Request) -> bool:
    return all(value.isprintable() for value in request.path_params.values())


class _KnownCaller(HTTPBearer):
    """Gives the caller whom the guard has identified, and documents the scheme."""

    async def __call__(self, request: HTTPConnection) -> Any:
        return request.state.caller


CurrentUser = Annotated[Caller, Depends(_KnownCaller(scheme_name="HTTPBearer"))]
InQuery = Annotated[Model, Query()]  # a model whose fields are the URL's parameters


def guarded_router(tag: str) -> APIRouter:
    """Return a router of guarded routes. Their path parameter `name` is always a test set's."""
    return APIRouter(
        prefix="/api/v1",
        tags=[tag],
        route_class=GuardedRoute,
        responses=documented("4XX", "5XX"),
        generate_unique_id_function=lambda route: route.endpoint.__name__,
    )
