"""A leaderboard, as the client sees it."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Self

from holdout._client.files import StrPath, save_file
from holdout._client.leaks import Leak, parse_leak
from holdout._client.options import format_of
from holdout._client.replies import Json, Score, from_reply, parse_scores
from holdout._views import boards
from holdout._views.blocks import Block
from holdout._views.notebook import Viewed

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
        return from_reply(
            cls,
            raw,
            scores=parse_scores(raw["scores"]),
            private_scores=parse_scores(raw.get("private_scores")),
            leak=parse_leak(raw.get("leak")),
            scored_at=datetime.fromisoformat(raw["scored_at"]),
        )


@dataclass(frozen=True)
class Leaderboard(Viewed):
    """Standings, best first. `optimism` is what luck adds to the best of `looks_used` equals.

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
        return from_reply(
            cls,
            first | {"items": items, "next_cursor": None},
            items=[Standing._parse(item) for item in items],
            identical_files=[file["sent_by"] for file in first.get("identical_files", ())],
        )

    def __iter__(self) -> Iterator[Standing]:
        return iter(self.items)

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self, index: int) -> Standing:
        return self.items[index]

    def to_records(self) -> list[Json]:
        """Return a flat dict for each line, such as `pandas.DataFrame` takes."""
        header, rows = boards.flat_table(self.raw)
        return [dict(zip(header, row, strict=True)) for row in rows]

    def save(self, path: StrPath) -> Path:
        """Write CSV or JSON, as the path's suffix says, and return the path.

        In CSV, a name that a spreadsheet would run as a formula follows an apostrophe.
        """
        if format_of(path, "csv", "json") == "csv":
            return save_file(path, boards.board_csv(self.raw).encode())
        return save_file(path, f"{json.dumps(self.raw, indent=2, ensure_ascii=False)}\n".encode())

    def _view(self) -> Iterable[Block]:
        return boards.leaderboard(self.raw, most=_LINES_SHOWN)
