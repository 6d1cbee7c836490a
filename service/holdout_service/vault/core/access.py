"""The way into a test set: find it, check the caller's role, and see to the log entry."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, TypeVar, Unpack

from sqlalchemy import bindparam, select
from sqlalchemy.orm import Session

from holdout.protocol.actions import AFTER_ERASURE, Action, Outcome, Role, roles_for
from holdout.protocol.codes import Code
from holdout.protocol.options import run
from holdout_service.accounts.callers import Body, Caller, EventFields, Transaction
from holdout_service.audit.appending import VAULT_LOG
from holdout_service.messages import FileRefused, Refusal
from holdout_service.store.schema import TestSet
from holdout_service.vault.core.erased import erased_refusal
from holdout_service.vault.core.roles import UserRoles, roles_of, set_and_roles

_TEST_SET = select(TestSet).where(TestSet.name == bindparam("name"))

Found = TypeVar("Found")


def oversees(roles: Iterable[Role]) -> bool:
    """Return whether these roles may read what every entrant did."""
    return not {Role.CUSTODIAN, Role.REVIEWER}.isdisjoint(roles)


@dataclass(frozen=True)
class Access:
    """A caller whose roles allow their action on this test set."""

    caller: Caller
    session: Session
    test_set: TestSet
    roles: frozenset[Role]
    entrant: str | None
    now: datetime
    logged: dict[str, Any] = field(default_factory=dict)  # the body of a read's entry
    _results: dict[Hashable, Any] = field(default_factory=dict, init=False, repr=False)

    @property
    def oversees(self) -> bool:
        return oversees(self.roles)

    @property
    def own_entrant(self) -> str:
        """The caller's entrant, in an action that takes a role which can submit."""
        assert self.entrant is not None
        return self.entrant

    def sees(self, entrant: str | None) -> bool:
        """Return whether the caller may read this entrant's specs and names."""
        return self.oversees or entrant == self.entrant

    def once(self, query: Callable[["Access", str], Found], subject: str) -> Found:
        """Return `query(self, subject)`, which many checks of one read may ask for."""
        if (query, subject) not in self._results:
            self._results[query, subject] = query(self, subject)
        found: Found = self._results[query, subject]
        return found


@dataclass(frozen=True, kw_only=True)
class Locked(Access):
    """Access under the set's lock, in a transaction that must log."""

    tx: Transaction

    def log(self, body: Body | None = None, **fields: Unpack[EventFields]) -> int:
        return self.tx.log(body, **fields)

    def once(self, query: Callable[[Access, str], Found], subject: str) -> Found:
        return query(self, subject)  # The transaction may have changed it.


@contextmanager
def peek(caller: Caller, name: str, action: Action) -> Iterator[Access]:
    """Read without logging. A later step of the same request must log."""
    caller.action = action
    with caller.runtime.database.read() as session:
        if (found := set_and_roles(session, name, caller.name)) is None:
            raise no_such_set(name)
        test_set, user = found
        caller.log_id = test_set.id  # even if the caller has no role
        _admit(session, caller, test_set, user)
        yield Access(caller, session, test_set, user.roles, user.entrant, caller.runtime.clock())


@contextmanager
def read(caller: Caller, name: str, action: Action) -> Iterator[Access]:
    """Read, release the connection, and then log the read."""
    with peek(caller, name, action) as access:
        yield access
    caller.log(access.logged)


@contextmanager
def write(
    caller: Caller, name: str, action: Action, *, after: str | None = None
) -> Iterator[Locked]:
    """Take the set's lock, and only then read it, so that nothing read here is stale.

    `after` names a log whose lock is taken first.
    """
    caller.action = action
    if caller.log_id == VAULT_LOG:
        with caller.runtime.database.read() as session:
            find_test_set(session, caller, name)
    with caller.locked(after) as tx:
        yield admit_locked(tx, tx.session.get_one(TestSet, caller.log_id))


def admit_locked(tx: Transaction, test_set: TestSet) -> Locked:
    user = roles_of(tx.session, test_set, tx.caller.name)
    _admit(tx.session, tx.caller, test_set, user)
    return Locked(tx.caller, tx.session, test_set, user.roles, user.entrant, tx.now, tx=tx)


def find_test_set(session: Session, caller: Caller, name: str) -> TestSet:
    """Return the set, and send the request's entry to its log even if the caller has no role."""
    test_set = session.scalar(_TEST_SET, {"name": name})
    if test_set is None:
        raise no_such_set(name)
    caller.log_id = test_set.id
    return test_set


def log_refusal(caller: Caller, name: str | None, refusal: Refusal) -> Refusal:
    """Log a refusal's codes and counts, but not its message, which may quote the labels.

    Returns the refusal to send. A request that erasing overtook misses its data, and is told why.
    """
    if refusal.code in (Code.DAMAGED, Code.INTERNAL) and caller.action not in AFTER_ERASURE:
        with caller.runtime.database.read() as session:
            test_set = session.get(TestSet, caller.log_id)
            if test_set and test_set.erased_at and roles_of(session, test_set, caller.name).roles:
                refusal = erased_refusal(session, test_set)
    body: dict[str, Any] = {"code": refusal.code}
    if isinstance(refusal, FileRefused):
        body["problems"] = [
            {"code": problem.code, "count": problem.count} for problem in refusal.problems
        ]
    if name and caller.log_id == VAULT_LOG:
        with caller.runtime.database.read() as session:
            found = session.scalar(select(TestSet.id).where(TestSet.name == name))
        caller.log_id = found or VAULT_LOG
    caller.log(body, outcome=Outcome.REFUSED)
    return refusal


def _admit(session: Session, caller: Caller, test_set: TestSet, user: UserRoles) -> None:
    if not user.roles or caller.token.test_set not in (None, test_set.name):
        raise no_such_set(test_set.name)
    if test_set.erased_at and caller.action not in AFTER_ERASURE:
        raise erased_refusal(session, test_set)
    needed = roles_for(caller.action)
    if not needed:
        raise Refusal(Code.NOT_ALLOWED, "No role allows this. Tell the vault's operator.")
    if Role.SUBMITTER in needed:
        caller.entrant = user.entrant
    if needed.isdisjoint(user.roles):
        advice = "" if Role.CUSTODIAN in user.roles else " Ask the set's custodian."
        raise Refusal(
            Code.NOT_ALLOWED,
            f"On {test_set.name} you are a {' and a '.join(sorted(user.roles))}, "
            f"and this takes a {' or a '.join(sorted(needed))}.{advice}",
        )


def no_such_set(name: str) -> Refusal:
    # The same for a set that is not there and one that the caller may not see.
    return Refusal(
        Code.NOT_FOUND,
        f"You have no test set called {name}. Check the name, or ask its custodian for a role.",
        options=[run("list", effect="to see your test sets")],
    )
