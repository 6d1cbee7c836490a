"""Reading a log."""

import json
from typing import Any

from pydantic import BaseModel, Field
from sqlalchemy import ColumnElement, select
from sqlalchemy.orm import Session

from holdout.protocol.actions import Action, Outcome
from holdout_service.accounts.callers import Caller
from holdout_service.accounts.names import spelled
from holdout_service.audit.appending import VAULT_LOG
from holdout_service.audit.proving import size_of
from holdout_service.models import Label, Page, Paging, Time
from holdout_service.store.schema import Entry
from holdout_service.vault.access import read
from holdout_service.vault.history.visibility import IsOpen, body_opener, visible_entries
from holdout_service.vault.specs.lookup import hashes_for

# Reading a page adds an entry, so a reader could chase the end for ever. A cursor therefore holds
# where the log ended at the first page, too: it is end * _END + start.
_END = 10**12


class LogQuery(Paging):
    cursor: int = Field(default=0, ge=0, lt=_END**2, description="The last page's `next_cursor`.")
    actor: Label | None = None
    entrant: Label | None = None
    action: Action | None = None
    outcome: Outcome | None = None
    spec: Label | None = None
    since: Time | None = None
    until: Time | None = Field(default=None, description="Not included.")
    newest_first: bool = False


class LogEntry(BaseModel):
    """The fields of `leaf`, the exact text that is hashed into the tree."""

    index: int
    time: str
    action: str
    outcome: str
    actor: str | None
    token: str | None
    issuer: str | None
    entrant: str | None
    spec: str | None
    look: int | None
    body: dict[str, Any] | None = Field(description="Null while it is sealed.")
    leaf: str


def read_log(caller: Caller, name: str, query: LogQuery) -> Page[LogEntry]:
    with read(caller, name, Action.READ_LOG) as access:
        shown = visible_entries(access)
        if query.spec:
            shown &= Entry.spec.in_(hashes_for(access, query.spec))
        return _page(access.session, caller.log_id, shown, query, body_opener(access))


def read_vault_log(caller: Caller, query: LogQuery) -> Page[LogEntry]:
    caller.require_admin()
    with caller.reading() as session:
        shown = Entry.log_id == VAULT_LOG
        if query.spec:
            shown &= Entry.spec == query.spec
        return _page(session, VAULT_LOG, shown, query, lambda _: True)


def _page(
    session: Session, log_id: str, shown: ColumnElement[bool], query: LogQuery, is_open: IsOpen
) -> Page[LogEntry]:
    exact = query.model_dump(include={"action", "outcome"}, exclude_none=True)
    for column, name in query.model_dump(include={"actor", "entrant"}, exclude_none=True).items():
        exact[column] = spelled(session, name)
    end, start = divmod(query.cursor, _END)
    end = end or size_of(session, log_id)
    found = select(Entry).where(shown, Entry.index >= start, Entry.index < end).filter_by(**exact)
    if query.since:
        found = found.where(Entry.time >= query.since)
    if query.until:
        found = found.where(Entry.time < query.until)
    order = Entry.index.desc() if query.newest_first else Entry.index
    entries = session.scalars(found.order_by(order).limit(query.limit + 1)).all()
    cursor = None
    if len(entries) > query.limit:
        following = entries[-1].index
        cursor = str((following + 1) * _END if query.newest_first else end * _END + following)
    return Page(
        items=[
            LogEntry(
                **json.loads(entry.leaf),
                body=json.loads(entry.body) if is_open(entry) else None,
                leaf=entry.leaf,
            )
            for entry in entries[: query.limit]
        ],
        next_cursor=cursor,
    )
