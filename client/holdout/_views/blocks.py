"""What views are made of. Every string is plain text, and may be a user's."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from holdout._views.words import figures, format_time

Json = Mapping[str, Any]


class Tag(NamedTuple):
    """A mark beside a name. A `sign` stands for something that a plot shows better."""

    text: str
    tone: Literal["", "accent", "bad", "sign"] = ""
    reason: str | None = None  # as a user typed it
    brief: str | None = None  # for where `text` would not fit


class Link(NamedTuple):
    kind: Literal["specs", "plans", "jobs"]
    hash: str | None  # None for all of the entrant's
    entrant: str | None


@dataclass(frozen=True)
class Cell:
    """In a score's cell, `text` is the value, and `score` has the numbers for a plot."""

    text: str = ""
    hints: Sequence[str] = ()
    tags: Sequence[Tag] = ()
    style: Literal["", "quiet", "hash"] = ""
    link: Link | None = None
    time: str | None = None  # what `text` says, in ISO 8601
    interval: str = ""
    score: Json | None = None

    @property
    def details(self) -> list[str]:
        return [self.interval, *self.hints] if self.interval else list(self.hints)

    def __str__(self) -> str:
        return f"{self.text} ({'; '.join(self.details)})" if self.details else self.text


def as_cell(value: object) -> Cell:
    return value if isinstance(value, Cell) else Cell("" if value is None else str(value))


def score_cell(score: Json | None, missing: str = "", *, signed: bool = False) -> Cell:
    if not score:
        return Cell(missing, style="quiet")
    value, interval = figures(score, signed=signed)
    return Cell(value, interval=interval, score=score)


def time_cell(time: str | None, by: str | None = None) -> Cell:
    return Cell(format_time(time), [f"by {by}"] if by else [], time=time) if time else Cell()


@dataclass(frozen=True)
class Column:
    """A `figure` is the score that a table is about. Its interval gets a column or a plot."""

    title: str
    kind: Literal["text", "name", "number", "rank", "move", "figure", "score", "time", "lines"] = (
        "text"
    )
    spare: bool = False  # left out where room is short
    extra: bool = False  # left out of the pages and the report, which have it elsewhere
    typed: bool = False  # its title is a metric's or a user's, so its case is kept
    declared: bool = False  # it holds someone's word, which the vault cannot check
    interval: str = "95% interval"

    @property
    def heading(self) -> str:
        return self.title if self.typed else self.title[:1].upper() + self.title[1:]


class Table:
    def __init__(self, columns: Iterable[Column | str], rows: Iterable[Iterable[object]]) -> None:
        self.columns = [Column(each) if isinstance(each, str) else each for each in columns]
        self.rows = [[as_cell(value) for value in row] for row in rows]

    def cells(self, column: Column) -> list[Cell]:
        place = self.columns.index(column)
        return [row[place] for row in self.rows]

    def select(self, places: Sequence[int]) -> "Table":
        rows = ([row[place] for place in places] for row in self.rows)
        return Table([self.columns[place] for place in places], rows)

    def without(self, unwanted: Callable[[Column], bool]) -> "Table":
        return self.select([at for at, column in enumerate(self.columns) if not unwanted(column)])

    def filled(self) -> "Table":
        """Return the table without its empty columns."""
        places = range(len(self.columns))
        return self.select([at for at in places if any(row[at].text for row in self.rows)])


class Facts:
    """Labels with their values. A pair without a value is left out."""

    def __init__(self, *pairs: tuple[str, object]) -> None:
        cells = ((label, as_cell(value)) for label, value in pairs)
        self.pairs = [(label, cell) for label, cell in cells if cell.text]


@dataclass(frozen=True)
class Heading:
    text: str
    detail: str = ""

    def __str__(self) -> str:
        return f"{self.text}: {self.detail}" if self.detail else self.text


@dataclass(frozen=True)
class Scores:
    """One submission's scores, by the rows that they are of: "", "dev", "public" or "private"."""

    parts: Mapping[str, Json]
    superseded: Json | None = None  # the earlier spec's, beside the first part

    def table(self) -> Table:
        parts = {
            "score" if rows in ("", "dev") else rows: scores for rows, scores in self.parts.items()
        }
        if self.superseded:
            parts["superseded"] = self.superseded
        metrics = dict.fromkeys(metric for scores in self.parts.values() for metric in scores)
        return Table(
            [
                "metric",
                *(Column(title, "score" if len(parts) > 1 else "figure") for title in parts),
            ],
            ([name, *(score_cell(part.get(name)) for part in parts.values())] for name in metrics),
        )


@dataclass(frozen=True)
class Notes:
    """As the API gives them. Each renderer words their options. A `label` replaces the level's."""

    items: Sequence[Json] | None


def warning(message: str, label: str) -> Json:
    return {"message": message, "level": "warning", "label": label}


class Verbatim(str):
    """Text that is never wrapped, since people copy it: a command, a token, a hash."""


Block = str | Heading | Table | Facts | Scores | Notes
