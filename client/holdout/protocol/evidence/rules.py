"""Replaying a set's rules over its log: checks 9 to 14."""

from collections import Counter, defaultdict
from collections.abc import Callable
from typing import Any

from holdout.protocol.actions import Action, Outcome, Role
from holdout.protocol.evidence.entries import FREEZES, SCORINGS, Body, counted, typed
from holdout.protocol.evidence.looks import Ledger
from holdout.protocol.evidence.people import ROLE_CHANGES, People
from holdout.protocol.evidence.stages import STAGE_CHANGES, Stage
from holdout.protocol.faults import Check, Fault
from holdout.protocol.leaves import Leaf

# No role is needed: an admin or the vault itself does these.
_FROM_ABOVE = frozenset({Action.TRANSFER, Action.JOIN_TEAM, Action.LEAVE_TEAM, Action.RESTORE})
_FOR_ENTRANT = frozenset(
    {Action.FREEZE, Action.SUBMIT, Action.PICK, Action.PLAN, Action.ABANDON_PLAN}
)
_MAY_BE_SEALED = FREEZES | SCORINGS | {Action.SCORE_PRIVATE}


class Replay:
    """Raises `Fault` at the first entry that the rules should have stopped.

    Roles are replayed only over a `whole` log, since an entrant's own entries hold no grants.
    """

    def __init__(self, *, whole: bool) -> None:
        self.is_whole = whole
        self._people: People | None = None
        self.ledgers: defaultdict[str | None, Ledger] = defaultdict(Ledger)
        self.counts: Counter[str] = Counter()  # of the actions that changed something
        self.restores: list[tuple[Leaf, int]] = []  # each with the epoch that it began
        self._last_scoring: Leaf | None = None

    def apply(self, leaf: Leaf, body: Body | None) -> None:
        try:
            if leaf.number == 0:
                self._seal(leaf, body)
            elif leaf.outcome == "refused":
                self.counts[Outcome.REFUSED] += 1
            elif change := _CHANGES.get(leaf.action):
                self._change(change, leaf, body)
            else:
                self._read(leaf)
        except Fault as fault:
            raise Fault(fault.check, fault.message, leaf.number) from None
        except (KeyError, TypeError, ValueError, OverflowError):
            why = f"the body lacks what a {leaf.action} must state."
            raise Fault(Check.FORM, why, leaf.number) from None

    def _read(self, leaf: Leaf) -> None:
        # A read is logged after it is done, so a revocation can come between the two.
        if self._people and leaf.actor is not None and leaf.actor not in self._people.roles_ever:
            raise Fault(Check.ROLE, f"{leaf.actor} had never held a role.")
        if leaf.look is not None:
            raise Fault(Check.LOOK, f"a {leaf.action} has no look.")
        if leaf.action == "seal" and leaf.outcome != Outcome.REPLAYED:
            raise Fault(Check.STATE, "the set had been sealed before.")
        if leaf.action == "fetch_labels":
            self._release_labels(leaf)

    def _release_labels(self, leaf: Leaf) -> None:
        if self._people and Role.CUSTODIAN not in self._people.roles_ever.get(leaf.actor, ()):
            raise Fault(Check.ROLE, f"{leaf.actor} had never been a custodian.")
        if not self._stage.is_retired:
            raise Fault(Check.STATE, "the labels left before the set was retired.")

    def _change(self, change: "_Change", leaf: Leaf, body: Body | None) -> None:
        if self._people and leaf.action not in _FROM_ABOVE:
            self._people.require_role(leaf)
            if leaf.action in _FOR_ENTRANT:
                is_new_score = leaf.action == Action.SUBMIT and leaf.outcome != Outcome.REPLAYED
                binds = is_new_score or leaf.action == Action.FREEZE
                self._people.require_entrant(leaf, binds=binds)
        if leaf.outcome == Outcome.REPLAYED:
            if leaf.action == Action.SUBMIT:
                self.ledgers[leaf.entrant].replay(leaf)
            return
        if body is None and leaf.action not in _MAY_BE_SEALED:
            raise Fault(Check.COMPLETE, f"the body of a {leaf.action} must be open.")
        if leaf.outcome == Outcome.KNOWN and leaf.action not in SCORINGS:
            raise Fault(Check.FORM, f"a {leaf.action} cannot have the outcome known.")
        change(self, leaf, body)
        self.counts[leaf.action] += 1

    def _seal(self, leaf: Leaf, body: Any) -> None:
        if (leaf.action, leaf.outcome) != (Action.SEAL, Outcome.OK) or leaf.actor is None:
            raise Fault(Check.STATE, "the log does not begin with the sealing of a test set.")
        if body is None:
            raise Fault(Check.COMPLETE, "the body of a seal must be open.")
        typed(body["name"], str)
        self._budget = counted(body["looks"])
        self._per_day = None if body["looks_per_day"] is None else counted(body["looks_per_day"])
        self._finals = 0 if body["finals"] is None else counted(body["finals"])
        counted(body["private_rows"])
        self._is_successor = body.get("amends") is not None
        self._stage = Stage(body)
        if self.is_whole:
            rivals = typed(body["competition"], bool)
            self._people = People(
                leaf.actor, is_competition=rivals, is_successor=self._is_successor
            )

    def _admit(self, leaf: Leaf) -> Ledger:
        """The entrant's ledger, if the set took something new from them at that time."""
        oversees = bool(self._people and self._people.roles(leaf.actor) - {Role.SUBMITTER})
        self._stage.require_open(leaf.time, oversees=oversees)
        ledger = self.ledgers[leaf.entrant]
        if ledger.is_disqualified:
            raise Fault(Check.STATE, f"{leaf.entrant} had been disqualified.")
        return ledger

    def _freeze(self, leaf: Leaf, _: Any) -> None:
        self._admit(leaf).freeze(leaf.spec)

    def _submit(self, leaf: Leaf, body: Any) -> None:
        ledger = self._admit(leaf)
        ledger.score(leaf, body)
        ledger.require_within(self._budget)
        if leaf.outcome == Outcome.OK:
            ledger.spend_on(leaf.time[:10], self._per_day)
        self._last_scoring = leaf

    def _inherit(self, leaf: Leaf, body: Any) -> None:
        if not self._is_successor or self.counts[Action.FREEZE] or self.counts[Action.SUBMIT]:
            raise Fault(Check.STATE, "only the start of a successor's log inherits.")
        ledger = self.ledgers[leaf.entrant]
        if leaf.action == Action.INHERIT:
            ledger.freeze(leaf.spec)
        else:
            ledger.score(leaf, body)
            ledger.require_within(self._budget)
            self._last_scoring = leaf

    def _score_private(self, leaf: Leaf, _: Any) -> None:
        if self._last_scoring is None or not is_private_half(leaf, self._last_scoring):
            raise Fault(Check.ONCE, "private scores must directly follow their submission.")

    def _plan(self, leaf: Leaf, body: Any) -> None:
        ledger = self._admit(leaf)
        ledger.plan(body["plan"], typed(body["specs"], list))
        ledger.require_within(self._budget)

    def _abandon_plan(self, leaf: Leaf, body: Any) -> None:
        self.ledgers[leaf.entrant].abandon(body["plan"])

    def _pick(self, leaf: Leaf, body: Any) -> None:
        ledger, specs = self._admit(leaf), typed(body["specs"], list)
        if len(specs) > self._finals or not all(ledger.specs.get(spec) for spec in specs):
            raise Fault(Check.BUDGET, f"finals are at most {self._finals} scored specs.")

    def _top_up(self, leaf: Leaf, body: Any) -> None:
        self._stage.require_unclosed()
        if leaf.entrant is None:
            self._budget += counted(body["looks"])
        else:
            self.ledgers[leaf.entrant].extra_looks += counted(body["looks"])

    def _disqualify(self, leaf: Leaf, body: Any) -> None:
        self.ledgers[leaf.entrant].is_disqualified = not typed(body["undo"], bool)

    def _change_stage(self, leaf: Leaf, body: Any) -> None:
        self._stage.change(leaf.action, body)

    def _export(self, leaf: Leaf, body: Any) -> None:
        *_, parts = (counted(body[name]) for name in ("entries", "sealed", "parts"))
        if parts:
            self._release_labels(leaf)

    def _restore(self, leaf: Leaf, body: Any) -> None:
        epoch = counted(body["epoch"])
        if epoch <= (self.restores[-1][1] if self.restores else 1):
            raise Fault(Check.STATE, "a restore begins a later epoch.")
        self.restores.append((leaf, epoch))

    def _change_roles(self, leaf: Leaf, body: Any) -> None:
        if self._people:
            self._people.change(leaf, body)

    def _count_only(self, *_: Any) -> None:
        """Its role and its count are all that the rules ask of it."""


_Change = Callable[[Replay, Leaf, Any], None]

_CHANGES: dict[str, _Change] = {
    **dict.fromkeys(ROLE_CHANGES, Replay._change_roles),
    **dict.fromkeys(STAGE_CHANGES, Replay._change_stage),
    **dict.fromkeys((Action.INHERIT, Action.RESCORE), Replay._inherit),
    Action.FREEZE: Replay._freeze,
    Action.SUBMIT: Replay._submit,
    Action.SCORE_PRIVATE: Replay._score_private,
    Action.PLAN: Replay._plan,
    Action.ABANDON_PLAN: Replay._abandon_plan,
    Action.PICK: Replay._pick,
    Action.TOP_UP: Replay._top_up,
    Action.DISQUALIFY: Replay._disqualify,
    Action.DESCRIBE: Replay._count_only,
    Action.EXPORT: Replay._export,
    Action.RESTORE: Replay._restore,
}


def is_private_half(leaf: Leaf, scoring: Leaf) -> bool:
    expected = (
        Action.SCORE_PRIVATE,
        scoring.number + 1,
        scoring.entrant,
        scoring.spec,
        scoring.look,
    )
    return (leaf.action, leaf.number, leaf.entrant, leaf.spec, leaf.look) == expected
