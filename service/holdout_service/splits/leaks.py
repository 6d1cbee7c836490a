"""What one table shares with another. Targets are never read."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl

from holdout_service.messages import FileRefused, Note
from holdout_service.splits.arrays import Mask
from holdout_service.splits.cells import stack_names, stack_values
from holdout_service.splits.rules import Columns
from holdout_service.splits.similarity import near_any
from holdout_service.splits.times import read_together
from holdout_service.splits.units import first_copies, repeats_by_chance

FIRST_ROWS = 10

Pair = tuple[pl.Series, pl.Series]

_MESSAGES = {
    "shared_ids": "have the id of a test row. Remove them, unless each file numbers its own rows.",
    "duplicate_rows": "have the same inputs as a test row. Remove them.",
    "near_duplicate_text": "have the same or nearly the same text as a test row. Remove them.",
    "shared_groups": "belong to a group that is also in the test set. Remove those groups.",
    "later_than_test": "are later than the first test row. Train only on earlier rows.",
}


@dataclass(frozen=True)
class Finding:
    """One kind of leak. `rows` are the first of the caller's `count` rows, counted from 1."""

    code: str
    message: str
    count: int
    rows: tuple[int, ...]


@dataclass(frozen=True)
class Leaks:
    """The findings, the codes of all checks that ran, and notes on those that could not."""

    findings: tuple[Finding, ...]
    checked: tuple[str, ...]
    notes: tuple[Note, ...]


def find_leaks(train: pl.DataFrame, test: pl.DataFrame, columns: Columns) -> Leaks:
    """Check a caller's training rows against a test set's ids, inputs, groups and times.

    `columns` names columns of `test`; they are looked for in `train` whatever their case or type.
    The codes are `shared_ids`, `duplicate_rows`, `near_duplicate_text`, `shared_groups` and
    `later_than_test`. Nothing that is returned names or quotes a test row.

    >>> test = pl.DataFrame({"id": ["7", "8"]})
    >>> find_leaks(pl.DataFrame({"ID": [6, 7]}), test, Columns(ids=("id",))).findings[0].rows
    (2,)
    """
    leaking: dict[str, Mask] = {}
    notes = []
    for code, outcome in _run_checks(train, test, columns):
        if isinstance(outcome, str):
            notes.append(Note(f"{code}_not_checked", outcome))
        else:
            leaking[code] = outcome

    inputs = columns.inputs(test).columns
    common = len(_pairs(train, test, inputs))
    if "duplicate_rows" in leaking and common < len(inputs):
        message = (
            f"Rows were compared on the {common} of {len(inputs)} input columns in both files."
        )
        notes.append(Note("some_inputs_compared", message))
    findings = [_finding(code, rows) for code, rows in leaking.items() if rows.any()]
    return Leaks(tuple(findings), tuple(leaking), tuple(notes))


def count_overlap(
    new: pl.DataFrame, old_parts: Mapping[str, pl.DataFrame], columns: Columns
) -> dict[str, int]:
    """Count the rows of a new set whose inputs are those of a row in each part of an older one.

    `columns` names columns of `new`. A part is missing from the answer if there is no telling: it
    has no input column in common, or those take so few values that rows agree by chance.

    >>> old = {"train": pl.DataFrame({"x": [1.5, 2.5]}), "test": pl.DataFrame({"x": [3.5]})}
    >>> count_overlap(pl.DataFrame({"x": [2.5, 4.5]}), old, Columns())
    {'train': 1, 'test': 0}
    """
    inputs = columns.inputs(new).columns
    counts = {}
    for name, old in old_parts.items():
        copies = _duplicates([(ours, theirs) for theirs, ours in _pairs(old, new, inputs)])
        if not isinstance(copies, str):
            counts[name] = int(copies.sum())
    return counts


def _run_checks(
    train: pl.DataFrame, test: pl.DataFrame, columns: Columns
) -> Iterator[tuple[str, Mask | str]]:
    """Each check that applies, with the training rows it flags or the reason it cannot run."""
    checks: dict[str, tuple[Iterable[str | None], Callable[[list[Pair]], Mask | str]]] = {
        "shared_ids": (columns.ids, _shared_names),
        "near_duplicate_text": ([columns.text], lambda pairs: near_any(*pairs[0])),
        "shared_groups": ([columns.group], _shared_names),
        "later_than_test": ([columns.time], lambda pairs: _later(*pairs[0], columns.time_format)),
    }
    if inputs := columns.inputs(test).columns:
        yield "duplicate_rows", _duplicates(_pairs(train, test, inputs))
    for code, (named, check) in checks.items():
        # Even a group or a time is off limits if it is also the target.
        names = [name for name in named if name and name not in columns.targets]
        pairs = _pairs(train, test, names)
        if len(pairs) < len(names):
            yield code, f"This check needs {', '.join(map(repr, names))} in the training data."
        elif pairs:
            yield code, check(pairs)


def _pairs(other: pl.DataFrame, table: pl.DataFrame, names: Iterable[str]) -> list[Pair]:
    """`other`'s and `table`'s column for each name that both have, case and outer spaces aside."""
    exact = {column.name: column for column in other}
    loose = {name.strip().casefold(): column for name, column in exact.items()}
    found = {name: exact.get(name, loose.get(name.strip().casefold())) for name in names}
    return [(column, table[name]) for name, column in found.items() if column is not None]


def _stack(pairs: list[Pair], stack: Callable[[pl.Series, pl.Series], pl.Series]) -> pl.DataFrame:
    """Their rows above ours."""
    return pl.DataFrame({str(n): stack(theirs, ours) for n, (ours, theirs) in enumerate(pairs)})


def _shared_names(pairs: list[Pair]) -> Mask:
    theirs = len(pairs[0][1])
    return first_copies(_stack(pairs, stack_names))[theirs:] < theirs


def _duplicates(pairs: list[Pair]) -> Mask | str:
    if not pairs:
        return "The training data has none of the test set's input columns."
    theirs = len(pairs[0][1])
    both = _stack(pairs, stack_values)
    copies = first_copies(both)[theirs:] < theirs
    # Judged on the larger side alone, since the copies themselves would pass for chance.
    # Twice the rows allows for a dev part, so that a split made here passes this check.
    larger = max(both[:theirs], both[theirs:], key=len)
    if copies.any() and repeats_by_chance(larger, among=2 * both.height):
        return "The input columns take so few values that equal rows are no sign of a leak."
    return copies


def _later(ours: pl.Series, theirs: pl.Series, time_format: str | None) -> Mask | str:
    try:
        ours, theirs = read_together(ours, theirs, time_format)
    except FileRefused as refusal:
        # Only the message, since the rows at fault may be test rows.
        return f"Times were not compared. {refusal.message}"
    if theirs.is_null().all():
        return "The test set has no times."
    return (ours.to_physical() > theirs.to_physical().min()).fill_null(False).to_numpy()


def _finding(code: str, leaking: Mask) -> Finding:
    rows = np.flatnonzero(leaking) + 1
    message = f"{len(rows):,} of {len(leaking):,} training rows {_MESSAGES[code]}"
    return Finding(code, message, len(rows), tuple(rows[:FIRST_ROWS].tolist()))
