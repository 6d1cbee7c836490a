"""Importing users and teams from a file, and granting them a test set in the same step."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from datetime import datetime

from pydantic import BaseModel, Field
from sqlalchemy import func, select

from holdout.protocol.actions import Action, Outcome, Role
from holdout.protocol.options import Option
from holdout.protocol.wording import counted, listing
from holdout_service.accounts.callers import Caller, Transaction
from holdout_service.accounts.names import find_account, get_account
from holdout_service.accounts.teams import create_team
from holdout_service.accounts.tokens import TokenRequest, is_active, issue, revoke
from holdout_service.accounts.users import UserRequest, create_user
from holdout_service.audit.appending import VAULT_LOG, lock_log
from holdout_service.messages import Note
from holdout_service.models import Deadline, Page, ShortText
from holdout_service.store.schema import Account, Entry, Token
from holdout_service.vault.core.access import admit_locked, find_test_set
from holdout_service.vault.core.roles import give_role
from holdout_service.vault.custody.people import set_membership
from holdout_service.vault.custody.people_file import PeopleColumns, Person, read_people


class ImportOptions(PeopleColumns):
    grant: ShortText | None = Field(default=None, description="A test set that they may submit to.")
    expires_at: Deadline | None = Field(default=None, description="When the new tokens expire.")
    new_tokens: bool = Field(
        default=False,
        description="Replace the tokens of the file's users who have not used theirs.",
    )


class Enrolled(BaseModel):
    name: str
    team: str | None
    token: str | None = Field(description="Null for a user who keeps the one that they had.")


class Imported(Page[Enrolled]):
    notes: list[Note]


def import_users(caller: Caller, file: bytes, options: ImportOptions) -> Imported:
    """Import the whole file or none of it. Users and teams that exist are kept as they are."""
    caller.require_admin()
    people, notes = read_people(file, options, caller.runtime.limits)
    with caller.locked() as tx:
        tx.log({"rows": len(people), "grant": options.grant, "new_tokens": options.new_tokens})
        found = {name: find_account(tx.session, name) for name, _ in people}
        known = {user.name: user for user in found.values() if user and not user.is_team}
        waiting = _unused_tokens(tx, known.values())
        notes += _notes_on_tokens(list(known), list(waiting), options)
        to_replace = waiting if options.new_tokens else {}
        enrolled = [_enrol(tx, person, options, to_replace) for person in people]
        if options.grant:
            entrants = dict.fromkeys(person.team or person.name for person in enrolled)
            _grant_submitter(
                tx, options.grant, [get_account(tx.session, name) for name in entrants]
            )
        return Imported(items=enrolled, notes=notes)


def _notes_on_tokens(
    known: list[str], waiting: list[str], options: ImportOptions
) -> Iterator[Note]:
    who = f"{counted(len(waiting), 'user')} who had not used one: {listing(waiting)}."
    if not options.new_tokens:
        if waiting:
            option = Option("new_tokens", True, "if theirs were lost, to replace them")
            yield Note("tokens_unused", f"No token was made for {who}", (option,))
        return
    if waiting:
        yield Note("tokens_replaced", f"A new token replaces the earlier one of {who}")
    if kept := sorted(set(known) - set(waiting)):
        yield Note(
            "tokens_kept",
            f"Nothing changes for {counted(len(kept), 'user')} with a token in use, or disabled: "
            f"{listing(kept)}. An admin can issue a token for any one user.",
        )


def _enrol(
    tx: Transaction, person: Person, options: ImportOptions, to_replace: dict[str, list[Token]]
) -> Enrolled:
    """Add a person, and take them out of `to_replace`, so that one in two teams gets one token."""
    token = team = None
    known = find_account(tx.session, person.name)
    if known and not known.is_team:
        user = known.name
        if user in to_replace:
            token = _reissue(tx, user, to_replace.pop(user), options.expires_at)
    else:
        new = create_user(tx, UserRequest(name=person.name, expires_at=options.expires_at))
        user, token = new.name, new.token
    if person.team:
        known = find_account(tx.session, person.team)
        team = (known if known and known.is_team else create_team(tx, person.team)).name
        set_membership(tx, team, user, joins=True)
    return Enrolled(name=user, team=team, token=token)


def _grant_submitter(tx: Transaction, name: str, entrants: list[Account]) -> None:
    caller = tx.caller
    # From here on it is a grant like any other: only the set's custodian may make it.
    caller.action = Action.GRANT
    test_set = find_test_set(tx.session, caller, name)
    of_set = tx.also(lock_log(tx.session, test_set.id))
    admit_locked(of_set, test_set)
    give_role(of_set, test_set, entrants, Role.SUBMITTER)
    caller.action, caller.log_id = Action.IMPORT_USERS, VAULT_LOG


def _unused_tokens(tx: Transaction, users: Collection[Account]) -> dict[str, list[Token]]:
    """Return the working tokens of each enabled user who has used none of them.

    Every request is logged, so whoever has no entry since a token was made has not used it.
    """
    names = [user.name for user in users if not user.is_disabled]
    if not names:
        return {}
    held = defaultdict(list)
    for token in tx.session.scalars(select(Token).where(Token.user.in_(names), is_active(tx.now))):
        held[token.user].append(token)
    # A try with a token that has ended is logged under its user too, but as a refusal.
    last = select(Entry.actor, func.max(Entry.time)).where(Entry.actor.in_(names))
    last = last.where(Entry.outcome != Outcome.REFUSED).group_by(Entry.actor)
    last_seen = dict(tx.session.execute(last).all())
    return {
        name: held[name]
        for name in names
        if name not in last_seen or all(token.created_at > last_seen[name] for token in held[name])
    }


def _reissue(tx: Transaction, user: str, unused: list[Token], expires_at: datetime | None) -> str:
    """Replace a user's unused tokens, and return the new secret. Labelled or scoped ones stay."""
    for token in unused:
        if not (token.label or token.test_set):
            revoke(tx, token)
    return issue(tx, user, TokenRequest(expires_at=expires_at)).token
