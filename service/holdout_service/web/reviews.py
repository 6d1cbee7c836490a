"""What is done is what was reviewed.

A form that cannot be undone is first posted to its own address plus `/review`. That reply puts a
`stamp` of the files and choices that it shows into the form, and the real request has to bring the
stamp of its own. In templates, see `review_button` and `reviewed` in parts/forms.html.
"""

import hashlib

from pydantic import BaseModel

from holdout.protocol.codes import Code
from holdout_service.messages import Refusal
from holdout_service.store.keys import fingerprint
from holdout_service.web.visits import Visit

Shown = bytes | str | BaseModel | None


def stamp(visit: Visit, *shown: Shown) -> str:
    """Keyed, because the plain hash of a short file of labels can be guessed."""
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
