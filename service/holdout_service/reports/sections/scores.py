"""The scores, the looks that they cost, and how much of the best is luck."""

from collections.abc import Iterator
from dataclasses import replace

from holdout.protocol.actions import Action
from holdout.protocol.specs import short
from holdout.protocol.wording import counted, listing, on_rows
from holdout_service.reports.document import (
    Block,
    Cell,
    Column,
    Mark,
    Section,
    Table,
    bars,
    declared,
    detected,
    prevented,
)
from holdout_service.reports.record import Record, leak_mark, score_cell, withheld_cell
from holdout_service.reports.wording import about, interval, was
from holdout_service.vault.results.board import Line

_BEST_SPECS = 10
_ON_PUBLIC = "similar models gain less, and probing gains more"
_ON_PRIVATE = (
    "the looks showed only public rows, so the private score is likely to have gained less"
)


def scores(record: Record) -> Section:
    blocks = [*_looks(record), *_optimism(record), *_copies(record), *_board(record)]
    return Section("scores", "Scores, looks and optimism", blocks)


def _looks(record: Record) -> Iterator[Block]:
    info, restores = record.info, record.log.done[Action.RESTORE]
    each = " for each entrant" * info.competition
    daily = f", at most {info.looks_per_day:,} a day" if info.looks_per_day else ""
    unless = " That holds for the history that the restore kept." * bool(restores)
    yield prevented(
        f"A spec is frozen before it is scored, and is scored once{each}. Other predictions for "
        f"it are refused, and their score is never shown.{unless}"
    )
    yield prevented(
        f"The budget is {counted(record.budget, 'look')}{each or ' for everyone together'}{daily}. "
        "Only a logged top-up adds to it."
    )
    frozen, scored = len(record.attempts), len(record.scored)
    yield detected(
        f"{was(frozen, 'spec')} frozen{' by your entrant' * (not record.sees_all_specs)}"
        + f" and {scored:,} scored, for {counted(record.looks_used, 'look')}" * bool(frozen)
        + "."
    )
    if known := scored - record.looks_used:
        yield detected(
            f"{was(known, 'spec')} sent with predictions that had been scored before, and got "
            "that score for no look."
        )
    if withheld := sum(it.scores is None for it in record.scored):
        yield prevented(f"Scores that are not released are left out here: {withheld:,} of them.")
    if trials := [it.declared.trials for it in record.attempts if it.declared.trials]:
        yield declared(
            f"Behind {counted(len(trials), 'spec')} lie {counted(sum(trials), 'configuration')} "
            "tried elsewhere, by their authors' count."
        )
    yield declared(
        "That each file of predictions came from its spec's pipeline is the submitter's word. "
        "The vault runs no submitted code."
    )


def _optimism(record: Record) -> Iterator[Block]:
    board, leader = record.board, record.leader
    best = leader and record.deciding(leader)
    if not (leader and best):
        return
    if leader.scores and len(shown := leader.private_scores or leader.scores) > 1:
        told = (f"{record.names.setting(name)} {interval(it)}" for name, it in shown.items())
        scores = f"All of the leader's scores{on_rows(board.on)}"
        yield detected(f"{scores}, with 95% intervals: {listing(told, 50)}.")
    if board.optimism:
        looks = counted(board.looks_used, "look") + " by entrants" * board.competition
        yield detected(
            f"The leader was picked by its score, after {looks}. Luck "
            f"alone would lift the best of that many equal, independent models by about "
            f"{about(board.optimism)} in {record.metric}. That is a scale, not a correction: "
            f"{_ON_PRIVATE if board.ranked_by == 'private_scores' else _ON_PUBLIC}.",
            weighs=True,
        )


def _copies(record: Record) -> Iterator[Block]:
    if copies := record.board.identical_files:
        groups = (dict.fromkeys(it.entrant for it in file.sent_by) for file in copies)
        told = dict.fromkeys(" = ".join(map(record.names.who, group)) for group in groups)
        yield detected(
            f"Several entrants sent identical predictions: {listing(told)}.", weighs=True
        )


def _board(record: Record) -> Iterator[Block]:
    board, is_competition = record.board, record.info.competition
    lines = record.lines if is_competition else record.lines[:_BEST_SPECS]
    on_private = board.ranked_by == "private_scores"
    deciding = [None if it.metric_failed else record.deciding(it) for it in lines]
    columns = [
        Column("Rank", "number"),
        Column("Entrant" if is_competition else "Spec"),
        Column(f"Private {record.metric}" if on_private else record.public_metric, "score"),
        Column("95% interval", "plot"),
        *[Column(f"Public {record.metric}", "score")] * on_private,
        Column("Looks" if is_competition else "Look", "number"),
    ]
    rows: list[list[Cell | str]] = [
        [
            str(line.rank or "–") if record.sees_rivals else "–",
            _who(record, line),
            replace(score_cell(score), below=()) if score else _no_score(line),
            Cell(score_cell(score).below[0], bar=bar) if score else "",
            *[score_cell(record.first_metric(line.scores))] * on_private,
            f"{line.looks_used if is_competition else line.look:,}",
        ]
        for line, score, bar in zip(lines, deciding, bars(deciding), strict=True)
    ]
    title = "The board" if is_competition else "The best specs"
    has_more = is_competition and record.sees_rivals and board.next_cursor
    yield Table(
        Mark.DETECTED,
        f"{f'The first {len(rows)} lines of the board' if has_more else title}, by {record.metric} "
        f"({board.better} is better)",
        columns,
        rows,
    )


def _no_score(line: Line) -> Cell:
    return withheld_cell(line.withheld) if line.withheld else Cell("failed")


def _who(record: Record, line: Line) -> Cell:
    names = [
        record.names.who(line.entrant) if record.info.competition else None,
        record.spec_name(line),
        line.spec and short(line.spec),
        leak_mark(line.leak),
        "disqualified" if line.disqualified else None,
        "by a custodian" if line.by_custodian and not line.baseline else None,
    ]
    first, *others = filter(None, names)
    return Cell(first, [" · ".join(others)] * bool(others))
