"""A paragraph for a paper's methods section."""

from collections.abc import Iterator

from holdout.protocol.actions import BASELINES, Action
from holdout.protocol.leaks import leak_sentence
from holdout.protocol.specs import short
from holdout.protocol.wording import counted, on_rows
from holdout_service.reports.document import Prose, Section
from holdout_service.reports.record import Record
from holdout_service.reports.sections.making import SPLIT_METHODS, WEIGHTY_NOTES
from holdout_service.reports.wording import about, figures, spelt, times, was
from holdout_service.vault.core.links import Kind


def methods(record: Record, root: str, size: int) -> Section:
    sentences = [
        *_the_set(record),
        *_the_looks(record),
        *_the_best(record),
        *_the_caveats(record),
        "That the predictions came from the frozen pipelines is a declaration, which the vault "
        "cannot check.",
        f"The history can be verified against a signed checkpoint of {size:,} log entries with "
        f"the root {root}.",
    ]
    paragraph = Prose(" ".join(sentences), "methods")
    return Section("methods", "For a paper's methods section", [paragraph])


def _opening(count: int, noun: str) -> str:
    """A paper begins no sentence with a numeral."""
    return f"One {noun} was" if count == 1 else f"In all, {was(count, noun)}"


def _the_set(record: Record) -> Iterator[str]:
    info, split = record.info, record.info.split
    day = f"{info.sealed_at.day} {info.sealed_at:%B %Y}"
    cut = ""
    if split and not split.rule.test_came_cut:
        total = sum(dict(split.rows).values())
        groups = ", with groups kept whole" * bool(split.rule.group)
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
    if not frozen:
        yield f"No pipeline has been frozen{' by our entrant' * (not record.sees_all_specs)}."
        return
    entrants = {it.entrant for it in record.attempts} - {BASELINES}
    by = ""
    if info.competition:
        hosts = " and the hosts" * any(it.entrant == BASELINES for it in record.attempts)
        by = (
            f" by {counted(len(entrants), 'entrant')}{hosts}"
            if record.sees_all_specs
            else " by our entrant"
        )
    budget = f"{record.budget:,}{' for each entrant' * info.competition}"
    yield (
        f"{_opening(frozen, 'pipeline')} frozen{by}. Scoring {len(record.scored):,} took "
        f"{counted(record.looks_used, 'look')} at the test set, on a budget of {budget}."
    )


def _the_best(record: Record) -> Iterator[str]:
    board, leader = record.board, record.leader
    best = leader and record.deciding(leader)
    if not (leader and best):
        return
    value, low, high = figures(best)
    spec = f" (spec {short(leader.spec)})" if leader.spec else ""
    on = on_rows(board.on)
    has_withheld = any(it.scores is None for it in record.scored)
    which = "The only" if len(record.scored) == 1 and record.sees_all_specs else "The leading"
    yield (
        f"{which} pipeline{' among those released' * has_withheld}{spec} scored {record.metric} "
        f"{value}{on} (95% interval {low} to {high})."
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
    if warned := dict.fromkeys(spelt(it.code) for it in info.notes if it.code in WEIGHTY_NOTES):
        yield f"The checks at sealing gave warnings ({', '.join(warned)})."
    if faults := dict.fromkeys(spelt(fault.code) for fault in info.faults):
        yield f"Checks after sealing found faults ({', '.join(faults)})."
    if (held := len(record.noted("by_custodian"))) and not info.competition:
        yield f"{_opening(held, 'submission')} made by someone who may have seen the labels."
    checked = [it.leaks for it in record.attempts if it.leaks and it.leaks.checked]
    if checked:
        leaking = sum(bool(it.findings) for it in checked)
        yield (
            f"The training data supplied for {counted(len(checked), 'pipeline')} was checked "
            f"against the test rows, and overlap was found for {leaking or 'none'}."
        )
    elif record.attempts:
        yield "No pipeline's training data was checked against the test rows."
    if count := len(record.those(lambda it: it.leak and not it.leak.ranked)):
        yield f"{_opening(count, 'score')} left out of the ranking for a leak."
    if count := len(record.those(lambda it: it.supersedes)):
        yield f"{_opening(count, 'pipeline')} frozen to correct an earlier one."
    if count := done[Action.ABANDON_PLAN]:
        yield f"{_opening(count, 'planned comparison')} abandoned."
    if count := done[Action.TOP_UP]:
        yield f"The budget of {record.seal.body['looks']:,} was topped up {times(count)}."
    if count := done[Action.RESCHEDULE]:
        yield f"The dates were moved {times(count)}."
    if count := done[Action.RESTORE]:
        yield f"The vault was restored from a backup {times(count)}, so looks may be missing."
    linked = {
        Kind.AMENDS: "The test set was amended, and earlier predictions were scored again.",
        Kind.AMENDED_BY: "Labels or rules were corrected later; these scores rest on the old ones.",
        Kind.SAME_ROWS: "The same rows were sealed as another set, whose looks are not counted.",
    }
    yield from (text for kind, text in linked.items() if any(it.kind is kind for it in info.links))
