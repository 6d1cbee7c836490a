"""Listing plans, and a complete plan's means, spreads and paired differences."""

import statistics
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

from pydantic import BaseModel, Field

from holdout._views.leaks import leak_tag
from holdout.protocol import options
from holdout.protocol.actions import Action
from holdout.protocol.wording import counted, listing
from holdout_service import metrics
from holdout_service.accounts.callers import Caller
from holdout_service.datasets import Answers
from holdout_service.messages import Note
from holdout_service.metrics import Metric, Predicted, Score
from holdout_service.metrics.seeds import OverSeeds
from holdout_service.models import Page, Paging, page_of
from holdout_service.store.schema import Look, Plan
from holdout_service.vault.core.access import Access, peek, read
from holdout_service.vault.core.contents import Contents, stored_predictions
from holdout_service.vault.core.plans import (
    PlanInfo,
    Run,
    find_plan,
    own_looks,
    plan_info,
    submissions_of,
    visible_plans,
)
from holdout_service.vault.core.release import (
    release,
)
from holdout_service.vault.core.scoring import pinned_metrics, rows_of
from holdout_service.vault.core.state import is_over


def list_plans(caller: Caller, name: str, paging: Paging) -> Page[PlanInfo]:
    with read(caller, name, Action.LIST_PLANS) as access:
        plans = access.session.scalars(visible_plans(access).order_by(Plan.id)).all()
        page = page_of(plans, paging, lambda plan: plan)
        scored = submissions_of(access, page.items)
        infos = [plan_info(access, plan, scored[plan.id]) for plan in page.items]
        return Page(items=infos, next_cursor=page.next_cursor)


class Mean(BaseModel):
    value: float
    low: float
    high: float
    sd: float | None = Field(description="Between seeds. Null with a single one.")


Means = dict[str, dict[str, Mean]]  # by arm, then by metric


class PlanReport(PlanInfo):
    means: Means | None = Field(
        default=None, description="By arm and metric. Null until every score is released."
    )
    differences: Means | None = Field(
        default=None, description="Each later arm minus the first, paired by seed and by row."
    )
    notes: list[Note] = Field(default_factory=list)


def show_plan(caller: Caller, name: str, reference: str, entrant: str | None) -> PlanReport:
    with peek(caller, name, Action.SHOW_PLAN) as access:
        plan = find_plan(access, reference, entrant)
        scored, own = submissions_of(access, [plan])[plan.id], own_looks(access, plan.id)
        looks = {spec: submission.look for spec, submission in scored.items()}
        report = PlanReport(**dict(plan_info(access, plan, scored)))
        if leaked := [run for run in report.runs if run.leak]:
            report.notes.append(_leak_note(leaked))
        if known := sum(look.id not in own for look in looks.values()):
            report.notes.append(_known_note(known, len(report.runs)))
        if report.state == "open" and is_over(access.test_set):
            message = f"{name} closed before the last run, so this plan releases no score."
            report.notes.append(Note("plan_unfinished", message))
        answers = None
        if plan.completed_at:
            if why_not := _why_no_means(access, looks.values(), own):
                report.notes.append(why_not)
            else:
                answers = Contents.of(access).answers()

    if answers:  # The slow part holds no connection.
        report.means, report.differences = _summarise(access, answers, report.runs, looks)
    caller.log({"plan": plan.hash})
    return report


def _leak_note(leaked: list[Run]) -> Note:
    arms = listing(dict.fromkeys(run.arm for run in leaked))
    most = max((run.leak for run in leaked if run.leak), key=lambda leak: leak.rows or 0)
    return Note(
        "leak",
        f"Test rows leaked into {counted(len(leaked), 'run')} of {arms} (the largest: "
        f"{leak_tag(most.model_dump())}). The means and differences with those runs are too good.",
    )


def _known_note(known: int, runs: int) -> Note:
    return Note(
        "known_predictions",
        f"{known:,} of {runs:,} runs had predictions that were scored outside this plan, so "
        "their scores may have been seen before it was complete.",
    )


def _why_no_means(access: Access, looks: Collection[Look], own: set[int]) -> Note | None:
    # Known predictions are free, so their report would be a comparison outside any budget.
    if len({look.id for look in looks} - own) > len(own):
        return Note(
            "no_report",
            "Most of its predictions were scored outside it, so this plan gives no means or "
            "differences. Compare its specs in pairs.",
            (options.run("compare", access.test_set.name),),
        )
    released = [release(access, look) for look in looks]
    if waiting := next((score for score in released if score.withheld), None):
        why = waiting.notes[0].message
        return Note("withheld", f"The means wait for a run's score. {why}")
    if any(score.has_failed for score in released):
        return Note(
            "metric_failed",
            "The metric could not be computed for a run, so this plan gives no means or "
            "differences. Tell the vault's operator.",
        )
    return None


def _summarise(
    access: Access, answers: Answers, runs: list[Run], looks: Mapping[str, Look]
) -> tuple[Means, Means]:
    """Return each arm's means, and each later arm's differences from the first."""
    test_set = access.test_set
    chosen, digits = pinned_metrics(test_set), test_set.digits
    rows = rows_of(answers, private=test_set.revealed_at is not None)
    truth = answers.truth if rows is None else answers.truth.take(rows)
    arms = defaultdict(list)
    for run in runs:
        arms[run.arm].append(run)

    def predictions(arm: str) -> Iterator[Predicted]:
        for run in arms[arm]:
            predicted = stored_predictions(access.caller, test_set, looks[run.spec])
            yield predicted if rows is None else predicted.take(rows)

    first, *later = arms
    first_arm = OverSeeds(chosen, truth, predictions(first))
    means: Means = {arm: {} for arm in arms}
    differences: Means = {arm: {} for arm in later}
    for arm in arms:
        this_arm = first_arm if arm == first else OverSeeds(chosen, truth, predictions(arm))
        for metric in filter(this_arm.has, chosen):
            if (scores := _deciding_scores(arms[arm], metric)) is None:
                continue
            mean = _mean(this_arm, scores, metric, digits)
            means[arm][metric.name] = _with_spread(mean, [score.value for score in scores])
            if (
                arm != first
                and first_arm.has(metric)
                and (first_scores := _deciding_scores(arms[first], metric))
            ):
                gaps = [a.value - b.value for a, b in zip(scores, first_scores, strict=True)]
                base = _mean(first_arm, first_scores, metric, digits)
                exact = this_arm.minus(first_arm, metric, gaps)
                gap = metrics.rounded_difference(exact, mean, base, metric, digits)
                differences[arm][metric.name] = _with_spread(gap, gaps)
    return means, differences


def _deciding_scores(runs: list[Run], metric: Metric) -> list[Score] | None:
    """Return each run's deciding score, or None if the metric has no value for one of them."""
    parts = [run.scores if run.private_scores is None else run.private_scores for run in runs]
    scores = [part[metric.name] for part in parts if part and metric.name in part]
    return scores if len(scores) == len(runs) else None


def _mean(arm: OverSeeds, scores: list[Score], metric: Metric, digits: int | None) -> Score:
    """Return an arm's mean with its runs' coarsest step: their roundings may all go one way."""
    mean = metrics.rounded(arm.mean(metric, scores, digits), metric, digits)
    return replace(mean, step=max(score.step or 0 for score in scores) or None)


def _with_spread(mean: Score, values: Sequence[float]) -> Mean:
    # Rounded twice, so that floats' own noise among equal scores gives 0.
    sd = float(f"{round(statistics.stdev(values), 12):.3g}") if len(values) > 1 else None
    return Mean(value=mean.value, low=mean.low, high=mean.high, sd=sd)
