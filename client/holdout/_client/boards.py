"""A leaderboard, as the client sees it."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, fields
from datetime import datetime
from pathlib import Path
from typing import Any, Self

from holdout._client.files import StrPath, save_file
from holdout._client.html import card, table
from holdout._client.leaks import Leak, parse_leak
from holdout._client.options import format_of
from holdout._client.replies import Json, Note, Score, parse_scores
from holdout.protocol.boards import as_csv, as_table
from holdout.protocol.specs import short
from holdout.protocol.wording import withheld

_LINES_SHOWN = 50


@dataclass(frozen=True)
class Standing:
    """One line. `rank` is None if it is withheld, failed, leaked, disqualified or a baseline."""

    rank: int | None
    entrant: str
    spec: str | None  # a rival's is None until the reveal
    name: str | None  # a rival's is None
    scores: dict[str, Score] | None
    private_scores: dict[str, Score] | None
    look: int
    looks_used: int
    overlaps_leader: bool | None
    public_rank: int | None
    move: int | None  # places gained at the reveal
    baseline: bool
    disqualified: str | None  # the reason
    metric_failed: bool
    leak: Leak | None
    scored_at: datetime
    raw: Json = field(repr=False, compare=False)

    @classmethod
    def _parse(cls, raw: Json) -> Self:
        plain: Json = {it.name: raw.get(it.name) for it in fields(cls)}
        parsed: Json = {
            "scores": parse_scores(raw["scores"]),
            "private_scores": parse_scores(raw.get("private_scores")),
            "leak": parse_leak(raw.get("leak")),
            "scored_at": datetime.fromisoformat(raw["scored_at"]),
            "raw": raw,
        }
        return cls(**plain | parsed)


@dataclass(frozen=True)
class Leaderboard:
    """Standings, best first. `optimism` is what luck gives the best of `looks_used` equals.

    `identical_files` is for a competition's custodians: for each file that several entrants sent,
    its `entrant`s and `spec`s in the order of sending.
    """

    test_set: str
    metric: str
    ranked_by: str  # "scores" or "private_scores"
    revealed: bool
    items: list[Standing]
    looks_used: int
    optimism: float | None
    identical_files: list[list[Json]]
    raw: Json = field(repr=False, compare=False)

    @classmethod
    def _parse(cls, pages: Iterable[Json]) -> Self:
        first, *rest = pages
        items = [item for page in (first, *rest) for item in page["items"]]
        return cls(
            test_set=first["test_set"],
            metric=first["metric"],
            ranked_by=first["ranked_by"],
            revealed=first["revealed"],
            items=[Standing._parse(item) for item in items],
            looks_used=first["looks_used"],
            optimism=first["optimism"],
            identical_files=[file["sent_by"] for file in first.get("identical_files", ())],
            raw=first | {"items": items, "next_cursor": None},
        )

    def __iter__(self) -> Iterator[Standing]:
        return iter(self.items)

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self, index: int) -> Standing:
        return self.items[index]

    def to_records(self) -> list[Json]:
        """A flat dict for each line, such as `pandas.DataFrame` takes."""
        header, rows = as_table(self.raw)
        return [dict(zip(header, row, strict=True)) for row in rows]

    def save(self, path: StrPath) -> Path:
        """Write CSV or JSON, as the path's suffix says, and return the path.

        In CSV, a name that a spreadsheet would run as a formula follows an apostrophe.
        """
        if format_of(path, "csv", "json") == "csv":
            return save_file(path, as_csv(self.raw).encode())
        return save_file(path, f"{json.dumps(self.raw, indent=2, ensure_ascii=False)}\n".encode())

    def __str__(self) -> str:
        rows = [["" if cell is None else str(cell) for cell in row] for row in self._grid()]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
        return "\n".join([*lines, *(note.message for note in self._notes())])

    def _repr_html_(self) -> str:
        header, *rows = self._grid()
        subtitle = f"ranked by {self.metric}, with 95% intervals"
        title = f"Leaderboard of {self.test_set}"
        return card(title, subtitle, table(header, rows), notes=self._notes())

    def _grid(self) -> list[list[Any]]:
        """The header and the first lines."""
        lines = [self._cells(it) for it in self.items[:_LINES_SHOWN]]
        header = list(lines[0]) if lines else ["rank", "spec", self.metric]
        return [header, *(list(line.values()) for line in lines)]

    def _cells(self, line: Standing) -> Json:
        metric, is_competition = self.metric, self.raw["competition"]
        shown = metric if self.raw["on"] == "all" else f"public {metric}"
        private = {
            f"private {metric}": (line.private_scores or {}).get(metric),
            "move": f"{line.move:+}" if line.move else None,
        }
        return {
            "rank": line.rank,
            **({"entrant": line.entrant} if is_competition else {}),
            "spec": line.name or (line.spec and short(line.spec)),
            **(private if self.ranked_by == "private_scores" else {}),
            shown: withheld(line.raw["withheld"])
            if line.scores is None
            else line.scores.get(metric),
            **({"looks": line.looks_used} if is_competition else {"look": line.look}),
            "": ", ".join(filter(None, [line.leak.tag if line.leak else None, _remark(line)])),
        }

    def _notes(self) -> Iterator[Note]:
        if len(self) > _LINES_SHOWN:
            yield Note("cut", f"The first {_LINES_SHOWN} of {len(self):,} lines.", "info")
        if self.optimism:
            yield Note("optimism", optimism_sentence(self.looks_used, self.optimism), "info")


def optimism_sentence(looks: int, optimism: float) -> str:
    return f"Luck alone would lift the best of {looks:,} equal models by about {optimism:.2g}."


def _remark(line: Standing) -> str | None:
    if line.disqualified:
        return "disqualified"
    if line.metric_failed:
        return "the metric failed"
    return "overlaps the leader" if line.overlaps_leader and line.rank != 1 else None
