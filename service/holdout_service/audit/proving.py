"""Roots and proofs, from the subtree hashes that each entry keeps."""

from collections.abc import Iterable, Sequence
from itertools import chain, starmap

from sqlalchemy import bindparam, select
from sqlalchemy.orm import Session

from holdout.protocol import merkle
from holdout.protocol.codes import Code
from holdout.protocol.encodings import to_base64
from holdout.protocol.merkle import HASH_BYTES, Span
from holdout_service.messages import Refusal
from holdout_service.store.schema import Entry, LogHead

_SUBTREES = select(Entry.index, Entry.subtrees).where(
    Entry.log_id == bindparam("log_id"), Entry.index.in_(bindparam("ends", expanding=True))
)


def broken_log() -> Refusal:
    return Refusal(
        Code.DAMAGED,
        "Entries are missing from this log, or were changed. Ask the vault's operator to run "
        "`holdout-server check`.",
        cause="damaged_log",
    )


def size_of(session: Session, log_id: str) -> int:
    return session.scalars(select(LogHead.size).where(LogHead.id == log_id)).one()


def root_at(session: Session, log_id: str, size: int) -> bytes:
    return _hashes(session, log_id, [(0, size)])[0, size]


def inclusion_proofs(
    session: Session, log_id: str, indexes: Sequence[int], size: int
) -> list[list[str]]:
    """One for each index, from one query."""
    paths = [merkle.inclusion_path(index, size) for index in indexes]
    hashes = _hashes(session, log_id, chain.from_iterable(paths))
    return [[to_base64(hashes[span]) for span in path] for path in paths]


def consistency_proof(session: Session, log_id: str, old: int, new: int) -> list[str]:
    path = merkle.consistency_path(old, new)
    hashes = _hashes(session, log_id, path)
    return [to_base64(hashes[span]) for span in path]


def _hashes(session: Session, log_id: str, spans: Iterable[Span]) -> dict[Span, bytes]:
    parts = {span: merkle.subtrees_in(span) for span in spans}
    ends = sorted({end - 1 for subtrees in parts.values() for _, end in subtrees})
    stored = dict(session.execute(_SUBTREES, {"log_id": log_id, "ends": ends}).all())

    def full(start: int, end: int) -> bytes:
        at = ((end - start).bit_length() - 1) * HASH_BYTES
        found = stored.get(end - 1, b"")[at : at + HASH_BYTES]
        if len(found) != HASH_BYTES:
            raise broken_log()
        return found

    return {span: merkle.root_of([*starmap(full, subtrees)]) for span, subtrees in parts.items()}
