"""Which sets succeed which, for a whole list of sets at once."""

from collections import defaultdict
from collections.abc import Sequence

from sqlalchemy import select
from sqlalchemy.orm import Session

from holdout_service.accounts.callers import Caller
from holdout_service.store.schema import TestSet
from holdout_service.vault.links.related import Kind, Link
from holdout_service.vault.people.roles import has_role


def successions_of(
    session: Session, caller: Caller, test_sets: Sequence[TestSet]
) -> list[list[Link]]:
    """For each set, the links to those that it succeeds and that succeed it, in one query."""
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
        names[set_id] = name if is_visible and not caller.token.test_set else None
        later[replaces].append(Link(kind=Kind.REPLACED_BY, test_set=names[set_id]))
        later[amends].append(Link(kind=Kind.AMENDED_BY, test_set=names[set_id]))

    def links(test_set: TestSet) -> list[Link]:
        succeeds = {Kind.REPLACES: test_set.replaces_id, Kind.AMENDS: test_set.amends_id}
        back = [Link(kind=kind, test_set=names[old]) for kind, old in succeeds.items() if old]
        return [*back, *later[test_set.id]]

    return [links(test_set) for test_set in test_sets]
