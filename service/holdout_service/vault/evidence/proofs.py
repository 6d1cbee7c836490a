"""Proofs. Like checkpoints they go unlogged, and they tell nothing of anyone's work."""

from typing import Annotated

from pydantic import BaseModel, Field

from holdout.protocol.actions import Action, Outcome
from holdout.protocol.codes import Code
from holdout_service.accounts.callers import Caller
from holdout_service.audit import proving
from holdout_service.messages import Refusal
from holdout_service.models import Request
from holdout_service.store.schema import Entry
from holdout_service.vault.core.access import Access, peek
from holdout_service.vault.evidence.records import ENTRY_ROWS, Record, proved_records

Size = Annotated[int, Field(ge=1, lt=2**63, examples=[1])]
Hashes = Annotated[list[str], Field(description="In base64, from the leaves up.")]


class InclusionQuery(Request):
    index: int = Field(ge=0, lt=2**63, examples=[0])
    size: Size | None = Field(default=None, description="The log's present size by default.")


class Inclusion(BaseModel):
    index: int
    size: int
    proof: Hashes


class ConsistencyQuery(Request):
    old: Size
    new: Size | None = Field(default=None, description="The log's present size by default.")


class Consistency(BaseModel):
    old: int
    new: int
    proof: Hashes


class Proofs(BaseModel):
    checkpoint: str
    entries: list[Record]


def inclusion(caller: Caller, name: str, query: InclusionQuery) -> Inclusion:
    with peek(caller, name, Action.PROVE) as access:
        size = _size(access, query.size, query.index + 1)
        [proof] = proving.inclusion_proofs(access.session, caller.log_id, [query.index], size)
        return Inclusion(index=query.index, size=size, proof=proof)


def consistency(caller: Caller, name: str, query: ConsistencyQuery) -> Consistency:
    with peek(caller, name, Action.PROVE) as access:
        new = _size(access, query.new, query.old)
        proof = proving.consistency_proof(access.session, caller.log_id, query.old, new)
        return Consistency(old=query.old, new=new, proof=proof)


def restores(caller: Caller, name: str) -> Proofs:
    with peek(caller, name, Action.PROVE) as access:
        session, log_id = access.session, caller.log_id
        size = proving.size_of(session, log_id)
        found = ENTRY_ROWS.filter_by(log_id=log_id, action=Action.RESTORE, outcome=Outcome.OK)
        rows = list(session.execute(found.where(Entry.index < size)))
        return Proofs(
            checkpoint=caller.runtime.signer.checkpoint(session, log_id, size),
            entries=proved_records(session, rows, size, lambda _: True),
        )


def _size(access: Access, asked: int | None, least: int) -> int:
    size = proving.size_of(access.session, access.test_set.id)
    if asked is not None and asked < least:
        raise Refusal(Code.INVALID_REQUEST, f"That proof needs a size of at least {least}.")
    if (asked or least) > size:
        raise Refusal(
            Code.CONFLICT,
            f"The log of {access.test_set.name} has {size} entries, and not {asked or least}. "
            "If you hold a checkpoint with more, it was rolled back.",
        )
    return asked or size
