"""Finals: the few submissions by which an entrant is ranked at the reveal."""

from pydantic import BaseModel, Field
from sqlalchemy import select, update

from holdout.protocol.actions import BASELINES, Action
from holdout.protocol.codes import Code
from holdout.protocol.specs import short
from holdout_service.accounts.callers import Caller
from holdout_service.messages import Refusal
from holdout_service.models import Label, Request
from holdout_service.store.schema import Spec, Submission
from holdout_service.vault.access import Access, Locked, write
from holdout_service.vault.competitions.disqualify import require_qualified
from holdout_service.vault.competitions.entrants import require_competition
from holdout_service.vault.scores import ranking
from holdout_service.vault.sets.state import require_open
from holdout_service.vault.specs.lookup import find_spec


class Picks(Request):
    specs: list[Label] = Field(max_length=100, description="None returns to the default.")


class Finals(BaseModel):
    test_set: str
    entrant: str
    specs: list[str]
    allowed: int


def pick(caller: Caller, name: str, picks: Picks) -> Finals:
    """Replace the caller's earlier picks."""
    with write(caller, name, Action.PICK) as access:
        require_competition(access, "finals")
        require_open(access)
        require_qualified(access)
        test_set, entrant, session = access.test_set, access.own_entrant, access.session
        specs = list(dict.fromkeys(find_spec(access, it, entrant) for it in picks.specs))
        if len(specs) > test_set.finals:
            raise Refusal(
                Code.CONFLICT,
                f"You picked {len(specs)} specs, and {name} allows {test_set.finals}. Pick fewer.",
            )
        for spec in specs:
            if session.get(Submission, spec.id) is None:
                raise Refusal(
                    Code.CONFLICT,
                    f"Spec {spec.name or short(spec.hash)} is not scored. Submit it, then pick it.",
                )
        own = select(Spec.id).where(Spec.test_set_id == test_set.id, Spec.entrant == entrant)
        session.execute(
            update(Submission)
            .where(Submission.spec_id.in_(own))
            .values(is_final=Submission.spec_id.in_([spec.id for spec in specs]))
        )
        hashes = [spec.hash for spec in specs]
        access.log({"specs": hashes})
        return Finals(test_set=name, entrant=entrant, specs=hashes, allowed=test_set.finals)


def settle_finals(access: Locked) -> dict[str, list[str]]:
    """At the reveal, whoever picked none gets their best public ones. Returns all, by entrant."""
    test_set, session = access.test_set, access.session
    if not test_set.is_competition:
        return {}
    defaults = []
    for entrant, own in ranking.by_entrant(ranking.runners_of(access)).items():
        released = [it for it in own if it.merit is not None]
        if entrant != BASELINES and not any(it.is_final for it in released):
            # Known predictions share a look, and must not take up two finals.
            distinct = {it.look: it for it in reversed(released)}
            defaults += ranking.best_first(distinct.values(), ranking.by_public)[: test_set.finals]
    if defaults:
        session.execute(
            update(Submission), [{"spec_id": it.spec_id, "is_final": True} for it in defaults]
        )
    return finals_by_entrant(access)


def finals_by_entrant(access: Access) -> dict[str, list[str]]:
    query = select(Spec.entrant, Spec.hash).join(Submission).where(Submission.is_final)
    of_set = query.where(Spec.test_set_id == access.test_set.id).order_by(Spec.id)
    finals: dict[str, list[str]] = {}
    for entrant, spec in access.session.execute(of_set):
        finals.setdefault(entrant, []).append(spec)
    return finals
