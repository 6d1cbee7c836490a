"""Listing and showing specs."""

from sqlalchemy import select

from holdout.protocol.actions import Action
from holdout_service.accounts.callers import Caller
from holdout_service.models import Page, Paging, ShortText
from holdout_service.store.schema import Spec
from holdout_service.vault.core.access import read
from holdout_service.vault.core.results import (
    SpecDetails,
    SpecInfo,
    spec_details,
    spec_infos,
)
from holdout_service.vault.core.specs import find_spec, visible_specs


class SpecsQuery(Paging):
    entrant: ShortText | None = None


def show_spec(caller: Caller, name: str, reference: str, entrant: str | None) -> SpecDetails:
    with read(caller, name, Action.SHOW_SPEC) as access:
        spec = find_spec(access, reference, entrant)
        caller.spec = spec.hash
        return spec_details(access, spec)


def list_specs(caller: Caller, name: str, query: SpecsQuery) -> Page[SpecInfo]:
    with read(caller, name, Action.LIST_SPECS) as access:
        found = select(Spec).where(visible_specs(access, query.entrant)).order_by(Spec.id)
        specs = access.session.scalars(found.offset(query.cursor).limit(query.limit + 1)).all()
        return Page(
            items=spec_infos(access, specs[: query.limit]),
            next_cursor=str(query.cursor + query.limit) if len(specs) > query.limit else None,
        )
