"""A complete plan's means, spreads and paired differences. They rest on released scores."""

import statistics
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict

from pydantic import BaseModel, Field

from holdout.protocol.actions import Action
from holdout_service import metrics
from holdout_service.accounts.callers import Caller
from holdout_service.messages import Note
from holdout_service.metrics import Predicted, Score
from holdout_service.metrics.seeds import OverSeeds
from holdout_service.vault.access import peek
from holdout_service.vault.contents import Contents, kept_predictions
from holdout_service.vault.plans.progress import own_looks
from holdout_service.vault.plans.show import PlanInfo, Run, find_plan, plan_info, submissions_of
from holdout_service.vault.scores.scoring import pinned_metrics, rows_of


class Mean(BaseModel):
    value: float
    low: float
    high: float
    sd: float | None = Field(description="Between seeds. Null with a single one.")


class PlanReport(PlanInfo):
    means: dict[str, dict[str, Mean]] | None = Field(
        default=None, description="By arm and metric. Null until every score is released."
    )
    differences: dict[str, dict[str, Mean]] | None = Field(
        default=None, description="Each later arm minus the first, paired by seed and by row."
    )
    notes: list[Note] = Field(default_factory=list)


_MOSTLY_KNOWN = Note(
    "no_report",
    "Most of its predictions were scored outside it, so this plan gives no means or differences. "
    "Use `holdout compare`.",
)
_WITHHELD = Note(
    "withheld",
    "The means wait until each run's score is released. `holdout show` with a run's spec says why "
    "it is not.",
)


def show_plan(caller: Caller, name: str, reference: str, entrant: str | None) -> PlanReport:
    with peek(caller, name, Action.SHOW_PLAN) as access:
        test_set, plan = access.test_set, find_plan(access, reference, entrant)
        report = PlanReport(**dict(plan_info(access, plan)))
        submissions = submissions_of(access, plan)
        own = own_looks(access, plan.id)
        known = [it.look_id for it in submissions.values() if it.look_id not in own]
        if known:
            report.notes.append(_known_note(len(known), len(report.runs)))
        answers = None
        # Known predictions are free, so their report would be a comparison outside any budget.
        if plan.completed_at and len(set(known)) > len(own):
            report.notes.append(_MOSTLY_KNOWN)
        elif all(it.scores for it in report.runs):
            answers = Contents.of(access).answers()
        elif plan.completed_at:
            report.notes.append(_WITHHELD)
    if answers is None:
        caller.log({"plan": plan.hash})
        return report

    chosen, digits = pinned_metrics(test_set), test_set.digits
    rows = rows_of(answers, private=test_set.revealed_at is not None)
    truth = answers.truth if rows is None else answers.truth.take(rows)

    def predictions(runs: list[Run]) -> Iterator[Predicted]:
        for run in runs:
            predicted = kept_predictions(caller, test_set, submissions[run.spec].look)
            yield predicted if rows is None else predicted.take(rows)

    arms = defaultdict(list)
    for run in report.runs:
        arms[run.arm].append(run)
    report.means, report.differences = defaultdict(dict), defaultdict(dict)
    first_arm, first = report.runs[0].arm, None
    for arm, runs in arms.items():
        over_seeds = OverSeeds(chosen, truth, predictions(runs))
        first = first or over_seeds
        for metric in chosen:
            ours, theirs = _values(runs, metric.name), _values(arms[first_arm], metric.name)
            mean = metrics.rounded(over_seeds.mean(metric, ours), metric, digits)
            report.means[arm][metric.name] = _with_spread(mean, ours)
            if arm != first_arm:
                gaps = [a - b for a, b in zip(ours, theirs, strict=True)]
                base = report.means[first_arm][metric.name]
                gap = metrics.rounded_difference(
                    over_seeds.minus(first, metric, gaps),
                    mean,
                    Score(base.value, base.low, base.high),
                    metric,
                    digits,
                )
                report.differences[arm][metric.name] = _with_spread(gap, gaps)
    caller.log({"plan": plan.hash})
    return report


def _known_note(known: int, runs: int) -> Note:
    return Note(
        "known_predictions",
        f"{known:,} of {runs:,} runs had predictions that were scored outside this plan, so "
        "their scores may have been seen before it was complete.",
    )


def _values(runs: list[Run], metric: str) -> list[float]:
    return [(run.private_scores or run.scores or {})[metric].value for run in runs]


def _with_spread(mean: Score, values: Sequence[float]) -> Mean:
    sd = float(f"{round(statistics.stdev(values), 12):.3g}") if len(values) > 1 else None
    return Mean(**asdict(mean), sd=sd)
