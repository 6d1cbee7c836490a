"""The scores, the looks that they cost, and how much of the best is luck."""

from collections.abc import Iterator
from dataclasses import replace

from holdout._views.blocks import Json
from holdout._views.boards import board_table, ranking
from holdout._views.words import about, format_score, on_rows, was
from holdout.protocol.actions import Action
from holdout.protocol.specs import short
from holdout.protocol.wording import counted, listing
from holdout_service.reports.document import Block, Exhibit, declared, detected, prevented
from holdout_service.reports.record import Record
from holdout_service.vault.results.board import Line

_BEST_SPECS = 10
_ON_PUBLIC = "similar models gain less, and probing gains more"
_ON_PRIVATE = (
    "the looks showed only public rows, so the private score is likely to have gained less"
)


def scores(record: Record) -> list[Block]:
    return [*_looks(record), *_optimism(record), *_copies(record), _board(record)]


def _looks(record: Record) -> Iterator[Block]:
    info, restores = record.info, record.log.done[Action.RESTORE]
    each = " for each entrant" if info.competition else ""
    daily = f", at most {info.looks_per_day:,} a day" if info.looks_per_day else ""
    unless = " That holds for the history that the restore kept." if restores else ""
    yield prevented(
        f"A spec is frozen before it is scored, and is scored once{each}. Other predictions for "
        f"it are refused, and their score is never shown.{unless}"
    )
    yield prevented(
        f"The budget is {counted(record.budget, 'look')}{each or ' for everyone together'}{daily}. "
        "Only a logged top-up adds to it."
    )
    frozen, scored = len(record.attempts), len(record.scored)
    whose = "" if record.sees_all_specs else " by your entrant"
    cost = f" and {scored:,} scored, for {counted(record.looks_used, 'look')}" if frozen else ""
    yield detected(f"{was(frozen, 'spec')} frozen{whose}{cost}.")
    if known := scored - record.looks_used:
        yield detected(
            f"{was(known, 'spec')} sent with predictions that had been scored before, and got "
            "that score for no look."
        )
    if withheld := sum(spec.scores is None for spec in record.scored):
        yield prevented(f"Scores that are not released are left out here: {withheld:,} of them.")
    if trials := [spec.declared.trials for spec in record.attempts if spec.declared.trials]:
        yield declared(
            f"Behind {counted(len(trials), 'spec')} lie {counted(sum(trials), 'configuration')} "
            "tried elsewhere, by their authors' count."
        )


def _optimism(record: Record) -> Iterator[Block]:
    board, leading = record.board, record.leading
    if record.best and len(leading) > 1:
        each = (f"{record.names.setting(m)} {format_score(vars(s))}" for m, s in leading.items())
        yield detected(
            f"All of the leader's scores{on_rows(board.on)}, with 95% intervals: "
            f"{listing(each, 50)}."
        )
    if record.best and board.optimism:
        looks = counted(board.looks_used, "look") + (" by entrants" if board.competition else "")
        yield detected(
            f"The leader was picked by its score, after {looks}. Luck "
            f"alone would lift the best of that many equal, independent models by about "
            f"{about(board.optimism)} in {record.metric}. That is a scale, not a correction: "
            f"{_ON_PRIVATE if board.ranked_by == 'private_scores' else _ON_PUBLIC}.",
            weighs=True,
        )


def _copies(record: Record) -> Iterator[Block]:
    if copies := record.board.identical_files:
        groups = (dict.fromkeys(sent.entrant for sent in file.sent_by) for file in copies)
        told = dict.fromkeys(" = ".join(map(record.names.who, group)) for group in groups)
        yield detected(
            f"Several entrants sent identical predictions: {listing(told)}.", weighs=True
        )


def _board(record: Record) -> Exhibit:
    lines = record.lines if record.info.competition else record.lines[:_BEST_SPECS]
    board = record.board.model_dump(exclude={"items"})
    board |= {"metric": record.metric, "metrics": [record.metric]}
    board["items"] = [_renamed(record, line) for line in lines]
    table = board_table(board).without(lambda column: column.extra)
    for line, row in zip(board["items"], table.rows, strict=True):
        names = (line["name"], line["spec"] and short(line["spec"]))
        others = " · ".join(name for name in names if name and name != row[1].text)
        row[1] = replace(row[1], hints=[others] if others else [])
    title = "The board" if record.info.competition else "The best specs"
    if record.info.competition and record.sees_rivals and record.board.next_cursor:
        title = f"The first {len(lines)} lines of the board"
    return Exhibit(f"{title}, {ranking(board)}", table)


def _renamed(record: Record, line: Line) -> Json:
    """Return the line under the report's names, and without ranks that would count rivals."""
    shown = line.model_dump()
    shown["entrant"] = record.names.who(line.entrant)
    shown["name"] = line.name and record.names.of("Spec", line.name)
    for part in ("scores", "private_scores"):
        shown[part] = shown.get(part) and {record.metric: shown[part].get(record.board.metric)}
    return shown if record.sees_rivals else shown | {"rank": None, "move": None}
