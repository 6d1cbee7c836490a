"""Questions to the part of a set's log that the caller sees. The database does the counting."""

import json
from collections import Counter
from collections.abc import Iterator
from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, case, func, select, true

from holdout.protocol.actions import ROLE_CHANGES, Action, Outcome
from holdout.protocol.codes import Code
from holdout_service.store.schema import Entry
from holdout_service.vault.core.access import Access
from holdout_service.vault.core.visibility import body_opener, visible_entries

MOST_ROWS = 200  # in any table but that of all specs
IN_THE_LOG = "the latest; the log has all"  # what a longer table shows


class Logged(NamedTuple):
    time: datetime
    action: str
    actor: str | None
    entrant: str | None
    spec: str | None
    body: dict[str, Any]


class Tally(NamedTuple):
    key: tuple[Any, ...]
    entries: int
    first: datetime
    last: datetime


def done(*actions: Action) -> ColumnElement[bool]:
    return Entry.action.in_(actions) & (Entry.outcome == Outcome.OK)


def body_has(key: str, value: object) -> ColumnElement[bool]:
    return Entry.body.contains(f'"{key}":{json.dumps(value)}', autoescape=True)


def has_code(code: Code) -> ColumnElement[bool]:
    """A refusal's code opens its body. The codes of a file's problems follow, and can be alike."""
    return Entry.body.startswith(f'{{"code":"{code}"', autoescape=True)


REFUSED = Entry.outcome == Outcome.REFUSED
REFUSAL_CODE = case(*((has_code(it), it.value) for it in Code), else_="other")


class Logbook:
    def __init__(self, access: Access) -> None:
        self._session = access.session
        self._visible = visible_entries(access)
        self._is_open = body_opener(access)
        self.own = true() if access.oversees else Entry.entrant == access.entrant
        by_action = self.tally(Entry.outcome == Outcome.OK, Entry.action)
        self.done = Counter({it.key[0]: it.entries for it in by_action})

    def count(self, which: ColumnElement[bool]) -> int:
        return self._session.scalars(select(func.count()).where(self._visible, which)).one()

    def latest(self, which: ColumnElement[bool], limit: int = MOST_ROWS) -> list[Logged]:
        """Those whose body is open to the caller, oldest first."""
        query = select(Entry).where(self._visible, which).order_by(Entry.index.desc()).limit(limit)
        return [
            Logged(it.time, it.action, it.actor, it.entrant, it.spec, json.loads(it.body))
            for it in reversed(self._session.scalars(query).all())
            if self._is_open(it)
        ]

    def last_of_each_spec(self, which: ColumnElement[bool]) -> ColumnElement[bool]:
        last = select(func.max(Entry.index)).where(self._visible, which, Entry.spec.is_not(None))
        return Entry.index.in_(last.group_by(Entry.entrant, Entry.spec).correlate(None))

    def count_after(self, which: ColumnElement[bool], earlier: ColumnElement[bool]) -> int:
        """Entries whose actor has an `earlier` one. Indexes tell that: replicas' clocks differ."""
        first = select(Entry.actor, func.min(Entry.index).label("at")).where(self._visible, earlier)
        firsts = first.group_by(Entry.actor).subquery()
        later = select(func.count()).select_from(Entry).join(firsts, firsts.c.actor == Entry.actor)
        query = later.where(self._visible, which, Entry.index > firsts.c.at)
        return self._session.scalars(query).one()

    def tally(self, which: ColumnElement[bool], *keys: Any) -> list[Tally]:
        """In the order of each key's first entry."""
        labelled = [key.label(f"key_{at}") for at, key in enumerate(keys)]
        rows = select(*labelled, Entry.index, Entry.time).where(self._visible, which).subquery()
        by = [rows.c[it.name] for it in labelled]
        query = select(func.count(), func.min(rows.c.time), func.max(rows.c.time), *by)
        found = self._session.execute(query.group_by(*by).order_by(func.min(rows.c["index"])))
        return [Tally(tuple(key), count, first, last) for count, first, last, *key in found]

    def names(self) -> Iterator[str]:
        """Every user and team that the caller can read of here."""
        for tally in self.tally(true(), Entry.actor, Entry.entrant):
            yield from filter(None, tally.key)
        bodies = select(Entry.body).where(self._visible, done(*ROLE_CHANGES))
        for body in map(json.loads, self._session.scalars(bodies)):
            yield from (body[key] for key in ("who", "to", "team", "user") if key in body)
            yield from body.get("members") or ()
