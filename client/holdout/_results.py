"""What scoring and checking answer. `raw` is always the API's own reply."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Self

from holdout.protocol.specs import short

Json = dict[str, Any]


def parse_time(text: str | None) -> datetime | None:
    return None if text is None else datetime.fromisoformat(text)


@dataclass(frozen=True)
class Score:
    """A value with its 95% interval."""

    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.value:.7g} ({self.low:.7g} to {self.high:.7g})"


def parse_scores(scores: Mapping[str, Json] | None) -> dict[str, Score] | None:
    if scores is None:
        return None
    return {name: Score(it["value"], it["low"], it["high"]) for name, it in scores.items()}


@dataclass(frozen=True)
class Note:
    code: str
    message: str

    def __str__(self) -> str:
        return self.message


def parse_notes(notes: Iterable[Json]) -> list[Note]:
    return [Note(note["code"], note["message"]) for note in notes]


@dataclass(frozen=True)
class Problem:
    """One kind of fault in a file, with how often it occurs and its first lines."""

    code: str
    message: str
    count: int = 1
    lines: tuple[int, ...] = ()

    @classmethod
    def parse(cls, raw: Json) -> Self:
        return cls(raw["code"], raw["message"], raw["count"], tuple(raw["lines"]))

    def __str__(self) -> str:
        """
        >>> print(Problem("empty_id", "The id is empty.", 12, (2, 5)))
        The id is empty. (12 in all, first on lines 2, 5)
        >>> print(Problem("empty_id", "The id is empty.", 1, (7,)))
        The id is empty. (line 7)
        """
        if not self.lines:  # The message itself counts what has no line, such as missing ids.
            return self.message
        place = f"line{'s' * (len(self.lines) > 1)} {', '.join(map(str, self.lines))}"
        if self.count > len(self.lines):
            place = f"{self.count:,} in all, first on {place}"
        return f"{self.message} ({place})"


@dataclass(frozen=True)
class Result:
    """A spec's one score. `scores` is None while the release policy withholds it."""

    test_set: str
    spec: str
    name: str | None
    entrant: str
    look: int
    looks_left: int
    replayed: bool
    scores: dict[str, Score] | None
    private_scores: dict[str, Score] | None
    slices: dict[str, dict[str, dict[str, Score] | None]] | None
    notes: list[Note]
    scored_at: datetime
    scored_by: str
    raw: Json = field(repr=False, compare=False)

    @classmethod
    def parse(cls, raw: Json) -> Self:
        slices = raw.get("slices") and {
            column: {value: parse_scores(scores) for value, scores in parts.items()}
            for column, parts in raw["slices"].items()
        }
        return cls(
            test_set=raw["test_set"],
            spec=raw["spec"],
            name=raw["name"],
            entrant=raw["entrant"],
            look=raw["look"],
            looks_left=raw["looks_left"],
            replayed=raw["replayed"],
            scores=parse_scores(raw["scores"]),
            private_scores=parse_scores(raw.get("private_scores")),
            slices=slices,
            notes=parse_notes(raw["notes"]),
            scored_at=datetime.fromisoformat(raw["scored_at"]),
            scored_by=raw["scored_by"],
            raw=raw,
        )

    def __str__(self) -> str:
        replayed = ", replayed" if self.replayed else ""
        spec = self.name or short(self.spec)
        return "\n".join(
            [
                f"{spec} on {self.test_set}: look {self.look}, {self.looks_left} left{replayed}",
                *(f"  {name} {it}" for name, it in (self.scores or {}).items()),
                *(f"  private {name} {it}" for name, it in (self.private_scores or {}).items()),
                *(f"  note: {note}" for note in self.notes),
            ]
        )


@dataclass(frozen=True)
class Check:
    """A file that would be accepted. `scores` are those of the dev rows, if it was for them."""

    rows: int
    notes: list[Note]
    scores: dict[str, Score] | None
    raw: Json = field(repr=False, compare=False)

    @classmethod
    def parse(cls, raw: Json) -> Self:
        return cls(raw["rows"], parse_notes(raw["notes"]), parse_scores(raw.get("scores")), raw)


@dataclass(frozen=True)
class Comparison:
    """Spec `a` minus spec `b`, paired on the same rows."""

    a: str
    b: str
    differences: dict[str, Score]
    pairs_left: int | None
    raw: Json = field(repr=False, compare=False)

    @classmethod
    def parse(cls, raw: Json) -> Self:
        differences = parse_scores(raw["differences"]) or {}
        return cls(raw["a"], raw["b"], differences, raw["pairs_left"], raw)
