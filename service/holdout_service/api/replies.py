"""Bodies and replies that are not plain JSON with a fixed status, and their OpenAPI form."""

from typing import Any, Protocol, TypeVar

from fastapi import Response
from pydantic import BaseModel

from holdout_service.api.transfers import BYTES, ZIP, whole_or_zip
from holdout_service.vault.core.served_files import Content
from holdout_service.vault.custody.downloads import FormatOrZip

_FILE = {"type": "string", "contentMediaType": BYTES}

FILE_BODY = {"requestBody": {"required": True, "content": {"*/*": {"schema": _FILE}}}}


def form_body(settings: type[BaseModel], required: str | None, *optional: str) -> dict[str, Any]:
    schema = settings.model_json_schema()
    files = dict.fromkeys(filter(None, (required, *optional)), _FILE)
    form = {
        "schema": {
            "type": "object",
            "properties": {"settings": _inlined(schema, schema.pop("$defs", {})), **files},
            "required": ["settings", required] if required else ["settings"],
        },
        "encoding": {"settings": {"contentType": "application/json"}},
    }
    return {"requestBody": {"required": True, "content": {"multipart/form-data": form}}}


def _inlined(schema: Any, definitions: dict[str, Any]) -> Any:
    if isinstance(schema, list):
        return [_inlined(item, definitions) for item in schema]
    if not isinstance(schema, dict):
        return schema
    if "$ref" in schema:
        return _inlined(definitions[schema["$ref"].rpartition("/")[2]], definitions)
    return {key: _inlined(value, definitions) for key, value in schema.items()}


class Replayable(Protocol):
    replayed: bool


Answer = TypeVar("Answer", bound=Replayable)

_MEDIA_TYPES = {"csv": "text/csv", "parquet": "application/vnd.apache.parquet"}

# For a route's decorator.
TABLE: dict[str, Any] = {
    "response_class": Response,
    "responses": {200: {"content": {media_type: {} for media_type in _MEDIA_TYPES.values()}}},
}
TABLE_OR_ZIP: dict[str, Any] = TABLE | {
    "responses": {200: {"content": TABLE["responses"][200]["content"] | {ZIP: {}}}}
}


def creates(model: type[Replayable]) -> dict[str, Any]:
    """Return the decorator's arguments for a route that answers through `created`."""
    replay = {"model": model, "description": "The same request was made before: its answer."}
    return {"status_code": 201, "responses": {200: replay}}


def created(answer: Answer, response: Response) -> Answer:
    if answer.replayed:
        response.status_code = 200
    return answer


def table(content: Content, form: FormatOrZip) -> Response:
    return whole_or_zip(content, _MEDIA_TYPES.get(form, ZIP))
