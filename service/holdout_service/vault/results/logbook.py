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

MOST_ROWS = 200

_Filter = ColumnElement[bool]


class Logged(NamedTuple):
    time: datetime
    action: str
    actor: str | None
    entrant: str | None
    spec: str | None
    body: dict[str, Any]


class Excerpt(NamedTuple):
    """The latest entries of a kind whose body is open to the caller, oldest first."""

    latest: list[Logged]
    total: int


class Tally(NamedTuple):
    key: tuple[Any, ...]
    entries: int
    first: datetime
    last: datetime


def _done(*actions: Action) -> _Filter:
    return Entry.action.in_(actions) & (Entry.outcome == Outcome.OK)


def _body_has(key: str, value: object) -> _Filter:
    return Entry.body.contains(f'"{key}":{json.dumps(value)}', autoescape=True)


def _has_code(code: Code) -> _Filter:
    # A refusal's code opens its body. The codes of a file's problems follow, and can be alike.
    return Entry.body.startswith(f'{{"code":"{code}"', autoescape=True)


_REFUSED = Entry.outcome == Outcome.REFUSED
_REFUSAL_CODE = case(*((_has_code(code), code.value) for code in Code), else_="other")


class Logbook:
    """`done` counts the entries that went through, by action."""

    def __init__(self, access: Access) -> None:
        self._session = access.session
        self._visible = visible_entries(access)
        self._is_open = body_opener(access)
        self._own = true() if access.oversees else Entry.entrant == access.entrant
        by_action = self._tally(Entry.outcome == Outcome.OK, Entry.action)
        self.done = Counter({tally.key[0]: tally.entries for tally in by_action})
        (self.seal,) = self._latest(Entry.index == 0)

    def of(self, *actions: Action) -> Excerpt:
        return Excerpt(self._latest(_done(*actions)), sum(self.done[each] for each in actions))

    def refusals(self) -> list[Tally]:
        """Return the refused requests, by action and code."""
        tallies = self._tally(_REFUSED, Entry.action, _REFUSAL_CODE)
        counts = Counter({tally.key: tally.entries for tally in tallies})
        # Each of these entries stands for a number of requests.
        for entry in self._latest(_REFUSED & _has_code(Code.UNAUTHENTICATED), counts.total()):
            counts[entry.action, Code.UNAUTHENTICATED] += entry.body["count"] - 1
        return [tally._replace(entries=counts[tally.key]) for tally in tallies]

    def second_tries(self) -> Excerpt:
        submits = Entry.action == Action.SUBMIT
        return self._excerpt(_REFUSED & submits & _has_code(Code.ALREADY_SCORED))

    def label_takers(self) -> list[Tally]:
        exports = _done(Action.EXPORT) & ~_body_has("parts", 0)
        return self._tally(_done(Action.FETCH_LABELS) | exports, Entry.actor)

    def input_fetchers(self) -> list[Tally]:
        return self._tally(_done(Action.FETCH_INPUTS), Entry.actor)

    def failures_on_test_rows(self) -> int:
        ended = _done(Action.FAIL_JOB, Action.CANCEL_JOB) & _body_has("on_test_rows", True)
        return sum(tally.entries for tally in self._tally(ended, Entry.action))

    def freezes_after_inputs(self) -> int:
        """Count the specs frozen by someone who had fetched the inputs before."""
        # By index, since the clocks of replicas differ.
        first = select(Entry.actor, func.min(Entry.index).label("at"))
        fetches = first.where(self._visible, _done(Action.FETCH_INPUTS))
        firsts = fetches.group_by(Entry.actor).subquery()
        later = select(func.count()).select_from(Entry).join(firsts, firsts.c.actor == Entry.actor)
        query = later.where(self._visible, _done(Action.FREEZE), Entry.index > firsts.c.at)
        return self._session.scalars(query).one()

    def last_dev_check_of_each_spec(self) -> list[Logged]:
        checks = _done(Action.CHECK_DEV) & self._own & Entry.spec.is_not(None)
        last = select(func.max(Entry.index)).where(self._visible, checks)
        by_spec = last.group_by(Entry.entrant, Entry.spec).correlate(None)
        return self._latest(Entry.index.in_(by_spec))

    def dev_checks_without_spec(self, limit: int) -> Excerpt:
        return self._excerpt(_done(Action.CHECK_DEV) & self._own & Entry.spec.is_(None), limit)

    def leak_checks_without_spec(self) -> tuple[int, Excerpt]:
        """Return how many were made against the test rows, and those that found something."""
        checks = _done(Action.CHECK_LEAKS) & self._own & Entry.spec.is_(None)
        checks &= ~_body_has("on", "dev")
        return self._count(checks), self._excerpt(checks & ~_body_has("findings", []))

    def names(self) -> Iterator[str]:
        """Yield every user and team that the caller can read of here."""
        for tally in self._tally(true(), Entry.actor, Entry.entrant):
            yield from filter(None, tally.key)
        bodies = select(Entry.body).where(self._visible, _done(*ROLE_CHANGES))
        for body in map(json.loads, self._session.scalars(bodies)):
            yield from (body[key] for key in ("who", "to", "team", "user") if key in body)
            yield from body.get("members") or ()

    def _count(self, which: _Filter) -> int:
        return self._session.scalars(select(func.count()).where(self._visible, which)).one()

    def _excerpt(self, which: _Filter, limit: int = MOST_ROWS) -> Excerpt:
        return Excerpt(self._latest(which, limit), self._count(which))

    def _latest(self, which: _Filter, limit: int = MOST_ROWS) -> list[Logged]:
        query = select(Entry).where(self._visible, which).order_by(Entry.index.desc()).limit(limit)
        return [
            Logged(row.time, row.action, row.actor, row.entrant, row.spec, json.loads(row.body))
            for row in reversed(self._session.scalars(query).all())
            if self._is_open(row)
        ]

    def _tally(self, which: _Filter, *keys: Any) -> list[Tally]:
        """Count entries by the keys, in the order of each key's first entry."""
        labelled = [key.label(f"key_{place}") for place, key in enumerate(keys)]
        rows = select(*labelled, Entry.index, Entry.time).where(self._visible, which).subquery()
        by = [rows.c[key.name] for key in labelled]
        query = select(func.count(), func.min(rows.c.time), func.max(rows.c.time), *by)
        found = self._session.execute(query.group_by(*by).order_by(func.min(rows.c["index"])))
        return [Tally(tuple(key), count, first, last) for count, first, last, *key in found]
