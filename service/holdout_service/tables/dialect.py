"""How a file is written, where its bytes leave that open."""

from dataclasses import dataclass
from typing import Literal

Separator = Literal["comma", "semicolon", "tab", "pipe", "space", "none"]
Decimal = Literal["point", "comma"]
Quoting = Literal["csv", "none"]
StrayRows = Literal["skip", "keep"]
RowOrder = Literal["file", "index"]

NO_SEPARATOR = "\0"
MARKS = {
    "comma": ",",
    "semicolon": ";",
    "tab": "\t",
    "pipe": "|",
    "space": " ",
    "point": ".",
    "none": NO_SEPARATOR,
}
MARK_NAMES = {mark: name for name, mark in MARKS.items()}


@dataclass(frozen=True, kw_only=True)
class Dialect:
    """The answers to a reader's questions. Without one it reads what is plain, and else asks."""

    encoding: str | None = None
    header_rows: int | None = None
    separator: Separator | None = None
    decimal: Decimal | None = None
    quoting: Quoting | None = None
    stray_rows: StrayRows | None = None  # those that may be comments, titles or totals
    row_order: RowOrder | None = None  # of numbered predictions for a set without ids
    read_as: tuple[str, ...] = ()  # answers to a task's own questions, in its words
