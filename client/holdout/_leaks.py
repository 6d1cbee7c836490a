"""What leak checks answer."""

from dataclasses import dataclass, field
from typing import Self

from holdout._replies import Json, Note, parse_notes


@dataclass(frozen=True)
class Finding:
    """One kind of leak. `rows` are the first of `count` training rows, counted from 1."""

    code: str
    message: str
    count: int
    rows: tuple[int, ...]

    def __str__(self) -> str:
        more = ", …" * (self.count > len(self.rows))
        return f"{self.message} Rows: {', '.join(map(str, self.rows))}{more}"


def parse_findings(report: Json) -> list[Finding]:
    found = report["findings"]
    return [Finding(it["code"], it["message"], it["count"], tuple(it["rows"])) for it in found]


@dataclass(frozen=True)
class Leaks:
    """`checked` has the codes of the checks that ran, and `notes` tells of those that could not."""

    findings: list[Finding]
    checked: list[str]
    notes: list[Note]
    raw: Json = field(repr=False, compare=False)

    @classmethod
    def _parse(cls, raw: Json) -> Self:
        return cls(parse_findings(raw), raw["checked"], parse_notes(raw["notes"]), raw)

    def __bool__(self) -> bool:
        """Whether any leak was found."""
        return bool(self.findings)

    def __str__(self) -> str:
        checked = ", ".join(self.checked).replace("_", " ")
        verdict = f"No leak found. Checked: {checked}." if checked else "No check could run."
        lines = list(map(str, self.findings)) or [verdict]
        return "\n".join([*lines, *map(str, self.notes)])
