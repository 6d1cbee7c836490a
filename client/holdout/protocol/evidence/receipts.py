"""What a receipt's entries must be. They are too few to replay the rules over."""

from collections.abc import Sequence

from holdout.protocol.actions import Action, Outcome
from holdout.protocol.evidence.bodies import Body, check_body
from holdout.protocol.evidence.entries import Opened, is_freezing, is_private_half, is_scoring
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
