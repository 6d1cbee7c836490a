"""What scoring and checking answer. `raw` is always the API's own reply."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Self

from holdout._html import card, scores_table
from holdout._receipts import Receipt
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
        >>> print(Problem("empty_id", "The id is empty in 12 rows.", 12, (2, 5)))
        The id is empty in 12 rows. (first on lines 2, 5)
        >>> print(Problem("empty_id", "The id is empty.", 12, (2, 5)))
        The id is empty. (12 in all, first on lines 2, 5)
        >>> print(Problem("empty_id", "The id is empty in 12 rows.", 12, (2, 5)))
        The id is empty in 12 rows. (first on lines 2, 5)
        >>> print(Problem("empty_id", "The id is empty.", 1, (7,)))
        The id is empty. (line 7)
        """
        if not self.lines:  # The message itself counts what has no line, such as missing ids.
            return self.message
        place = f"line{'s' * (len(self.lines) > 1)} {', '.join(map(str, self.lines))}"
        if self.count > len(self.lines):
            is_counted = f" {self.count:,} " in self.message
            place = f"{self.count:,} in all, " * (not is_counted) + f"first on {place}"
        return f"{self.message} ({place})"


@dataclass(frozen=True)
class Superseded:
    """The spec that a corrected one replaces. `scores` is None if withheld or never scored."""

    spec: str
    name: str | None
    reason: str
    look: int | None
    scores: dict[str, Score] | None

    @classmethod
    def parse(cls, raw: Json) -> Self:
        return cls(
            raw["spec"], raw["name"], raw["reason"], raw["look"], parse_scores(raw["scores"])
        )

    def __str__(self) -> str:
        look = "never scored" if self.look is None else f"look {self.look}"
        return f"supersedes {self.name or short(self.spec)} ({look}): {self.reason}"


@dataclass(frozen=True)
class Result:
    """A spec's one score. `scores` is None while the release policy withholds it.

    `receipt` is set on what a submission returns. `test_set.receipt(spec)` fetches one later.
    """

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
    supersedes: Superseded | None
    raw: Json = field(repr=False, compare=False)
    receipt: Receipt | None = field(default=None, repr=False, compare=False)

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
            supersedes=raw.get("supersedes") and Superseded.parse(raw["supersedes"]),
            raw=raw,
        )

    def __str__(self) -> str:
        before = (self.supersedes and self.supersedes.scores) or {}
        scores = (
            f"{name} {it}" + (f", was {before[name]}" if name in before else "")
            for name, it in (self.scores or {}).items()
        )
        private = (f"private {name} {it}" for name, it in (self.private_scores or {}).items())
        notes = (f"note: {note}" for note in self._remarks())
        return "\n  ".join([f"{self._title()}: {self._looks()}", *scores, *private, *notes])

    def _repr_html_(self) -> str:
        return card(self._title(), self._looks(), self._scores_table(), notes=self._remarks())

    def _scores_table(self) -> str:
        before = self.supersedes.scores if self.supersedes else None
        return scores_table(test=self.scores, private=self.private_scores, superseded=before)

    def _title(self) -> str:
        return f"{self.name or short(self.spec)} on {self.test_set}"

    def _looks(self) -> str:
        return f"look {self.look}, {self.looks_left} left" + ", replayed" * self.replayed

    def _remarks(self) -> list[object]:
        return [self.supersedes, *self.notes] if self.supersedes else [*self.notes]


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

    def __str__(self) -> str:
        scores = (f"dev {name} {it}" for name, it in (self.scores or {}).items())
        return "\n  ".join([self._summary(), *scores, *(f"note: {note}" for note in self.notes)])

    def _repr_html_(self) -> str:
        title = f"Check on {self.raw['test_set']}"
        return card(title, self._summary(), scores_table(dev=self.scores), notes=self.notes)

    def _summary(self) -> str:
        if self.scores is None:
            return f"{self.rows:,} rows would be accepted; no look spent"
        return f"dev check {self.raw['dev_checks']}: {self.rows:,} rows, no look spent"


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

    def _repr_html_(self) -> str:
        title = f"{short(self.a)} minus {short(self.b)}"
        return card(title, "paired on the same rows", scores_table(difference=self.differences))
