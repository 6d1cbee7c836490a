"""Every spec, with what changed from the one before."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain, zip_longest
from os.path import commonprefix
from typing import Any

from sqlalchemy import case, func, select

from holdout.protocol.wording import clipped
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
from holdout_service.reports.names import KNOWN_KEYS
from holdout_service.reports.record import Attempt, Record, score_cell
from holdout_service.store.schema import Spec
from holdout_service.vault.core.specs import visible_specs
from holdout_service.vault.results.spec_changes import Change, changes

MOST_SPECS = 5000
_LONGEST_PIPELINE = 100_000
_MOST_CHANGES = 5
_LONGEST_VALUE = 60
_DIGEST = re.compile(r"(sha256:[0-9a-f]{12})[0-9a-f]{52}")

_FLAGS = {
    "by_custodian": "by a custodian",
    "known_predictions": "known predictions",
    "rescored": "scored again",
    "metric_failed": "a metric failed",
}


def every_spec(record: Record) -> Section:
    if not record.attempts:
        return Section("specs", "Every spec", [detected("No spec has been frozen.")])
    listed = record.attempts[-MOST_SPECS:]
    changed = dict(_what_changed(record, listed[0].id))
    earlier = dict(_each_ones_earlier(listed))
    places = {it: at for at, it in enumerate(dict.fromkeys(it.entrant for it in listed))}
    whose = "the entrant's" if record.info.competition else "the"
    has_private = any(it.private_scores for it in listed)
    columns = [
        Column("Spec", "spec"),
        Column("Frozen", "time"),
        Column(f"Change from {whose} spec before", "change", Mark.DECLARED),
        Column("Look", "number"),
        Column(record.public_metric, "score"),
        *[Column(f"Private {record.metric}", "score")] * has_private,
    ]
    rows: list[list[Cell | str]] = [
        [
            _spec(record, it),
            record.deed_cell(it.frozen_at, it.frozen_by),
            Cell(changed[it.id], list(_declared(record, it, earlier[it.id]))),
            f"{it.look:,}" if it.look else "",
            record.score_cell(it),
            *[score_cell(record.first_metric(it.private_scores))] * has_private,
        ]
        for it in sorted(listed, key=lambda it: places[it.entrant])
    ]
    title = f"{'By entrant, in' if len(places) > 1 else 'In'} the order of freezing"
    rest = "the latest; an export has all"
    blocks: list[Block] = [
        prevented("A spec cannot be changed or withdrawn, so those that did badly are here too."),
        Table(Mark.DETECTED, title, columns, rows, len(record.attempts), rest),
    ]
    return Section("specs", "Every spec", blocks)


def _each_ones_earlier(attempts: Sequence[Attempt]) -> Iterator[tuple[int, Attempt | None]]:
    latest: dict[str, Attempt] = {}
    for attempt in attempts:
        yield attempt.id, latest.get(attempt.entrant)
        latest[attempt.entrant] = attempt


def _spec(record: Record, attempt: Attempt) -> Cell:
    cell = record.spec_cell(attempt.entrant, attempt.hash)
    flags = [
        *["final"] * attempt.is_final,
        *(flag for code, flag in _FLAGS.items() if code in attempt.notes),
        *(["leaks found"] if attempt.leaks and attempt.leaks.findings and not attempt.leak else []),
    ]
    return Cell(cell.text, [*cell.below, *[", ".join(flags)] * bool(flags)])


def _declared(record: Record, attempt: Attempt, earlier: Attempt | None) -> Iterator[str]:
    told, text = attempt.declared, record.names.text
    if note := text(told.note):
        yield f"Note: {note}"
    is_new_commit = earlier is None or told.git != earlier.declared.git
    if told.git and is_new_commit and (commit := text(told.git.commit)):
        yield f"Commit {commit[:12]}{', with uncommitted changes' * told.git.dirty}"
    if told.wide_fits:
        yield "A transform was fitted on more rows than the training data has"


def _what_changed(record: Record, first_id: int) -> Iterator[tuple[int, str]]:
    """Entrant by entrant, so that two pipelines are held at a time."""
    start = {it.entrant: it.id for it in record.attempts if it.id < first_id}
    wanted = (Spec.id >= first_id) | Spec.id.in_(start.values())
    text = case((func.length(Spec.pipeline) <= _LONGEST_PIPELINE, Spec.pipeline))
    query = select(Spec.id, Spec.entrant, text).where(visible_specs(record.access), wanted)
    query = query.order_by(Spec.entrant, Spec.id).execution_options(yield_per=100)
    entrant = None
    before: dict[str, Any] | None = None
    for spec_id, own, frozen in record.access.session.execute(query):
        pipeline = frozen and record.names.pipeline(frozen)
        is_first, entrant = own != entrant, own
        if pipeline is None or (before is None and not is_first):
            yield spec_id, "Too long to compare here."
        elif is_first:
            settings = [it for it in changes({}, pipeline) if it.after]
            yield spec_id, _lines(["The first:"], settings, is_first=True)
        else:
            yield spec_id, _lines([], changes(before or {}, pipeline), is_first=False)
        before = pipeline


def _foremost(found: Sequence[Change]) -> list[Change]:
    """The pipeline's keys take turns, known ones first, so that many params do not hide a seed."""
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
    """Long values are shown from just before their first difference."""
    before, after = (_DIGEST.sub(r"\1…", it) for it in (before, after))
    same = len(commonprefix([before, after]))  # noqa: RUF071 (of text, not of paths)
    if same > _LONGEST_VALUE // 2 and max(len(before), len(after)) > _LONGEST_VALUE:
        before, after = (f"…{it[same - _LONGEST_VALUE // 4 :]}" for it in (before, after))
    return clipped(before, _LONGEST_VALUE), clipped(after, _LONGEST_VALUE)
