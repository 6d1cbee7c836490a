"""Listing and showing specs, and what changed from one pipeline to another."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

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


@dataclass(frozen=True)
class Change:
    """Each side is JSON text, or None where that pipeline has nothing at the path."""

    path: str
    before: str | None
    after: str | None


def changes(before: dict[str, Any], after: dict[str, Any]) -> list[Change]:
    """Return each value that differs, with its path.

    >>> changes({"params": {"depth": 3, "seed": 1}}, {"params": {"depth": 6, "seed": 1}})
    [Change(path='params.depth', before='3', after='6')]
    """
    old, new = dict(_leaves(before, ())), dict(_leaves(after, ()))
    return [
        Change(_format_path(path), old.get(path), new.get(path))
        for path in new | old
        if old.get(path) != new.get(path)
    ]


_Path = tuple[str | int, ...]


def _leaves(value: Any, path: _Path) -> Iterator[tuple[_Path, str]]:
    if isinstance(value, dict) and value:
        for key, inner in value.items():
            yield from _leaves(inner, (*path, key))
    elif isinstance(value, list) and any(isinstance(item, dict | list) for item in value):
        for index, inner in enumerate(value):
            yield from _leaves(inner, (*path, index))
    else:
        yield path, json.dumps(value, ensure_ascii=False)


def _format_path(path: _Path) -> str:
    return "".join(
        f"[{part}]" if isinstance(part, int) else f".{part}" for part in path
    ).removeprefix(".")
