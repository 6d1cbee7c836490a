"""What a receipt's entries must be. They are too few to replay the rules over."""

from collections.abc import Sequence

from holdout.protocol.actions import Action, Outcome
from holdout.protocol.evidence.bodies import Body, check_body
from holdout.protocol.evidence.entries import (
    Opened,
    bundle_in,
    is_freezing,
    is_private_half,
    is_scoring,
)
from holdout.protocol.faults import Check, Fault

MOST_ENTRIES = 5


def check_receipt(entries: Sequence[Opened], seal: Body, *, is_marked: bool) -> None:
    """After the seal come the freeze, the score, any private score, and a leak if `is_marked`."""
    has_private = seal["private_rows"] > 0
    if len(entries) != 3 + has_private + is_marked:
        raise Fault(Check.COMPLETE, "a receipt has a seal, a freeze and a submission's scores.")
    (frozen, declared), (scored, _) = entries[1:3]
    if not is_scoring(scored):
        raise Fault(Check.COMPLETE, "this is no scored submission.", scored.number)
    if not is_freezing(frozen) or (frozen.entrant, frozen.spec) != (scored.entrant, scored.spec):
        raise Fault(Check.FROZEN, "no earlier entry froze its spec.", scored.number)
    if declared is None:
        raise Fault(Check.COMPLETE, "a receipt's freeze must be open.", frozen.number)
    if scored.look is None:
        raise Fault(Check.LOOK, "the score has no look.", scored.number)
    if has_private and not is_private_half(private := entries[3][0], scored):
        raise Fault(Check.ONCE, "these are not the submission's private scores.", private.number)
    if is_marked:
        mark, body = entries[-1]
        expected = (Action.MARK_LEAK, Outcome.OK, scored.entrant, scored.spec)
        if body is None or (mark.action, mark.outcome, mark.entrant, mark.spec) != expected:
            raise Fault(Check.COMPLETE, "a receipt of this format ends with its spec's leak.")
    for leaf, body in entries[1:]:
        if body is not None:
            check_body(leaf, body)


def ran_in(scored: Opened, pipeline: str) -> Body | None:
    """How a runner made a receipt's predictions, if one did. A pipeline's bundle is only a claim.

    While a job's score is sealed, so is its environment.
    """
    leaf, body = scored
    ran: Body | None = body.get("ran") if body and leaf.action != Action.SUBMIT else None
    is_job = leaf.action == Action.SCORE_JOB
    if ran is None and not is_job:
        return None
    if (bundle := bundle_in(pipeline)) is None:
        raise Fault(Check.FROZEN, "its pipeline names no bundle to run.", leaf.number)
    frozen = {"bundle": bundle.digest, "fitted": bundle.fit is not None}
    runner = leaf.actor if is_job or ran is None else ran["runner"]
    proved = {"runner": runner, **frozen, "environment": ran and ran["environment"]}
    if ran and any(ran[key] != value for key, value in proved.items()):
        raise Fault(Check.FROZEN, "what was run is not what was frozen.", leaf.number)
    return proved
