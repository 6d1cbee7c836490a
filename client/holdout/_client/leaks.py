"""What leak checks answer, and the mark that a leak leaves on a score."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from typing import Self

from holdout._client.replies import Json, Note, from_reply, parse_notes
from holdout._views.blocks import Block
from holdout._views.leaks import finding_sentence, leak_check, leak_sentence
from holdout._views.notebook import Viewed


@dataclass(frozen=True)
class Leak:
    """`rows` of the `of` test rows were in the training data. A large leak is not `ranked`."""

    rows: int | None  # None if it was found by 0.1.0, which did not count them
    of: int
    ranked: bool
    reason: str | None  # why it was scored all the same
    found_later: bool
    transform: str | None = None  # the step that had other rows; `rows` is then all of them

    def __str__(self) -> str:
        return leak_sentence(asdict(self))


def parse_leak(raw: Json | None) -> Leak | None:
    return None if raw is None else from_reply(Leak, raw)


@dataclass(frozen=True)
class Finding:
    """One kind of leak, in `count` training rows.

    `rows` are counted from 1. A check gives them all, and a spec keeps the first ten.
    """

    code: str
    message: str
    count: int
    rows: tuple[int, ...] = field(repr=False)
    files: tuple[str, ...] = field(default=(), repr=False)  # theirs, if a check was given any

    def __str__(self) -> str:
        return finding_sentence(asdict(self))


def parse_findings(report: Json) -> list[Finding]:
    return [
        from_reply(Finding, raw, rows=tuple(raw["rows"]), files=tuple(raw.get("files", ())))
        for raw in report["findings"]
    ]


@dataclass(frozen=True)
class Leaks(Viewed):
    """`checked` has the codes of the checks that ran, and `notes` tells why some are `unchecked`.

    `leaked` counts the test rows concerned. If that is `too_large`, a score is refused.
    """

    findings: list[Finding]
    leaked: int
    too_large: bool
    checked: list[str]
    unchecked: list[str]
    notes: list[Note]
    raw: Json = field(repr=False, compare=False)

    @classmethod
    def _parse(cls, raw: Json) -> Self:
        return from_reply(cls, raw, findings=parse_findings(raw), notes=parse_notes(raw["notes"]))

    @property
    def rows(self) -> list[int]:
        """All the training rows to remove, counted from 1."""
        return sorted({row for finding in self.findings for row in finding.rows})

    @property
    def files(self) -> list[str]:
        """All the training images or audio to remove."""
        return sorted({file for finding in self.findings for file in finding.files})

    def __bool__(self) -> bool:
        """Whether any leak was found."""
        return bool(self.findings)

    def _view(self) -> Iterable[Block]:
        return leak_check(self.raw)
