"""A seal, a split or an amendment that is sent again gets the first one's answer."""

import hashlib
from collections.abc import Sequence

from pydantic import BaseModel
from sqlalchemy import select
from sqlalchemy.orm import Session

from holdout.protocol.actions import Outcome
from holdout.protocol.codes import Code
from holdout_service.accounts.callers import Caller
from holdout_service.messages import Refusal
from holdout_service.store.keys import fingerprint
from holdout_service.store.schema import TestSet
from holdout_service.vault.core.access import peek
from holdout_service.vault.core.overview import Sealed, describe


def request_fingerprint(
    caller: Caller, settings: BaseModel, files: Sequence[bytes | None]
) -> bytes:
    return fingerprint(
        caller.runtime.fingerprint_key,
        caller.name,
        type(settings).__name__,
        settings.model_dump_json(exclude_defaults=True),
        *(b"" if file is None else hashlib.sha256(file).digest() for file in files),
    )


def is_retry(session: Session, name: str, request: bytes) -> bool:
    """Whether this request made the set called `name`. Refuses if another one did."""
    first = session.scalar(select(TestSet.request_fingerprint).where(TestSet.name == name))
    if first not in (None, request):
        raise _taken(name, ", sealed from other files, with other settings or by someone else")
    return first is not None


def require_free_name(session: Session, name: str) -> None:
    if session.scalar(select(TestSet.id).where(TestSet.name == name)):
        raise _taken(name)


def _taken(name: str, how: str = "") -> Refusal:
    return Refusal(
        Code.CONFLICT,
        f"There is a test set called {name} already{how}. "
        "A sealed set never changes: choose another name.",
    )


def replay(caller: Caller, name: str) -> Sealed:
    with peek(caller, name, caller.action) as first:
        answer = Sealed(**dict(describe(first)), replayed=True)
    caller.log(outcome=Outcome.REPLAYED, entrant=None)
    return answer
