"""The sets that a set is linked to. Each is named only to a reader who may see it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from enum import StrEnum, auto

from pydantic import BaseModel, Field
from sqlalchemy import ColumnElement, Select, select
from sqlalchemy.orm import Session

from holdout.protocol.actions import Action
from holdout_service.accounts.callers import Caller, Transaction
from holdout_service.audit.appending import Event, append, lock_log
from holdout_service.messages import Note
from holdout_service.store.schema import Opens, TestSet
from holdout_service.vault.core.access import Access
from holdout_service.vault.core.erased import WORN
from holdout_service.vault.core.lineage import lineage
from holdout_service.vault.core.roles import has_role

_MAX_SAME_ROWS_LINKS = 10


class Kind(StrEnum):
    REPLACES = auto()
    REPLACED_BY = auto()
    AMENDS = auto()
    AMENDED_BY = auto()
    SAME_ROWS = auto()


class Link(BaseModel):
    kind: Kind
    test_set: str | None = Field(description="Null if the reader has no role on it.")


def link(tx: Transaction, new: TestSet) -> None:
    """Log the new set in those that it replaces or shares rows with. Hold the vault's lock."""
    session, same_rows = tx.session, _with_same_rows(tx.session, new)
    # Sealing the same rows a thousand times must not write to a thousand logs each time.
    latest, unlinked = same_rows.limit(1), same_rows.where(~TestSet.is_linked)
    duplicates = dict.fromkeys([*session.scalars(latest), *session.scalars(unlinked)])
    earlier = [(Kind.SAME_ROWS, old) for old in duplicates]
    if new.replaces_id:
        earlier.insert(0, (Kind.REPLACED_BY, session.get_one(TestSet, new.replaces_id)))
    for kind, old in earlier:
        event = Event(
            Action.LINK, body={"kind": kind, "test_set": new.id}, opens=Opens.IN_CONFIDENCE
        )
        append(session, lock_log(session, old.id), tx.now, [event])
        old.is_linked = new.is_linked = True


def links_of(access: Access) -> list[Link]:
    test_set, session, caller = access.test_set, access.session, access.caller
    if not test_set.is_linked:
        return []
    (links,) = successions_of(session, caller, [test_set])
    if access.oversees:
        links += _same_rows_links(caller, session, _with_same_rows(session, test_set))
    return links


def successions_of(
    session: Session, caller: Caller, test_sets: Sequence[TestSet]
) -> list[list[Link]]:
    """Return each set's links to its predecessors and successors, in one query."""
    ids = [test_set.id for test_set in test_sets]
    earlier = {old for new in test_sets for old in (new.replaces_id, new.amends_id) if old}
    columns = (TestSet.id, TestSet.name, TestSet.replaces_id, TestSet.amends_id)
    query = select(*columns, has_role(caller.name)).where(
        TestSet.id.in_(earlier) | TestSet.replaces_id.in_(ids) | TestSet.amends_id.in_(ids)
    )
    names: dict[str | None, str | None] = {}
    later: dict[str | None, list[Link]] = defaultdict(list)
    rows = session.execute(query.order_by(TestSet.sealed_at))
    for set_id, name, replaces, amends, is_visible in rows:
        names[set_id] = _name_for(caller, name, is_visible)
        later[replaces].append(Link(kind=Kind.REPLACED_BY, test_set=names[set_id]))
        later[amends].append(Link(kind=Kind.AMENDED_BY, test_set=names[set_id]))

    def links(test_set: TestSet) -> list[Link]:
        succeeds = {Kind.REPLACES: test_set.replaces_id, Kind.AMENDS: test_set.amends_id}
        back = [Link(kind=kind, test_set=names[old]) for kind, old in succeeds.items() if old]
        return [*back, *later[test_set.id]]

    return [links(test_set) for test_set in test_sets]


def same_rows_as(caller: Caller, session: Session, drafted: TestSet) -> list[Link]:
    """Return the `SAME_ROWS` links that a drafted set would get if it were stored."""
    return _same_rows_links(caller, session, sharing_rows(drafted, [drafted]))


def _same_rows_links(caller: Caller, session: Session, query: Select[TestSet]) -> list[Link]:
    named = query.with_only_columns(TestSet.name, has_role(caller.name)).limit(_MAX_SAME_ROWS_LINKS)
    return [
        Link(kind=Kind.SAME_ROWS, test_set=_name_for(caller, name, is_visible))
        for name, is_visible in session.execute(named)
    ]


def _name_for(caller: Caller, name: str, has_a_role: bool) -> str | None:
    return name if has_a_role and not caller.token.test_set else None


def link_notes(links: list[Link]) -> Iterator[Note]:
    messages = {
        Kind.AMENDED_BY: "It was amended, and {} takes its place.",
        Kind.REPLACED_BY: "It has been replaced by {}.",
        Kind.SAME_ROWS: (
            "The same rows are also sealed or split as {}. "
            "A look at either set also tells something about the other's labels."
        ),
    }
    for kind, message in messages.items():
        names = [
            link.test_set or "a set that you cannot see" for link in links if link.kind is kind
        ]
        if names:
            yield Note(kind.value, message.format(", ".join(dict.fromkeys(names))))


def had_erased_rows(notes: Sequence[Note]) -> bool:
    return any(note.code == WORN for note in notes)


def _with_same_rows(session: Session, test_set: TestSet) -> Select[TestSet]:
    """Select other sets with the same inputs, or the same labels and sealer, latest first."""
    versions = lineage(session, test_set)
    return sharing_rows(test_set, versions).where(
        TestSet.id.not_in([version.id for version in versions])
    )


def sharing_rows(test_set: TestSet, versions: Sequence[TestSet]) -> Select[TestSet]:
    """Select the sets with a fingerprint of these versions, latest first."""
    same: ColumnElement[bool] = TestSet.labels_fingerprint.in_(
        [version.labels_fingerprint for version in versions]
    )
    if test_set.inputs_fingerprint:
        same |= TestSet.inputs_fingerprint == test_set.inputs_fingerprint
    return select(TestSet).where(same).order_by(TestSet.sealed_at.desc())
