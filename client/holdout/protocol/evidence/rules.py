"""The rules of a test set's log: checks 9 to 14.

Each rule is one function, which `replay` calls for the entries that it names, in the order of this
file. By then the actor's role and the body's declared keys have been checked. Each has a twin of
the same name in the Verify page's rules.js, and a row in docs/reference/formats.md.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Any

from holdout.protocol.actions import (
    BASELINES,
    EVERYONE,
    FREEZES,
    OVERSEERS,
    ROLE_CHANGES,
    SCORINGS,
    Action,
    Outcome,
    Role,
)
from holdout.protocol.evidence.bodies import Body, leaf_time, result_in
from holdout.protocol.evidence.entries import bundle_in, is_private_half
from holdout.protocol.evidence.people import People
from holdout.protocol.faults import Check, Fault
from holdout.protocol.jobs import FREE_FAILURES
from holdout.protocol.leaves import Leaf
from holdout.protocol.specs import short


@dataclass
class QueuedJob:
    id: str
    day: str
    is_planned: bool  # Then its look stays reserved if it fails.
    ran: Body  # what its score must say: the bundle, and the runner with the latest lease


@dataclass
class Ledger:
    """What the rules remember of one entrant."""

    specs: dict[str | None, int | None] = field(default_factory=dict)  # with its look, once scored
    looks: list[str | None] = field(default_factory=list)  # each one's result; None while sealed
    looks_by_day: Counter[str] = field(default_factory=Counter)
    extra_looks: int = 0
    plans: dict[str, list[str]] = field(default_factory=dict)
    reserved: set[str | None] = field(default_factory=set)
    is_disqualified: bool = False
    # The digest, and whether it fits, of each spec that names one. None while its freeze is sealed.
    bundles: dict[str | None, tuple[str, bool] | None] = field(default_factory=dict)
    jobs: dict[str | None, QueuedJob] = field(default_factory=dict)  # under way, by their specs
    failed_jobs: int = 0  # on the test rows


@dataclass(frozen=True)
class Terms:
    """What a candidate is judged by: the indexes of two entries, and the promoted spec."""

    rule: int | None = None
    promotion: int | None = None
    baseline: str | None = None

    @classmethod
    def of(cls, verdict: Body) -> "Terms":
        return cls(verdict["rule"], verdict["promotion"], verdict["baseline"])


@dataclass
class Gate:
    """What the rules remember of the gate. A set that has one has only one entrant."""

    terms: Terms = Terms()
    submitters_promote: bool = False
    queued: dict[str | None, Terms] = field(default_factory=dict)  # by spec
    looks: dict[int | None, Terms] = field(default_factory=dict)
    unchanged: dict[str | None, Terms] = field(default_factory=dict)  # by spec
    tried: Counter[int | None] = field(default_factory=Counter)  # by the baseline's look
    verdicts: dict[str | None, Body] = field(default_factory=dict)  # by spec


@dataclass
class SetState:
    """What the rules remember of the entries so far."""

    is_whole: bool  # An extract lacks the grants, so roles are checked only over a whole log.
    seal: Body = field(default_factory=dict)
    counts: Counter[str] = field(default_factory=Counter)  # of earlier changes, and of refusals
    people: People = field(default_factory=People)
    entrants: dict[str | None, str | None] = field(default_factory=dict)  # whom a user is bound to
    ledgers: defaultdict[str | None, Ledger] = field(default_factory=lambda: defaultdict(Ledger))
    extra_looks: int = 0
    opens_at: str | None = None  # spelled as a leaf's time is, so that the two compare as texts
    closes_at: str | None = None
    gate: Gate = field(default_factory=Gate)
    last_scoring: Leaf | None = None
    pipeline: str | None = None  # of the entry in hand
    # Scores from jobs, by whether they fitted. None counts inherited ones that were sent as files.
    run: Counter[bool | None] = field(default_factory=Counter)
    restores: list[tuple[Leaf, int]] = field(default_factory=list)  # with the epoch each began


Rule = Callable[[SetState, Leaf, Any], None]  # The body is None while it is sealed.

RULES: dict[tuple[str, str], list[Rule]] = {}  # by action and outcome


def rule(
    *actions: Action, outcomes: Iterable[Outcome] = (Outcome.OK, Outcome.KNOWN)
) -> Callable[[Rule], Rule]:
    def register(function: Rule) -> Rule:
        for action in actions:
            for outcome in outcomes:
                RULES.setdefault((action.value, outcome.value), []).append(function)
        return function

    return register


_UNREFUSED = (Outcome.OK, Outcome.KNOWN, Outcome.REPLAYED)
_ENTERING = (Action.FREEZE, Action.SUBMIT, Action.QUEUE_JOB, Action.PLAN, Action.PICK)


@rule(Action.SEAL)
def sealed_once(state: SetState, leaf: Leaf, body: Body) -> None:
    if leaf.number > 0:
        raise Fault(Check.STATE, "the set had been sealed before.")
    state.seal = body
    state.people.grant(str(leaf.actor), Role.CUSTODIAN)


@rule(*ROLE_CHANGES)
def roles(state: SetState, leaf: Leaf, body: Body) -> None:
    match leaf.action:
        case Action.GRANT:
            state.people.grant(body["who"], Role(body["role"]), body["members"])
        case Action.ADD_RUNNER:
            state.people.grant(body["who"], Role.RUNNER)
        case Action.REVOKE:
            state.people.revoke(body["who"])
        case Action.TRANSFER:
            state.people.transfer(body["to"])
        case Action.JOIN_TEAM:
            state.people.join(body["team"], body["user"])
        case Action.LEAVE_TEAM:
            state.people.leave(body["team"], body["user"])


@rule(*_ENTERING, Action.ABANDON_PLAN, outcomes=_UNREFUSED)
def own_entrant(state: SetState, leaf: Leaf, _: Body | None) -> None:
    """A budget is an entrant's, so acting for another would be a way round it."""
    if not state.is_whole:
        return
    user, entrant = str(leaf.actor), leaf.entrant
    if not state.seal["competition"]:
        fits = entrant == EVERYONE
    elif state.people.roles_ever[user] & OVERSEERS:
        fits = entrant == BASELINES
    elif _is_successor(state):  # It takes over, without an entry, whom each user counted for.
        fits = entrant is not None
    else:
        fits = entrant == user or entrant in state.people.teams_ever[user]
    if not fits or state.entrants.get(user, entrant) != entrant:
        raise Fault(Check.ROLE, f"{user} did not count for the entrant {entrant}.")
    is_new_score = leaf.action == Action.SUBMIT and leaf.outcome != Outcome.REPLAYED
    if is_new_score or leaf.action == Action.FREEZE:
        state.entrants[user] = entrant


@rule(*_ENTERING, Action.TOP_UP, Action.RESCHEDULE)
def unclosed(state: SetState, _leaf: Leaf, _: Body | None) -> None:
    if Action.CLOSE in state.counts or Action.AMEND in state.counts:
        raise Fault(Check.STATE, "the set had been closed.")


@rule(Action.SEAL, Action.RESCHEDULE)
def dates(state: SetState, _: Leaf, body: Body) -> None:
    state.opens_at = body["opens_at"] and leaf_time(body["opens_at"])
    state.closes_at = body["closes_at"] and leaf_time(body["closes_at"])


@rule(*_ENTERING)
def in_time(state: SetState, leaf: Leaf, _: Body | None) -> None:
    if state.closes_at and leaf.time >= state.closes_at:
        raise Fault(Check.STATE, f"the deadline, {state.closes_at}, had passed.")
    is_early = state.opens_at and leaf.time < state.opens_at
    if is_early and not (state.is_whole and state.people.roles(leaf.actor) & OVERSEERS):
        raise Fault(Check.STATE, f"the set was not open before {state.opens_at}.")


@rule(*_ENTERING, Action.DISQUALIFY)
def qualified(state: SetState, leaf: Leaf, body: Body) -> None:
    ledger = state.ledgers[leaf.entrant]
    if leaf.action == Action.DISQUALIFY:
        ledger.is_disqualified = not body["undo"]
    elif ledger.is_disqualified:
        raise Fault(Check.STATE, f"{leaf.entrant} had been disqualified.")


@rule(Action.INHERIT, Action.RESCORE)
def inherited_first(state: SetState, _leaf: Leaf, _: Body | None) -> None:
    if not _is_successor(state) or state.counts[Action.FREEZE] or state.counts[Action.SUBMIT]:
        raise Fault(Check.STATE, "only the start of a successor's log inherits.")


@rule(*FREEZES)
def frozen_once(state: SetState, leaf: Leaf, _: Body | None) -> None:
    specs = state.ledgers[leaf.entrant].specs
    if leaf.spec is None:
        raise Fault(Check.FORM, "the entry names no spec.")
    if leaf.spec in specs:
        raise Fault(Check.ONCE, f"{_named(leaf.spec)} had been frozen before.")
    specs[leaf.spec] = None


@rule(*FREEZES)
def bundles(state: SetState, leaf: Leaf, _: Body | None) -> None:
    known = state.ledgers[leaf.entrant].bundles
    if state.pipeline is None:
        known[leaf.spec] = None
    elif bundle := bundle_in(state.pipeline):
        known[leaf.spec] = bundle.digest, bundle.fit is not None


@rule(Action.QUEUE_JOB, Action.SUBMIT)
def one_job(state: SetState, leaf: Leaf, _: Body | None) -> None:
    if leaf.spec in state.ledgers[leaf.entrant].jobs:
        raise Fault(Check.ONCE, f"a job of {_named(leaf.spec)} was under way.")


@rule(Action.QUEUE_JOB)
def queued(state: SetState, leaf: Leaf, body: Body) -> None:
    ledger = state.ledgers[leaf.entrant]
    _require_frozen(ledger, leaf.spec)
    _require_bundle(ledger, leaf.spec, body)
    if first := ledger.specs[leaf.spec]:
        raise Fault(Check.ONCE, f"{_named(leaf.spec)} had been scored at look {first}.")
    ran = {"bundle": body["bundle"], "fitted": body["fitted"]}
    is_planned = leaf.spec in ledger.reserved
    ledger.jobs[leaf.spec] = QueuedJob(body["job"], leaf.time[:10], is_planned, ran)
    ledger.reserved.add(leaf.spec)


@rule(Action.LEASE_JOB)
def leased(state: SetState, leaf: Leaf, body: Body) -> None:
    job = _job_under_way(state, leaf, body["job"])
    job.ran |= {"runner": leaf.actor, "environment": body["environment"]}


@rule(Action.SCORE_JOB)
def run_as_leased(state: SetState, leaf: Leaf, body: Body | None) -> None:
    ledger, job = state.ledgers[leaf.entrant], _job_under_way(state, leaf)
    if "runner" not in job.ran or job.ran["runner"] != leaf.actor:
        raise Fault(Check.ROLE, f"{leaf.actor} did not hold the job's latest lease.")
    if body and any(body["ran"][key] != value for key, value in job.ran.items()):
        raise Fault(Check.FROZEN, "what was run is not what was queued and leased.")
    del ledger.jobs[leaf.spec]
    ledger.looks_by_day[job.day] -= leaf.outcome == Outcome.KNOWN
    state.run[job.ran["fitted"]] += 1


@rule(Action.RESCORE)
def run_before(state: SetState, leaf: Leaf, body: Body | None) -> None:
    if body and body.get("ran"):
        _require_bundle(state.ledgers[leaf.entrant], leaf.spec, body["ran"])
        state.run[body["ran"]["fitted"]] += 1
    elif body:
        state.run[None] += 1


@rule(Action.FAIL_JOB, Action.CANCEL_JOB)
def unscored(state: SetState, leaf: Leaf, body: Body) -> None:
    ledger, job = state.ledgers[leaf.entrant], _job_under_way(state, leaf, body["job"])
    del ledger.jobs[leaf.spec]
    if not job.is_planned:
        ledger.reserved.discard(leaf.spec)
    ledger.failed_jobs += body["on_test_rows"]
    if not (body["on_test_rows"] and ledger.failed_jobs > FREE_FAILURES):
        ledger.looks_by_day[job.day] -= 1


@rule(Action.AMEND, Action.REVEAL, Action.RETIRE)
def jobs_ended(state: SetState, _leaf: Leaf, _: Body) -> None:
    if any(ledger.jobs for ledger in state.ledgers.values()):
        raise Fault(Check.STATE, "a job was still under way.")


@rule(*SCORINGS)
def scored_once(state: SetState, leaf: Leaf, _: Body | None) -> None:
    ledger = state.ledgers[leaf.entrant]
    _require_frozen(ledger, leaf.spec)
    if first := ledger.specs[leaf.spec]:
        raise Fault(Check.ONCE, f"{_named(leaf.spec)} had been scored at look {first}.")
    ledger.specs[leaf.spec], state.last_scoring = leaf.look, leaf
    ledger.reserved.discard(leaf.spec)


@rule(*SCORINGS)
def looks_in_order(state: SetState, leaf: Leaf, body: Body | None) -> None:
    looks, result = state.ledgers[leaf.entrant].looks, None if body is None else result_in(body)
    if leaf.outcome == Outcome.OK:
        if leaf.look != len(looks) + 1:
            raise Fault(Check.LOOK, f"look {leaf.look} follows look {len(looks)}.")
        looks.append(result)
    elif leaf.look is None or leaf.look > len(looks):
        raise Fault(Check.LOOK, f"it reuses look {leaf.look}, which nobody had spent.")
    elif result != looks[leaf.look - 1]:
        raise Fault(Check.LOOK, f"it cost no look, but its result is not look {leaf.look}'s.")


@rule(Action.SUBMIT, outcomes=[Outcome.REPLAYED])
def true_repeat(state: SetState, leaf: Leaf, _: Body | None) -> None:
    if leaf.look is None or state.ledgers[leaf.entrant].specs.get(leaf.spec) != leaf.look:
        raise Fault(Check.ONCE, f"it repeats a score that {_named(leaf.spec)} never got.")


@rule(Action.SCORE_PRIVATE)
def private_half(state: SetState, leaf: Leaf, _: Body | None) -> None:
    if state.last_scoring is None or not is_private_half(leaf, state.last_scoring):
        raise Fault(Check.ONCE, "private scores must directly follow their submission.")


@rule(Action.MARK_LEAK)
def leak_of_a_score(state: SetState, leaf: Leaf, _: Body) -> None:
    if not state.ledgers[leaf.entrant].specs.get(leaf.spec):
        raise Fault(Check.STATE, f"{_named(leaf.spec)} had no score to mark.")


@rule(Action.PLAN, Action.ABANDON_PLAN)
def reservations(state: SetState, leaf: Leaf, body: Body) -> None:
    ledger = state.ledgers[leaf.entrant]
    if leaf.action == Action.ABANDON_PLAN:
        ledger.reserved.difference_update(ledger.plans.get(body["plan"], ()))
        return
    for spec in body["specs"]:
        _require_frozen(ledger, spec)
    ledger.plans[body["plan"]] = body["specs"]
    ledger.reserved.update(spec for spec in body["specs"] if not ledger.specs[spec])


@rule(Action.TOP_UP)
def top_ups(state: SetState, leaf: Leaf, body: Body) -> None:
    receiver = state if leaf.entrant is None else state.ledgers[leaf.entrant]
    receiver.extra_looks += body["looks"]


@rule(*SCORINGS, Action.QUEUE_JOB, Action.PLAN)
def budget(state: SetState, leaf: Leaf, _: Body | None) -> None:
    ledger = state.ledgers[leaf.entrant]
    taken = len(ledger.looks) + len(ledger.reserved)
    # A plan's failures can overdraw. That stops neither a job under way nor a free score.
    if leaf.outcome == Outcome.OK and leaf.action != Action.SCORE_JOB:
        taken += max(0, ledger.failed_jobs - FREE_FAILURES)
    total = state.seal["looks"] + state.extra_looks + ledger.extra_looks
    if taken > total:
        raise Fault(Check.BUDGET, f"{taken} looks are spent or reserved, of {total}.")


@rule(Action.SUBMIT, Action.QUEUE_JOB, outcomes=[Outcome.OK])
def daily_budget(state: SetState, leaf: Leaf, _: Body | None) -> None:
    if (most := state.seal["looks_per_day"]) is None:
        return
    spent, day = state.ledgers[leaf.entrant].looks_by_day, leaf.time[:10]
    spent[day] += 1
    if spent[day] > most:
        raise Fault(Check.BUDGET, f"more than the daily {most} looks were spent on {day}.")


@rule(Action.PICK)
def finals(state: SetState, leaf: Leaf, body: Body) -> None:
    looks, most = state.ledgers[leaf.entrant].specs, state.seal["finals"] or 0
    if len(body["specs"]) > most or not all(looks.get(spec) for spec in body["specs"]):
        raise Fault(Check.BUDGET, f"finals are at most {most} scored specs.")


@rule(Action.SET_GATE, Action.PROMOTE, Action.GATE)
def shared_gate(state: SetState, _leaf: Leaf, _: Body) -> None:
    if state.seal["competition"]:
        raise Fault(Check.STATE, "a competition has no gate.")


@rule(Action.SET_GATE)
def gate_rule(state: SetState, leaf: Leaf, body: Body) -> None:
    state.gate.terms = replace(state.gate.terms, rule=leaf.number)
    state.gate.submitters_promote = body["submitters_promote"]


@rule(Action.PROMOTE)
def promoted(state: SetState, leaf: Leaf, _: Body) -> None:
    gate, looks = state.gate, state.ledgers[leaf.entrant].specs
    if not looks.get(leaf.spec):
        raise Fault(Check.STATE, f"{_named(leaf.spec)} had no score.")
    verdict = gate.verdicts.get(leaf.spec)
    needed = ("pass", gate.terms.rule, looks.get(gate.terms.baseline))
    passed = verdict and needed == (
        verdict["verdict"],
        verdict["rule"],
        looks.get(verdict["baseline"]),
    )
    is_custodian = not state.is_whole or Role.CUSTODIAN in state.people.roles(leaf.actor)
    if not (is_custodian or (gate.submitters_promote and passed)):
        raise Fault(Check.ROLE, f"only a custodian could promote {_named(leaf.spec)}.")
    gate.terms = replace(gate.terms, promotion=leaf.number, baseline=leaf.spec)


@rule(Action.QUEUE_JOB, Action.SUBMIT, Action.SCORE_JOB, outcomes=[Outcome.OK])
def terms_of_a_look(state: SetState, leaf: Leaf, _: Body | None) -> None:
    gate = state.gate
    if leaf.action == Action.QUEUE_JOB:
        gate.queued[leaf.spec] = gate.terms
        return
    terms = gate.queued[leaf.spec] if leaf.action == Action.SCORE_JOB else gate.terms
    gate.looks[leaf.look] = terms
    gate.tried[state.ledgers[leaf.entrant].specs.get(terms.baseline)] += 1


@rule(Action.SUBMIT, Action.SCORE_JOB, outcomes=[Outcome.KNOWN])
def unchanged(state: SetState, leaf: Leaf, _: Body | None) -> None:
    gate = state.gate
    if leaf.look == state.ledgers[leaf.entrant].specs.get(gate.terms.baseline):
        gate.unchanged[leaf.spec] = gate.terms


@rule(Action.GATE)
def judged_as_it_stood(state: SetState, leaf: Leaf, body: Body) -> None:
    gate, looks = state.gate, state.ledgers[leaf.entrant].specs
    if leaf.spec in gate.verdicts:
        raise Fault(Check.ONCE, f"{_named(leaf.spec)} had its verdict already.")
    terms = gate.unchanged.get(leaf.spec) or gate.looks.get(looks.get(leaf.spec))
    if not looks.get(leaf.spec) or terms != Terms.of(body):
        raise Fault(Check.STATE, "its rule and baseline are not those that stood before the look.")
    tried = gate.tried[looks.get(body["baseline"])]
    if body["candidates"] < tried or (body["candidates"] > tried and not _is_successor(state)):
        raise Fault(Check.LOOK, f"the candidates against its baseline were {tried}.")
    gate.verdicts[leaf.spec] = body


@rule(Action.GATE, outcomes=[Outcome.REPLAYED])
def same_verdict(state: SetState, leaf: Leaf, _: Body | None) -> None:
    if leaf.spec not in state.gate.verdicts:
        raise Fault(Check.ONCE, f"it repeats a verdict that {_named(leaf.spec)} never got.")


@rule(Action.REVEAL, Action.RETIRE)
def closed_first(state: SetState, leaf: Leaf, _: Body) -> None:
    if not state.counts[Action.CLOSE]:
        raise Fault(Check.STATE, f"a {leaf.action} comes only after the set is closed.")


@rule(Action.FETCH_LABELS, outcomes=_UNREFUSED)
def labels_free(state: SetState, leaf: Leaf, _: Body | None) -> None:
    if state.is_whole and Role.CUSTODIAN not in state.people.roles_ever.get(leaf.actor, ()):
        raise Fault(Check.ROLE, f"{leaf.actor} had never been a custodian.")
    if not state.counts[Action.RETIRE]:
        raise Fault(Check.STATE, "the labels left before the set was retired.")


@rule(Action.EXPORT)
def parts_free(state: SetState, leaf: Leaf, body: Body) -> None:
    if body["parts"]:
        labels_free(state, leaf, body)


@rule(*SCORINGS, Action.QUEUE_JOB)
def only_jobs(state: SetState, leaf: Leaf, body: Body | None) -> None:
    if not state.seal.get("hidden_inputs"):
        return
    is_inherited_file = leaf.action == Action.RESCORE and body is not None and not body.get("ran")
    if leaf.action == Action.SUBMIT or is_inherited_file:
        raise Fault(Check.STATE, "the inputs are hidden, and this score is of no job.")
    if leaf.action == Action.SCORE_JOB and leaf.outcome == Outcome.KNOWN:
        raise Fault(Check.LOOK, "the inputs are hidden, and this job cost no look.")
    held = state.people.roles_ever.get(leaf.actor, set())
    if leaf.action == Action.QUEUE_JOB and Role.RUNNER in held and Role.CUSTODIAN not in held:
        raise Fault(Check.ROLE, f"{leaf.actor} had been a runner of the hidden inputs.")


@rule(Action.FETCH_INPUTS, Action.FETCH_JOB_INPUTS, outcomes=_UNREFUSED)
def inputs_hidden(state: SetState, leaf: Leaf, _: Body | None) -> None:
    if not state.seal.get("hidden_inputs"):
        return
    role = Role.RUNNER if leaf.action == Action.FETCH_JOB_INPUTS else Role.CUSTODIAN
    if state.is_whole and role not in state.people.roles_ever.get(leaf.actor, ()):
        raise Fault(Check.ROLE, f"{leaf.actor} got the hidden inputs, and was never a {role}.")
    if role is Role.CUSTODIAN and not state.counts[Action.RETIRE]:
        raise Fault(Check.STATE, "the hidden inputs left before the set was retired.")


@rule(Action.ERASE)
def erased_on_record(state: SetState, _: Leaf, body: Body) -> None:
    if Action.ERASE in state.counts:
        raise Fault(Check.STATE, "the set had been erased.")
    if body["broken"] is not None:
        raise Fault(Check.STATE, f"entry {body['broken']} failed a check before the erasure.")
    if body["looks"] != (looks := sum(len(ledger.looks) for ledger in state.ledgers.values())):
        raise Fault(Check.LOOK, f"the looks that had been spent were {looks}.")


@rule(Action.RESTORE)
def later_epoch(state: SetState, leaf: Leaf, body: Body) -> None:
    if body["epoch"] <= (state.restores[-1][1] if state.restores else 1):
        raise Fault(Check.STATE, "a restore begins a later epoch.")
    state.restores.append((leaf, body["epoch"]))


def _is_successor(state: SetState) -> bool:
    return state.seal.get("amends") is not None


def _require_frozen(ledger: Ledger, spec: str | None) -> None:
    if spec not in ledger.specs:
        raise Fault(Check.FROZEN, f"{_named(spec)} had not been frozen.")


def _require_bundle(ledger: Ledger, spec: str | None, ran: Body) -> None:
    if ledger.bundles.get(spec, ()) not in (None, (ran["bundle"], ran["fitted"])):
        raise Fault(Check.FROZEN, f"{_named(spec)} was not frozen with that bundle.")


def _job_under_way(state: SetState, leaf: Leaf, job_id: str | None = None) -> QueuedJob:
    job = state.ledgers[leaf.entrant].jobs.get(leaf.spec)
    if job is None or job_id not in (None, job.id):
        raise Fault(Check.STATE, f"no such job of {_named(leaf.spec)} was under way.")
    return job


def _named(spec: str | None) -> str:
    return f"spec {short(spec)}" if spec else "its spec"
