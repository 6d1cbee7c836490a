"""Descriptions of the bodies that routes read by hand, which FastAPI cannot see."""

from typing import Any

from pydantic import BaseModel

_FILE = {"type": "string", "contentMediaType": "application/octet-stream"}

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
