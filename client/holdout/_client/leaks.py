"""What leak checks answer, and the mark that a leak leaves on a score."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, fields
from typing import Self

from holdout._client.replies import Json, Note, parse_notes
from holdout._views.blocks import Block
from holdout._views.leaks import finding_sentence, leak_check, leak_sentence, leak_tag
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

    @property
    def tag(self) -> str:
        """Such as "3 of 1,500 leaked"."""
        return leak_tag(asdict(self))

    def __str__(self) -> str:
        return leak_sentence(asdict(self))


def parse_leak(raw: Json | None) -> Leak | None:
    if raw is None:
        return None
    return Leak(**{part.name: raw[part.name] for part in fields(Leak)})


@dataclass(frozen=True)
class Finding:
    """One kind of leak, in `count` training rows.

    `rows` are counted from 1. A check gives them all, and a spec keeps the first ten.
    """

    code: str
    message: str
    count: int
    rows: tuple[int, ...] = field(repr=False)

    def __str__(self) -> str:
        return finding_sentence(asdict(self))


def parse_findings(report: Json) -> list[Finding]:
    return [
        Finding(found["code"], found["message"], found["count"], tuple(found["rows"]))
        for found in report["findings"]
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
        return cls(
            findings=parse_findings(raw),
            leaked=raw["leaked"],
            too_large=raw["too_large"],
            checked=raw["checked"],
            unchecked=raw["unchecked"],
            notes=parse_notes(raw["notes"]),
            raw=raw,
        )

    @property
    def rows(self) -> list[int]:
        """All the training rows to remove, counted from 1."""
        return sorted({row for finding in self.findings for row in finding.rows})

    def __bool__(self) -> bool:
        """Whether any leak was found."""
        return bool(self.findings)

    def _view(self) -> Iterable[Block]:
        return leak_check(self.raw)
