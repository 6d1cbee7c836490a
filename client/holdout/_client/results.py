"""What submitting, checking and comparing answer. `raw` is always the API's own reply."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, replace
from datetime import datetime
from typing import Any, Self, TypeVar

from holdout._client.leaks import Leak, parse_leak
from holdout._client.receipts import Receipt
from holdout._client.replies import Json, Note, Score, parse_notes, parse_scores
from holdout._views import results
from holdout._views.blocks import Block
from holdout._views.notebook import Viewed
from holdout.protocol.specs import short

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
        return results.supersedes(asdict(self))


@dataclass(frozen=True)
class Result(Viewed):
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

    def _view(self) -> Iterable[Block]:
        return results.result(self.raw)


@dataclass(frozen=True)
class Check(Viewed):
    """A file that would be accepted. `scores` are those of the dev rows, if it was for them."""

    rows: int
    notes: list[Note]
    scores: dict[str, Score] | None
    raw: Json = field(repr=False, compare=False)
    model: Any = field(default=None, repr=False, compare=False)  # what evaluate(fit=...) fitted

    @classmethod
    def _parse(cls, raw: Json) -> Self:
        return cls(raw["rows"], parse_notes(raw["notes"]), parse_scores(raw.get("scores")), raw)

    def _view(self) -> Iterable[Block]:
        return results.check(self.raw)


@dataclass(frozen=True)
class Comparison(Viewed):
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

    def _view(self) -> Iterable[Block]:
        return results.comparison(self.raw)


def with_notes(answer: Answer, notes: Iterable[Note]) -> Answer:
    """With the client's own notes after the vault's, in `raw` too."""
    joined = list(dict.fromkeys([*answer.notes, *notes]))
    raw = [asdict(note) | {"options": list(map(asdict, note.options))} for note in joined]
    return replace(answer, notes=joined, raw=answer.raw | {"notes": raw})
