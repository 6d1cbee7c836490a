"""From what a user calls a spec to the spec."""

import re

from sqlalchemy import ColumnElement, Select, select, true

from holdout.protocol.codes import Code
from holdout.protocol.specs import PREFIX, short
from holdout_service.messages import Refusal
from holdout_service.store.schema import Spec
from holdout_service.vault.access import Access

_HASH_PREFIX = re.compile(rf"(?:{PREFIX})?([0-9a-f]{{4,64}})")


def visible_specs(access: Access) -> ColumnElement[bool]:
    own = true() if access.oversees else Spec.entrant == access.entrant
    return (Spec.test_set_id == access.test_set.id) & own


def _answering_to(access: Access, reference: str) -> ColumnElement[bool]:
    """A hash, a prefix of one, or a name. A rival's spec is as good as absent."""
    matches = Spec.name == reference
    if digits := _HASH_PREFIX.fullmatch(reference.lower()):
        whole = PREFIX + digits[1]
        is_whole = len(digits[1]) == 64
        matches = Spec.hash == whole if is_whole else matches | Spec.hash.startswith(whole)
    return visible_specs(access) & matches


def hashes_for(access: Access, reference: str) -> Select[str]:
    return select(Spec.hash).where(_answering_to(access, reference))


def find_spec(access: Access, reference: str, entrant: str | None = None) -> Spec:
    query = select(Spec).where(_answering_to(access, reference))
    if entrant is not None:
        query = query.where(Spec.entrant == entrant)
    found = access.session.scalars(query.order_by(Spec.id).limit(6)).all()

    name = access.test_set.name
    if not found:
        raise Refusal(
            Code.NOT_FOUND,
            f"No spec {reference} is frozen on {name}. `holdout show {name}` lists the specs; "
            f"`holdout freeze {name} PIPELINE_FILE` adds one.",
        )
    if len({spec.entrant for spec in found}) > 1:
        entrants = ", ".join(sorted({spec.entrant for spec in found}))
        raise Refusal(
            Code.CONFLICT,
            f"Several entrants have a spec {reference} ({entrants}). Name one with --entrant.",
        )
    if len(found) > 1:
        hashes = ", ".join(short(spec.hash) for spec in found)
        raise Refusal(
            Code.CONFLICT,
            f"Several specs on {name} answer to {reference} ({hashes}). Name one by its hash.",
        )
    return found[0]
