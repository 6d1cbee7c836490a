"""Specs that belong together: a correction and what it supersedes, and the runs of a plan."""

from collections import defaultdict

from sqlalchemy import select

from holdout.protocol.specs import short
from holdout.protocol.wording import counted, listing, on_rows
from holdout_service.reports.document import (
    Block,
    Cell,
    Column,
    Mark,
    Section,
    Table,
    detected,
    prevented,
)
from holdout_service.reports.logbook import MOST_ROWS
from holdout_service.reports.record import Attempt, Record
from holdout_service.reports.wording import number, was
from holdout_service.store.schema import Plan


def superseded(record: Record) -> Section:
    later = record.those(lambda it: it.supersedes)
    rows: list[list[Cell | str]] = []
    for attempt in later[-MOST_ROWS:]:
        earlier = record.by_hash.get((attempt.entrant, attempt.supersedes))
        rows.append(
            [
                record.spec_cell(attempt.entrant, attempt.supersedes),
                record.score_cell(earlier) if earlier else "",
                record.spec_cell(attempt.entrant, attempt.hash),
                record.score_cell(attempt),
                record.names.text(attempt.declared.reason) or "left out",
            ]
        )
    told = f"{was(len(later), 'spec')} frozen to take the place of one that was said to have a bug."
    score = Column(record.public_metric, "score")
    columns = [Column("Superseded"), score, Column("By"), score, Column("Why", mark=Mark.DECLARED)]
    blocks: list[Block] = [
        detected(told + " The earlier score stays on record." * bool(later), weighs=bool(later)),
        Table(Mark.DETECTED, "Before and after", columns, rows, len(later), "the latest"),
    ]
    return Section("superseded", "Superseded specs", blocks)


def plans(record: Record) -> Section:
    access = record.access
    query = select(Plan).where(Plan.test_set_id == access.test_set.id).order_by(Plan.id)
    found = [it for it in access.session.scalars(query) if access.sees(it.entrant)]
    if not found:
        return Section("plans", "Plans", [detected("No comparison was planned in advance.")])
    abandoned = sum(it.abandoned_at is not None for it in found)
    columns = [Column("Plan"), Column("Made", "time"), Column("State"), Column("Arms", "change")]
    rows = [_plan(record, it) for it in found[-MOST_ROWS:]]
    blocks: list[Block] = [
        prevented(
            "A plan's runs are frozen together, and their new scores are held until all are in. "
            "Nobody can stop early, or drop a seed, after seeing some of them."
        ),
        detected(
            f"{was(len(found), 'plan')} made, and {abandoned or 'none'} abandoned.",
            weighs=bool(abandoned),
        ),
        Table(Mark.DETECTED, "Each plan", columns, rows, len(found), "the latest"),
    ]
    return Section("plans", "Plans", blocks)


def _plan(record: Record, plan: Plan) -> list[Cell | str]:
    names, arms = record.names, defaultdict(list)
    for run in plan.runs:
        arms[run["arm"]].append(record.by_hash[plan.entrant, run["spec"]])

    def arm(name: str, runs: list[Attempt]) -> str:
        scored = sum(bool(it.look) for it in runs)
        told = f"{names.of('Arm', name)}: {scored} of {counted(len(runs), 'run')} scored"
        parts = (run.scores if run.private_scores is None else run.private_scores for run in runs)
        scores = map(record.first_metric, parts)
        values = [number(it.value) for it in scores if it and plan.completed_at]
        told += f"; {record.metric} {listing(values)}{on_rows(record.board.on)}" if values else ""
        leaked = sum(run.leak is not None for run in runs)
        return f"{told}; test rows leaked into {counted(leaked, 'run')}" if leaked else told

    state = "complete" if plan.completed_at else "abandoned" if plan.abandoned_at else "open"
    reason = names.text(plan.abandoned_for)
    return [
        Cell(names.of("Plan", plan.name), [short(plan.hash)]),
        record.deed_cell(plan.planned_at, plan.planned_by),
        Cell(state, [f"Declared reason: {reason}"] * bool(reason)),
        "\n".join(arm(name, runs) for name, runs in arms.items()),
    ]
