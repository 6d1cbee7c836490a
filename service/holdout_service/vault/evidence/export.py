"""A set's history as one file, made a page at a time so that its length costs no memory."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from sqlalchemy import ColumnElement, func, select

from holdout.protocol.actions import Action, Role
from holdout.protocol.codes import Code
from holdout.protocol.encodings import to_base64
from holdout.protocol.evidence.reading import Format
from holdout_service.accounts.callers import Caller
from holdout_service.audit.proving import size_of
from holdout_service.messages import Refusal
from holdout_service.metrics import METHOD
from holdout_service.runtime import Runtime
from holdout_service.store.schema import Entry, Look, TestSet
from holdout_service.vault.core.access import Access, peek, write
from holdout_service.vault.core.contents import Contents, predictions_part
from holdout_service.vault.core.erased import erased_refusal
from holdout_service.vault.core.preconditions import require_labels_free
from holdout_service.vault.core.release import releases
from holdout_service.vault.core.visibility import (
    OPENING_COLUMNS,
    IsOpen,
    body_opener,
    sees_whole_log,
    visible_entries,
)
from holdout_service.vault.evidence.records import ENTRY_ROWS, EntryRow, proved_records, record_of

_PAGE_ENTRIES = 1000
_PAGE_CHARACTERS = 2**20
_PROVED_PAGE_ENTRIES = 32
_CHUNK_BYTES = 3 * 2**14


@dataclass(frozen=True)
class _Export:
    """What was decided under the lock. Only erasing changes the entries below `size`."""

    runtime: Runtime
    test_set: TestSet
    size: int
    is_whole: bool
    shown: ColumnElement[bool]
    is_open: IsOpen
    parts: list[str]


def export(caller: Caller, name: str, *, labels: bool) -> Iterator[str]:
    """The export is logged before its first byte, and that entry is its last.

    The entry counts what the file holds, so that nobody who passes it on can take anything out.
    """
    with peek(caller, name, Action.EXPORT) as access:
        # Counting a long log takes a while, so most of it is done without the lock.
        counted, viewer = size_of(access.session, caller.log_id), _viewer(access)
        groups = _groups(access, Entry.index < counted)
    with write(caller, name, Action.EXPORT) as access:
        if _viewer(access) != viewer:
            counted, groups = 0, []
        groups += _groups(access, Entry.index >= counted)
        is_open, parts = body_opener(access), _parts(access) if labels else []
        contents = {
            "entries": sum(group.entries for group in groups) + 1,
            "sealed": sum(group.entries for group in groups if not is_open(group)),
            "parts": len(parts),
            **({"method": METHOD} if parts else {}),  # Recomputing them takes a verifier with it.
        }
        size = access.log(contents) + 1
    is_whole, shown = sees_whole_log(access), visible_entries(access)
    decided = _Export(caller.runtime, access.test_set, size, is_whole, shown, is_open, parts)
    with caller.runtime.database.read() as session:
        return _text(decided, caller.runtime.signer.checkpoint(session, caller.log_id, size))


def _viewer(access: Access) -> tuple[object, ...]:
    return sees_whole_log(access), access.entrant, access.test_set.erased_at


def _groups(access: Access, within: ColumnElement[bool]) -> list[EntryRow]:
    counts = select(*OPENING_COLUMNS, func.count().label("entries")).group_by(*OPENING_COLUMNS)
    return list(access.session.execute(counts.where(visible_entries(access), within)))


def _parts(access: Access) -> list[str]:
    if Role.CUSTODIAN not in access.roles:
        raise Refusal(
            Code.NOT_ALLOWED,
            "Only a custodian can export labels and predictions.",
            cause="not_custodian",
        )
    if access.test_set.erased_at:
        raise erased_refusal(access.session, access.test_set)
    require_labels_free(access)
    looks = select(Look).where(Look.test_set_id == access.test_set.id).order_by(Look.id)
    released = (look for look in access.session.scalars(looks) if releases(access, look))
    return ["ids", "answers", *map(predictions_part, released)]


def _text(export: _Export, checkpoint: str) -> Iterator[str]:
    form = Format.EXPORT if export.is_whole else Format.EXTRACT
    form = Format.ERASED_EXPORT if export.test_set.erased_at else form
    yield f'{{\n"format": "{form}",\n"checkpoint": {json.dumps(checkpoint)}'
    yield from _list("entries", _entries(export))
    if export.parts:
        yield from _list("parts", _chunks(export))
    yield "\n}\n"


def _list(key: str, pages: Iterable[list[str]]) -> Iterator[str]:
    yield f',\n"{key}": ['
    for number, page in enumerate(pages):
        yield (",\n" if number else "\n") + ",\n".join(page)
    yield "\n]"


def _entries(export: _Export) -> Iterator[list[str]]:
    start = 0
    while True:
        page, start = _page(export, start)
        _require_unchanged(export)
        if not page:
            return
        yield page


def _require_unchanged(export: _Export) -> None:
    """Break off if erasing overtook the export, which would otherwise look forged."""
    with export.runtime.database.read() as session:
        test_set = session.get_one(TestSet, export.test_set.id)
        if test_set.erased_at and not export.test_set.erased_at:
            raise erased_refusal(session, test_set)


def _page(export: _Export, start: int) -> tuple[list[str], int]:
    """Some lines, and the index to go on from. No connection is held while a client reads."""
    rest = ENTRY_ROWS.where(export.shown, Entry.index >= start, Entry.index < export.size)
    with export.runtime.database.read() as session:
        if not export.is_whole:
            rows = list(session.execute(rest.limit(_PROVED_PAGE_ENTRIES)))
            records = proved_records(session, rows, export.size, export.is_open)
            return list(map(json.dumps, records)), rows[-1].number + 1 if rows else start
        lines, length = [], 0
        for row in session.execute(rest.limit(_PAGE_ENTRIES)).all():
            lines.append(json.dumps(record_of(session, row, export.is_open)))
            start, length = row.number + 1, length + len(lines[-1])
            if length > _PAGE_CHARACTERS:
                break
        return lines, start


def _chunks(export: _Export) -> Iterator[list[str]]:
    for name in export.parts:
        with export.runtime.database.read() as session:
            contents = Contents(session, export.runtime, export.test_set)
            data, salt = contents.read(name), contents.salt(name).hex()
        for at in range(0, len(data), _CHUNK_BYTES):
            chunk = to_base64(data[at : at + _CHUNK_BYTES])
            yield [json.dumps({"name": name, "salt": salt, "data": chunk})]
