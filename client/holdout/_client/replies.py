"""The pieces that many of the vault's replies share: scores, notes and times."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields
from datetime import datetime
from typing import Any, Literal, TypeVar

from holdout._views.words import format_score
from holdout.protocol.options import Option, parse_options, with_options

Json = dict[str, Any]
Parsed = TypeVar("Parsed")


@dataclass(frozen=True)
class Score:
    """A metric's value, with the ends of its 95% interval.

    `step` is what the value is rounded to, where that follows its noise.

    >>> print(Score(0.913, 0.897, 0.927))
    0.913 (0.897 to 0.927)
    """

    value: float
    low: float
    high: float
    step: float | None = field(default=None, compare=False, kw_only=True)

    def __str__(self) -> str:
        return format_score(vars(self))


@dataclass(frozen=True)
class Note:
    """Something to know that stopped nothing. `code` is stable, and `message` is for people.

    A note of level `info` only says what was done. A `warning` needs reading.
    """

    code: str
    message: str
    level: Literal["info", "warning"] = "warning"
    options: tuple[Option, ...] = ()

    def __str__(self) -> str:
        label = "note" if self.level == "info" else "warning"
        return f"{label}: {with_options(self.message, self.options)}"


def from_reply(cls: type[Parsed], raw: Json, **parsed: Any) -> Parsed:
    """Build a dataclass from a reply. Fields that are not `parsed` are the reply's, by name."""
    values = raw | {"raw": raw} | parsed
    return cls(**{part.name: values.get(part.name) for part in fields(cls)})  # type: ignore[arg-type]


def parse_scores(scores: Mapping[str, Json] | None) -> dict[str, Score] | None:
    if scores is None:
        return None
    return {
        name: Score(score["value"], score["low"], score["high"], step=score.get("step"))
        for name, score in scores.items()
    }


def parse_notes(notes: Iterable[Json]) -> list[Note]:
    return [
        Note(note["code"], note["message"], note.get("level", "warning"), parse_options(note))
        for note in notes
    ]


def parse_time(text: str | None) -> datetime | None:
    return None if text is None else datetime.fromisoformat(text)
