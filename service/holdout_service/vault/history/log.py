"""Reading a log."""

import json
from collections.abc import Callable
from typing import Any

from pydantic import BaseModel, Field
from sqlalchemy import ColumnElement, select
from sqlalchemy.orm import Session

from holdout.protocol.actions import Action, Outcome
from holdout_service.accounts.callers import Caller
from holdout_service.audit.appending import VAULT_LOG
from holdout_service.models import Label, Page, Paging, Time
from holdout_service.store.schema import Entry
from holdout_service.vault.access import read
from holdout_service.vault.history.visibility import body_opener, visible_entries
from holdout_service.vault.specs.lookup import hashes_for


class LogQuery(Paging):
    cursor: int = Field(default=0, ge=0, lt=2**63, description="The last page's `next_cursor`.")
    actor: Label | None = None
    action: Action | None = None
    outcome: Outcome | None = None
    spec: Label | None = None
    since: Time | None = None
    until: Time | None = Field(default=None, description="Not included.")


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
        return _page(access.session, shown, query, body_opener(access))


def read_vault_log(caller: Caller, query: LogQuery) -> Page[LogEntry]:
    caller.require_admin()
    with caller.reading() as session:
        shown = Entry.log_id == VAULT_LOG
        if query.spec:
            shown &= Entry.spec == query.spec
        return _page(session, shown, query, lambda _: True)


def _page(
    session: Session, shown: ColumnElement[bool], query: LogQuery, is_open: Callable[[Entry], bool]
) -> Page[LogEntry]:
    exact = query.model_dump(include={"actor", "action", "outcome"}, exclude_none=True)
    found = select(Entry).where(shown, Entry.index >= query.cursor).filter_by(**exact)
    if query.since:
        found = found.where(Entry.time >= query.since)
    if query.until:
        found = found.where(Entry.time < query.until)
    entries = session.scalars(found.order_by(Entry.index).limit(query.limit + 1)).all()
    return Page(
        items=[
            LogEntry(
                **json.loads(entry.leaf),
                body=json.loads(entry.body) if is_open(entry) else None,
                leaf=entry.leaf,
            )
            for entry in entries[: query.limit]
        ],
        next_cursor=str(entries[-1].index) if len(entries) > query.limit else None,
    )
