"""Around every route: authenticate before any byte is read, and let no reply out unlogged."""

from collections.abc import Callable, Coroutine
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.routing import APIRoute
from fastapi.security import HTTPBearer
from polars.exceptions import PanicException

from holdout.protocol.actions import Action
from holdout.protocol.codes import Code
from holdout_service.accounts.authentication import authenticate
from holdout_service.accounts.callers import Caller
from holdout_service.api.bodies import with_json_body
from holdout_service.api.problems import as_refusal, documented, problem_response
from holdout_service.messages import Refusal
from holdout_service.vault.access import log_refusal

Handler = Callable[[Request], Coroutine[Any, Any, Response]]

_bearer = HTTPBearer(auto_error=False)


class GuardedRoute(APIRoute):
    """A route's `name` is the action that its requests are logged as."""

    def get_route_handler(self) -> Handler:
        handle, action = super().get_route_handler(), Action(self.name)
        takes_json = self.body_field is not None

        async def answer(request: Request, caller: Caller) -> Response:
            if not _is_printable(request):
                raise Refusal(Code.INVALID_REQUEST, "Remove the control characters from the URL.")
            response = await handle(await with_json_body(request) if takes_json else request)
            if not caller.is_logged and action is not Action.PROVE:
                raise RuntimeError("an answer without a log entry")
            return response

        async def guarded(request: Request) -> Response:
            try:
                caller = request.state.caller = await _identify(request, action)
                try:
                    response = await answer(request, caller)
                except (Exception, PanicException) as error:
                    refusal = as_refusal(error)
                    name = request.path_params.get("name") if _is_printable(request) else None
                    await run_in_threadpool(log_refusal, caller, name, refusal)
                    response = problem_response(refusal)
            except Exception as error:
                # No caller, or no log: the refusal says nothing about any test set.
                response = problem_response(as_refusal(error))
            response.headers["Cache-Control"] = "no-store"
            return response

        return guarded


async def _identify(request: Request, action: Action) -> Caller:
    credentials = await _bearer(request)
    secret = credentials.credentials if credentials else None
    caller = await run_in_threadpool(authenticate, request.app.state.runtime, secret, action)
    request.app.state.rate_limit.admit(caller)
    return caller


def _is_printable(request: Request) -> bool:
    return all(value.isprintable() for value in request.path_params.values())


async def _caller(request: Request, _documented: Annotated[object, Depends(_bearer)]) -> Caller:
    caller: Caller = request.state.caller
    return caller


Asking = Annotated[Caller, Depends(_caller)]


def guarded_router(tag: str) -> APIRouter:
    """In its routes, the path parameter `name` is always a test set's."""
    return APIRouter(
        prefix="/api/v1",
        tags=[tag],
        route_class=GuardedRoute,
        responses=documented("4XX", "5XX"),
        generate_unique_id_function=lambda route: route.endpoint.__name__,
    )
