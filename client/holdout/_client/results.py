"""What submitting, checking and comparing answer. `raw` is always the API's own reply."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, replace
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar

from holdout._client.files import StrPath, save_file
from holdout._client.leaks import Leak, parse_leak
from holdout._client.replies import Json, Note, Score, from_reply, parse_notes, parse_scores
from holdout._views import results
from holdout._views.blocks import Block
from holdout._views.notebook import Viewed
from holdout.protocol.specs import short

if TYPE_CHECKING:
    from holdout._client.gates import Verdict

Answer = TypeVar("Answer", "Result", "Check", "Verdict")


@dataclass(frozen=True, repr=False)
class Receipt:
    """A submission's log entries with their proofs, under a signed checkpoint.

    Save it with the paper or the model: `holdout.verify` checks it offline.
    """

    raw: Json

    def __repr__(self) -> str:
        return f"<Receipt of {len(self.raw['entries'])} entries>"

    def __str__(self) -> str:
        return json.dumps(self.raw, indent=2) + "\n"

    def save(self, path: StrPath) -> Path:
        """Write it as JSON, and return the path."""
        return save_file(path, str(self).encode())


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
        return from_reply(cls, raw, scores=scores, leak=leak)

    def __str__(self) -> str:
        return results.supersedes(asdict(self))


@dataclass(frozen=True)
class Ran:
    """Which runner made the predictions, with the digests of the bundle and the environment."""

    runner: str
    bundle: str
    environment: str
    fitted: bool


@dataclass(frozen=True)
class Result(Viewed):
    """A spec's one score: `result.scores["roc_auc"].value`, with `.low` and `.high`.

    `scores` is None while the release policy withholds it, and `private_scores` until the reveal.
    `slices` has scores by column, value and metric, and `slice_rows` their rows, public and private
    together. `looks_left_today` is None without a daily budget. `leak` is None unless test rows
    were found in the training data. `ran` is None for a file that was sent, and for a job has
    `runner`, `bundle`, `environment` and `fitted`.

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
    ran: Ran | None
    raw: Json = field(repr=False, compare=False)
    receipt: Receipt | None = field(default=None, repr=False, compare=False)
    model: Any = field(default=None, repr=False, compare=False)  # what evaluate(fit=...) fitted

    @classmethod
    def _parse(cls, raw: Json) -> Self:
        slices = raw.get("slices") and {
            column: {value: parse_scores(scores) for value, scores in parts.items()}
            for column, parts in raw["slices"].items()
        }
        return from_reply(
            cls,
            raw,
            scores=parse_scores(raw["scores"]),
            private_scores=parse_scores(raw.get("private_scores")),
            slices=slices,
            notes=parse_notes(raw["notes"]),
            scored_at=datetime.fromisoformat(raw["scored_at"]),
            supersedes=raw.get("supersedes") and Superseded._parse(raw["supersedes"]),
            leak=parse_leak(raw.get("leak")),
            ran=raw.get("ran") and from_reply(Ran, raw["ran"]),
            receipt=None,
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
    """Spec `a` minus spec `b`, paired on the same rows.

    `collapsed` names the metrics in which the better one is shown to be worse on some slice.
    `slices` has each slice's difference, or is None for a caller who may not see slices.
    """

    a: str
    b: str
    differences: dict[str, Score]
    pairs_left: int | None
    collapsed: list[str]
    slices: list[Json] | None = field(repr=False)
    raw: Json = field(repr=False, compare=False)

    @classmethod
    def _parse(cls, raw: Json) -> Self:
        differences = parse_scores(raw["differences"]) or {}
        return from_reply(cls, raw, differences=differences)

    @property
    def notes(self) -> list[Note]:
        """A warning for each side whose training data held test rows."""
        leaks = {self.raw[side]: parse_leak(self.raw.get(f"{side}_leak")) for side in "ab"}
        return [Note("leak", f"{short(spec)}: {leak}") for spec, leak in leaks.items() if leak]

    def _view(self) -> Iterable[Block]:
        return results.comparison(self.raw)


def with_notes(answer: Answer, notes: Iterable[Note]) -> Answer:
    """Return the answer with the client's own notes after the vault's, in `raw` too."""
    joined = list(dict.fromkeys([*answer.notes, *notes]))
    raw = [asdict(note) | {"options": list(map(asdict, note.options))} for note in joined]
    return replace(answer, notes=joined, raw=answer.raw | {"notes": raw})
