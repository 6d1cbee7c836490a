"""The table that every format is read into."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from holdout_service import work
from holdout_service.limits import Limits
from holdout_service.messages import Note, refused
from holdout_service.tables import names
from holdout_service.tables.arrays import Bools, Ints
from holdout_service.tables.faults import Findings, Lines, quoted

_RENAMED = Note(
    "column_renamed",
    "A column's name that starts with ^ and ends with $ got a _ at its end, since polars would "
    "take it for a pattern. Either spelling names the column.",
)


@dataclass(frozen=True, eq=False, repr=False)
class Table:
    """A file's rows. Text formats give text columns, stripped, with null for an empty cell."""

    frame: pl.DataFrame
    lines: Lines
    notes: tuple[Note, ...] = ()
    has_header: bool = True
    # False where the names may be a row of data, and so must not be quoted.
    is_header_sure: bool = True
    # False in formats that cannot tell an empty answer from a missing one.
    has_nulls: bool = True
    # The file maps keys to values, and the keys are the first column.
    is_keyed: bool = False
    # A data frame's unnamed index, which is no part of `frame`.
    index: pl.Series | None = None
    # By column, as the header spells them where `frame` had to differ.
    spellings: Mapping[str, Sequence[str]] = field(default_factory=dict)
    # By column, its number in the file, which counts the columns that were set aside.
    places: Mapping[str, int] = field(default_factory=dict)
    # Those in which a point could mark decimals or thousands. It matters if they are scored.
    doubtful_columns: frozenset[str] = frozenset()
    # True where the file itself says that a column is text, even if its cells look like numbers.
    has_types: bool = False
    # The columns that stripping changed, in formats where spaces are no accident of the layout.
    unstripped: Mapping[str, pl.Series] = field(default_factory=dict)
    # The classes that the file lists beside its rows, each with its number if it has one.
    classes: Mapping[str, int | None] = field(default_factory=dict)
    # They also bound what is built from the table, such as a column for each class.
    limits: Limits = field(default_factory=Limits)

    @classmethod
    def of_rows(cls, frame: pl.DataFrame, *, has_header: bool = True) -> Self:
        """A table from a format that has no lines."""
        lines = Lines(np.arange(1, frame.height + 1, dtype=np.uint32), "row")
        if not has_header:
            frame.columns = unnamed(frame.width)
        return cls(frame, lines, has_header=has_header)

    def findings(self) -> Findings:
        return Findings(self.lines, list(self.notes), doubtful_columns=self.doubtful_columns)

    def take(self, rows: Ints | Bools) -> Self:
        picked = np.flatnonzero(rows) if rows.dtype == np.bool_ else rows
        index = None if self.index is None else self.index[picked]
        return replace(
            self,
            frame=self.frame[picked],
            lines=self.lines.take(picked),
            index=index,
            unstripped={name: cells[picked] for name, cells in self.unstripped.items()},
        )

    def slice(self, start: int, end: int | None = None) -> Self:
        """Return a range of rows without a copy. For a table with no index and no `unstripped`."""
        lines = replace(self.lines, numbers=self.lines.numbers[start:end])
        return replace(self, frame=self.frame[start:end], lines=lines)

    def stripped(self) -> Self:
        """Strip the text columns, and keep the exact texts for inputs in `unstripped`."""
        texts = (cells for cells in self.frame if cells.dtype == pl.String)
        padded = {cells.name: cells for cells in texts if cells.str.contains(r"^\s|\s$").any()}
        frame = self.frame.with_columns(cells.str.strip_chars() for cells in padded.values())
        return replace(self, frame=frame, unstripped=padded)

    def with_index_as(self, name: str) -> Self:
        assert self.index is not None
        return replace(self, frame=pl.DataFrame([self.index.alias(name), *self.frame]), index=None)

    def require_matrix(self, width: int) -> None:
        """Refuse to build `width` columns from this table if they would pass the size limit."""
        require_size(self.limits, self.frame.height * width * 4)
        work.reserve("matrix", self.frame.height * width * 24)

    def named(self, wanted: frozenset[str]) -> list[str]:
        """The columns whose folded names are among `wanted`."""
        return [name for name in self.frame.columns if names.fold(name) in wanted]

    def find(self, name: str) -> list[str]:
        """The columns that a header in any case, or `#3`, could mean."""
        folded = self._by_fold.get(names.fold(name), [])
        if name in folded and name not in self.spellings:
            return [name]
        if position := re.fullmatch(r"#([1-9]\d{0,8})", name):
            return [
                column for column in self.frame.columns if self._position(column) == position[0]
            ]
        return list(folded)

    @cached_property
    def _by_fold(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for column in self.frame.columns:
            for folded in set(map(names.fold, [column, *self.spellings.get(column, ())])):
                found.setdefault(folded, []).append(column)
        return found

    def column(self, name: str) -> str:
        """Return the one column that `name` means, or refuse the file."""
        found = self.find(name)
        if len(found) == 1:
            return found[0]
        if found:
            places = ", ".join(map(self._position, found[:5]))
            raise refused(
                "ambiguous_column",
                f"Several columns are called {quoted([name])} ({places}). Name one by its number.",
            )
        raise refused(
            "missing_column",
            f"The file has no column {quoted([name])}. It has {self.describe(self.frame.columns)}.",
        )

    def describe(self, columns: Sequence[str]) -> str:
        """List columns for a message: by number, unless the header is surely no row of data."""
        if self.has_header and self.is_header_sure:
            return quoted(columns, most=20)
        more = ", …" if len(columns) > 20 else ""
        return ", ".join(map(self._position, columns[:20])) + more

    def option(self, column: str) -> str:
        """Name a column for an option: by number, unless the header is surely no row of data."""
        return column if self.has_header and self.is_header_sure else self._position(column)

    def place(self, column: str) -> int:
        """A column's number in the file, from 1."""
        return self.places.get(column) or self.frame.get_column_index(column) + 1

    def _position(self, column: str) -> str:
        return f"#{self.place(column)}"


def require_size(limits: Limits, unpacked_bytes: int) -> None:
    limits.require("max_unpacked_bytes", unpacked_bytes, "bytes once a file is unpacked")


def require_short_names(header: Sequence[str]) -> None:
    if any(len(name) > names.LONGEST for name in header):
        message = f"A column's name is over {names.LONGEST:,} characters long. Shorten it."
        raise refused("long_name", message)


def unnamed(width: int) -> list[str]:
    """What the columns of a file without a header are called."""
    return ["value"] if width == 1 else [f"column_{n + 1}" for n in range(width)]


def with_header(table: Table, header: Sequence[str]) -> Table:
    """Name the columns, telling repeated names apart and setting a data frame's index aside."""
    require_short_names(header)
    notes = (*table.notes, _RENAMED) if any(map(names.is_pattern, header)) else table.notes
    header = list(map(names.literal, header))
    index, spellings, seen = None, dict(table.spellings), set(header)
    columns: dict[str, pl.Series] = {}
    places = {}
    for position, (name, cells) in enumerate(zip(header, table.frame, strict=True)):
        is_index = names.is_index(name) and len(header) > 1
        if is_index and (position == 0 or name.startswith("__") or (name and not columns)):
            index = cells if index is None else index
        elif name in columns and cells.equals(columns[name]):
            continue  # a join's second copy of its key
        elif name or cells.null_count() < len(cells):
            unique = name
            while not unique or unique in columns or (unique != name and unique in seen):
                unique = f"{unique or 'column'}_{position + 1}"
            if name in columns:
                spellings[name] = spellings[unique] = [name]
            columns[unique], places[unique] = cells, position + 1
    frame = pl.DataFrame(columns)
    return replace(table, frame=frame, spellings=spellings, index=index, places=places, notes=notes)
