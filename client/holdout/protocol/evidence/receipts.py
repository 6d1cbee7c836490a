"""What a receipt's entries must be. They are too few to replay the rules over."""

from collections.abc import Sequence
from typing import Any

from holdout.protocol.actions import Action, Outcome
from holdout.protocol.evidence.bodies import are_scores
from holdout.protocol.evidence.entries import Opened, is_freezing, is_private_half, is_scoring
from holdout.protocol.faults import Check, Fault


def ends_with_leak(first: Sequence[Opened], last: Opened) -> bool:
    """Whether a receipt's last entry is the open mark of a leak that was found after its score."""
    leaf, body = last
    if (leaf.action, leaf.outcome) != (Action.MARK_LEAK, Outcome.OK) or body is None:
        return False
    return len(first) > 3 and (leaf.entrant, leaf.spec) == (first[2][0].entrant, first[2][0].spec)


def check_receipt(entries: Sequence[Opened], *, has_more: bool) -> None:
    """The seal, the freeze, the score, and the private score of a set with private rows."""
    rules: Any = entries[0][1]
    if has_more or len(entries) != (4 if rules.get("private_rows") else 3):
        raise Fault(Check.COMPLETE, "a receipt has a seal, a freeze and a submission's scores.")
    (frozen, declared), (scored, body), *private = entries[1:]
    if not is_scoring(scored):
        raise Fault(Check.COMPLETE, "this is no scored submission.", scored.number)
    if not is_freezing(frozen) or (frozen.entrant, frozen.spec) != (scored.entrant, scored.spec):
        raise Fault(Check.FROZEN, "no earlier entry froze its spec.", scored.number)
    if declared is None:
        raise Fault(Check.COMPLETE, "a receipt's freeze must be open.", frozen.number)
    if scored.look is None:
        raise Fault(Check.LOOK, "the score has no look.", scored.number)
    if body is not None and not are_scores(body.get("scores")):
        raise Fault(Check.FORM, "the body holds no scores.", scored.number)
    for leaf, body in private:
        if not is_private_half(leaf, scored):
            raise Fault(Check.ONCE, "these are not the submission's private scores.", leaf.number)
        if body is not None and not are_scores(body.get("private_scores")):
            raise Fault(Check.FORM, "the body holds no scores.", leaf.number)
