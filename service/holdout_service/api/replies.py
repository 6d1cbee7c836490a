"""Replies that are not plain JSON with a fixed status."""

from typing import Any, Protocol, TypeVar

from fastapi import Response

from holdout_service.vault.custody.downloads import Format


class Replayable(Protocol):
    replayed: bool


Answer = TypeVar("Answer", bound=Replayable)

_MEDIA_TYPES = {"csv": "text/csv", "parquet": "application/vnd.apache.parquet"}

# For a route's decorator.
TABLE: dict[str, Any] = {
    "response_class": Response,
    "responses": {200: {"content": {media_type: {} for media_type in _MEDIA_TYPES.values()}}},
}


def creates(model: type[Replayable]) -> dict[str, Any]:
    """Return the decorator's arguments for a route that answers through `created`."""
    replay = {"model": model, "description": "The same request was made before: its answer."}
    return {"status_code": 201, "responses": {200: replay}}


def created(answer: Answer, response: Response) -> Answer:
    if answer.replayed:
        response.status_code = 200
    return answer


def table(content: bytes, form: Format) -> Response:
    return Response(content, media_type=_MEDIA_TYPES[form])
