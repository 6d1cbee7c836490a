"""Finals: the few submissions by which an entrant is ranked at the reveal."""

from pydantic import BaseModel, Field
from sqlalchemy import select, update

from holdout.protocol.actions import Action
from holdout.protocol.codes import Code
from holdout.protocol.wording import listing
from holdout_service.accounts.callers import Caller
from holdout_service.messages import Refusal
from holdout_service.models import Request, ShortText
from holdout_service.stale import require_seen
from holdout_service.store.schema import Spec, Submission
from holdout_service.vault.core.access import write
from holdout_service.vault.core.leaks import loses_rank
from holdout_service.vault.core.preconditions import require_preconditions
from holdout_service.vault.core.specs import find_spec


class Picks(Request):
    specs: list[ShortText] = Field(max_length=100, description="Empty to return to the default.")


class Finals(BaseModel):
    test_set: str
    entrant: str
    specs: list[str]
    allowed: int = Field(description="How many specs it may pick.")


def pick(caller: Caller, name: str, picks: Picks, seen: str | None = None) -> Finals:
    """Replace the caller's earlier picks. `seen` is their version, if a form showed them."""
    with write(caller, name, Action.PICK) as access:
        require_preconditions(access, Action.PICK)
        test_set, entrant, session = access.test_set, access.own_entrant, access.session
        specs = list(
            dict.fromkeys(find_spec(access, reference, entrant) for reference in picks.specs)
        )
        if len(specs) > test_set.finals:
            raise Refusal(
                Code.CONFLICT,
                f"You picked {len(specs)} specs, and {name} allows {test_set.finals}. Pick fewer.",
                cause="too_many_finals",
            )
        for spec in specs:
            if (submission := session.get(Submission, spec.id)) is None:
                raise Refusal(
                    Code.CONFLICT,
                    f"Spec {spec.display_name} is not scored. Submit it, then pick it.",
                    cause="no_score",
                )
            if loses_rank(submission.leak):
                raise Refusal(
                    Code.LEAK_FOUND,
                    f"Test rows leaked into spec {spec.display_name}, so it has no "
                    "rank and cannot be a final. Pick another.",
                )
        own = select(Spec.id).where(Spec.test_set_id == test_set.id, Spec.entrant == entrant)
        picked = select(Spec).join(Submission).where(Submission.is_final, Spec.id.in_(own))
        present = session.scalars(picked.order_by(Spec.id)).all()
        if set(present) != set(specs):
            names = listing([spec.display_name for spec in present]) if present else "none"
            require_seen(
                seen, [spec.hash for spec in present], f"The finals of {entrant} are now: {names}."
            )
        session.execute(
            update(Submission)
            .where(Submission.spec_id.in_(own))
            .values(is_final=Submission.spec_id.in_([spec.id for spec in specs]))
        )
        hashes = [spec.hash for spec in specs]
        access.log({"specs": hashes})
        return Finals(test_set=name, entrant=entrant, specs=hashes, allowed=test_set.finals)
