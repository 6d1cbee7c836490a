"""Blocks as HTML for a notebook, and the base of the classes that have a view."""

from collections.abc import Iterable, Sequence
from html import escape

from holdout._views.blocks import Block, Cell, Facts, Heading, Notes, Scores, Table, Verbatim
from holdout._views.text import as_text, clean, note_text
from holdout.protocol.wording import clipped

# Colours are inherited or translucent, so that light and dark themes both work.
_GREY = "rgba(128,128,128,.35)"
_FRAME = f"border:1px solid {_GREY};border-radius:6px;padding:10px 14px;box-sizing:border-box"
_CARD = f"display:inline-block;max-width:100%;overflow-x:auto;{_FRAME}"
_TABLE = "border-collapse:collapse;margin:8px 0;color:inherit;font:inherit;table-layout:auto"
_CELL = f"text-align:left;padding:3px 18px 3px 0;border-bottom:1px solid {_GREY};vertical-align:top"
_NOTE = "margin-top:8px;padding-left:8px;max-width:46em;border-left:3px solid "
_LONGEST_CELL, _LONGEST_UNBROKEN, _LONGEST_CODE = 300, 40, 2000


class Viewed:
    """What `print` and a notebook show of an object is its `_view`."""

    def _view(self) -> Iterable[Block]:
        raise NotImplementedError

    def __str__(self) -> str:
        return as_text(self._view())

    def _repr_html_(self) -> str:
        return as_html(self._view())


def as_html(view: Iterable[Block]) -> str:
    # MathJax would set whatever stands between two dollar signs as a formula.
    classes = "tex2jax_ignore mathjax_ignore"
    return f'<div class="{classes}" style="{_CARD}">{"".join(map(_block, view))}</div>'


def _block(block: Block) -> str:
    match block:
        case Heading(text, detail):
            return _tag("div", text, "font-weight:bold") + _tag("div", detail, "opacity:.7")
        case Scores():
            return _block(block.table())
        case Table():
            table = block.filled()
            titles = [
                Cell(column.title, [column.interval] if column.kind == "figure" else [])
                for column in table.columns
            ]
            return _table(titles, table.rows)
        case Facts():
            return _table([], [[Cell(label), cell] for label, cell in block.pairs])
        case Notes(items):
            return "".join(
                _tag("div", note_text(note), _NOTE + (_GREY if is_info else "#d9962b"))
                for note in items or ()
                for is_info in [note.get("level") == "info"]
            )
        case Verbatim():
            return _tag("pre", clipped(block, _LONGEST_CODE), "margin:4px 0;white-space:pre-wrap")
    return _tag("div", block, "max-width:46em")


def _table(titles: Sequence[Cell], rows: Sequence[Sequence[Cell]]) -> str:
    head = f"<thead><tr>{''.join(_cell('th', title) for title in titles)}</tr></thead>"
    body = "".join(f"<tr>{''.join(_cell('td', cell) for cell in row)}</tr>" for row in rows)
    return f'<table style="{_TABLE}">{head if titles else ""}<tbody>{body}</tbody></table>'


def _cell(tag: str, cell: Cell) -> str:
    text = clipped(str(cell), _LONGEST_CELL)
    wrap = "white-space:nowrap" if len(text) <= _LONGEST_UNBROKEN else "overflow-wrap:anywhere"
    tags = _tag("small", ", ".join(mark.text for mark in cell.tags), "margin-left:8px;opacity:.7")
    return f'<{tag} style="{_CELL};{wrap}">{escape(clean(text))}{tags}</{tag}>'


def _tag(name: str, text: str, style: str) -> str:
    return text and f'<{name} style="{style}">{escape(clean(text))}</{name}>'
