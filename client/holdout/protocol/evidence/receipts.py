"""What a receipt's entries must be. They are too few to replay the rules over."""

import re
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

MOST_ENTRIES = 7

_REUSE = re.compile("(submit|score_job):known")
_LOOK = re.compile(f"(submit:ok|queue_job:ok score_job:ok)( {_REUSE.pattern})?")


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


def check_verdict(entries: Sequence[Opened]) -> None:
    """After the seal come the terms, any job's queuing, the look, any reuse of it, the verdict.

    A spec with the baseline's own predictions has the baseline's scoring in place of a look.
    """
    judged, body = entries[-1]
    if body is None or (judged.action, judged.outcome) != (Action.GATE, Outcome.OK):
        raise Fault(Check.COMPLETE, "a verdict's receipt ends with the open verdict.")
    check_body(judged, body)
    terms = {body["rule"]: (Action.SET_GATE, None)}
    if (body["promotion"], body["baseline"]) != (None, None):
        terms[body["promotion"]] = (Action.PROMOTE, body["baseline"])
    of_baseline = [
        leaf for leaf, _ in entries if is_scoring(leaf) and leaf.spec == body["baseline"]
    ]
    entries = [entry for entry in entries if entry[0] not in of_baseline]
    first = entries[1 : 1 + len(terms)]
    is_open = all(stated is not None and leaf.outcome == Outcome.OK for leaf, stated in first)
    if not is_open or {leaf.number: (leaf.action, leaf.spec) for leaf, _ in first} != terms:
        raise Fault(Check.STATE, "its rule and baseline do not come before the look.")
    rest = [leaf for leaf, _ in entries[1 + len(terms) : -1]]
    steps = " ".join(f"{leaf.action}:{leaf.outcome}" for leaf in rest)
    if not (_REUSE if of_baseline else _LOOK).fullmatch(steps):
        raise Fault(Check.COMPLETE, "a verdict's receipt has the scoring that spent its look.")
    rest = [*of_baseline, *rest]
    spent = next(leaf for leaf in rest if is_scoring(leaf))
    is_own = (rest[0].spec, rest[-1].spec, rest[-1].look) == (spent.spec, judged.spec, spent.look)
    if not is_own or spent.look is None:
        raise Fault(Check.LOOK, "the look is not that of the judged spec.", judged.number)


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
