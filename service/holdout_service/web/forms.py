"""Posted forms, read into memory as the API's uploads are, and turned into its requests."""

import csv
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext
from dataclasses import dataclass
from typing import Any, TypeVar
from urllib.parse import parse_qsl

from fastapi import Request
from pydantic import BaseModel, ValidationError

from holdout.protocol.codes import Code
from holdout_service.api.bodies import has_long_body, read_parts
from holdout_service.api.problems import invalid_request
from holdout_service.api.throttling import slot
from holdout_service.limits import Limits
from holdout_service.messages import Refusal

Model = TypeVar("Model", bound=BaseModel)

# A description of the greatest length fits, with every character escaped.
MAX_TEXT_BYTES = 2 * 2**20
_MAX_FIELDS = 20_000


@dataclass(frozen=True, repr=False)
class Form:
    """A field that was left empty counts as not sent."""

    fields: dict[str, list[bytes]]

    def files(self, name: str) -> list[bytes]:
        """Return the field's files, and refuse if there is none."""
        files = [file for file in self.fields.get(name, ()) if file]
        if not files:
            raise Refusal(Code.INVALID_REQUEST, "No file came, or an empty one. Choose the file.")
        return files

    def file(self, name: str) -> bytes:
        return self.files(name)[0]

    def optional_file(self, name: str) -> bytes | None:
        return next(filter(None, self.fields.get(name, ())), None)

    def texts(self, name: str) -> list[str]:
        values = self.fields.get(name, ())
        if sum(map(len, values)) > MAX_TEXT_BYTES:
            raise _too_long()
        # Browsers send every line break as CRLF, which would change a prompt's hash.
        texts = (raw.decode(errors="replace").replace("\r\n", "\n") for raw in values)
        return [text for text in texts if text.strip()]

    def text(self, name: str) -> str | None:
        return next(iter(self.texts(name)), None)

    def name(self, field: str) -> str:
        """Return the field as a name that the API would take in a path."""
        text = (self.text(field) or "").strip()
        if not (text and text.isprintable()):
            raise Refusal(Code.INVALID_REQUEST, f"{field}: give a name, on one line.")
        return text

    def number(self, field: str) -> float | None:
        text = self.text(field)
        try:
            return float(text) if text else None
        except ValueError:
            raise Refusal(Code.INVALID_REQUEST, f"{field}: give a number, such as 0.5.") from None

    @property
    def seen(self) -> str | None:
        """The version of what the form replaces: as the page showed it, or as a refusal told it."""
        return self.text("seen_since") or self.text("seen")

    def require_confirmation(self, expected: str, advice: str) -> None:
        if (self.text("confirm") or "").strip() != expected:
            raise Refusal(Code.INVALID_REQUEST, f"Nothing was done. {advice}")

    def require_typed(self, set_name: str) -> None:
        self.require_confirmation(set_name, f"This cannot be undone: type {set_name} to confirm.")

    def listed(self, name: str) -> list[str]:
        """Split the field at commas and line breaks. Quotes keep a comma in a name."""
        lines = (line for text in self.texts(name) for line in text.splitlines())
        try:
            rows = list(csv.reader(lines, skipinitialspace=True))
        except csv.Error:
            raise Refusal(Code.INVALID_REQUEST, f"{name}: put commas between the names.") from None
        return [cell.strip() for row in rows for cell in row if cell.strip()]

    def read(self, model: type[Model], /, **given: Any) -> Model:
        """Read the fields that `model` has. What is `given` replaces one; None leaves it out."""
        values = {name: self.text(name) for name in model.model_fields if name not in given} | given
        return checked(model, {name: value for name, value in values.items() if value is not None})


def checked(model: type[Model], values: dict[str, Any]) -> Model:
    try:
        return model.model_validate(values)
    except ValidationError as error:
        raise invalid_request(error.errors()) from None


@asynccontextmanager
async def received(request: Request, *, takes_files: bool) -> AsyncIterator[Form]:
    limits: Limits = request.app.state.settings.limits
    has_files = takes_files and request.headers.get("content-type", "").startswith("multipart/")

    def require(size: int) -> None:
        if has_files:
            limits.require("max_upload_bytes", size, "bytes an upload")
        elif size > MAX_TEXT_BYTES:
            raise _too_long()

    async with (
        slot(request) if has_files or (takes_files and has_long_body(request)) else nullcontext()
    ):
        parts = (await read_parts(request, require)).by_name
        yield Form(_url_decoded(parts[""][0]) if "" in parts else parts)


def _url_decoded(body: bytes) -> dict[str, list[bytes]]:
    if len(body) > MAX_TEXT_BYTES or body.count(b"&") > _MAX_FIELDS:
        raise _too_long()
    fields = defaultdict(list)
    for name, value in parse_qsl(body.decode(errors="replace"), keep_blank_values=True):
        fields[name].append(value.encode())
    return dict(fields)


def _too_long() -> Refusal:
    return Refusal(Code.TOO_LARGE, f"A form takes at most {MAX_TEXT_BYTES:,} bytes of text.")
