"""Users and their teams from a file, let into a test set in the same step if one is named."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from holdout.protocol.actions import Action, Role
from holdout_service import frames
from holdout_service.accounts.callers import Caller, Transaction
from holdout_service.accounts.names import AccountName, find_account, get_account
from holdout_service.accounts.teams import create_team
from holdout_service.accounts.users import UserRequest, create_user
from holdout_service.audit.appending import VAULT_LOG, lock_log
from holdout_service.messages import FileRefused, Problem
from holdout_service.models import Label, Page, Request, Time
from holdout_service.store.schema import Account
from holdout_service.vault.access import admit_locked, find_test_set
from holdout_service.vault.people.grants import give_role
from holdout_service.vault.people.membership import set_membership

MAX_PEOPLE = 10_000

_USER_HEADERS = ("user", "username", "user name", "user_name", "login", "email", "e-mail", "name")
_TEAM_HEADERS = ("team", "team name", "team_name", "group")
_NAME: TypeAdapter[str] = TypeAdapter(AccountName)


class ImportOptions(Request):
    grant: Label | None = Field(default=None, description="A test set that they may submit to.")
    expires_at: Time | None = Field(default=None, description="When the new tokens expire.")
    encoding: Label | None = None


class Enrolled(BaseModel):
    name: str
    team: str | None
    token: str | None = Field(description="Null for a user who was there already.")


@dataclass(frozen=True)
class _Person:
    name: str
    team: str | None


def import_users(caller: Caller, file: bytes, options: ImportOptions) -> Page[Enrolled]:
    """All of the file or none of it. Users and teams that exist are kept as they are."""
    caller.require_admin()
    people = _read_people(caller, file, options.encoding)
    with caller.locked() as tx:
        tx.log({"rows": len(people), "grant": options.grant})
        enrolled = [_enrol(tx, person, options) for person in people]
        if options.grant:
            entrants = dict.fromkeys(person.team or person.name for person in enrolled)
            _let_in(tx, options.grant, [get_account(tx.session, name) for name in entrants])
        return Page(items=enrolled)


def _enrol(tx: Transaction, person: _Person, options: ImportOptions) -> Enrolled:
    token = team = None
    if find_account(tx.session, person.name) is None:
        token = create_user(tx, UserRequest(name=person.name, expires_at=options.expires_at)).token
    user = get_account(tx.session, person.name, "user").name
    if person.team:
        known = find_account(tx.session, person.team)
        team = (known if known and known.is_team else create_team(tx, person.team)).name
        set_membership(tx, team, user, joins=True)
    return Enrolled(name=user, team=team, token=token)


def _let_in(tx: Transaction, name: str, entrants: list[Account]) -> None:
    caller = tx.caller
    # From here on it is a grant like any other: only the set's custodian may make it.
    caller.action = Action.GRANT
    test_set = find_test_set(tx.session, caller, name)
    of_set = tx.also(lock_log(tx.session, test_set.id))
    admit_locked(of_set, test_set)
    give_role(of_set, test_set, entrants, Role.SUBMITTER)
    caller.action, caller.log_id = Action.IMPORT_USERS, VAULT_LOG


def _read_people(caller: Caller, file: bytes, encoding: str | None) -> list[_Person]:
    table = frames.read_table(file, caller.runtime.limits, encoding=encoding)
    frame = table.frame
    headers = {header.strip().casefold(): header for header in frame.columns}
    user = next((headers[it] for it in _USER_HEADERS if it in headers), None)
    team = next((headers[it] for it in _TEAM_HEADERS if it in headers), None)
    if user is None:
        message = "The file needs a header row with a column `user`, and `team` if there are teams."
        raise FileRefused([Problem("missing_column", message)])
    if len(frame) > MAX_PEOPLE:
        message = f"The file has over {MAX_PEOPLE:,} people. Import it in parts."
        raise FileRefused([Problem("too_many_people", message)])

    people, faults = [], defaultdict(list)
    for index, row in enumerate(frame.iter_rows(named=True)):
        name, team_name = (str(row[it] or "").strip() if it else "" for it in (user, team))
        try:
            checked_team = _NAME.validate_python(team_name) if team_name else None
            people.append(_Person(_NAME.validate_python(name), checked_team))
        except ValidationError as error:
            cure = error.errors()[0]["msg"].removeprefix("Value error, ") if name else "fill it in"
            faults[cure].append(index)
    findings = table.findings()
    for cure, rows in faults.items():
        findings.flag(np.array(rows), "bad_name", "A name cannot be used", f"{cure.capitalize()}.")
    findings.settle()
    return people
