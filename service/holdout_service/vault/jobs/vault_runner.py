"""The operator's runner, which runs the jobs of every set.

It gets its role on a set with that set's first job, in an entry of the set's log. A custodian can
revoke it like any other, and it does not come back.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count

from sqlalchemy import ColumnElement, exists, select
from sqlalchemy.orm import Session

from holdout.protocol.actions import Action, Outcome, Role
from holdout_service.accounts.authentication import create_secret
from holdout_service.accounts.callers import Caller
from holdout_service.accounts.names import add_account, find_account
from holdout_service.accounts.tokens import TokenInfo
from holdout_service.audit.appending import VAULT_LOG, Event, append, lock_log
from holdout_service.runtime import Runtime
from holdout_service.store.schema import Account, Entry, Grant, TestSet, Token
from holdout_service.vault.core.access import find_test_set

_NAME = "vault-runner"


@contextmanager
def runner_token(runtime: Runtime) -> Iterator[str]:
    """Give the secret of a new token of the operator's runner, and revoke it afterwards."""
    with runtime.database.write() as session:
        head, now, events = lock_log(session, VAULT_LOG), runtime.clock(), []
        account = session.scalar(select(Account).where(Account.runs_every_set))
        if account is None:
            account = add_account(session, _free_name(session), now)
            account.runs_every_set = True
            events.append(Event(Action.ADD_USER, body={"user": account.name, "admin": False}))
        token = Token(user=account.name, label="beside the server", created_at=now)
        secret = create_secret(session, token)
        info = TokenInfo.model_validate(token)
        append(session, head, now, [*events, Event(Action.CREATE_TOKEN, body=info.model_dump())])
    try:
        yield secret
    finally:
        with runtime.database.write() as session:
            head, now = lock_log(session, VAULT_LOG), runtime.clock()
            stored = session.get_one(Token, info.id)
            stored.revoked_at = stored.revoked_at or now
            body = {"id": info.id, "user": stored.user}
            append(session, head, now, [Event(Action.REVOKE_TOKEN, body=body)])


def _free_name(session: Session) -> str:
    names = (f"{_NAME}-{number}" if number > 1 else _NAME for number in count(1))
    return next(name for name in names if find_account(session, name) is None)


def not_yet_added() -> ColumnElement[bool]:
    """Return the condition for sets on which the operator's runner was never given its role."""
    added = (Entry.action == Action.ADD_RUNNER) & (Entry.outcome == Outcome.OK)
    return ~exists().where(Entry.log_id == TestSet.id, added).correlate(TestSet)


def add_to_set(caller: Caller, name: str) -> None:
    with caller.runtime.database.read() as session:
        set_id = find_test_set(session, caller, name).id
    with caller.locked(after=VAULT_LOG) as tx:
        # Another replica's runner may have been faster.
        is_new = tx.session.get(Grant, (set_id, caller.name, Role.RUNNER)) is None
        if is_new:
            tx.session.add(Grant(test_set_id=set_id, who=caller.name, role=Role.RUNNER))
        outcome = Outcome.OK if is_new else Outcome.REPLAYED
        tx.log({"who": caller.name}, action=Action.ADD_RUNNER, outcome=outcome)
