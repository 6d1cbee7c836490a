"""Gathering a file's problems, so that one reply names them all."""

import functools
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import ParamSpec, TypeVar

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from holdout.protocol.options import Option
from holdout.protocol.wording import clipped, counted
from holdout_service.messages import FileRefused, Note, Problem, Refusal, refused
from holdout_service.tables.arrays import Bools, Ints

SHOWN = 5

P = ParamSpec("P")
R = TypeVar("R")


def sanitise_errors(read: Callable[P, R]) -> Callable[P, R]:
    """Turn any library error in `read` into a refusal, since its message may quote a cell."""

    @functools.wraps(read)
    def guarded(*args: P.args, **kwargs: P.kwargs) -> R:
        try:
            return read(*args, **kwargs)
        except (Refusal, MemoryError):
            raise
        except (Exception, pl.exceptions.PanicException) as error:
            # A reader may be handed a function that opens stored rows. The file is not to blame.
            if type(error).__module__.startswith("sqlalchemy."):
                raise
        # Raised out here, so that the library's error is not even its context.
        raise refused(
            "unreadable",
            "The file is damaged, cut short or holds cells of a kind that cannot be read. "
            "Save it again as CSV or Parquet.",
        )

    return guarded


def quoted(words: Iterable[str], most: int = SHOWN) -> str:
    """The first few `words`, cut short and with control characters spelled out."""
    first = list(islice(words, most + 1))
    shown = [repr(clipped(word, 60)) for word in first[:most]]
    return ", ".join([*shown, "…"] if len(first) > most else shown)


@dataclass(frozen=True, eq=False, repr=False)
class Lines:
    """Where each row of a table stands in its file."""

    numbers: Ints
    unit: str = "line"  # "row" in a format without lines
    files: Ints | None = None  # which shard, counting from 1
    are_secret: bool = False  # The rows are a sealed set's: no message counts or places them.

    def take(self, rows: Ints | Bools) -> "Lines":
        files = None if self.files is None else self.files[rows]
        return replace(self, numbers=self.numbers[rows], files=files)

    def describe(self, rows: Ints) -> str:
        first = rows[:SHOWN]
        places = [str(number) for number in self.numbers[first]]
        if self.files is not None:
            places = [f"{p} of file {f}" for p, f in zip(places, self.files[first], strict=True)]
        unit = f"{self.unit}s" if len(rows) > 1 else self.unit
        return f"{unit} {', '.join(places)}{', …' if len(rows) > SHOWN else ''}"


@dataclass(repr=False)
class Findings:
    """What is wrong with a table, and what is only worth a note."""

    lines: Lines
    notes: list[Note] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    doubtful_columns: frozenset[str] = frozenset()  # as in `Table`

    def note(self, code: str, message: str, *options: Option) -> None:
        if (note := Note(code, message, options)) not in self.notes:
            self.notes.append(note)

    def problem(self, code: str, message: str, count: int = 1) -> None:
        self.problems.append(Problem(code, message, count))

    def ask(self, code: str, message: str, *options: Option) -> None:
        """Record a question, which each of `options` settles."""
        self.problems.append(Problem(code, message, options=options))

    def flag(
        self, where: pl.Series | ArrayLike, code: str, fault: str, cure: str, *options: Option
    ) -> None:
        """Record a `fault` of the rows that a mask or a list of indexes picks, if there are any."""
        picked = np.asarray(where.fill_null(False) if isinstance(where, pl.Series) else where)
        rows = np.flatnonzero(picked) if picked.dtype == np.bool_ else np.unique(picked)
        if len(rows) and self.lines.are_secret:
            self.ask(code, f"{fault}. {cure}".strip(), *options)
        elif len(rows):
            place = counted(len(rows), "row")
            if self.lines.files is not None:  # Line numbers alone would not say which shard.
                place += f" ({self.lines.describe(rows)})"
            lines = tuple(self.lines.numbers[rows[:SHOWN]].tolist())
            message = f"{fault} in {place}. {cure}".strip()
            self.problems.append(Problem(code, message, len(rows), lines, options))

    def refusal(self, code: str, message: str, *options: Option) -> FileRefused:
        """A problem that ends the reading, with those found before it."""
        return FileRefused([*self.problems, Problem(code, message, options=options)])

    def settle(self) -> None:
        """Refuse the file if it has any problem."""
        if self.problems:
            raise FileRefused(self.problems)


def no_rows() -> FileRefused:
    return refused("empty_file", "The file has no rows. Check that it was written to the end.")


def not_read(what: str) -> FileRefused:
    return refused(
        "unknown_format",
        f"The file is {what}, which is not read. Send CSV, JSON, Parquet, Feather, xlsx or .npy, "
        "plain or in zip, gzip, bzip2, xz or Zstandard.",
    )
