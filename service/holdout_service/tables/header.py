"""Telling titles, headers and data apart in the first rows of a grid."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from holdout.protocol.classes import BOOLEANS
from holdout.protocol.options import Option
from holdout_service.tables.arrays import Ints
from holdout_service.tables.cells.values import MISSING_WORDS
from holdout_service.tables.faults import Findings
from holdout_service.tables.names import fold
from holdout_service.tables.reading import Expected, Reading

Row = Sequence[str | None]

_SAMPLED_ROWS = 60
DEEPEST_HEADER = 20
_NUMBER = re.compile(r"[+−-]?([.,]?\d[\d.,]*([eE][+-]?\d+)?|inf|infinity)", re.IGNORECASE)
_SHEET_ERROR = re.compile(r"#[A-Z/0]+[!?]")


def find_header(head: "Head", reading: Reading, findings: Findings) -> tuple[int, int]:
    """Return where the header starts and ends. Without a header, both are where the data start."""
    dialect, lines = reading.dialect, findings.lines
    start = head.title_rows()
    if dialect.stray_rows == "keep" and not head.is_sure_header(start):
        start = 0
    may_ask = reading.expected.are_labels and dialect.stray_rows != "skip"
    if may_ask and (above := head.data_above(start)):
        reading.ask(
            "rows_above_header",
            "A row above the header looks like data. If it is, move the header to the top.",
            Option("stray_rows", "skip", "to leave it out"),
            lines=lines.numbers[above].tolist(),
        )
    if (count := dialect.header_rows) is None:
        count = _count_header_rows(head, start, reading, findings)
    elif count > max(start, 1) and not head.is_second_header(start + 1):
        start = 0  # The user has counted rows of group names, which look like a title.
    if start:
        title = lines.describe(np.arange(start))
        findings.note("title_skipped", f"What stands above the table ({title}) was skipped.")
    return start, start + count


def _count_header_rows(head: "Head", start: int, reading: Reading, findings: Findings) -> int:
    if head.is_sure_header(start):
        if not head.is_second_header(start + 1):
            return 1
        findings.note("header_inferred", "The header was read as two rows.")
        return 2
    is_header = head.is_likely_header(start)
    # In any other file, a wrong guess leaves a row too many or too few, and is refused for that.
    if reading.expected.are_labels and (
        not head.differs_from_data(start) if is_header else head.may_be_header(start)
    ):
        reading.ask_header(findings.lines.numbers[start])
    elif is_header:
        first = findings.lines.describe(np.array([start]))
        findings.note("header_inferred", f"The first row ({first}) was read as a header.")
    return int(is_header)


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell)) or cell.lower() in MISSING_WORDS


def _shape(cell: str) -> str:
    """Return the cell with each word as `a` and each number as `9`: `img_07` gives `a_9`."""
    return re.sub(r"\d+", "9", re.sub(r"[^\W\d_]+", "a", cell[:100]))


def _filled(row: Row) -> list[str]:
    return [cell for cell in row if cell is not None]


@dataclass(frozen=True, eq=False, repr=False)
class Head:
    """Tests on the first rows of a grid from which the empty rows were dropped."""

    grid: pl.DataFrame
    positions: Ints  # of each row, before that
    expected: Expected

    @cached_property
    def rows(self) -> list[Row]:
        return list(self.grid.head(_SAMPLED_ROWS).rows())

    def title_rows(self) -> int:
        """Count the rows above the table: those before known names, or else all titles."""
        depth = min(DEEPEST_HEADER, len(self.rows))
        seen_data = False
        for at in range(depth):
            known = self._count_known_names(at)
            is_set_off = self._follows_gap(at) and self.grid.width > 1
            if known and not self._is_narrow(at) and (not seen_data or known > 1 or is_set_off):
                is_group_row = at + 1 < depth and self._count_known_names(at + 1) > known
                if not is_group_row or self._is_data(at + 1):
                    return at
            seen_data |= self._is_data(at) or (self.grid.width == 1 and not self._is_title(at))
        first = next((at for at in range(depth) if not self._is_title(at)), 0)
        set_off = (at for at in range(first + 1, depth) if self._follows_gap(at))
        return next((at for at in set_off if self._is_above_numbers(at)), first)

    def is_sure_header(self, at: int) -> bool:
        """Whether a row has known names, words above numbers, classes or an unnamed index."""
        row = self.rows[at]
        is_indexed = row[0] is None and len(row) > 1 and None not in row[1:]
        return (
            bool(self._count_known_names(at))
            or (len(row) > 1 and self._is_above_numbers(at))
            or self._lists_classes(at)
            or (is_indexed and all(below[0] for below in self.rows[at + 1 :]))
        )

    def is_likely_header(self, at: int) -> bool:
        """Whether a row that shows no sure sign of a header is still unlike the rows below."""
        if self._is_series_name(at):
            return True
        if self._is_data(at) or any(self._recurs(at, n) for n in range(self.grid.width)):
            return False
        if self.grid.width > 1:
            return True
        if (is_header := self._is_header_by_count(at)) is not None:
            return is_header
        if self._is_above_numbers(at):
            return True
        # The share of values seen once is the chance that a label would be new (Good–Turing).
        column = self.grid.to_series().slice(at)
        return column.is_unique().sum() < 0.05 * len(column)

    def differs_from_data(self, at: int) -> bool:
        """Whether all cells below a name repeat, or have digits, spaces or points that it lacks."""
        if self._is_series_name(at) or self._is_above_numbers(at):
            return True
        if self.grid.width == 1:
            return False  # It may be a rare class.
        for cell, cells in zip(self.rows[at], self.grid[at + 1 :], strict=True):
            if len(below := cells.drop_nulls()) < 2:
                continue
            traits = (trait for trait in (r"\d", r"\s", r"\.") if not re.search(trait, cell or ""))
            if any(below.str.contains(trait).all() for trait in traits):
                return True
            if below.is_duplicated().all() and cell not in below:
                return True
        return False

    def may_be_header(self, at: int) -> bool:
        """Whether a row that passes for data has a word, no digit and nothing that recurs."""
        cells = _filled(self.rows[at])
        if any(re.search(r"\d", cell) or self._is_class(cell) for cell in cells):
            return False
        words = [cell for cell in cells if len(cell) > 1 and cell.isalpha()]
        if not words or any(self._recurs(at, n) for n in range(min(self.grid.width, 10))):
            return False
        return self.grid.width > 1 or self.grid.to_series()[at:].is_unique()[0]

    def is_second_header(self, at: int) -> bool:
        """Whether a row below the header holds units, or names under a name that spans columns."""
        if at + 1 >= len(self.rows):
            return False
        header, row = self.rows[at - 1], self.rows[at]
        if any(map(is_number, _filled(row))):
            return False
        has_no_id = row[0] is None and all(below[0] for below in self.rows[at + 1 :])
        is_spanning = any(a is None and b for a, b in zip(header[1:], row[1:], strict=True))
        are_units = all(re.fullmatch(r"\(.+\)|\[[^\d'\"]+\]|-", cell) for cell in _filled(row))
        if has_no_id and is_spanning:
            return True
        return (has_no_id or are_units) and self._is_above_numbers(at) and not self._is_data(at)

    def data_above(self, header: int) -> list[int]:
        """The rows right above the header that are as wide as the table, and resemble its rows."""
        if self._follows_gap(header) or self.grid.width == 1:
            return []
        return [
            at
            for at in range(header)
            if len(_filled(self.rows[at])) >= self._usual_width
            and not str(self.rows[at][0]).startswith("# ")
            and self._is_data(at)
        ]

    def _follows_gap(self, at: int) -> bool:
        return at > 0 and bool(self.positions[at] > self.positions[at - 1] + 1)

    def _is_header_by_count(self, at: int) -> bool | None:
        """Whether the test set's number of rows makes a row the header. None if neither fits."""
        below = self.grid.height - at - 1
        return self.expected.rows == below if self.expected.rows in (below, below + 1) else None

    def _is_class(self, cell: str) -> bool:
        return fold(cell) in self.expected.folded_classes or cell.lower() in BOOLEANS

    def _is_series_name(self, at: int) -> bool:
        """Whether the row is the `0` that pandas writes above a Series without a name."""
        if tuple(self.rows[at]) != ("0",) or (self.grid.to_series()[at + 1 :] == "0").any():
            return False
        if self.expected.rows is not None:
            return bool(self._is_header_by_count(at))
        return at + 2 < len(self.rows) and not any(map(is_number, self._below(at, 0)))

    def _below(self, at: int, column: int) -> list[str]:
        below = self.rows[at + 1 :]
        if at in self._repeated_headers:
            below = [
                row for n, row in enumerate(below, at + 1) if n not in self._repeated_headers[at]
            ]
        return _filled([row[column] for row in below])

    @cached_property
    def _repeated_headers(self) -> dict[int, list[int]]:
        """Map each header that recurs, as in joined shards, to all the rows that hold it."""
        places: dict[Row, list[int]] = {}
        for at, row in enumerate(self.rows):
            places.setdefault(row, []).append(at)
        return {
            same[0]: same
            for row, same in places.items()
            if len(same) > 1
            and len(_filled(row)) > 1
            and any(map(self.expected.is_column, _filled(row)))
        }

    def _recurs(self, at: int, column: int) -> bool:
        return self.rows[at][column] in self._below(at, column)

    def _count_known_names(self, at: int) -> int:
        cells = enumerate(self.rows[at])
        known = [n for n, cell in cells if cell and self.expected.is_column(cell.lstrip("# "))]
        return sum(not self._recurs(at, column) for column in known)

    def _is_above_numbers(self, at: int) -> bool:
        """Whether a word stands above a column of numbers, and no fraction beside it."""
        row = self.rows[at]
        if any(is_number(cell) and not cell.isdigit() for cell in _filled(row)):
            return False
        return any(
            cell
            and not (is_number(cell) or _SHEET_ERROR.fullmatch(cell))
            and (below := self._below(at, column))
            and cell not in below
            and sum(map(is_number, below)) > len(below) * 2 / 3
            for column, cell in enumerate(row)
        )

    def _lists_classes(self, at: int) -> bool:
        """Whether the row is the class names, or the `0,1,2` that pandas gives an array."""
        cells = [fold(cell) for cell in _filled(self.rows[at])]
        is_count = cells == [str(n) for n in range(len(cells))]
        if len(cells) < 2 or not (is_count or set(cells) == self.expected.folded_classes):
            return False
        if (is_header := self._is_header_by_count(at)) is not None:
            return is_header
        return len(cells) > 2 or all("." in cell for cell in self._below(at, 0))

    def _is_data(self, at: int) -> bool:
        """Whether any cell of the row resembles those below it."""
        for column, cell in enumerate(self.rows[at]):
            if cell is None or not (below := self._below(at, column)):
                continue
            shape, lengths = _shape(cell), set(map(len, below))
            if (
                cell in below
                or fold(cell) in self.expected.folded_classes
                or (is_number(cell) and any(map(is_number, below)))
                or ("9" in shape and shape in map(_shape, below))
                or (lengths == {len(cell)} and len(set(below)) == len(below) > 1)
            ):
                return True
        return False

    @cached_property
    def _usual_width(self) -> int:
        widths = Counter(len(_filled(row)) for row in self.rows)
        return max(widths, key=lambda width: (widths[width], width))

    def _is_narrow(self, at: int) -> bool:
        row = self.rows[at]
        is_indexed_series = len(row) == 2 and row[0] is None
        if self._usual_width == 1 or is_indexed_series:
            return False
        return len(_filled(row)) < max(2, self._usual_width / 3)

    def _is_title(self, at: int) -> bool:
        if at + 1 == len(self.rows) or self._is_data(at):
            return False
        first = _filled(self.rows[at])[0]
        if first.startswith("# ") and not self._is_above_numbers(at):
            return True
        if self.grid.width > 1:
            return self._is_narrow(at)
        return " " in first and (self._follows_gap(at + 1) or first.startswith("#"))
