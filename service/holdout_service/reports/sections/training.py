"""What is known of the work before the test: dev scores, and checks of the training data."""

from collections.abc import Iterator

from holdout.protocol.actions import Action
from holdout.protocol.wording import counted, listing
from holdout_service.metrics import Score
from holdout_service.reports.document import (
    Block,
    Cell,
    Column,
    Mark,
    Section,
    Table,
    declared,
    detected,
    prevented,
)
from holdout_service.reports.logbook import IN_THE_LOG, MOST_ROWS, Logged, body_has, done
from holdout_service.reports.record import Attempt, Record, score_cell
from holdout_service.reports.wording import number, spelt, times, was, when
from holdout_service.store.schema import Entry

_ABOVE = "dev_score_above_interval"


def dev(record: Record) -> Section:
    return Section("dev", "Dev against test scores", list(_dev(record)))


def _dev(record: Record) -> Iterator[Block]:
    log, checks = record.log, done(Action.CHECK_DEV) & record.log.own
    latest = log.latest(log.last_of_each_spec(checks))
    checked = {(it.entrant, it.spec): it for it in latest}
    claimed = record.those(lambda it: it.declared.dev_scores or it.declared.cv_score is not None)
    yield declared(f"{was(len(claimed), 'spec')} frozen with a dev or cross-validation score.")
    if above := record.noted(_ABOVE):
        yield detected(
            f"For {counted(len(above), 'spec')}, a declared dev score is better than the whole "
            "test interval. That points to tuning on dev rows, a leak, or test rows unlike them.",
            weighs=True,
        )
    if (count := record.info.dev_checks) is not None:
        scored = f"scored the dev rows {times(count)}" if count else "never scored the dev rows"
        yield detected(
            f"The vault {scored}{' for your entrant' * (not record.sees_all_specs)}. Their labels "
            "can be downloaded, so they may have been scored elsewhere too."
        )

    ids = {it.id for it in claimed}
    specs = record.those(lambda it: it.id in ids or (it.entrant, it.hash) in checked)
    shown = sorted(specs, key=lambda it: (_ABOVE in it.notes, it.id))[-MOST_ROWS:]
    columns = [
        Column("Spec", "spec"),
        Column("Metric"),
        Column("Dev", "score", Mark.DECLARED),
        *[Column("Dev, by the vault", "score")] * bool(checked),
        Column("Public test" if record.info.private_rows else "Test", "score"),
        Column("Remark"),
    ]
    rows = [
        _dev_row(record, it, checked.get((it.entrant, it.hash)), has_checks=bool(checked))
        for it in sorted(shown, key=lambda it: it.id)
    ]
    rest = "those with a remark, then the latest"
    yield Table(Mark.DETECTED, "Each spec's dev and test score", columns, rows, len(specs), rest)

    loose = checks & Entry.spec.is_(None)
    yield Table(
        Mark.DETECTED,
        "Dev checks that named no spec",
        [Column("When", "time"), Column("By"), Column(f"Dev {record.metric}", "score")],
        [
            [when(it.time), record.names.who(it.actor), _dev_check(it, record.board.metric)]
            for it in log.latest(loose, limit=20)
        ],
        log.count(loose),
        IN_THE_LOG,
    )


def _dev_check(check: Logged | None, metric: str) -> Cell:
    score = check and check.body["scores"].get(metric)
    return score_cell(Score(**score) if score else None)


def _dev_row(
    record: Record, attempt: Attempt, check: Logged | None, *, has_checks: bool
) -> list[Cell | str]:
    """One metric leads: the set's first that has a declared score. The others follow below it."""
    told, setting = attempt.declared, record.names.setting
    metric = next((it for it in record.info.metrics if it in told.dev_scores), record.board.metric)
    others = [
        f"{setting(it)} {number(value)}" for it, value in told.dev_scores.items() if it != metric
    ]
    if told.cv_score is not None:
        others.append(f"CV {setting(told.cv_scoring or 'score')} {number(told.cv_score)}")
    test = (attempt.scores or {}).get(metric)
    return [
        record.spec_cell(attempt.entrant, attempt.hash),
        setting(metric),
        Cell(number(told.dev_scores[metric]) if metric in told.dev_scores else "", others[:4]),
        *[_dev_check(check, metric)] * has_checks,
        score_cell(test) if test else record.score_cell(attempt),
        "dev beats the test interval" * (_ABOVE in attempt.notes),
    ]


def leaks(record: Record) -> Section:
    return Section("leaks", "Leak findings", list(_leaks(record)))


def _leaks(record: Record) -> Iterator[Block]:
    checked = record.those(lambda it: it.leaks and it.leaks.checked)
    leaking = [it for it in checked if it.leaks and it.leaks.findings]
    ran = sorted({spelt(check) for it in checked if it.leaks for check in it.leaks.checked})
    if checked:
        yield detected(
            f"The training data of {len(checked):,} of {counted(len(record.attempts), 'spec')} was "
            f"compared with the test rows, and overlap was found for {len(leaking) or 'none'}. "
            f"Checks that could run on any of it: {listing(ran) or 'none'}.",
            weighs=bool(leaking),
        )
        if partly := sum(bool(it.leaks and it.leaks.unchecked) for it in checked):
            yield detected(f"For {partly:,} of those, some checks could not run.")
        yield prevented(
            "A spec whose checked training data holds more than √n/10 of the n test rows is scored "
            "only with a stated reason, and then has no rank."
        )
        yield declared("That a checked file was all of the training data is its sender's word.")
    else:
        yield detected("No spec's training data was compared with the test rows.")
    yield Table(
        Mark.DETECTED,
        "What was found",
        [Column("Spec"), Column("Outcome"), Column("Training rows", "number"), Column("Of them")],
        [
            [
                record.spec_cell(it.entrant, it.hash),
                _outcome(record, it),
                f"{it.leaks.rows:,}",
                "; ".join(_finding(found.code, found.count) for found in it.leaks.findings),
            ]
            for it in leaking[-MOST_ROWS:]
            if it.leaks
        ],
        len(leaking),
        IN_THE_LOG,
    )

    loose = done(Action.CHECK_LEAKS) & record.log.own & Entry.spec.is_(None)
    loose &= ~body_has("on", "dev")
    found = loose & ~body_has("findings", [])
    if count := record.log.count(loose):
        with_findings = record.log.count(found)
        yield detected(
            f"{was(count, 'leak check')} made without naming a spec; "
            f"{with_findings or 'none'} found overlap.",
            weighs=bool(with_findings),
        )
        yield Table(
            Mark.DETECTED,
            "What checks without a spec found",
            [
                Column("When", "time"),
                Column("By"),
                Column("Training rows", "number"),
                Column("Of them"),
            ],
            [
                [
                    when(it.time),
                    record.names.who(it.actor),
                    f"{it.body['rows']:,}",
                    "; ".join(_finding(**finding) for finding in it.body["findings"]),
                ]
                for it in record.log.latest(found)
            ],
            with_findings,
            IN_THE_LOG,
        )
    if leaked := record.those(lambda attempt: attempt.declared.leaked_transform):
        yield declared(
            f"For {counted(len(leaked), 'spec')}, the author's own client found a transform that "
            "was fitted on rows outside the training data. Such a score has no rank.",
            weighs=True,
        )
    if wide := record.those(lambda it: it.declared.wide_fits):
        yield declared(
            f"For {counted(len(wide), 'spec')}, the author's own client reported a transform that "
            "was fitted on more rows than the training data has.",
            weighs=True,
        )


def _outcome(record: Record, attempt: Attempt) -> Cell:
    if attempt.leak is None:
        is_barred = attempt.leaks and attempt.leaks.too_large
        return Cell("not scored", ["too large to be ranked"] if is_barred else [])
    below = ["found after scoring"] if attempt.leak.found_later else []
    if reason := record.names.text(attempt.leak.reason):
        below.append(f"Declared reason: {reason}")
    return Cell("ranked" if attempt.leak.ranked else "scored, without a rank", below)


def _finding(code: str, count: int) -> str:
    return f"{spelt(code)}: {count:,}"
