"""Granting and revoking roles.

Whatever changes who holds a role takes the vault's lock and then the set's. Otherwise a grant to
a team and a change of its members could each miss the other.

The versions of an amended set share their labels. So a role is taken away on all of them, and
custody is given on all of them, which lets each custodian revoke on each.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Annotated

from pydantic import BaseModel, BeforeValidator, Field
from sqlalchemy import exists, select
from sqlalchemy.orm import Session

from holdout.protocol.actions import Action, Outcome, Role
from holdout.protocol.codes import Code
from holdout.protocol.wording import listing
from holdout_service.accounts.callers import Caller, Transaction
from holdout_service.accounts.names import Kind, Named, get_account, get_accounts, kind_of
from holdout_service.accounts.teams import members_of, members_of_each
from holdout_service.audit.appending import VAULT_LOG, lock_log
from holdout_service.messages import Note, Refusal
from holdout_service.models import (
    Page,
    Paging,
    Request,
    ShortText,
    Text,
    is_none,
    page_of,
    wrap_in_list,
)
from holdout_service.stale import require_seen
from holdout_service.store.schema import Account, Grant, Member, TestSet
from holdout_service.vault.core.access import admit_locked, find_test_set, oversees, read
from holdout_service.vault.core.lineage import lineage
from holdout_service.vault.core.roles import (
    enforce_separation,
    give_role,
    grants_on,
    role_holders,
    roles_of,
)


class GrantRequest(Request):
    who: Annotated[list[ShortText], BeforeValidator(wrap_in_list)] = Field(
        min_length=1, max_length=10_000
    )
    role: Role


class Transfer(Request):
    to: ShortText
    reason: Text


class GrantInfo(BaseModel):
    who: str
    kind: Kind
    role: Role


class ListedGrant(GrantInfo):
    members: list[str] | None = Field(exclude_if=is_none, description="Of a team: its users.")
    is_revocable: bool = Field(exclude=True)


class Revoked(Page[GrantInfo]):
    notes: list[Note]
    caller_oversees: bool = Field(exclude=True)  # still, after what may have been their own role


def grant(caller: Caller, name: str, request: GrantRequest) -> Page[GrantInfo]:
    with _changing_roles(caller, name, Action.GRANT) as (tx, test_set):
        admit_locked(tx, test_set)
        accounts = dict.fromkeys(get_accounts(tx.session, request.who))
        for version in (
            _versions_in_custody(tx, test_set) if request.role is Role.CUSTODIAN else [test_set]
        ):
            give_role(_logging_to(tx, version), version, accounts, request.role)
    return Page(items=[_info(account, request.role) for account in accounts])


def revoke(caller: Caller, name: str, who: str, seen: str | None = None) -> Revoked:
    """Take away all of `who`'s own roles, and return them. Notes tell of any that are left."""
    with _changing_roles(caller, name, Action.REVOKE) as (tx, test_set):
        admit_locked(tx, test_set)
        account, in_custody = get_account(tx.session, who), _versions_in_custody(tx, test_set)
        if held := sorted(grant.role for grant in _grants(tx, test_set, who=account.name)):
            require_seen(seen, held, f"{account.name} is now a {' and a '.join(held)}.")
        taken = {
            version.id: _take_roles(_logging_to(tx, version), version, account)
            for version in in_custody
        }
        notes = list(_roles_left(tx, test_set, in_custody, account))
        roles = sorted({role for taken_there in taken.values() for role in taken_there})
        if not roles:
            fault = f"{account.name} has no role of their own on {name}."
            raise Refusal(
                Code.NOT_FOUND,
                " ".join([fault, *(note.message for note in notes)]),
                cause="no_own_role",
            )
        if not taken[test_set.id]:
            tx.log({"who": account.name}, outcome=Outcome.REPLAYED)
        return Revoked(
            items=[_info(account, role) for role in roles],
            notes=notes,
            caller_oversees=oversees(roles_of(tx.session, test_set, caller.name).roles),
        )


def _take_roles(tx: Transaction, test_set: TestSet, account: Account) -> list[Role]:
    held = _grants(tx, test_set, who=account.name)
    if not held:
        return []
    if account.name == _only_custodian(tx.session, test_set):
        raise Refusal(
            Code.CONFLICT,
            f"That would leave {test_set.name} without a custodian. Grant another first.",
        )
    for grant in held:
        tx.session.delete(grant)
    tx.log({"who": account.name})
    return [grant.role for grant in held]


def _only_custodian(session: Session, test_set: TestSet) -> str | None:
    """Return the set's custodian, if it has just one. An empty team does not count."""
    has_users = ~Account.is_team | exists().where(Member.team == Grant.who)
    query = select(Grant.who).filter_by(test_set_id=test_set.id, role=Role.CUSTODIAN)
    custodians = list(session.scalars(query.join(Account).where(has_users).limit(2)))
    return custodians.pop() if len(custodians) == 1 else None


def _roles_left(
    tx: Transaction, test_set: TestSet, in_custody: Sequence[TestSet], account: Account
) -> Iterator[Note]:
    """Yield notes on the roles that the user, or the team's members, still have on any version."""
    users = members_of(tx.session, account.name) if account.is_team else [account.name]
    left, elsewhere = set(), set()
    for version in lineage(tx.session, test_set):
        for user, grants in role_holders(tx.session, version, users).items():
            if version not in in_custody:
                elsewhere.add(user)
                continue
            for grant in grants:
                through = "" if grant.who == user else f" through the team {grant.who}"
                left.add(f"{user} is still a {grant.role}{through}")
    if left:
        yield Note(
            "role_left",
            f"{listing(sorted(left))}. Revoke that too, or ask an admin to change the team.",
        )
    if elsewhere:
        yield Note(
            "role_left",
            "You are no custodian of another version of this set, so a role on it is left to "
            f"{listing(sorted(elsewhere))}. Ask its custodian to revoke that.",
        )


def transfer(caller: Caller, name: str, request: Transfer) -> Page[GrantInfo]:
    """As an admin, replace the set's custodians with one user."""
    caller.require_admin()
    with _changing_roles(caller, name, Action.TRANSFER) as (tx, test_set):
        new_custodian = get_heir(tx.session, request.to)
        for version in lineage(tx.session, test_set):
            hand_over(tx, version, new_custodian, request.reason)
        return Page(items=[_info(new_custodian, Role.CUSTODIAN)])


def get_heir(session: Session, name: str) -> Account:
    """Return the user who is to take over a set, and refuse one who could not look after it."""
    heir = get_account(session, name, "user")
    if heir.is_disabled or heir.runs_every_set:
        why = "disabled" if heir.is_disabled else "the vault's own runner"
        message = f"{heir.name} is {why}. Name a user who can log in."
        raise Refusal(Code.CONFLICT, message, cause="disabled" if heir.is_disabled else "runner")
    return heir


def hand_over(tx: Transaction, test_set: TestSet, new_custodian: Account, reason: str) -> None:
    """Replace the set's custodians. `tx` holds the vault's lock."""
    tx = _logging_to(tx, test_set)
    before = _grants(tx, test_set, role=Role.CUSTODIAN)
    for grant in before:
        tx.session.delete(grant)
    tx.session.flush()
    tx.session.add(Grant(test_set_id=test_set.id, who=new_custodian.name, role=Role.CUSTODIAN))
    enforce_separation(tx.session, test_set, [new_custodian.name])
    body = {"from": [grant.who for grant in before], "to": new_custodian.name, "reason": reason}
    tx.log(body, action=Action.TRANSFER)


def list_grants(caller: Caller, name: str, paging: Paging) -> Page[ListedGrant]:
    with read(caller, name, Action.LIST_GRANTS) as access:
        grants = grants_on(access.session, access.test_set)
        page = page_of(grants, paging, lambda grant: _info(*grant))
        teams = [grant.who for grant in page.items if grant.kind == "team"]
        members = members_of_each(access.session, teams)
        needed = _only_custodian(access.session, access.test_set)
        items = [
            ListedGrant(
                **dict(grant), members=members.get(grant.who), is_revocable=grant.who != needed
            )
            for grant in page.items
        ]
        return Page(items=items, next_cursor=page.next_cursor)


@contextmanager
def _changing_roles(
    caller: Caller, name: str, action: Action
) -> Iterator[tuple[Transaction, TestSet]]:
    caller.action = action
    with caller.runtime.database.read() as session:
        set_id = find_test_set(session, caller, name).id
    with caller.locked(after=VAULT_LOG) as tx:
        yield tx, tx.session.get_one(TestSet, set_id)


def _versions_in_custody(tx: Transaction, test_set: TestSet) -> list[TestSet]:
    """Return the versions of which the caller is a custodian. In old vaults that may not be all."""
    return [
        version
        for version in lineage(tx.session, test_set)
        if Role.CUSTODIAN in roles_of(tx.session, version, tx.caller.name).roles
    ]


def _logging_to(tx: Transaction, version: TestSet) -> Transaction:
    return tx.also(lock_log(tx.session, version.id))


def _grants(tx: Transaction, test_set: TestSet, **columns: str) -> list[Grant]:
    return list(tx.session.scalars(select(Grant).filter_by(test_set_id=test_set.id, **columns)))


def _info(account: Account | Named, role: Role) -> GrantInfo:
    return GrantInfo(who=account.name, kind=kind_of(account), role=role)
