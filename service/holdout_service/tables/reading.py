"""What a reader knows before it reads a file, and the questions that it gathers."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property

import polars as pl

from holdout.protocol.options import Option
from holdout.protocol.wording import counted
from holdout_service.limits import Limits
from holdout_service.messages import Problem, refused
from holdout_service.tables import names
from holdout_service.tables.dialect import Dialect
from holdout_service.tables.faults import SHOWN
from holdout_service.tables.memory import reserve_unpacking
from holdout_service.tables.table import Table, require_size


class ValueType(Enum):
    """What one row's value is. It decides, say, whether a comma in a line separates cells."""

    CLASS = auto()
    NUMBER = auto()
    TEXT = auto()
    SET = auto()  # of classes
    SEQUENCE = auto()  # of words
    MAPPING = auto()  # from items to numbers
    OBJECTS = auto()  # in an image
    MASK = auto()  # a class for each pixel


# Predictions may give each of a row's items a line, or repeat a row, as distributed inference does.
_HAVE_ITEMS = set(ValueType) - {ValueType.CLASS, ValueType.NUMBER, ValueType.TEXT}
_MOST_ITEMS, _MOST_REPEATS, _SPARE_ROWS = 10_000, 10, 100_000
# Lines that are no rows: a spreadsheet may save all its empty ones, and a quoted text has many.
_LINES_IN_A_SHEET, _LINES_IN_A_TEXT = 2**20, 2000


@dataclass(frozen=True, repr=False)
class Expected:
    """What the caller knows of a file. It settles only what the bytes leave open."""

    value_type: ValueType | None = None  # of the labels or predictions, if that is known
    columns: tuple[str, ...] = ()
    classes: tuple[str, ...] = ()
    has_ids: bool = False
    rows: int | None = None  # of the test set that the file is for
    set_rows: int | None = None  # the same, if it bounds the file: also for a shard
    ids: tuple[str, ...] = ()  # those of the `columns` that are the test set's ids
    are_predictions: bool = False
    has_samples: bool = False  # several answers to a question, which may have a row each
    are_labels: bool = False  # No later check would show a misreading, so doubts are asked.
    # Formats of the caller's own. They are tried in turn after JSON, unless a separator is stated.
    readers: tuple["TextReader", ...] = ()
    document_readers: tuple["TextReader", ...] = ()  # tried before JSON
    binary_readers: tuple["BinaryReader", ...] = ()  # tried before all else

    @property
    def is_by_position(self) -> bool:
        """Whether these are predictions for a test set without ids."""
        return self.are_predictions and not self.has_ids

    @property
    def most_rows(self) -> float:
        """The rows that a file can have for its test set, with repeats, tokens or documents."""
        has_items = self.has_samples or self.value_type in _HAVE_ITEMS
        each = _MOST_ITEMS if has_items else _MOST_REPEATS
        return _SPARE_ROWS + each * self.rows_provided_for if self.set_rows else math.inf

    @property
    def rows_provided_for(self) -> int:
        """The set's rows, and more for a small set. A ranking run may cover other queries too."""
        return (self.set_rows or 0) + (1000 if self.value_type is ValueType.MAPPING else 64)

    @cached_property
    def folded_columns(self) -> frozenset[str]:
        return frozenset(map(names.fold, self.columns))

    @cached_property
    def folded_classes(self) -> frozenset[str]:
        return frozenset(map(names.fold, self.classes))

    def is_column(self, cell: str) -> bool:
        """Whether a cell is an expected or common name for a column, and no class."""
        folded = names.fold(cell)
        is_name = folded in self.folded_columns or names.is_common(cell)
        return cell in self.ids or (is_name and folded not in self.folded_classes)


@dataclass(frozen=True, repr=False)
class Reading:
    """How one file is to be read, and the questions that reading it has raised so far."""

    limits: Limits
    expected: Expected
    dialect: Dialect = field(default_factory=Dialect)
    questions: list[Problem] = field(default_factory=list)

    def ask(self, code: str, message: str, *options: Option, lines: Sequence[int] = ()) -> None:
        """Record a question. The reader goes on with one reading, to find the others."""
        if all(question.code != code for question in self.questions):
            shown = tuple(map(int, lines[:SHOWN]))
            self.questions.append(Problem(code, message, len(lines) or 1, shown, options))

    def ask_header(self, line: int) -> None:
        self.ask(
            "ambiguous_header",
            "The first row could be a header or data.",
            Option("header_rows", 1, "if it names the columns"),
            Option("header_rows", 0, "if it is a row like the others"),
            lines=[line],
        )

    def skips_stray_rows(self, what: str, lines: Sequence[int]) -> bool:
        """Whether to leave out rows that may be `what` or data. Asks, unless that is settled."""
        if self.dialect.stray_rows is None:
            self.ask(
                "stray_rows",
                f"A row could be {what}, or data.",
                Option("stray_rows", "skip", "to leave such rows out"),
                Option("stray_rows", "keep", "to read every row as data"),
                lines=lines,
            )
        return self.dialect.stray_rows != "keep"

    @property
    def negligible_bytes(self) -> int:
        """A file that cannot unpack to more need not be measured exactly."""
        return min(self.limits.max_unpacked_bytes, 2**24)

    def require_shape(self, rows: int, columns: int) -> None:
        self.limits.require("max_rows", rows, "rows in a file")
        self.limits.require("max_columns", columns, "columns in a file")
        self.require_rows_for_set(rows)
        self.require_cells(rows * columns)

    def require_rows_for_set(self, rows: int) -> None:
        if rows > (most := self.expected.most_rows):
            raise refused(
                "too_many_rows",
                f"The file has over {most:,} rows, and the test set only "
                f"{counted(self.expected.set_rows or 0, 'row')}. Send the predictions for those.",
            )

    def require_lines_for_set(self, lines: int, *, has_quotes: bool) -> None:
        quoted = _LINES_IN_A_TEXT * self.expected.rows_provided_for if has_quotes else 0
        self.require_rows_for_set(lines - _LINES_IN_A_SHEET - quoted)

    def require_cells(self, cells: int) -> None:
        """Even an empty cell takes memory, and a file of a few bytes can claim many."""
        self.require_size(cells * 4)

    def require_size(self, unpacked_bytes: int) -> None:
        """Refuse a file of this size, or wait for the memory that reading it takes."""
        require_size(self.limits, unpacked_bytes)
        if rows := self.expected.set_rows:
            what = f"bytes of unpacked predictions for {counted(rows, 'row')}"
            times = self.expected.rows_provided_for
            self.limits.require("max_bytes_per_row", unpacked_bytes, what, times)
        reserve_unpacking(unpacked_bytes)

    def require_short_cells(self, frame: pl.DataFrame) -> None:
        if frame.estimated_size() > self.limits.max_cell_bytes:
            lengths = frame.select(pl.col(pl.String).str.len_bytes().max())
            longest = max(filter(None, lengths.row(0) if lengths.width else ()), default=0)
            self.limits.require("max_cell_bytes", longest, "bytes in a cell")


# Is given UTF-8 with Unix line ends, and returns None for text in another format.
TextReader = Callable[[bytes, Reading], Table | None]
# Is given an upload as it came, which may be a zipped folder. It too returns None for another's.
BinaryReader = Callable[[bytes | bytearray, Reading], Table | None]
