"""What is done is what was reviewed.

A form that cannot be undone is first posted to its own address plus `/review`. That reply puts a
`stamp` of the files and choices that it shows into the form, and the real request has to bring the
stamp of its own. In templates, see `review_button` and `reviewed` in parts/forms.html.

The answers to a review's questions travel in the same form, beside its ordinary fields.
"""

import hashlib
import json

from pydantic import BaseModel

from holdout.protocol.codes import Code
from holdout.protocol.options import ADD_UP, Option
from holdout_service.messages import Refusal
from holdout_service.store.keys import fingerprint
from holdout_service.web.forms import Form
from holdout_service.web.visits import Visit

Shown = bytes | str | BaseModel | None


def stamp(visit: Visit, *shown: Shown) -> str:
    """Return a keyed hash of what is shown. A plain one of a few labels could be guessed."""
    caller, address = visit.caller, visit.request.url.path.removesuffix("/review")
    key = caller.runtime.fingerprint_key
    return fingerprint(key, "review", caller.name, address, *map(_digest, shown)).hex()


def require_reviewed(visit: Visit, *shown: Shown) -> None:
    if visit.form.text("reviewed") != stamp(visit, *shown):
        raise Refusal(
            Code.CONFLICT,
            "Nothing was done, because these files and choices are not the ones that were "
            "reviewed. Press Review, and read it again.",
        )


def _digest(part: Shown) -> bytes:
    if isinstance(part, BaseModel):
        part = part.model_dump_json()
    if isinstance(part, str):
        part = part.encode()
    return b"" if part is None else hashlib.sha256(part).digest()


def as_value(option: Option) -> str:
    """
    >>> as_value(Option("group", False, "if the rows are independent"))
    '["group", false]'
    """
    return json.dumps([option.name, option.value])


def answers_in(form: Form) -> list[Option]:
    """Return the earlier answers that are ticked and that no field overrules, then the new."""
    earlier = [
        answer
        for answer in map(_parse, form.texts("answered"))
        if answer.name in ADD_UP or not form.text(answer.name)
    ]
    chosen = [
        _parse(text)
        for field in form.fields
        if field.startswith("answer-")
        for text in form.texts(field)
    ]
    typed = [
        Option(field.removeprefix("typed-"), text.strip())
        for field in form.fields
        if field.startswith("typed-") and (text := form.text(field))
    ]
    return [*earlier, *chosen, *typed]


def _parse(text: str) -> Option:
    try:
        match json.loads(text):
            case [str(name), str() | int() | float() as value]:
                return Option(name, value)
    except (ValueError, RecursionError):
        pass
    raise Refusal(Code.INVALID_REQUEST, "An answer cannot be read. Review the set again.")
