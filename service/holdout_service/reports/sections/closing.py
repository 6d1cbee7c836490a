"""How a reader checks the report, and a paragraph for a paper's methods section."""

from collections.abc import Iterator

from holdout._views.leaks import leak_sentence
from holdout._views.words import about, figures, on_rows, spaced, times, was
from holdout.protocol.actions import BASELINES, Action
from holdout.protocol.specs import short
from holdout.protocol.wording import counted
from holdout_service.reports.document import Block, Code, Prose
from holdout_service.reports.record import Record
from holdout_service.reports.sections import runs
from holdout_service.reports.sections.making import SPLIT_METHODS, WEIGHTY_NOTES
from holdout_service.vault.core.links import Kind, had_erased_rows


def verifying(record: Record) -> Iterator[Block]:
    name = "NAME" if record.names.is_blind else record.info.name
    size = int(record.checkpoint.split("\n")[1])
    yield Prose(
        f"This report is no proof by itself. It rests on the first {size:,} entries of the "
        "set's log, which the vault signed in this checkpoint:"
    )
    yield Code(record.checkpoint)
    yield Prose(
        "Get an export of the history that was made after this report, and get the vault's "
        "public key by another way than the files. Then run this on the report as it was "
        "downloaded, or drop both files on the vault's Verify page:"
    )
    yield Code(
        f"holdout export {name} --out history.json\n"
        "holdout verify history.json REPORT --key vault.pub\n"
    )
    yield Prose(
        "That shows that this file is the one whose SHA-256 the vault logged, that each spec "
        "was frozen before it was scored, and that it was scored once, within the budget. "
        "Times are the vault's own clock."
    )
    if record.names.is_blind:
        yield Prose("An export holds real names, so leave this check to the editor.")


def methods(record: Record) -> Iterator[Block]:
    _, size, root, *_ = record.checkpoint.split("\n")
    sentences = [
        *_the_set(record),
        *_the_looks(record),
        *_the_best(record),
        *_the_caveats(record),
        *runs.for_methods(record),
        f"The history can be verified against a signed checkpoint of {int(size):,} log entries "
        f"with the root {root}.",
    ]
    yield Prose(" ".join(sentences), "methods")


def _opening(count: int, noun: str) -> str:
    """Return a sentence's start, which in a paper is no numeral."""
    return f"One {noun} was" if count == 1 else f"In all, {was(count, noun)}"


def _the_set(record: Record) -> Iterator[str]:
    info, split = record.info, record.info.split
    day = f"{info.sealed_at.day} {info.sealed_at:%B %Y}"
    cut = ""
    if split and not split.rule.test_came_cut:
        total = sum(dict(split.rows).values())
        groups = ", with groups kept whole" if split.rule.group else ""
        cut = f", split {SPLIT_METHODS[split.rule.method]} from {total:,}{groups},"
    yield (
        f"The labels of {counted(info.rows, 'test row')}{cut} were sealed on {day} in a Holdout "
        "vault, which scores each frozen pipeline once and logs every access."
    )
    if info.private_rows:
        shown = "until the reveal" if info.revealed_at else "and have not been revealed"
        yield f"Scores on {info.private_rows:,} private rows were withheld {shown}."


def _the_looks(record: Record) -> Iterator[str]:
    info, frozen = record.info, len(record.attempts)
    by = "" if record.sees_all_specs else " by our entrant"
    if not frozen:
        yield f"No pipeline has been frozen{by}."
        return
    if info.competition and record.sees_all_specs:
        entrants = {spec.entrant for spec in record.attempts}
        hosts = " and the hosts" if BASELINES in entrants else ""
        by = f" by {counted(len(entrants - {BASELINES}), 'entrant')}{hosts}"
    budget = f"{record.budget:,}{' for each entrant' if info.competition else ''}"
    yield (
        f"{_opening(frozen, 'pipeline')} frozen{by}. Scoring {len(record.scored):,} took "
        f"{counted(record.looks_used, 'look')} at the test set, on a budget of {budget}."
    )


def _the_best(record: Record) -> Iterator[str]:
    board, leader = record.board, record.leader
    if not (leader and record.best):
        return
    value, interval = figures(record.best)
    which = "The only" if len(record.scored) == 1 and record.sees_all_specs else "The leading"
    among = " among those released" if any(spec.scores is None for spec in record.scored) else ""
    named = f" (spec {short(leader.spec)})" if leader.spec else ""
    yield (
        f"{which} pipeline{among}{named} scored {record.metric} {value}{on_rows(board.on)} "
        f"(95% interval {interval})."
    )
    if leader.leak:
        unnamed = {
            "reason": None,
            "transform": leader.leak.transform and "A transform",
            "dropped": leader.leak.dropped and ["columns"],
        }
        yield leak_sentence(leader.leak.model_dump() | unnamed)
    if board.optimism:
        yield (
            f"It was picked by that score; among {board.looks_used:,} equal, independent models, "
            f"chance alone would favour the best by about {about(board.optimism)}."
        )


def _the_caveats(record: Record) -> Iterator[str]:
    info, done = record.info, record.log.done
    if warned := dict.fromkeys(
        spaced(note.code) for note in info.notes if note.code in WEIGHTY_NOTES
    ):
        yield f"The checks at sealing gave warnings ({', '.join(warned)})."
    if faults := dict.fromkeys(spaced(fault.code) for fault in info.faults):
        yield f"Checks after sealing found faults ({', '.join(faults)})."
    if (held := len(record.noted("by_custodian"))) and not info.competition:
        yield f"{_opening(held, 'submission')} made by someone who may have seen the labels."
    checked = [spec.leaks for spec in record.attempts if spec.leaks and spec.leaks.checked]
    if checked:
        leaking = sum(bool(leaks.findings) for leaks in checked)
        yield (
            f"The training data supplied for {counted(len(checked), 'pipeline')} was checked "
            f"against the test rows, and overlap was found for {leaking or 'none'}."
        )
    elif record.attempts:
        yield "No pipeline's training data was checked against the test rows."
    if count := sum(not spec.leak.ranked for spec in record.attempts if spec.leak):
        yield f"{_opening(count, 'score')} left out of the ranking for a leak."
    if count := sum(spec.supersedes is not None for spec in record.attempts):
        yield f"{_opening(count, 'pipeline')} frozen to correct an earlier one."
    if count := done[Action.ABANDON_PLAN]:
        yield f"{_opening(count, 'planned comparison')} abandoned."
    if count := done[Action.TOP_UP]:
        yield f"The budget of {record.log.seal.body['looks']:,} was topped up {times(count)}."
    if count := done[Action.RESCHEDULE]:
        yield f"The dates were moved {times(count)}."
    if count := done[Action.RESTORE]:
        yield f"The vault was restored from a backup {times(count)}, so looks may be missing."
    linked = {
        Kind.AMENDS: "The test set was amended, and earlier predictions were scored again.",
        Kind.AMENDED_BY: "Labels or rules were corrected later; these scores rest on the old ones.",
        Kind.SAME_ROWS: "The same rows were sealed as another set, whose looks are not counted.",
    }
    kinds = {link.kind for link in info.links}
    yield from (text for kind, text in linked.items() if kind in kinds)
    if had_erased_rows(info.notes):
        yield "All or most of the rows were in a set that was erased, whose looks are not counted."
