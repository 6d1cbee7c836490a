"""Replaying a log, in the numbered steps of formats.md. A new rule changes nothing here."""

from holdout.protocol.actions import AFTER_ERASURE, CHANGES, Action, Change, Outcome
from holdout.protocol.evidence.bodies import Body, check_body
from holdout.protocol.evidence.entries import is_scoring
from holdout.protocol.evidence.rules import RULES, SetState
from holdout.protocol.faults import Check, Fault
from holdout.protocol.leaves import Leaf


def replay(state: SetState, leaf: Leaf, body: Body | None, pipeline: str | None = None) -> None:
    """Apply the next entry. Raises `Fault` if the rules should have stopped it."""
    state.pipeline = pipeline
    # Plain strings: looking up an enum's member counts over a million entries.
    action, outcome, change = leaf.action, leaf.outcome, CHANGES.get(leaf.action)
    try:
        if leaf.number == 0:
            _check_seal(leaf, body)
        elif outcome == "refused":  # Step 1.
            state.counts[outcome] += 1
            return
        elif change:
            _check_change(state, change, leaf, body)
        else:
            _check_read(state, leaf)
        for rule in RULES.get((action, outcome), ()):  # Step 5.
            rule(state, leaf, body)
    except Fault as fault:
        fault.entry = leaf.number
        raise
    if change and outcome != "replayed":
        state.counts[action] += 1


def _check_seal(leaf: Leaf, body: Body | None) -> None:
    if (leaf.action, leaf.outcome) != (Action.SEAL, Outcome.OK) or leaf.actor is None:
        raise Fault(Check.STATE, "the log does not begin with the sealing of a test set.")
    if body is None:
        raise Fault(Check.COMPLETE, "the body of a seal must be open.")
    check_body(leaf, body)


def _check_read(state: SetState, leaf: Leaf) -> None:
    # Step 2. A read is logged after it is done, so a revocation can come between the two.
    if state.is_whole and leaf.actor is not None and leaf.actor not in state.people.roles_ever:
        raise Fault(Check.ROLE, f"{leaf.actor} had never held a role.")
    if leaf.look is not None:
        raise Fault(Check.LOOK, f"a {leaf.action} has no look.")


def _check_change(state: SetState, change: Change, leaf: Leaf, body: Body | None) -> None:
    # Step 3.
    if state.is_whole and change.roles and change.roles.isdisjoint(state.people.roles(leaf.actor)):
        raise Fault(Check.ROLE, f"{leaf.actor} was no {' or '.join(sorted(change.roles))}.")
    if Action.ERASE in state.counts and leaf.action not in AFTER_ERASURE:
        raise Fault(Check.STATE, "the set had been erased.")
    if leaf.outcome == "replayed":
        return
    # Step 4.
    if body is None and not change.may_be_sealed:
        raise Fault(Check.COMPLETE, f"the body of a {leaf.action} must be open.")
    if leaf.outcome == "known" and not is_scoring(leaf):
        raise Fault(Check.FORM, f"a {leaf.action} cannot have the outcome known.")
    if body is not None:
        check_body(leaf, body)
