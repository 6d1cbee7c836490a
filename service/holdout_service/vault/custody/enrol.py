"""Importing users and teams from a file, and granting them a test set in the same step."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import datetime
from operator import attrgetter
from typing import NamedTuple

from pydantic import BaseModel, Field
from sqlalchemy import Row, func, select, update
from sqlalchemy.orm import Session

from holdout.protocol.actions import Action, Outcome, Role
from holdout.protocol.options import Option
from holdout.protocol.wording import counted, listing
from holdout_service.accounts.authentication import require_still_valid
from holdout_service.accounts.callers import Batch, Caller, Transaction
from holdout_service.accounts.names import Named, find_accounts, fold_name, require_free
from holdout_service.accounts.teams import create_team
from holdout_service.accounts.tokens import TokenRequest, is_active, issue
from holdout_service.accounts.users import UserRequest, create_user
from holdout_service.audit.appending import VAULT_LOG, lock_log
from holdout_service.messages import Note
from holdout_service.models import Deadline, Page, ShortText
from holdout_service.store.bulk import among
from holdout_service.store.schema import Entry, Member, Token
from holdout_service.vault.core.access import admit_locked, find_test_set
from holdout_service.vault.core.roles import give_role
from holdout_service.vault.custody.people import Membership, join, log_on_sets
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


class _Found(NamedTuple):
    """What the vault has of a file's people already."""

    accounts: dict[str, Named]  # by their folded names
    memberships: set[Membership]
    tokens: set[Row[str, str, datetime, bool]]  # the working ones, as `_TOKENS` gives them


_TOKENS = select(
    Token.id,
    Token.user,
    Token.created_at,
    (Token.label.is_(None) & Token.test_set.is_(None)).label("is_plain"),
)


def import_users(caller: Caller, file: bytes, options: ImportOptions) -> Imported:
    """Import the whole file or none of it. Users and teams that exist are kept as they are."""
    caller.require_admin()
    people, notes = read_people(file, options, caller.runtime.limits)
    now = caller.runtime.clock()

    # 1. Make every row and log entry, with no lock held.
    with caller.runtime.database.read() as session:
        found = _find(session, people, now)
        last_seen = _last_seen(session, [account.name for account in found.accounts.values()])
    draft = _Draft(Batch(caller, now), people, options, found, last_seen)

    # 2. Store them. Only if one of these people was changed meanwhile are they made again.
    with caller.locked() as tx:
        require_still_valid(tx)
        if (present := _find(tx.session, people, now)) != found:
            draft = _Draft(Batch(caller, tx.now), people, options, present, last_seen)
        replaced = update(Token).where(among(tx.session, Token.id, draft.replaced))
        tx.session.connection().execute(replaced.values(revoked_at=tx.now))
        tx.store(draft.batch)
        log_on_sets(tx, Action.JOIN_TEAM, draft.joined)
        if options.grant:
            _grant_submitter(tx, options.grant, draft.entrants)
    return Imported(items=draft.enrolled, notes=[*notes, *draft.notes])


def _find(session: Session, people: Sequence[Person], now: datetime) -> _Found:
    accounts = find_accounts(session, {name for person in people for name in person if name})
    users = [account.name for account in accounts.values() if not account.is_team]
    memberships = select(Member.team, Member.user).where(among(session, Member.user, users))
    tokens = _TOKENS.where(among(session, Token.user, users), is_active(now))
    return _Found(
        accounts,
        {(team, user) for team, user in session.execute(memberships)},
        set(session.execute(tokens)),
    )


def _last_seen(session: Session, users: Collection[str]) -> dict[str | None, datetime]:
    """Return when each user last made a request. It reads every log, so hold no lock."""
    if not users:
        return {}
    # A try with a token that has ended is logged under its user too, but as a refusal.
    last = select(Entry.actor, func.max(Entry.time)).where(Entry.outcome != Outcome.REFUSED)
    last = last.where(among(session, Entry.actor, users)).group_by(Entry.actor)
    return dict(session.execute(last).all())


class _Draft:
    """An import, worked out from what was found."""

    def __init__(
        self,
        batch: Batch,
        people: Sequence[Person],
        options: ImportOptions,
        found: _Found,
        last_seen: Mapping[str | None, datetime],
    ) -> None:
        self.batch, self._expires_at = batch, options.expires_at
        self._accounts, self._memberships = dict(found.accounts), set(found.memberships)
        self.replaced: list[str] = []  # the ids of tokens
        self.joined: list[Membership] = []

        in_file = (found.accounts.get(fold_name(person.name)) for person in people)
        known = {user.name: user for user in in_file if user and not user.is_team}
        others = [user for user in known.values() if user.name != batch.caller.name]
        waiting = _unused_tokens(others, found, last_seen)
        self.notes = list(_notes_on_tokens(list(known), list(waiting), options))
        self._to_replace = waiting if options.new_tokens else {}

        batch.log({"rows": len(people), "grant": options.grant, "new_tokens": options.new_tokens})
        self.enrolled = [self._enrol(person) for person in people]
        names = dict.fromkeys(person.team or person.name for person in self.enrolled)
        self.entrants = [self._accounts[fold_name(name)] for name in names]

    def _enrol(self, person: Person) -> Enrolled:
        token = team = None
        user, is_new = self._account(person.name, is_team=False)
        if is_new:
            request = UserRequest(name=user, expires_at=self._expires_at)
            token = create_user(self.batch, request).token
        elif user in self._to_replace:
            token = self._reissue(user)
        if person.team:
            team, is_new = self._account(person.team, is_team=True)
            if is_new:
                create_team(self.batch, team)
            if join(self.batch, (team, user), self._memberships):
                self.joined.append((team, user))
        return Enrolled(name=user, team=team, token=token)

    def _account(self, name: str, *, is_team: bool) -> tuple[str, bool]:
        """Return the name as the vault spells it, and whether its account has to be created."""
        known = self._accounts.get(fold_name(name))
        if known and known.is_team == is_team:
            return known.name, False
        require_free(known)
        self._accounts[fold_name(name)] = Named(name, is_team)
        return name, True

    def _reissue(self, user: str) -> str:
        """Replace a user's unused tokens, and return the new secret. One in two teams gets one."""
        for token_id in self._to_replace.pop(user):  # Unused, they have made no other tokens.
            self.replaced.append(token_id)
            self.batch.log({"id": token_id, "user": user}, action=Action.REVOKE_TOKEN)
        return issue(self.batch, user, TokenRequest(expires_at=self._expires_at)).token


def _unused_tokens(
    users: Sequence[Named], found: _Found, last_seen: Mapping[str | None, datetime]
) -> dict[str, list[str]]:
    """Return the tokens to replace, for each enabled user who has used none of their working ones.

    Every request is logged, so whoever has no entry since a token was made has not used it.
    Labelled or scoped tokens stay.
    """
    held = defaultdict(list)
    for token in sorted(found.tokens, key=attrgetter("created_at", "id")):
        held[token.user].append(token)
    return {
        name: [token.id for token in held[name] if token.is_plain]
        for name in [user.name for user in users if not user.is_disabled]
        if name not in last_seen or all(token.created_at > last_seen[name] for token in held[name])
    }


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


def _grant_submitter(tx: Transaction, name: str, entrants: list[Named]) -> None:
    caller = tx.caller
    # From here on it is a grant like any other: only the set's custodian may make it.
    caller.action = Action.GRANT
    test_set = find_test_set(tx.session, caller, name)
    of_set = tx.also(lock_log(tx.session, test_set.id))
    admit_locked(of_set, test_set)
    give_role(of_set, test_set, entrants, Role.SUBMITTER)
    caller.action, caller.log_id = Action.IMPORT_USERS, VAULT_LOG
