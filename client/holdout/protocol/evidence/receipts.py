"""What a receipt's entries must be. They are too few to replay the rules over."""

from collections.abc import Sequence
from typing import Any

from holdout.protocol.actions import Outcome
from holdout.protocol.evidence.entries import FREEZES, SCORINGS, Opened
from holdout.protocol.evidence.rules import is_private_half
from holdout.protocol.faults import Check, Fault


def check_receipt(entries: Sequence[Opened], *, has_more: bool) -> None:
    """The seal, the freeze, the score, and the private score of a set with private rows."""
    rules: Any = entries[0][1]
    if has_more or len(entries) != (4 if rules.get("private_rows") else 3):
        raise Fault(Check.COMPLETE, "a receipt has a seal, a freeze and a submission's scores.")
    (frozen, declared), (scored, body), *private = entries[1:]
    if scored.action not in SCORINGS or scored.outcome not in (Outcome.OK, Outcome.KNOWN):
        raise Fault(Check.COMPLETE, "this is no scored submission.", scored.number)
    is_freeze = frozen.action in FREEZES and frozen.outcome == Outcome.OK
    if not is_freeze or (frozen.entrant, frozen.spec) != (scored.entrant, scored.spec):
        raise Fault(Check.FROZEN, "no earlier entry froze its spec.", scored.number)
    if declared is None:
        raise Fault(Check.COMPLETE, "a receipt's freeze must be open.", frozen.number)
    if scored.look is None:
        raise Fault(Check.LOOK, "the score has no look.", scored.number)
    if body is not None and not _are_scores(body.get("scores")):
        raise Fault(Check.FORM, "the body holds no scores.", scored.number)
    for leaf, body in private:
        if not is_private_half(leaf, scored):
            raise Fault(Check.ONCE, "these are not the submission's private scores.", leaf.number)
        if body is not None and not _are_scores(body.get("private_scores")):
            raise Fault(Check.FORM, "the body holds no scores.", leaf.number)


def _are_scores(scores: object) -> bool:
    return isinstance(scores, dict) and all(
        isinstance(score, dict) and isinstance(score.get(key), int | float)
        for score in scores.values()
        for key in ("value", "low", "high")
    )
