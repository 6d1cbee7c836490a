"""What is known of the work before the test: dev scores, and checks of the training data."""

from collections.abc import Iterator
from typing import Any

from holdout._views.blocks import Cell, Column, Table, score_cell
from holdout._views.words import number, spaced, times, was
from holdout.protocol.wording import counted, listing
from holdout_service.reports.document import Block, Exhibit, declared, detected, prevented
from holdout_service.reports.record import Record
from holdout_service.vault.results.history import Attempt
from holdout_service.vault.results.logbook import MOST_ROWS, Logged

_ABOVE = "dev_score_above_interval"


def dev(record: Record) -> Iterator[Block]:
    checks = {
        (entry.entrant, entry.spec): entry for entry in record.log.last_dev_check_of_each_spec()
    }
    claimed = {
        spec.id
        for spec in record.attempts
        if spec.declared.dev_scores or spec.declared.cv_score is not None
    }
    yield declared(f"{was(len(claimed), 'spec')} frozen with a dev or cross-validation score.")
    if above := record.noted(_ABOVE):
        yield detected(
            f"For {counted(len(above), 'spec')}, a declared dev score is better than the whole "
            "test interval. That points to tuning on dev rows, a leak, or test rows unlike them.",
            weighs=True,
        )
    if (count := record.info.dev_checks) is not None:
        scored = f"scored the dev rows {times(count)}" if count else "never scored the dev rows"
        whose = "" if record.sees_all_specs else " for your entrant"
        yield detected(
            f"The vault {scored}{whose}. Their labels can be downloaded, so they may have been "
            "scored elsewhere too."
        )

    specs = [
        spec
        for spec in record.attempts
        if spec.id in claimed or (spec.entrant, spec.hash) in checks
    ]
    shown = sorted(specs, key=lambda spec: (_ABOVE in spec.notes, spec.id))[-MOST_ROWS:]
    by_vault = Column("dev, by the vault", "score")
    columns = [
        Column("spec", "name"),
        Column("metric"),
        Column("dev", "score", declared=True),
        by_vault,
        Column("public test" if record.info.private_rows else "test", "score"),
        Column("remark"),
    ]
    rows = (
        _dev_row(record, spec, checks.get((spec.entrant, spec.hash)))
        for spec in sorted(shown, key=lambda spec: spec.id)
    )
    table = Table(columns, rows).without(lambda column: column is by_vault and not checks)
    rest = "those with a remark, then the latest"
    yield Exhibit("Each spec's dev and test score", table, len(specs), rest)
    yield record.log_exhibit(
        "Dev checks that named no spec",
        record.log.dev_checks_without_spec(limit=20),
        [Column(f"dev {record.metric}", "score")],
        lambda entry: [score_cell(entry.body["scores"].get(record.board.metric))],
    )


def _dev_row(record: Record, spec: Attempt, check: Logged | None) -> list[object]:
    """Return a row for the set's first metric that has a dev score, with the others below it."""
    said, setting = spec.declared, record.names.setting
    scores = said.dev_scores
    metric = next((name for name in record.info.metrics if name in scores), record.board.metric)
    others = [f"{setting(name)} {number(scores[name])}" for name in scores if name != metric]
    if said.cv_score is not None:
        others.append(f"CV {setting(said.cv_scoring or 'score')} {number(said.cv_score)}")
    return [
        record.spec_cell(spec.entrant, spec.hash),
        setting(metric),
        Cell(number(scores[metric]) if metric in scores else "", others[:4]),
        score_cell(check.body["scores"].get(metric) if check else None),
        record.score_cell(spec, metric),
        "dev beats the test interval" if _ABOVE in spec.notes else "",
    ]


def leaks(record: Record) -> Iterator[Block]:
    checked = [(spec, spec.leaks) for spec in record.attempts if spec.leaks and spec.leaks.checked]
    leaking = [(spec, report) for spec, report in checked if report.findings]
    ran = sorted({spaced(check) for _, report in checked for check in report.checked})
    if checked:
        yield detected(
            f"The training data of {len(checked):,} of {counted(len(record.attempts), 'spec')} was "
            f"compared with the test rows, and overlap was found for {len(leaking) or 'none'}. "
            f"Checks that could run on any of it: {listing(ran) or 'none'}.",
            weighs=bool(leaking),
        )
        if partly := sum(bool(report.unchecked) for _, report in checked):
            yield detected(f"For {partly:,} of those, some checks could not run.")
        yield prevented(
            "A spec whose checked training data holds more than √n/10 of the n test rows is scored "
            "only with a stated reason, and then has no rank."
        )
        yield declared("That a checked file was all of the training data is its sender's word.")
    else:
        yield detected("No spec's training data was compared with the test rows.")
    found = Column("training rows", "number"), Column("of them")
    rows = (
        [
            *(record.spec_cell(spec.entrant, spec.hash), _outcome(record, spec)),
            *_found(report.model_dump()),
        ]
        for spec, report in leaking[-MOST_ROWS:]
    )
    yield Exhibit("What was found", Table(["spec", "outcome", *found], rows), len(leaking))

    count, with_findings = record.log.leak_checks_without_spec()
    if count:
        yield detected(
            f"{was(count, 'leak check')} made without naming a spec; "
            f"{with_findings.total or 'none'} found overlap.",
            weighs=bool(with_findings.total),
        )
        title = "What checks without a spec found"
        yield record.log_exhibit(title, with_findings, found, lambda entry: _found(entry.body))
    if leaked := [spec for spec in record.attempts if spec.declared.leaked_transform]:
        yield declared(
            f"For {counted(len(leaked), 'spec')}, the author's own client found a transform that "
            "was fitted on rows outside the training data. Such a score has no rank.",
            weighs=True,
        )
    if wide := [spec for spec in record.attempts if spec.declared.wide_fits]:
        yield declared(
            f"For {counted(len(wide), 'spec')}, the author's own client reported a transform that "
            "was fitted on more rows than the training data has.",
            weighs=True,
        )


def _outcome(record: Record, attempt: Attempt) -> Cell:
    if attempt.leak is None:
        is_barred = attempt.leaks and attempt.leaks.too_large
        return Cell("not scored", ["too large to be ranked"] if is_barred else [])
    outcome = "ranked" if attempt.leak.ranked else "scored, without a rank"
    cell = Cell(outcome, ["found after scoring"] if attempt.leak.found_later else [])
    return record.with_reason(cell, attempt.leak.reason)


def _found(report: dict[str, Any]) -> list[str]:
    kinds = (f"{spaced(finding['code'])}: {finding['count']:,}" for finding in report["findings"])
    return [number(report["rows"]), "; ".join(kinds)]
