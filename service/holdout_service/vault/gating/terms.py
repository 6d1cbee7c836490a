"""Setting what later candidates are judged by: the rule, and the spec in production."""

from typing import Annotated

from pydantic import Field

from holdout.protocol.actions import Action, Outcome, Role
from holdout.protocol.codes import Code
from holdout.protocol.options import Option, run
from holdout.protocol.wording import listing
from holdout_service.accounts.callers import Caller
from holdout_service.messages import Refusal
from holdout_service.metrics import Better, Metric
from holdout_service.models import Request, ShortText, Text
from holdout_service.stale import require_seen
from holdout_service.store.schema import Spec, Submission, TestSet
from holdout_service.tasks import TASKS
from holdout_service.vault.core.access import Access, write
from holdout_service.vault.core.gates import (
    GateRule,
    Logged,
    log_promotion,
    looks_of,
    present,
    verdict_on,
)
from holdout_service.vault.core.leaks import loses_rank
from holdout_service.vault.core.preconditions import require_preconditions
from holdout_service.vault.core.scoring import pinned_metrics
from holdout_service.vault.core.specs import find_spec
from holdout_service.vault.gating.history import Gates, gates_of

Margin = Annotated[float, Field(ge=0)]


class RuleRequest(Request):
    margin: Margin | None = Field(
        default=None,
        description="How much worse than production a candidate may be, in the metric's units.",
    )
    metric: ShortText | None = Field(
        default=None, description="Of the margins. Default: the first."
    )
    each_slice: bool = Field(default=False, description="Fail one that is worse on any slice.")
    slice_margin: Margin = Field(default=0, description="How much worse a slice may be.")
    at_least: dict[ShortText, float] = Field(default={}, max_length=100, description="By metric.")
    at_most: dict[ShortText, float] = Field(default={}, max_length=100, description="For losses.")
    submitters_promote: bool = Field(
        default=False, description="Let submitters promote a spec that passes against production."
    )


class PromoteRequest(Request):
    spec: ShortText
    reason: Text | None = None


def set_gate(caller: Caller, name: str, request: RuleRequest, seen: str | None = None) -> Gates:
    """Replace the rule. `seen` is the version of the one that a form showed."""
    with write(caller, name, Action.SET_GATE) as access:
        require_preconditions(access, Action.SET_GATE)
        rule, before = _rule_for(access.test_set, request), present(access, Action.SET_GATE)
        require_seen(seen, _version(before), "The rule has been changed since.")
        if before and GateRule(**before.body) == rule:
            access.log(outcome=Outcome.REPLAYED)
        else:
            access.log(rule.model_dump())
        return gates_of(access)


def promote(caller: Caller, name: str, request: PromoteRequest, seen: str | None = None) -> Gates:
    with write(caller, name, Action.PROMOTE) as access:
        require_preconditions(access, Action.PROMOTE)
        spec, before = find_spec(access, request.spec), present(access, Action.PROMOTE)
        caller.spec = spec.hash
        require_seen(seen, _version(before), "Another spec has been promoted since.")
        if before and before.spec == spec.hash:
            access.log(outcome=Outcome.REPLAYED)
        else:
            submission = scored(access, spec)
            if Role.CUSTODIAN not in access.roles:
                _require_pass(access, spec, before)
                require_no_leak(submission)
            log_promotion(access, spec, request.reason)
        return gates_of(access)


def scored(access: Access, spec: Spec) -> Submission:
    """Return a spec's submission, unless a plan holds it: a verdict would let that stop early."""
    submission = access.session.get(Submission, spec.id)
    if submission is None:
        message = (
            f"Spec {spec.display_name} has no score on {access.test_set.name}. Score it first."
        )
        raise Refusal(Code.CONFLICT, message, cause="no_score")
    if submission.look.is_held:
        raise Refusal(
            Code.CONFLICT,
            f"The score of {spec.display_name} is held until its plan is complete.",
            options=[run("plans", access.test_set.name)],
            cause="plan",
        )
    return submission


def require_no_leak(submission: Submission) -> None:
    if loses_rank(submission.leak):
        raise Refusal(
            Code.LEAK_FOUND,
            f"A leak inflates the score of {submission.spec.display_name}, so it can pass no gate. "
            "Train without the test rows, and score that as a new spec.",
        )


def _version(entry: Logged | None) -> list[str | None]:
    return [str(entry.entry) if entry else None]


def _require_pass(access: Access, spec: Spec, promotion: Logged | None) -> None:
    """A submitter who could promote anything could choose a weak baseline."""
    rule, verdict = present(access, Action.SET_GATE), verdict_on(access, spec)
    assert rule
    # A baseline is its look, so a pass outlasts a change to a comment in production.
    looks, judged = looks_of(access.session, access.test_set)[0], verdict.body if verdict else {}
    baselines = {
        looks.get(str(of)) for of in (judged.get("baseline"), promotion and promotion.spec)
    }
    if (judged.get("verdict"), judged.get("rule"), len(baselines)) != ("pass", rule.entry, 1):
        raise Refusal(
            Code.NOT_ALLOWED,
            f"Spec {spec.display_name} has not passed the present rule against what is in "
            "production now, so only a custodian can promote it.",
            cause="not_passed",
        )


def _rule_for(test_set: TestSet, request: RuleRequest) -> GateRule:
    if request.margin is None and not (request.at_least or request.at_most):
        raise _invalid(
            "A gate needs a margin, or a score to reach.",
            Option("margin", None, "for how much worse than production a candidate may be"),
        )
    if request.slice_margin and not request.each_slice:
        raise _invalid("A margin for slices needs them to be tested.", Option("each_slice", True))
    if request.each_slice and not test_set.layout.get("slices"):
        raise _invalid(f"{test_set.name} has no slices. Amend it with a column to slice by.")
    metric = _metric(test_set, request.metric or test_set.metrics[0]["name"])
    floor, ceiling = metric.bounds
    if (widest := max(request.margin or 0, request.slice_margin)) >= ceiling - floor:
        raise _invalid(
            f"{metric.name} runs from {floor:g} to {ceiling:g}, so no model is worse by more than "
            f"{widest:g}. Give the margin on that scale."
        )
    limits = {
        "at_least": _limits(test_set, request.at_least, Better.HIGHER),
        "at_most": _limits(test_set, request.at_most, Better.LOWER),
    }
    return GateRule(**dict(request) | limits | {"metric": metric.name})


def _limits(test_set: TestSet, given: dict[str, float], better: Better) -> dict[str, float]:
    limits: dict[str, float] = {}
    for name, limit in given.items():
        metric = _metric(test_set, name)
        if metric.better is not better:
            other = Option("at_most") if better is Better.HIGHER else Option("at_least")
            raise _invalid(f"For {metric.name}, {metric.better} is better.", other)
        floor, ceiling = metric.bounds
        if not floor < limit < ceiling:
            raise _invalid(f"Give a limit for {metric.name} between {floor:g} and {ceiling:g}.")
        if limits.setdefault(metric.name, limit) != limit:
            raise _invalid(f"{metric.name} has two limits. Give one.")
    return limits


def _metric(test_set: TestSet, name: str) -> Metric:
    pinned = {metric.name: metric for metric in pinned_metrics(test_set)}
    for meant in TASKS[test_set.layout["task"]].metrics_named(name):
        if meant.name in pinned:
            return pinned[meant.name]
    raise _invalid(f"{test_set.name} has no metric {name}. It has {listing(list(pinned))}.")


def _invalid(message: str, *options: Option) -> Refusal:
    return Refusal(Code.INVALID_REQUEST, message, options=options)
