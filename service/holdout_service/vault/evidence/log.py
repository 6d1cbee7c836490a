"""Reading a log."""

import json
from typing import Any

from pydantic import BaseModel, Field
from sqlalchemy import ColumnElement, select
from sqlalchemy.orm import Session

from holdout.protocol.actions import Action, Outcome, View
from holdout_service.accounts.callers import Caller
from holdout_service.accounts.names import canonical_name
from holdout_service.audit.appending import VAULT_LOG
from holdout_service.audit.proving import size_of
from holdout_service.models import Page, Paging, ShortText, Time
from holdout_service.store.schema import Entry, Opens, Spec
from holdout_service.vault.core.access import Access, peek, read
from holdout_service.vault.core.erased import erased_refusal
from holdout_service.vault.core.specs import matching_hashes, visible_specs
from holdout_service.vault.core.visibility import IsOpen, body_opener, visible_entries

# Reading a page adds an entry, so a reader could chase the end for ever. A cursor therefore holds
# where the log ended at the first page, too: it is end * _END + start.
_END = 10**12

_VIEWS = [action for action in Action if isinstance(action.kind, View)]


class LogQuery(Paging):
    cursor: int = Field(default=0, ge=0, lt=_END**2, description="The last page's `next_cursor`.")
    actor: ShortText | None = None
    entrant: ShortText | None = None
    action: Action | None = None
    outcome: Outcome | None = None
    spec: ShortText | None = None
    since: Time | None = None
    until: Time | None = Field(default=None, description="Not included.")
    newest_first: bool = False
    own_views: bool = Field(
        default=True, description="False leaves out the caller's own views, unless `action` is one."
    )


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
    spec_name: str | None = Field(default=None, description="No part of the leaf.")
    look: int | None
    body: dict[str, Any] | None = Field(description="Null while it is sealed.")
    erased: bool = Field(description="Whether the body was. It then has its remains, if any.")
    leaf: str


def read_log(caller: Caller, name: str, query: LogQuery) -> Page[LogEntry]:
    with read(caller, name, Action.READ_LOG) as access:
        shown = visible_entries(access)
        if query.spec:
            shown &= Entry.spec.in_(matching_hashes(access, query.spec))
        page = _page(access.session, caller, shown, query, body_opener(access))
        _name_specs(access, page.items)
        return page


def erased_message(caller: Caller, name: str) -> str | None:
    """Say by whom and why the set was erased, if it was. Read the log next, which logs this."""
    with peek(caller, name, Action.READ_LOG) as access:
        test_set = access.test_set
        return erased_refusal(access.session, test_set).message if test_set.erased_at else None


def read_vault_log(caller: Caller, query: LogQuery) -> Page[LogEntry]:
    caller.require_admin()
    with caller.reading() as session:
        shown = Entry.log_id == VAULT_LOG
        if query.spec:
            shown &= Entry.spec == query.spec
        return _page(session, caller, shown, query, lambda _: True)


def _name_specs(access: Access, entries: list[LogEntry]) -> None:
    """A rival's spec stays a hash."""
    hashes = {entry.spec for entry in entries if entry.spec}
    specs = select(Spec.entrant, Spec.hash, Spec.name)
    rows = access.session.execute(specs.where(visible_specs(access), Spec.hash.in_(hashes)))
    names = {(entrant, spec): name for entrant, spec, name in rows}
    for entry in entries:
        entry.spec_name = names.get((entry.entrant or "", entry.spec or ""))


def _page(
    session: Session, caller: Caller, shown: ColumnElement[bool], query: LogQuery, is_open: IsOpen
) -> Page[LogEntry]:
    exact = query.model_dump(include={"action", "outcome"}, exclude_none=True)
    for column, name in query.model_dump(include={"actor", "entrant"}, exclude_none=True).items():
        exact[column] = canonical_name(session, name)
    end, start = divmod(query.cursor, _END)
    end = end or size_of(session, caller.log_id)
    found = select(Entry).where(shown, Entry.index >= start, Entry.index < end).filter_by(**exact)
    if not (query.own_views or query.action):
        is_view = Entry.action.in_(_VIEWS) & (Entry.outcome == Outcome.OK)
        found = found.where(~is_view | Entry.actor.is_distinct_from(caller.name))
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
                body=json.loads(entry.body) if entry.body and is_open(entry) else None,
                erased=entry.opens in (Opens.NEVER, Opens.AS_REMAINS),
                leaf=entry.leaf,
            )
            for entry in entries[: query.limit]
        ],
        next_cursor=cursor,
    )
