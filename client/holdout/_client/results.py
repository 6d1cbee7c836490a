"""What submitting, checking and comparing answer. `raw` is always the API's own reply."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, replace
from datetime import datetime
from typing import Any, Self, TypeVar

from holdout._client.html import card, scores_table
from holdout._client.leaks import Leak, parse_leak
from holdout._client.receipts import Receipt
from holdout._client.replies import Json, Note, Score, looks_line, parse_notes, parse_scores
from holdout.protocol.specs import short
from holdout.protocol.wording import on_rows

Answer = TypeVar("Answer", "Result", "Check")


@dataclass(frozen=True)
class Superseded:
    """The spec that a corrected one replaces. `scores` is None if withheld or never scored."""

    spec: str
    name: str | None
    reason: str
    look: int | None
    scores: dict[str, Score] | None
    leak: Leak | None

    @classmethod
    def _parse(cls, raw: Json) -> Self:
        scores, leak = parse_scores(raw["scores"]), parse_leak(raw.get("leak"))
        return cls(raw["spec"], raw["name"], raw["reason"], raw["look"], scores, leak)

    def __str__(self) -> str:
        look = "never scored" if self.look is None else f"look {self.look}"
        leak = f", {self.leak.tag}" if self.leak else ""
        return f"supersedes {self.name or short(self.spec)} ({look}{leak}): {self.reason}"


@dataclass(frozen=True)
class Result:
    """A spec's one score: `result.scores["roc_auc"].value`, with `.low` and `.high`.

    `scores` is None while the release policy withholds it, and `private_scores` until the reveal.
    `slices` has scores by column, value and metric, and `slice_rows` their rows, public and private
    together. `looks_left_today` is None without a daily budget. `leak` is None unless test rows
    were found in the training data.

    `receipt` is set on what a submission returns. `test_set.receipt(spec)` fetches one later.
    """

    test_set: str
    spec: str
    name: str | None
    entrant: str
    look: int
    looks_left: int
    looks_left_today: int | None
    replayed: bool
    scores: dict[str, Score] | None
    private_scores: dict[str, Score] | None
    slices: dict[str, dict[str, dict[str, Score] | None]] | None
    slice_rows: dict[str, dict[str, int]] | None
    notes: list[Note]
    scored_at: datetime
    scored_by: str
    supersedes: Superseded | None
    leak: Leak | None
    raw: Json = field(repr=False, compare=False)
    receipt: Receipt | None = field(default=None, repr=False, compare=False)
    model: Any = field(default=None, repr=False, compare=False)  # what evaluate(fit=...) fitted

    @classmethod
    def _parse(cls, raw: Json) -> Self:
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
            looks_left_today=raw.get("looks_left_today"),
            replayed=raw["replayed"],
            scores=parse_scores(raw["scores"]),
            private_scores=parse_scores(raw.get("private_scores")),
            slices=slices,
            slice_rows=raw.get("slice_rows"),
            notes=parse_notes(raw["notes"]),
            scored_at=datetime.fromisoformat(raw["scored_at"]),
            scored_by=raw["scored_by"],
            supersedes=raw.get("supersedes") and Superseded._parse(raw["supersedes"]),
            leak=parse_leak(raw.get("leak")),
            raw=raw,
        )

    def __str__(self) -> str:
        before = (self.supersedes and self.supersedes.scores) or {}
        public = "public " if self._is_public() else ""
        scores = (
            f"{public}{name} {it}" + (f", was {before[name]}" if name in before else "")
            for name, it in (self.scores or {}).items()
        )
        private = (f"private {name} {it}" for name, it in (self.private_scores or {}).items())
        notes = map(str, self._remarks())
        return "\n  ".join([f"{self._title()}: {self._looks()}", *scores, *private, *notes])

    def _repr_html_(self) -> str:
        return card(self._title(), self._looks(), self._scores_table(), notes=self._remarks())

    def _scores_table(self) -> str:
        before = self.supersedes.scores if self.supersedes else None
        shown = {"public" if self._is_public() else "test": self.scores}
        return scores_table(**shown, private=self.private_scores, superseded=before)

    def _is_public(self) -> bool:
        return self.raw.get("on") == "public"

    def _title(self) -> str:
        return f"{self.name or short(self.spec)} on {self.test_set}"

    def _looks(self) -> str:
        return looks_line(self.raw) + ", replayed" * self.replayed

    def _remarks(self) -> list[Note]:
        if self.supersedes is None:
            return self.notes
        return [Note("supersedes", str(self.supersedes), "info"), *self.notes]


@dataclass(frozen=True)
class Check:
    """A file that would be accepted. `scores` are those of the dev rows, if it was for them."""

    rows: int
    notes: list[Note]
    scores: dict[str, Score] | None
    raw: Json = field(repr=False, compare=False)
    model: Any = field(default=None, repr=False, compare=False)  # what evaluate(fit=...) fitted

    @classmethod
    def _parse(cls, raw: Json) -> Self:
        return cls(raw["rows"], parse_notes(raw["notes"]), parse_scores(raw.get("scores")), raw)

    def __str__(self) -> str:
        scores = (f"dev {name} {it}" for name, it in (self.scores or {}).items())
        return "\n  ".join([self._summary(), *scores, *map(str, self.notes)])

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
    def _parse(cls, raw: Json) -> Self:
        differences = parse_scores(raw["differences"]) or {}
        return cls(raw["a"], raw["b"], differences, raw["pairs_left"], raw)

    @property
    def notes(self) -> list[Note]:
        """A warning for each side whose training data held test rows."""
        leaks = {self.raw[side]: parse_leak(self.raw.get(f"{side}_leak")) for side in "ab"}
        return [Note("leak", f"{short(spec)}: {leak}") for spec, leak in leaks.items() if leak]

    def __str__(self) -> str:
        gaps = (f"{name} {it}" for name, it in self.differences.items())
        return "\n  ".join([f"{self._title()}, {self._pairing()}", *gaps, *map(str, self.notes)])

    def _repr_html_(self) -> str:
        gaps = scores_table(difference=self.differences)
        return card(self._title(), self._pairing(), gaps, notes=self.notes)

    def _pairing(self) -> str:
        return "paired" + (on_rows(self.raw.get("on", "all")) or " on the same rows")

    def _title(self) -> str:
        return f"{short(self.a)} minus {short(self.b)}"


def with_notes(answer: Answer, notes: Iterable[Note]) -> Answer:
    """With the client's own notes after the vault's, in `raw` too."""
    joined = list(dict.fromkeys([*answer.notes, *notes]))
    raw = [asdict(note) | {"options": list(map(asdict, note.options))} for note in joined]
    return replace(answer, notes=joined, raw=answer.raw | {"notes": raw})
