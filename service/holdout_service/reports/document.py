"""What a report is made of, and how it becomes HTML or Markdown.

Every string is plain text. Each template escapes every value that it is given.
"""

import re
from base64 import b64encode
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from hashlib import sha256
from importlib.resources import files
from itertools import groupby
from typing import Any, Literal, NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from holdout._views.blocks import Cell, Table

Format = Literal["html", "markdown"]

MARKS = {
    "prevented": "The vault enforces it, and refuses what would break it.",
    "detected": "The vault saw or computed it. What happens elsewhere, it cannot see.",
    "declared": "Someone said so. The vault recorded that, and cannot check it.",
}


@dataclass(frozen=True)
class Fact:
    mark: str
    text: str
    weighs: bool = False  # on how far the scores can be trusted, so it is repeated at the top


def prevented(text: str) -> Fact:
    return Fact("prevented", text)


def detected(text: str, *, weighs: bool = False) -> Fact:
    return Fact("detected", text, weighs)


def declared(text: str, *, weighs: bool = False) -> Fact:
    return Fact("declared", text, weighs)


@dataclass(frozen=True)
class Exhibit:
    title: str
    table: Table
    total: int = 0  # of rows, if there are more than the table has
    rest: str = "the latest; the log has all"  # which rows it has then
    mark: str = "detected"


@dataclass(frozen=True)
class Prose:
    text: str
    style: str = ""


@dataclass(frozen=True)
class Code:
    """Commands or a checkpoint, never users' text."""

    text: str


Block = Fact | Exhibit | Prose | Code


class Section(NamedTuple):
    id: str
    title: str
    blocks: Sequence[Block]


class Figure(NamedTuple):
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


_STYLE = files(__package__).joinpath("templates", "report.css").read_text("utf-8")


def inline_source(text: str) -> str:
    """Return what lets one inline style or script through a content security policy."""
    return f"'sha256-{b64encode(sha256(text.encode()).digest()).decode()}'"


POLICY = (
    f"default-src 'none'; style-src {inline_source(_STYLE)}; base-uri 'none'; form-action 'none'"
)

# Markup, and what some renderers turn into links, emoji or formulas. An underscore within a word
# is none of those.
_MARKUP = re.compile(
    r"[\\`*\[\]<>|~&$#{}^@]|(?<![^\W_])_|_(?![^\W_])|:(?=[^\s\d])|(?<=www)\.", re.IGNORECASE
)


def _visible(text: str) -> str:
    """Spell out controls and marks of direction, which could disguise their neighbours."""
    if text.isprintable():
        return text
    return "".join(
        char
        if char.isprintable() or char == "\n"
        else " "
        if char.isspace()
        else f"\\u{ord(char):04x}"
        for char in text
    )


def _for_html(value: Any) -> Any:
    return _visible(value) if type(value) is str else value


def _for_markdown(value: Any) -> str:
    r"""
    >>> print(_for_markdown("roc_auc | <b>\n[x](http://y)"))
    roc_auc \| \<b\> \[x\](http\://y)
    """
    if isinstance(value, Markup):
        return value
    return _MARKUP.sub(r"\\\g<0>", _visible(str(value)).replace("\n", " "))


def _runs(section: Section) -> list[tuple[str, list[Any]]]:
    """Return neighbouring blocks of one kind, without the tables that have no rows."""
    shown = (part for part in section.blocks if not isinstance(part, Exhibit) or part.table.rows)
    return [(kind, list(run)) for kind, run in groupby(shown, lambda part: type(part).__name__)]


def _below(cell: Cell) -> list[str]:
    """Return a cell's smaller lines. A tag's reason is free text, and stays out."""
    tags = ", ".join(tag.text for tag in cell.tags if tag.tone != "sign")
    lines = cell.details
    return [*lines[:-1], " · ".join([*lines[-1:], tags])] if tags else lines


def _bars(cells: Iterable[Cell]) -> list[list[float] | None]:
    """Return each score's low end, value and high end, in percent of the column's range."""
    spans = [cell.score and [cell.score[at] for at in ("low", "value", "high")] for cell in cells]
    ends = [end for span in spans for end in span or ()]
    start, width = min(ends, default=0), max(ends, default=0) - min(ends, default=0)
    return [
        [round((end - start) / width * 100, 1) if width else 50 for end in span] if span else None
        for span in spans
    ]


def _environment(**options: Any) -> Environment:
    environment = Environment(
        loader=PackageLoader(str(__package__)),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        **options,
    )
    environment.filters |= {"runs": _runs, "below": _below, "bars": _bars, "count": "{:,}".format}
    environment.globals |= {"MARKS": MARKS, "POLICY": POLICY, "STYLE": Markup(_STYLE)}
    return environment


_TEMPLATES = {
    "html": (_environment(autoescape=True, finalize=_for_html), "report.html"),
    "markdown": (_environment(finalize=_for_markdown), "report.md"),
}


def render(document: Document, form: Format) -> str:
    environment, name = _TEMPLATES[form]
    return environment.get_template(name).render(report=document) + "\n"
