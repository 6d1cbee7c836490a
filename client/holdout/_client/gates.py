"""What a gate answers. `raw` is always the API's own reply."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal, Self

from holdout._client.replies import Json, Note, from_reply, parse_notes
from holdout._client.results import Receipt
from holdout._views import gates
from holdout._views.blocks import Block
from holdout._views.notebook import Viewed


@dataclass(frozen=True)
class Verdict(Viewed):
    """A spec's one verdict at the gate. It is true only if the spec `passed`.

    `candidates` counts the looks against `baseline`. `slice` is the column and the value on which
    it fails most clearly, if any. `rows_needed` would settle an `unclear`, and is None while a
    score is withheld. `checks` has each condition, with its own verdict.
    """

    spec: str
    verdict: Literal["pass", "fail", "unclear"]
    passed: bool
    baseline: str | None
    candidates: int
    slice: tuple[str, str] | None
    rows_needed: int | None
    replayed: bool
    checks: list[Json] = field(repr=False)
    notes: list[Note]
    receipt: Receipt = field(repr=False, compare=False)
    raw: Json = field(repr=False, compare=False)

    @classmethod
    def _parse(cls, raw: Json) -> Self:
        named = next((check["slice"] for check in raw["checks"] if check["slice"]), None)
        needed = [check["rows_needed"] for check in raw["checks"] if check["verdict"] == "unclear"]
        return from_reply(
            cls,
            raw,
            passed=raw["verdict"] == "pass",
            slice=named and (named["column"], named["value"]),
            rows_needed=max(needed) if raw["verdict"] == "unclear" and all(needed) else None,
            notes=parse_notes(raw["notes"]),
            receipt=Receipt(raw["receipt"]),
        )

    def __bool__(self) -> bool:
        return self.passed  # Otherwise `if test_set.gate(spec):` would ship anything.

    def markdown(self) -> str:
        """Return it as a comment for a pull request, without the scores of slices."""
        return gates.markdown(self.raw)

    def _view(self) -> Iterable[Block]:
        return gates.verdict(self.raw)


@dataclass(frozen=True)
class Gates(Viewed):
    """The present `rule` and `production`, each perhaps None, and their history, newest first."""

    rule: Json | None
    production: Json | None
    rules: list[Json]
    promotions: list[Json]
    verdicts: list[Json]
    raw: Json = field(repr=False, compare=False)

    @classmethod
    def _parse(cls, raw: Json) -> Self:
        return from_reply(cls, raw)

    def _view(self) -> Iterable[Block]:
        return gates.history(self.raw)
