"""Views on a terminal or in a pipe. All text is cleaned here."""

import errno
import os
from collections.abc import Iterable, Iterator
from textwrap import indent
from typing import NamedTuple, TextIO

import rich.table
from rich.cells import cell_len
from rich.console import Console, RenderableType
from rich.padding import Padding
from rich.text import Text

from holdout._views import blocks
from holdout._views.blocks import Facts, Heading, Json, Notes, Scores, Table, Verbatim
from holdout._views.text import UNLIMITED, clean, rich_table
from holdout.protocol import shell
from holdout.protocol.options import as_flag, parse_options, with_options

_INDENT = 2


class Hanging(NamedTuple):
    """One line, whose `text` is wrapped beside its `start`."""

    start: str
    text: str


Block = blocks.Block | Hanging | Text | bytes  # bytes are a file in UTF-8, whatever the console
View = Iterable[Block]


def styled(text: str, style: str = "") -> Text:
    return Text(clean(text), style)


def command(*words: object) -> str:
    """
    >>> print(command("show", "churn", "it's mine"))
    holdout show churn "it's mine"
    """
    return shell.join(["holdout", *words])


def next_step(purpose: str, *commands: str) -> Iterator[Block]:
    yield ""
    yield styled(f"{purpose}:", "dim")
    yield from (Verbatim(f"  {line}") for line in commands)


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """Rich would exit with a status of its own."""
        raise BrokenPipeError(errno.EPIPE, os.strerror(errno.EPIPE))


def show(view: View, stream: TextIO) -> None:
    """Print the view, wrapped to a terminal's width, and unwrapped in a pipe, for grep."""
    console = _Console(file=stream, highlight=False, markup=False, emoji=False)
    if not console.is_terminal:
        console.width = UNLIMITED
    for block in view:
        if isinstance(block, bytes):
            stream.flush()
            stream.buffer.write(clean(block.decode()).encode())
            continue
        for part in _laid_out(block, console.width):
            if isinstance(part, str):
                stream.write(f"{part}\n")
                continue
            with console.capture() as captured:
                console.print(part)
            stream.writelines(f"{line.rstrip()}\n" for line in captured.get().splitlines())
    stream.flush()


def _laid_out(block: blocks.Block | Hanging | Text, width: int) -> Iterator[RenderableType]:
    """Yield what rich has to wrap, and strings that are ready to be written."""
    match block:
        case Verbatim():
            yield clean(block)
        case str() if block.startswith("  ") and "\n" not in block:
            yield _indented(styled(block[_INDENT:]))
        case str():
            yield styled(block)
        case Heading():
            yield styled(str(block), "bold")
        case Scores():
            yield from _laid_out(block.table(), width)
        case Table() if block.rows:
            table, left_out = rich_table(block, width - _INDENT)
            yield indent(table, " " * _INDENT) if isinstance(table, str) else _indented(table)
            if left_out:
                hint = f"A wider window, or a pipe, also shows: {', '.join(left_out)}"
                yield _indented(styled(hint, "dim"))
        case Facts():
            yield _indented(_grid((styled(label, "dim"), cell) for label, cell in block.pairs))
        case Notes(items) if items:
            # Warnings come last, where they are seen.
            notes = sorted(items, key=lambda note: note.get("level") != "info")
            yield from ("", _indented(_grid(map(_note, notes))))
        case Hanging(start, text):
            text = clean(text).replace("\n", " ")
            line = clean(start) + text
            yield line if cell_len(line) <= width else _grid([(styled(start), text)], gap=0)
        case Text():
            yield block


def _note(note: Json) -> tuple[Text, str]:
    label, style = ("note", "dim") if note.get("level") == "info" else ("warning", "bold yellow")
    text = with_options(note["message"], parse_options(note), as_flag)
    return styled(note.get("label", label).capitalize(), style), text


def _grid(rows: Iterable[tuple[Text, object]], gap: int = 2) -> rich.table.Table:
    grid = rich.table.Table.grid(padding=(0, gap, 0, 0))
    grid.add_column(overflow="fold")
    grid.add_column(overflow="fold")
    for label, value in rows:
        grid.add_row(label, styled(str(value)))
    return grid


def _indented(content: RenderableType) -> Padding:
    return Padding(content, (0, 0, 0, _INDENT), expand=False)
