"""Every failure becomes an RFC 9457 problem document. No library's message is passed on."""

import json
import logging
import re
import traceback
from collections import defaultdict
from collections.abc import Iterable, Mapping
from http import HTTPStatus
from typing import Any

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, ConfigDict
from pydantic_core import to_jsonable_python
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from holdout.protocol.codes import Code
from holdout.protocol.options import Option
from holdout_service.messages import Problem, Refusal
from holdout_service.store.database import StartupError
from holdout_service.store.outages import failure_to_connect, outage_of

MEDIA_TYPE = "application/problem+json"

_RETRY = {"Retry-After": "1"}
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: _RETRY, 503: _RETRY}
_UNION_BRANCH = re.compile(r"constrained-.*|.*\[.*|bool|float|int|str")

logger = logging.getLogger("holdout")


class ProblemDocument(BaseModel):
    model_config = ConfigDict(extra="allow")

    title: str
    status: int
    code: Code
    detail: str
    problems: list[Problem] = []
    options: list[Option] = []


def documented(*statuses: int | str) -> dict[int | str, dict[str, Any]]:
    """Return problem replies for a route's `responses`."""
    content = {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/ProblemDocument"}}}
    reply = {"description": "A problem document.", "model": ProblemDocument, "content": content}
    return dict.fromkeys(statuses, reply)


def problem_response(refusal: Refusal) -> Response:
    status = refusal.code.status
    document = {
        "type": "about:blank",
        "title": HTTPStatus(status).phrase,
        "status": status,
        "code": refusal.code,
        "detail": refusal.message,
        **to_jsonable_python(refusal.members),
    }
    return Response(json.dumps(document), status, _HEADERS.get(status), MEDIA_TYPE)


def invalid_request(errors: Iterable[Mapping[str, Any]]) -> Refusal:
    """Return a refusal for pydantic's errors, without the values that they quote."""
    reasons: defaultdict[str, list[str]] = defaultdict(list)
    for error in errors:
        if error["type"] == "json_invalid":
            return Refusal(Code.INVALID_REQUEST, "The JSON is not valid.")
        why = error["msg"].removeprefix("Value error, ")
        if error["type"] == "extra_forbidden":
            why = "there is no such option"
        earlier = reasons[_field_name(error)]  # one for each branch of a union
        earlier.append(why.removeprefix("Input should be ") if earlier else why)
    faults = [f"{field}: {', or '.join(whys)}." for field, whys in reasons.items()]
    return Refusal(Code.INVALID_REQUEST, " ".join(faults[:10]))


def _field_name(error: Mapping[str, Any]) -> str:
    """Return the field's name, without where it was sent or the branch of a union."""
    parts = [str(part)[:80] for part in error["loc"]]
    if parts[:1] in (["body"], ["query"], ["path"]):
        del parts[0]
    if error["type"] != "extra_forbidden":
        parts = [part for part in parts if not _UNION_BRANCH.fullmatch(part)]
    return ".".join(parts) or "The request"


def as_refusal(error: BaseException) -> Refusal:
    """Return the refusal for any error. An unexpected one goes to the server's log."""
    match error:
        case Refusal():
            return error
        case RequestValidationError():
            return invalid_request(error.errors())
        case ClientDisconnect():
            return Refusal(Code.INVALID_REQUEST, "The upload was cut short. Send it again.")
        case HTTPException(status_code=404):
            return Refusal(Code.NOT_FOUND, "There is no such route. /openapi.json lists them.")
        case HTTPException(status_code=405):
            return Refusal(Code.WRONG_METHOD, "This route takes another method: see /openapi.json.")
        case HTTPException():
            return Refusal(Code.INVALID_REQUEST, "The body is not JSON, or is nested too deeply.")
        case StartupError():
            logger.error("%s", error)  # it holds only paths and the ids of keys
            return Refusal(
                Code.UNAVAILABLE,
                "This server lacks the vault's key. Its operator can find why in the server's log.",
            )
    log_error(error)
    if outage := outage_of(error):
        message = f"{outage.message} Send the request again: that is safe."
        return Refusal(Code.UNAVAILABLE, message, cause=outage)
    return Refusal(
        Code.INTERNAL,
        "The vault had an internal error. Its operator can find it in the server's log.",
    )


def clear_frames(error: BaseException | None) -> None:
    """Free a failed request's files now. Its frames would keep them until garbage is collected."""
    while error:
        traceback.clear_frames(error.__traceback__)
        error = error.__context__


def log_error(error: BaseException) -> None:
    """Log an error's type and traceback, but not its message, which may quote the values."""
    cause = getattr(error, "orig", None)
    kind = getattr(cause, "sqlite_errorname", None) or type(cause or error).__name__
    if outage := outage_of(error):
        kind = f"{failure_to_connect(error) or outage.message} {kind}"
    logger.error("%s at\n%s", kind, "".join(traceback.format_tb(error.__traceback__)).rstrip())


async def unrouted(_request: Request, error: Exception) -> Response:
    response = problem_response(as_refusal(error))
    response.headers.update(getattr(error, "headers", None) or {})
    return response
