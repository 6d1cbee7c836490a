"""What a report is made of. Every string is plain text: only a template turns it into markup."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum, auto

from holdout_service.metrics import Score


class Mark(StrEnum):
    PREVENTED = auto()
    DETECTED = auto()
    DECLARED = auto()


MEANINGS = {
    Mark.PREVENTED: "The vault enforces it, and refuses what would break it.",
    Mark.DETECTED: "The vault saw or computed it. What happens elsewhere, it cannot see.",
    Mark.DECLARED: "Someone said so. The vault recorded that, and cannot check it.",
}


@dataclass(frozen=True)
class Fact:
    mark: Mark
    text: str
    weighs: bool = False  # on how far the scores can be trusted, so it is repeated at the top


def prevented(text: str) -> Fact:
    return Fact(Mark.PREVENTED, text)


def detected(text: str, *, weighs: bool = False) -> Fact:
    return Fact(Mark.DETECTED, text, weighs)


def declared(text: str, *, weighs: bool = False) -> Fact:
    return Fact(Mark.DECLARED, text, weighs)


@dataclass(frozen=True)
class Bar:
    """A score on its column's scale, in percent of the width."""

    low: float
    value: float
    high: float


@dataclass(frozen=True)
class Cell:
    text: str = ""
    below: Sequence[str] = ()  # smaller lines
    bar: Bar | None = None


@dataclass(frozen=True)
class Column:
    title: str
    style: str = ""  # a class of the stylesheet
    mark: Mark | None = None  # where it is not the table's


@dataclass(frozen=True)
class Table:
    mark: Mark
    title: str
    columns: Sequence[Column]
    rows: Sequence[Sequence[Cell | str]]
    total: int = 0  # of rows, if there are more than these
    rest: str = ""  # which rows these are then, and where to find the others


@dataclass(frozen=True)
class Prose:
    text: str
    style: str = ""


@dataclass(frozen=True)
class Code:
    """Commands or a checkpoint, never users' text."""

    text: str


Block = Fact | Table | Prose | Code


@dataclass(frozen=True)
class Section:
    id: str
    title: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Figure:
    title: str
    value: str
    hint: str


@dataclass(frozen=True)
class Document:
    title: str
    subtitle: str
    notices: Sequence[str]
    figures: Sequence[Figure]
    sections: Sequence[Section]
    copy: str


def bars(scores: Sequence[Score | None]) -> list[Bar | None]:
    """
    >>> bars([Score(2, 1, 3), None, Score(4, 3, 5)])[2]
    Bar(low=50.0, value=75.0, high=100.0)
    """
    ends = [end for it in scores if it for end in (it.low, it.high)]
    start, width = min(ends, default=0), max(ends, default=0) - min(ends, default=0)

    def place(value: float) -> float:
        return round((value - start) / width * 100, 1) if width else 50.0

    return [Bar(place(it.low), place(it.value), place(it.high)) if it else None for it in scores]
