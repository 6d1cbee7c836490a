"""A leaderboard, as the client sees it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Self

from holdout._results import Json, Score, parse_scores


@dataclass(frozen=True)
class Standing:
    """One line. `rank` is None for a withheld score, a baseline or a disqualified entrant."""

    rank: int | None
    entrant: str
    spec: str | None
    name: str | None
    scores: dict[str, Score] | None
    private_scores: dict[str, Score] | None
    looks_used: int
    overlaps_leader: bool | None
    move: int | None
    raw: Json = field(repr=False, compare=False)

    @classmethod
    def parse(cls, raw: Json) -> Self:
        return cls(
            rank=raw["rank"],
            entrant=raw["entrant"],
            spec=raw["spec"],
            name=raw["name"],
            scores=parse_scores(raw["scores"]),
            private_scores=parse_scores(raw.get("private_scores")),
            looks_used=raw["looks_used"],
            overlaps_leader=raw["overlaps_leader"],
            move=raw.get("move"),
            raw=raw,
        )


@dataclass(frozen=True)
class Leaderboard:
    """Standings, best first. `optimism` is what luck gives the best of `looks_used` equals."""

    test_set: str
    metric: str
    items: list[Standing]
    looks_used: int
    optimism: float | None
    raw: Json = field(repr=False, compare=False)

    @classmethod
    def parse(cls, pages: Iterable[Json]) -> Self:
        first, *rest = pages
        items = [item for page in (first, *rest) for item in page["items"]]
        return cls(
            test_set=first["test_set"],
            metric=first["metric"],
            items=[Standing.parse(item) for item in items],
            looks_used=first["looks_used"],
            optimism=first["optimism"],
            raw=first | {"items": items, "next_cursor": None},
        )

    def __iter__(self) -> Iterator[Standing]:
        return iter(self.items)

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self, index: int) -> Standing:
        return self.items[index]
