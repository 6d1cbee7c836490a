"""How things look in a notebook. Every text is escaped here, so callers pass plain text."""

from collections.abc import Iterable, Mapping, Sequence
from html import escape

from holdout._client.replies import Note
from holdout.protocol.wording import clipped

# Colours are inherited or translucent, so that light and dark themes both work.
_RULE = "1px solid rgba(128,128,128,.35)"
_FRAME = f"border:{_RULE};border-radius:6px;padding:10px 14px;box-sizing:border-box"
_CARD = f"display:inline-block;max-width:100%;overflow-x:auto;{_FRAME}"
_TABLE = "border-collapse:collapse;margin:8px 0 0;color:inherit;font:inherit;table-layout:auto"
_CELL = f"text-align:left;padding:3px 18px 3px 0;border-bottom:{_RULE};vertical-align:top"
_NOTE = "margin-top:8px;padding-left:8px;max-width:46em;border-left:3px solid "
_NOTE_COLOURS = {"info": "rgba(128,128,128,.35)", "warning": "#d9962b"}
_LONGEST_CELL, _LONGEST_UNBROKEN = 300, 40


def card(title: str, subtitle: str, *tables: str, notes: Iterable[Note] = ()) -> str:
    """A box around `tables`, which come from `table` or `facts`."""
    # MathJax would set whatever stands between two dollar signs as a formula.
    return (
        f'<div class="tex2jax_ignore mathjax_ignore" style="{_CARD}">'
        f"<div><strong>{escape(title)}</strong></div>"
        f'<div style="opacity:.7">{escape(subtitle)}</div>'
        + "".join(tables)
        + "".join(map(_note, notes))
        + "</div>"
    )


def table(header: Sequence[object], rows: Iterable[Sequence[object]]) -> str:
    """Nothing, if there are no rows. A cell that is None stays empty."""
    body = "".join(f"<tr>{_cells('td', row)}</tr>" for row in rows)
    head = f"<thead><tr>{_cells('th', header)}</tr></thead>" if header else ""
    return body and f'<table style="{_TABLE}">{head}<tbody>{body}</tbody></table>'


def facts(pairs: Iterable[tuple[str, object]]) -> str:
    """Names beside their values, without those that are None or empty."""
    return table((), [(name, value) for name, value in pairs if value not in (None, "")])


def scores_table(**parts: Mapping[str, object] | None) -> str:
    """A row for each metric, and a column for each part that has scores."""
    shown = {part: scores for part, scores in parts.items() if scores}
    metrics = dict.fromkeys(metric for scores in shown.values() for metric in scores)
    rows = ([metric, *(scores.get(metric) for scores in shown.values())] for metric in metrics)
    return table(["metric", *(f"{part} (95% interval)" for part in shown)], rows)


def _note(note: Note) -> str:
    return f'<div style="{_NOTE}{_NOTE_COLOURS[note.level]}">{escape(str(note))}</div>'


def _cells(tag: str, cells: Sequence[object]) -> str:
    return "".join(_cell(tag, "" if cell is None else str(cell)) for cell in cells)


def _cell(tag: str, text: str) -> str:
    wrap = "white-space:nowrap" if len(text) <= _LONGEST_UNBROKEN else "overflow-wrap:anywhere"
    return f'<{tag} style="{_CELL};{wrap}">{escape(clipped(text, _LONGEST_CELL))}</{tag}>'
