"""Blocks as plain text, for `print`. The terminal uses the same tables."""

import io
import re
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from holdout._views.blocks import Block, Column, Facts, Json, Notes, Scores, Table
from holdout._views.words import format_score
from holdout.protocol.options import parse_options, with_options

if TYPE_CHECKING:
    from rich.console import RenderableType

UNLIMITED = 1_000_000  # a width
_LONG_TABLE = 200  # rows

# Control characters, and those that reorder a line.
_UNSAFE = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")


def clean(text: str) -> str:
    r"""Return the text with whatever could move the cursor or recolour the screen spelled out.

    >>> print(clean("\x1b[2Jhello"))
    \x1b[2Jhello
    """
    text = text.replace("\r\n", "\n").replace("\t", "    ")
    return _UNSAFE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def as_text(view: Iterable[Block]) -> str:
    """Return the first line, with the others indented below it."""
    first, *others = (clean(line) for block in view for line in _lines(block))
    return "\n".join([first, *(line and f"  {line}" for line in others)])


def note_text(note: Json) -> str:
    label = "note" if note.get("level") == "info" else "warning"
    return f"{note.get('label', label)}: {with_options(note['message'], parse_options(note))}"


def _lines(block: Block) -> Iterator[str]:
    match block:
        case Scores(parts, superseded):
            for rows, scores in parts.items():
                for metric, score in scores.items():
                    before = rows != "private" and (superseded or {}).get(metric)
                    was = f", was {format_score(before)}" if before else ""
                    yield f"{rows} {metric} {format_score(score)}{was}".lstrip()
        case Notes(items):
            yield from map(note_text, items or ())
        case Facts():
            yield from (f"{label}: {cell}" for label, cell in block.pairs)
        case Table():
            from rich.console import Console

            file = io.StringIO()
            console = Console(file=file, width=UNLIMITED, color_system=None, force_jupyter=False)
            console.print(rich_table(block, UNLIMITED)[0], markup=False, emoji=False)
            yield from map(str.rstrip, file.getvalue().splitlines())
        case _:
            yield str(block)


def rich_table(table: Table, width: int) -> tuple["RenderableType", list[str]]:
    """Return the table for that many columns, and the titles of the spare ones that did not fit.

    A long table that needs no wrapping comes as a string, since rich would take seconds over it.
    """
    # Not at the top: a training script that prints no table has no use for rich.
    import rich.table
    from rich.cells import cell_len
    from rich.text import Text

    table = _flattened(table)
    texts = [
        [clean(column.title).replace("\n", " "), *(cell.text for cell in cells)]
        for column, *cells in zip(table.columns, *table.rows, strict=True)
    ]
    sizes = [max(map(cell_len, cells)) for cells in texts]
    sized = list(zip(table.columns, sizes, texts, strict=True))
    room = width + 2 - sum(size + 2 for column, size, _ in sized if not column.spare)
    shown, left_out = [], []
    for column, size, cells in sized:
        if column.spare and size + 2 > room:
            left_out.append(column.title)
            continue
        room -= size + 2 if column.spare else 0
        shown.append((column.kind in ("number", "rank", "move", "figure"), size, cells))

    if room >= 0 and len(table.rows) > _LONG_TABLE:
        padded = (
            [f"{text:{'>' if right else '<'}{size + len(text) - cell_len(text)}}" for text in cells]
            for right, size, cells in shown
        )
        return "\n".join("  ".join(row).rstrip() for row in zip(*padded, strict=True)), left_out
    laid_out = rich.table.Table(box=None, padding=(0, 2, 0, 0), pad_edge=False, header_style="dim")
    for right, _, (title, *_) in shown:
        laid_out.add_column(Text(title), justify="right" if right else "left", overflow="fold")
    for row in zip(*(cells[1:] for _, _, cells in shown), strict=True):
        laid_out.add_row(*map(Text, row))
    return laid_out, left_out


def _flattened(table: Table) -> Table:
    """Return cells of one clean line, with a figure's interval and the tags in columns."""
    columns: list[Column | str] = []
    rows = []
    for column in table.columns:
        columns += [column, column.interval] if column.kind == "figure" else [column]
    for row in table.rows:
        texts = []
        for column, cell in zip(table.columns, row, strict=True):
            is_figure = column.kind == "figure"
            texts += [cell.text, "; ".join(cell.details)] if is_figure else [str(cell)]
        texts.append(", ".join(tag.text for cell in row for tag in cell.tags))
        rows.append([clean(text).replace("\n", " ") for text in texts])
    flat = Table([*columns, ""], rows)
    # The tags come before the last spare columns, near what they are about.
    *places, tags = range(len(flat.columns))
    end = 1 + max(place for place in places if not flat.columns[place].spare)
    return flat.select([*places[:end], tags, *places[end:]]).filled()
