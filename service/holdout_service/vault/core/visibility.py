"""Which entries of a set's log a caller sees, and which of their bodies are open."""

from collections.abc import Callable
from typing import Protocol

from sqlalchemy import ColumnElement, select

from holdout.protocol.actions import Action, Outcome
from holdout_service.store.schema import Entry, Look, Opens
from holdout_service.vault.core.access import Access
from holdout_service.vault.core.release import RELEASE_FLAGS, releases

_RULES_FOR_ALL = [action for action in Action if action.kind.for_all]


class Openable(Protocol):
    """An entry, or a row of its `OPENING_COLUMNS`: what decides whether its body is open."""

    @property
    def opens(self) -> Opens: ...
    @property
    def entrant(self) -> str | None: ...
    @property
    def look(self) -> int | None: ...


OPENING_COLUMNS = (Entry.opens, Entry.entrant, Entry.look)

IsOpen = Callable[[Openable], bool]


def sees_whole_log(access: Access) -> bool:
    test_set = access.test_set
    has_ended = (test_set.revealed_at or test_set.erased_at) is not None
    return access.oversees or not test_set.is_competition or has_ended


def visible_entries(access: Access) -> ColumnElement[bool]:
    """Return the condition for entries that the caller sees.

    Until the reveal, an entrant gets their own and the rules, and never a rival's leaf.
    """
    of_set = Entry.log_id == access.test_set.id
    if sees_whole_log(access):
        return of_set
    rules = Entry.action.in_(_RULES_FOR_ALL) & (Entry.outcome == Outcome.OK)
    # What a user did for an earlier team is that team's, and would not verify without the rest.
    of_no_entrant = Entry.entrant.is_(None) & (rules | (Entry.actor == access.caller.name))
    return of_set & ((Entry.entrant == access.entrant) | of_no_entrant)


def body_opener(access: Access, *of_looks: ColumnElement[bool]) -> IsOpen:
    """Return a test of whether an entry's body is open to the caller.

    Call it after fixing which entries are shown: a look that it does not know stays sealed.
    """
    test_set = access.test_set
    gates = select(Look.entrant, Look.number, *RELEASE_FLAGS)
    released = {
        (look.entrant, look.number)
        for look in access.session.execute(gates.where(Look.test_set_id == test_set.id, *of_looks))
        if releases(access, look)
    }

    def is_open(entry: Openable) -> bool:
        match entry.opens:
            case Opens.ALWAYS | Opens.AS_REMAINS:
                return True
            case Opens.NEVER:
                return False
            case Opens.IN_CONFIDENCE:
                return access.sees(entry.entrant)
            case Opens.WITH_SCORE:
                return (entry.entrant, entry.look) in released
            case Opens.AT_REVEAL:
                return test_set.revealed_at is not None and (entry.entrant, entry.look) in released

    return is_open
