"""A leaderboard as a flat table, the same from the vault and from the client."""

import csv
import io
from collections.abc import Mapping
from typing import Any

from holdout.protocol.spreadsheets import text_cell

_BEFORE_SCORES = ("rank", "entrant", "spec", "name")
_AFTER_REVEAL = ("public_rank", "move")
_AFTER_SCORES = (
    "overlaps_leader", "look", "looks_used", "baseline", "by_custodian", "disqualified",
    "metric_failed", "scored_at", "leaked_rows", "leak_reason",
)  # fmt: skip
_PARTS = {"value": "", "low": "_low", "high": "_high"}


def as_table(board: Mapping[str, Any]) -> tuple[list[str], list[list[Any]]]:
    """The header and the rows of the API's reply. A cell that is withheld is None."""
    is_private = board["ranked_by"] == "private_scores"
    kinds = ("private_", "") if is_private else ("",)
    scores = [(kind, name, part) for kind in kinds for name in board["metrics"] for part in _PARTS]
    after = (*_AFTER_REVEAL, *_AFTER_SCORES) if is_private else _AFTER_SCORES

    def row(line: Mapping[str, Any]) -> list[Any]:
        values = [
            (line.get(f"{kind}scores") or {}).get(name, {}).get(part) for kind, name, part in scores
        ]
        if leak := line.get("leak"):
            rows = "some" if leak.get("transform") else leak["rows"] or "some"
            line = {**line, "leaked_rows": rows, "leak_reason": leak["reason"]}
        return [*map(line.get, _BEFORE_SCORES), *values, *map(line.get, after)]

    header = [*_BEFORE_SCORES, *(kind + name + _PARTS[part] for kind, name, part in scores), *after]
    return header, [row(line) for line in board["items"]]


def as_csv(board: Mapping[str, Any]) -> str:
    """Text that a spreadsheet would run follows an apostrophe."""
    header, rows = as_table(board)
    file = io.StringIO()
    csv.writer(file).writerows(
        [text_cell(cell) if isinstance(cell, str) else cell for cell in row]
        for row in (header, *rows)
    )
    return file.getvalue()
