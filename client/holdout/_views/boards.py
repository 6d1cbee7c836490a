"""A leaderboard, for people and for spreadsheets."""

import csv
import io
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from holdout._views.blocks import (
    Block,
    Cell,
    Column,
    Heading,
    Json,
    Notes,
    Table,
    Tag,
    score_cell,
    warning,
)
from holdout._views.leaks import leak_tags, leak_warnings
from holdout._views.origins import any_ran, legend, origin, origin_tags
from holdout._views.results import released_cell, spec_cell
from holdout._views.words import about, listed, on_rows
from holdout.protocol.specs import short
from holdout.protocol.spreadsheets import text_cell
from holdout.protocol.wording import counted

_BEFORE_SCORES = ("rank", "entrant", "spec", "name")
_AFTER_REVEAL = ("public_rank", "move")
_AFTER_SCORES = (
    "overlaps_leader", "look", "looks_used", "baseline", "by_custodian", "disqualified",
    "metric_failed", "scored_at", "leaked_rows", "leak_reason",
)  # fmt: skip
_PARTS = {"value": "", "low": "_low", "high": "_high"}


def leaderboard(board: Json, most: int | None = None) -> Iterator[Block]:
    lines = board["items"][:most]
    yield Heading(board["test_set"], ranking(board))
    if not lines:
        yield "Nothing has been scored yet."
        return
    yield board_table({**board, "items": lines})
    yield ""
    if len(lines) < len(board["items"]):
        yield f"The first {len(lines):,} of {len(board['items']):,} lines."
    if any(map(_is_close, lines)):
        yield "~ Its interval overlaps the leader's, so this set may not tell them apart."
    yield from legend(lines)
    yield f"{counted(board['looks_used'], 'look')} used. {optimism(board)}".strip()
    barred = (
        f"{line['entrant']}: {line['disqualified']}" for line in lines if line["disqualified"]
    )
    yield Notes(
        [
            *(warning(reason, "disqualified") for reason in barred),
            *(warning(senders, "identical files") for senders in identical_files(board)),
            *leak_warnings((_who(board, line).text, line.get("leak")) for line in lines),
        ]
    )


def ranking(board: Json) -> str:
    return f"by {board['metric']}{on_rows(board['on'])}, {board['better']} is better"


def optimism(board: Json) -> str:
    if not board["optimism"]:
        return ""
    looks, gain = board["looks_used"], about(board["optimism"])
    return f"Luck alone would lift the best of {looks:,} equal models by about {gain}."


def identical_files(board: Json) -> Iterator[str]:
    """Yield the senders of each file that several entrants sent, in the order of sending."""
    for file in board.get("identical_files") or ():
        yield listed(f"{sent['entrant']} ({short(sent['spec'])})" for sent in file["sent_by"])


def board_table(board: Json) -> Table:
    """Return a row for each of the board's lines."""
    metric, is_competition = board["metric"], board["competition"]
    is_final = board["ranked_by"] == "private_scores"
    others = [name for name in board["metrics"] if name != metric]
    has_runs = any_ran(board["items"])
    reveal = [
        Column("public", "score", spare=True),
        Column("was", "number", spare=True, extra=True),
        Column("move", "move"),
    ]
    columns = [
        Column("rank", "rank"),
        Column("entrant" if is_competition else "spec", "name"),
        Column("name" if is_competition else "hash", spare=True, extra=True),
        Column(metric, "figure", typed=True),
        *(reveal if is_final else []),
        Column("looks" if is_competition else "look", "number"),
        *(Column(name, "score", spare=True, extra=True, typed=True) for name in others),
    ]

    def row(line: Json) -> Iterator[object]:
        spec = line["spec"] and short(line["spec"])
        yield line["rank"] or "-"
        who = _who(board, line)
        yield replace(who, tags=[*who.tags, *origin_tags(line, beside_runs=has_runs)])
        if is_competition and not line["baseline"]:
            yield line["name"] or spec
        else:
            yield spec if line["name"] else None
        if line.get("metric_failed"):
            yield score_cell(None, "not computed")
        else:
            yield released_cell(line, metric, board["ranked_by"])
        if is_final:
            yield score_cell((line["scores"] or {}).get(metric))
            yield line.get("public_rank")
            yield None if line.get("move") is None else f"{line['move']:+}".replace("+0", "=")
        yield f"{line['looks_used' if is_competition else 'look']:,}"
        yield from (score_cell((line.get(board["ranked_by"]) or {}).get(name)) for name in others)

    return Table(columns, map(row, board["items"]))


def _who(board: Json, line: Json) -> Cell:
    tags = [Tag("~", "sign")] if _is_close(line) else []
    if line["baseline"]:
        tags.append(Tag("baseline"))
    elif line["by_custodian"]:
        tags.append(Tag("by a custodian", brief="custodian"))
    tags += leak_tags(line)
    if line["disqualified"]:
        tags.append(Tag("disqualified", "bad", line["disqualified"]))
    cell = spec_cell(line["spec"], line["name"], line["entrant"]) if line["spec"] else Cell()
    if board["competition"] and not line["baseline"]:
        cell = Cell(line["entrant"], link=cell.link)
    return replace(cell, tags=tags)


def _is_close(line: Json) -> bool:
    return bool(line["overlaps_leader"]) and line["rank"] != 1


def flat_table(board: Json) -> tuple[list[str], list[list[Any]]]:
    """Return the header and the rows, with numbers for programs. A withheld cell is None."""
    is_private = board["ranked_by"] == "private_scores"
    kinds = ("private_", "") if is_private else ("",)
    scores = [(kind, name, part) for kind in kinds for name in board["metrics"] for part in _PARTS]
    after: tuple[str, ...] = (*_AFTER_REVEAL, *_AFTER_SCORES) if is_private else _AFTER_SCORES
    after = (*after, "predictions") if any_ran(board["items"]) else after

    def row(line: Json) -> list[Any]:
        values = [
            (line.get(f"{kind}scores") or {}).get(name, {}).get(part) for kind, name, part in scores
        ]
        line = {**line, "predictions": origin(line.get("ran"))}
        if leak := line.get("leak"):
            rows = "some" if leak.get("transform") else leak["rows"] or "some"
            line = {**line, "leaked_rows": rows, "leak_reason": leak["reason"]}
        return [*map(line.get, _BEFORE_SCORES), *values, *map(line.get, after)]

    header = [*_BEFORE_SCORES, *(kind + name + _PARTS[part] for kind, name, part in scores), *after]
    return header, [row(line) for line in board["items"]]


def board_csv(board: Json) -> str:
    """Return the flat table, with an apostrophe before text that a spreadsheet would run."""
    header, rows = flat_table(board)
    file = io.StringIO()
    csv.writer(file).writerows(
        [text_cell(cell) if isinstance(cell, str) else cell for cell in row]
        for row in (header, *rows)
    )
    return file.getvalue()
