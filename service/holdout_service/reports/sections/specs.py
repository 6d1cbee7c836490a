"""The specs: those of plans, those that correct another, and every one with its change."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, zip_longest
from os.path import commonprefix
from typing import Any

from holdout._views.blocks import Cell, Column, Table, Tag
from holdout._views.specs import commit
from holdout._views.words import figures, number, on_rows, was
from holdout.protocol.specs import short
from holdout.protocol.wording import clipped, counted, listing
from holdout_service.reports.document import (
    Block,
    Exhibit,
    detected,
    prevented,
)
from holdout_service.reports.names import KNOWN_KEYS
from holdout_service.reports.record import Record
from holdout_service.vault.core.plans import PlanInfo
from holdout_service.vault.results.history import Attempt
from holdout_service.vault.results.logbook import MOST_ROWS
from holdout_service.vault.results.specs import Change, changes

MOST_SPECS = 5000
_MOST_CHANGES = 5
_LONGEST_VALUE = 60
_DIGEST = re.compile(r"(sha256:[0-9a-f]{12})[0-9a-f]{52}")

_FLAGS = {
    "by_custodian": "by a custodian",
    "known_predictions": "known predictions",
    "rescored": "scored again",
    "metric_failed": "a metric failed",
}


def plans(record: Record) -> Iterator[Block]:
    latest, total, abandoned = record.plans()
    if not total:
        yield detected("No comparison was planned in advance.")
        return
    yield prevented(
        "A plan's runs are frozen together, and their new scores are held until all are in. "
        "Nobody can stop early, or drop a seed, after seeing some of them."
    )
    told = f"{was(total, 'plan')} made, and {abandoned or 'none'} abandoned."
    yield detected(told, weighs=bool(abandoned))
    rows = (
        [
            Cell(record.names.of("Plan", plan.name), [short(plan.hash)]),
            record.time_cell(plan.planned_at, plan.planned_by),
            record.with_reason(Cell(plan.state), plan.abandoned_for),
            "\n".join(_arms(record, plan)),
        ]
        for plan in latest
    )
    table = Table(["plan", Column("made", "time"), "state", Column("arms", "lines")], rows)
    yield Exhibit("Each plan", table, total, "the latest")


def _arms(record: Record, plan: PlanInfo) -> Iterator[str]:
    arms = defaultdict(list)
    for run in plan.runs:
        arms[run.arm].append(run)
    for arm, runs in arms.items():
        scored = sum(run.look is not None for run in runs)
        told = f"{record.names.of('Arm', arm)}: {scored} of {counted(len(runs), 'run')} scored"
        parts = (run.private_scores if plan.on == "private" else run.scores for run in runs)
        scores = (part.get(record.board.metric) for part in parts if part)
        if values := [figures(vars(score))[0] for score in scores if score]:
            told += f"; {record.metric} {listing(values)}{on_rows(plan.on)}"
        leaked = sum(run.leak is not None for run in runs)
        yield f"{told}; test rows leaked into {counted(leaked, 'run')}" if leaked else told


def superseded(record: Record) -> Iterator[Block]:
    later = [spec for spec in record.attempts if spec.supersedes]
    told = f"{was(len(later), 'spec')} frozen to take the place of one that was said to have a bug."
    yield detected(
        f"{told} The earlier score stays on record." if later else told, weighs=bool(later)
    )

    def row(spec: Attempt) -> list[object]:
        earlier = record.by_hash.get((spec.entrant, spec.supersedes))
        return [
            record.spec_cell(spec.entrant, spec.supersedes),
            earlier and record.score_cell(earlier),
            record.spec_cell(spec.entrant, spec.hash),
            record.score_cell(spec),
            record.names.text(spec.declared.reason) or "left out",
        ]

    score, why = record.score_column, Column("why", declared=True)
    table = Table(["superseded", score, "by", score, why], map(row, later[-MOST_ROWS:]))
    yield Exhibit("Before and after", table, len(later), "the latest")


def every_spec(record: Record) -> Iterator[Block]:
    if not record.attempts:
        yield detected("No spec has been frozen.")
        return
    listed = record.attempts[-MOST_SPECS:]
    changed = dict(_what_changed(record, listed[0].id))
    by_entrant = defaultdict(list)
    for spec in listed:
        by_entrant[spec.entrant].append(spec)
    whose = "the entrant's" if record.info.competition else "the"
    columns = [
        Column("spec", "name"),
        Column("frozen", "time"),
        Column(f"change from {whose} spec before", "lines", declared=True),
        Column("look", "number"),
        record.score_column,
        Column(f"private {record.metric}", "score"),
    ]
    rows = (
        [
            _spec(record, spec),
            record.time_cell(spec.frozen_at, spec.frozen_by),
            Cell(changed[spec.id], list(_declared(record, spec, earlier))),
            spec.look and number(spec.look),
            *(record.score_cell(spec), record.private_cell(spec)),
        ]
        for own in by_entrant.values()
        for earlier, spec in zip([None, *own], own, strict=False)
    )
    table = Table(columns, rows)
    if not any(spec.private_scores for spec in listed):
        table = table.select(range(len(columns) - 1))
    yield prevented("A spec cannot be changed or withdrawn, so those that did badly are here too.")
    title = f"{'By entrant, in' if len(by_entrant) > 1 else 'In'} the order of freezing"
    yield Exhibit(title, table, len(record.attempts), "the latest; an export has all")


def _spec(record: Record, spec: Attempt) -> Cell:
    cell = record.spec_cell(spec.entrant, spec.hash)
    flags = ["final"] if spec.is_final else []
    flags += (flag for code, flag in _FLAGS.items() if code in spec.notes)
    if spec.leaks and spec.leaks.findings and not spec.leak:
        flags.append("leaks found")
    return replace(cell, tags=[*cell.tags, *map(Tag, flags)])


def _declared(record: Record, spec: Attempt, earlier: Attempt | None) -> Iterator[str]:
    said, text = spec.declared, record.names.text
    if note := text(said.note):
        yield f"Note: {note}"
    is_new_commit = earlier is None or said.git != earlier.declared.git
    if said.git and is_new_commit and (told := text(commit(dict(said.git)))):
        yield f"Commit {told}"
    if said.wide_fits:
        yield "A transform was fitted on more rows than the training data has"


def _what_changed(record: Record, first_id: int) -> Iterator[tuple[int, str]]:
    """Yield each spec's id and its changes. Only two pipelines are held at a time."""
    entrant = None
    before: dict[str, Any] | None = None
    for spec_id, own, frozen in record.pipelines(first_id):
        pipeline = record.names.pipeline(frozen) if frozen else None
        is_first, entrant = own != entrant, own
        if pipeline is None or (before is None and not is_first):
            yield spec_id, "Too long to compare here."
        elif is_first:
            settings = [change for change in changes({}, pipeline) if change.after]
            yield spec_id, _lines(["The first:"], settings, is_first=True)
        else:
            yield spec_id, _lines([], changes(before or {}, pipeline), is_first=False)
        before = pipeline


def _foremost(found: Sequence[Change]) -> list[Change]:
    """Return a few changes. The keys take turns, so that many params do not hide a seed."""
    by_key = defaultdict[str, list[Change]](list, {key: [] for key in KNOWN_KEYS})
    for change in found:
        by_key[re.split(r"[.\[]", change.path)[0]].append(change)
    groups = [group[:_MOST_CHANGES] for group in by_key.values() if group][:_MOST_CHANGES]
    shown = list(filter(None, chain(*zip_longest(*groups))))[:_MOST_CHANGES]
    return [change for change in chain(*groups) if change in shown]


def _lines(lines: list[str], found: Sequence[Change], *, is_first: bool) -> str:
    for change in _foremost(found):
        path = clipped(change.path, _LONGEST_VALUE)
        before, after = _differing(change.before or "", change.after or "")
        if before and after:
            lines.append(f"{path}: {before} → {after}")
        else:
            sign = "" if is_first else "+ " if after else "− "
            lines.append(f"{sign}{path}: {after or before}")
    if more := len(found[_MOST_CHANGES:]):
        lines.append(f"and {more:,} more")
    return "\n".join(lines)


def _differing(before: str, after: str) -> tuple[str, str]:
    """Return both values clipped, long ones from just before their first difference."""
    before, after = (_DIGEST.sub(r"\1…", side) for side in (before, after))
    same = len(commonprefix([before, after]))  # noqa: RUF071 (of text, not of paths)
    if same > _LONGEST_VALUE // 2 and max(len(before), len(after)) > _LONGEST_VALUE:
        before, after = (f"…{side[same - _LONGEST_VALUE // 4 :]}" for side in (before, after))
    return clipped(before, _LONGEST_VALUE), clipped(after, _LONGEST_VALUE)
