"""Blocks of output, and how they reach a terminal or a pipe. All text is cleaned here."""

import errno
import os
import re
import shlex
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import TextIO

from rich.cells import cell_len
from rich.console import Console, JustifyMethod, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

# Control characters, and those that reorder a line.
_UNSAFE = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")
_UNLIMITED = 1_000_000


class Verbatim(str):
    """A line that is never wrapped, since people copy it: a command, a token, a hash."""


class Rows:
    """A table. Empty columns are left out. `spare` ones are shown, in their order, as they fit."""

    def __init__(
        self,
        headers: Sequence[str],
        rows: Iterable[Sequence[object]],
        *,
        right: Sequence[str] = (),
        spare: Sequence[str] = (),
    ) -> None:
        self._headers, self._right, self._spare = headers, right, spare
        self._rows = [[_cell(value) for value in row] for row in rows]

    def fitted(self, width: int) -> Iterator["Block"]:
        widths = {
            place: max(cell_len(header), widest)
            for place, header in enumerate(self._headers)
            if (widest := max((cell_len(row[place]) for row in self._rows), default=0))
        }
        spare = [place for it in self._spare if (place := self._headers.index(it)) in widths]
        needed = sum(2 + it for place, it in widths.items() if place not in spare)
        left_out = []
        for place in spare:
            if needed + 2 + widths[place] <= width:
                needed += 2 + widths[place]
            else:
                del widths[place]
                left_out.append(self._headers[place])
        if needed > width:
            yield self._folded(widths)
        else:  # Rich takes a millisecond a row, which a long board would feel.
            yield styled(self._line(self._headers, widths), "dim")
            yield from (Verbatim(self._line(row, widths)) for row in self._rows)
        if left_out:
            yield styled(f"  A wider window, or a pipe, also shows: {', '.join(left_out)}", "dim")

    def _line(self, cells: Sequence[str], widths: dict[int, int]) -> str:
        line = ""
        for place, width in widths.items():
            cell, gap = cells[place], " " * (width - cell_len(cells[place]))
            line += f"  {gap}{cell}" if self._headers[place] in self._right else f"  {cell}{gap}"
        return line.rstrip()

    def _folded(self, places: Collection[int]) -> Padding:
        table = Table(box=None, padding=(0, 2, 0, 0), pad_edge=False, header_style="")
        for header in (self._headers[place] for place in places):
            side: JustifyMethod = "right" if header in self._right else "left"
            table.add_column(styled(header, "dim"), justify=side, overflow="fold")
        for row in self._rows:
            table.add_row(*(Text(row[place]) for place in places))
        return _indented(table)


Block = str | bytes | Text | Padding | Rows  # bytes are a file in UTF-8, whatever the console
View = Iterable[Block]


def clean(text: str) -> str:
    r"""What a user typed cannot move the cursor or recolour the screen.

    >>> print(clean("\x1b[2Jhello"))
    \x1b[2Jhello
    """
    text = text.replace("\r\n", "\n").replace("\t", "    ")
    return _UNSAFE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def styled(text: str, style: str) -> Text:
    return Text(clean(text), style)


def heading(text: str) -> Text:
    return styled(text, "bold")


def facts(*pairs: tuple[str, object], style: str = "dim") -> Padding:
    """Labels and values, aligned. A pair without a value is left out."""
    grid = Table.grid(padding=(0, 2, 0, 0))
    grid.add_column(overflow="fold")
    grid.add_column(overflow="fold")
    for label, value in pairs:
        if value is not None and value != "":
            grid.add_row(styled(label, style), Text(clean(str(value))))
    return _indented(grid)


def command(*words: object) -> str:
    """
    >>> print(command("show", "churn", "it's mine"))
    holdout show churn 'it'"'"'s mine'
    """
    return shlex.join(["holdout", *map(str, words)])


def next_step(purpose: str, *commands: str) -> Iterator[Block]:
    yield ""
    yield styled(f"{purpose}:", "dim")
    yield from (Verbatim(f"  {line}") for line in commands)


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """Rich would exit with a status of its own."""
        raise BrokenPipeError(errno.EPIPE, os.strerror(errno.EPIPE))


def show(view: View, stream: TextIO) -> None:
    """Wrapped to a terminal's width. In a pipe nothing is wrapped, so that grep finds it."""
    console = _Console(file=stream, highlight=False, markup=False, emoji=False)
    if not console.is_terminal:
        console.width = _UNLIMITED
    for block in view:
        _write(block, console, stream)
    stream.flush()


def _write(block: Block, console: Console, stream: TextIO) -> None:
    if isinstance(block, Rows):
        for part in block.fitted(console.width):
            _write(part, console, stream)
    elif isinstance(block, Verbatim):
        stream.write(f"{clean(block)}\n")
    elif isinstance(block, bytes):
        stream.flush()
        stream.buffer.write(clean(block.decode()).encode())
    else:
        with console.capture() as captured:
            console.print(_prose(block) if isinstance(block, str) else block)
        stream.writelines(f"{line.rstrip()}\n" for line in captured.get().splitlines())


def _prose(text: str) -> RenderableType:
    is_indented = text.startswith("  ") and "\n" not in text
    return _indented(Text(clean(text[2:]))) if is_indented else Text(clean(text))


def _cell(value: object) -> str:
    return "" if value is None else clean(str(value)).replace("\n", " ")


def _indented(content: RenderableType) -> Padding:
    return Padding(content, (0, 0, 0, 2), expand=False)
