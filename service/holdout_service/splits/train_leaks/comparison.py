"""What training data shares with a test set. Targets are never read."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from holdout.protocol.wording import counted
from holdout_service.messages import FileRefused, Note
from holdout_service.splits.arrays import Bools, Ints, codes, without
from holdout_service.splits.cells import as_text, group_keys, stack_columns, stack_names
from holdout_service.splits.rules import Columns
from holdout_service.splits.similarity import near_across
from holdout_service.splits.times import read_together
from holdout_service.splits.train_leaks.contained import (
    LONG,
    find_contained,
    letters_in,
    searched_texts,
    text_cells,
    words_of,
)
from holdout_service.splits.train_leaks.copies import find_copies
from holdout_service.splits.train_leaks.numbering import name_same_rows
from holdout_service.splits.train_leaks.rescaling import rounded_alike, scaled_back
from holdout_service.splits.units import first_copies, repeats_by_chance

Pair = tuple[pl.Series, pl.Series]  # a column of the training data, and the test set's

_MESSAGES = {
    "duplicate_rows": "have the same inputs as a {part} row. Remove them.",
    "copied_files": "have the file of a {part} row, or a re-saved or resized copy. Remove them.",
    "shared_ids": "have the id of a {part} row. Remove them, or the ids if they name other rows.",
    "near_duplicate_text": "have the same or nearly the same text as a {part} row. Remove them.",
    "contained_text": "contain the text of a {part} row. Remove them.",
    "shared_groups": "belong to a group that is also in the {part} set. Remove those groups.",
    "later_than_test": "are later than the first {part} row. Train only on earlier rows.",
}


@dataclass(frozen=True)
class Finding:
    """One kind of leak: `count` training rows, which are `rows`, counted from 1."""

    code: str
    message: str
    count: int
    rows: tuple[int, ...]


@dataclass(frozen=True)
class Leaks:
    """`leaked` counts the test rows concerned. `notes` say why some checks are `unchecked`."""

    findings: tuple[Finding, ...]
    leaked: int
    checked: tuple[str, ...]
    unchecked: tuple[str, ...]
    notes: tuple[Note, ...]


@dataclass(frozen=True)
class _Overlap:
    train: Bools
    test: Bools
    doubtful: int = 0  # further test rows, which chance explains
    given: int = 0  # and those that the set's own training rows share


def find_leaks(
    train: pl.DataFrame,
    test: pl.DataFrame,
    columns: Columns,
    *,
    given: pl.DataFrame | None = None,
    sources: Ints | None = None,
    hides_groups: bool = False,
    part: str = "test",
) -> Leaks:
    """Check a caller's training rows against a test set's ids, inputs, groups and times.

    `columns` names columns of `test`; they are looked for in `train` whatever their case or type.
    `given` is the rows that the set itself hands out for training: what those share with the test
    rows is not the caller's leak. Nothing that is returned names or quotes a test row, and with
    `hides_groups` nothing tells which rows, or how many, are in a group. Findings count
    `sources`, which gives the row of `train` that each of the caller's own went into.

    >>> test = pl.DataFrame({"id": ["7", "8"]})
    >>> find_leaks(pl.DataFrame({"ID": [6, 7]}), test, Columns(ids=("id",))).findings[0].rows
    (2,)
    """
    comparison = _Comparison(train, test, columns, test.clear() if given is None else given)
    outcomes = comparison.run()
    found = {code: outcome for code, outcome in outcomes.items() if isinstance(outcome, _Overlap)}
    reasons = {code: outcome for code, outcome in outcomes.items() if isinstance(outcome, str)}
    notes = [Note(f"{code}_not_checked", reason) for code, reason in reasons.items()]

    inputs = columns.inputs(test).width
    if "duplicate_rows" in found and (compared := comparison.stacked.width) < inputs:
        message = f"Rows were compared on the {compared} of {inputs} input columns in both files."
        notes.append(Note("some_inputs_compared", message))
    if doubtful := max((overlap.doubtful for overlap in found.values()), default=0):
        message = (
            f"The inputs of {counted(doubtful, f'{part} row')} are in the training data too, but "
            "are so short or so usual that chance explains it."
        )
        notes.append(Note("alike_by_chance", message))

    if given_rows := max((overlap.given for overlap in found.values()), default=0):
        message = (
            f"The set's own training rows share a group or a text with {given_rows:,} of its "
            f"{part} rows. That flatters every score alike, and only a new split can mend it."
        )
        notes.append(Note("parts_overlap", message))

    leaked, in_groups = np.zeros(test.height, np.bool_), 0
    for code, overlap in found.items():
        if code == "shared_groups" and hides_groups and columns.group:
            # As if all were of one size, and apart from the rest: a group may go with a label.
            groups = codes(group_keys(test[columns.group]))
            in_groups = round(
                len(np.unique(groups[overlap.test])) * test.height / (groups.max() + 1)
            )
        else:
            leaked |= overlap.test
    sources = np.arange(train.height) if sources is None else sources
    findings = [_finding(code, overlap.train[sources], part) for code, overlap in found.items()]
    return Leaks(
        findings=tuple(finding for finding in findings if finding.count),
        leaked=max(int(leaked.sum()), in_groups),
        checked=tuple(found),
        unchecked=tuple(reasons),
        notes=tuple(notes),
    )


def same_inputs(new: pl.DataFrame, old: pl.DataFrame) -> Bools | None:
    """Mark the rows of `new` that equal one of `old` in the columns that both have.

    None if there is no telling: they share no column, or those take so few values that rows agree
    by chance.

    >>> same_inputs(pl.DataFrame({"x": [2.5, 4.5]}), pl.DataFrame({"X": [1.5, 2.5]})).tolist()
    [True, False]
    """
    if not (pairs := _pairs(old, new, new.columns)):
        return None
    both = _as_frame(stack_columns(pairs))
    copies: Bools = first_copies(both)[old.height :] < old.height
    return None if copies.any() and _has_few_rows(both, old.height) else copies


def same_ids(new: pl.DataFrame, old: pl.DataFrame) -> Ints | None:
    """Return for each row of `new` the row of `old` with its id, or −1. Both have only ids.

    None if each table merely numbers its own rows.

    >>> same_ids(pl.DataFrame({"id": ["b7", "c2"]}), pl.DataFrame({"id": ["a4", "b7"]})).tolist()
    [1, -1]
    """
    both = _as_frame(stack_names(*pair) for pair in zip(old, new, strict=True))
    firsts = first_copies(both)[old.height :]
    keys = both.select(pl.concat_str(pl.all(), separator="\x1f")).to_series()
    is_shared = firsts < old.height
    if is_shared.any() and not name_same_rows(
        keys[: old.height], keys[old.height :], pl.DataFrame()
    ):
        return None
    return np.where(is_shared, firsts, -1)


class _Comparison:
    """The checks. Each gives the rows that it flags on both sides, or why it cannot run."""

    def __init__(
        self, train: pl.DataFrame, test: pl.DataFrame, columns: Columns, given: pl.DataFrame
    ) -> None:
        self.train, self.test, self.columns, self.given = train, test, columns, given
        self.inputs = _pairs(train, test, columns.inputs(test).columns)

    def run(self) -> dict[str, _Overlap | str]:
        columns = self.columns
        outcomes: dict[str, _Overlap | str] = {}
        if files := _pairs(self.train, self.test, [columns.file or ""]):
            outcomes["copied_files"] = self._shared(self._names(files))
        elif columns.file:
            outcomes["copied_files"] = "This check needs the training files, not only their names."
        else:
            outcomes["duplicate_rows"] = self._duplicates()
        for code, named, check in (
            ("shared_ids", columns.ids, self._ids),
            ("near_duplicate_text", [columns.text], self._near_duplicates),
            ("shared_groups", [columns.group], self._groups),
            ("later_than_test", [columns.time], self._later),
        ):
            # Even a group or a time is off limits if it is also the target.
            names = [name for name in named if name and name not in columns.targets]
            pairs = _pairs(self.train, self.test, names)
            if files and code == "shared_ids" and not pairs:
                continue  # The files themselves tell which rows they are.
            if len(pairs) < len(names):
                needed = ", ".join(map(repr, names))
                outcomes[code] = f"This check needs {needed} in the training data."
            elif pairs:
                outcomes[code] = check(pairs)
        if (texts := searched_texts(columns.inputs(self.test), columns.text)).height:
            outcomes["contained_text"] = self._contained(texts, outcomes)
        return outcomes

    @cached_property
    def stacked(self) -> pl.DataFrame:
        """The inputs of the test rows, the training rows and the given rows, spelt alike."""
        known = [_then(theirs, self.given) for _, theirs in self.inputs]
        ours = [column for column, _ in self.inputs]
        ours, known = _in_like_units(ours, known)
        both = _as_frame(stack_columns(zip(known, ours, strict=True)))
        test_end, given_end = self.test.height, self.test.height + self.given.height
        # A column that is empty on one side, or has codes there for words, would hide every copy.
        alike = [
            cells
            for cells in both
            if bool(cells[:test_end].count()) == bool(cells[given_end:].count())
        ]
        both = _as_frame(alike or both)
        return pl.concat([both[:test_end], both[given_end:], both[test_end:given_end]])

    def _duplicates(self) -> _Overlap | str:
        if not self.columns.inputs(self.test).width:
            return "The test set was sealed without inputs, so rows and texts were not compared."
        if not self.inputs:
            return "The training data has none of the test set's input columns."
        copies = find_copies(self.stacked, self.test.height, self.train.height)
        both = self.stacked[: self.test.height + self.train.height]
        if not copies.test.any() and _has_few_rows(both, self.test.height):
            return "The input columns take so few values that equal rows are no sign of a leak."
        return _Overlap(copies.train, copies.test, copies.doubtful)

    def _ids(self, pairs: list[Pair]) -> _Overlap | str:
        shared = replace(self._shared(self._names(pairs)), given=0)
        if not shared.test.any():
            return shared
        keys = self._names(pairs).select(pl.concat_str(pl.all(), separator="\x1f")).to_series()
        test, train = keys[: self.test.height], keys.slice(self.test.height, self.train.height)
        if name_same_rows(train, test, self.stacked if self.inputs else pl.DataFrame()):
            return shared
        return "Each file seems to number its own rows, so equal ids are no sign of a leak."

    def _groups(self, pairs: list[Pair]) -> _Overlap:
        return self._shared(_as_frame(map(group_keys, self._names(pairs))))

    def _shared(self, names: pl.DataFrame) -> _Overlap:
        """Mark the rows with a name that is on both sides, and not among the given rows."""
        edges = [self.test.height, self.test.height + self.train.height]
        test, train, given = np.split(first_copies(names), edges)
        on_both = np.intersect1d(test, train)
        shared = np.setdiff1d(on_both, given)
        known = int(np.isin(test, np.intersect1d(on_both, given)).sum())
        return _Overlap(np.isin(train, shared), np.isin(test, shared), given=known)

    def _names(self, pairs: list[Pair]) -> pl.DataFrame:
        return _as_frame(
            stack_names(stack_names(theirs, ours), _column(self.given, theirs))
            for ours, theirs in pairs
        )

    def _near_duplicates(self, pairs: list[Pair]) -> _Overlap:
        ours, theirs = map(as_text, pairs[0])
        given = as_text(_column(self.given, pairs[0][1]))
        words = words_of(pl.concat([theirs, ours, given]))
        is_long = letters_in(words[: len(theirs)]) >= LONG
        equal = find_copies(words.list.join(" ").to_frame(), len(theirs), len(ours), is_long)
        del words
        near = _Overlap(*near_across(ours, theirs))
        if near.test.any() and len(given):
            near = self._beyond_given(near, near_across(given, theirs)[1])
        return _Overlap(
            equal.train | near.train, equal.test | near.test, equal.doubtful, near.given
        )

    def _contained(self, texts: pl.DataFrame, others: Mapping[str, object]) -> _Overlap | str:
        names = _pairs(self.train, self.test, [*self.columns.ids, self.columns.group or ""])
        searched = without(self.train, [ours.name for ours, _ in names])
        if not any(cells.height for _, cells in text_cells(searched)):
            return "The training data has no text in which to look for the test texts."
        compared = [ours.name for ours, theirs in self.inputs if theirs.name == self.columns.text]
        compared += [ours.name for ours, _ in self.inputs if len(self.inputs) == 1]
        found = find_contained(searched, texts, self.test.height, compared)
        overlap = _Overlap(found.train, found.test, found.doubtful)
        if overlap.test.any() and self.given.height:
            known = find_contained(self.given, texts, self.test.height).test
            overlap = self._beyond_given(overlap, known)
        for code in ("duplicate_rows", "near_duplicate_text"):  # A row is told of once.
            if isinstance(told := others.get(code), _Overlap):
                overlap = replace(overlap, train=overlap.train & ~told.train)
        return overlap

    def _later(self, pairs: list[Pair]) -> _Overlap | str:
        ours, theirs = pairs[0]
        try:
            ours, known = read_together(ours, _then(theirs, self.given), self.columns.time_format)
        except FileRefused as refusal:
            # Only the message, since the rows at fault may be test rows.
            return f"Times were not compared. {refusal.message}"
        ours, known = ours.to_physical(), known.to_physical()
        theirs, given = known[: self.test.height], known[self.test.height :]
        if theirs.is_null().all():
            return "The test set has no times."
        is_later = ours > theirs.min()
        if not given.is_null().all():
            is_later &= ours > given.max()
        is_later = is_later.fill_null(False)
        # One late row, as a typo in a date makes, does not give every test row away.
        is_told = theirs.rank("ordinal") <= is_later.sum()
        if is_later.any():
            is_told &= theirs < ours.max()
        return _Overlap(is_later.to_numpy(), is_told.fill_null(False).to_numpy())

    def _beyond_given(self, overlap: _Overlap, known: Bools) -> _Overlap:
        """Leave out the given rows, and the test rows that are `known` from them."""
        train, test = overlap.train.copy(), overlap.test & ~known
        if self.inputs:
            values = first_copies(self.stacked)[self.test.height :]
            train &= ~np.isin(values[: self.train.height], values[self.train.height :])
        given = int((overlap.test & known).sum())
        return _Overlap(train & test.any(), test & train.any(), overlap.doubtful, given)


def _in_like_units(
    ours: list[pl.Series], known: list[pl.Series]
) -> tuple[list[pl.Series], list[pl.Series]]:
    """Return both sides' columns, with any rescaling or rounding of one side evened out."""
    numeric = [
        at
        for at, sides in enumerate(zip(ours, known, strict=True))
        if all(
            side.dtype.is_numeric() and (abs(side.cast(pl.Float64).to_numpy()) < 1e100).any()
            for side in sides
        )
        if any(side.dtype.is_float() for side in sides)
    ]
    train, test = (
        [side[at].cast(pl.Float64).to_numpy() for at in numeric] for side in (ours, known)
    )
    # Infinite and huge values take no part in a rescaling.
    rescaled = scaled_back(
        *([np.where(abs(x) < 1e100, x, np.nan) for x in side] for side in (train, test))
    )
    pairs = list(zip(rescaled or train, test, strict=True))
    ours, known = list(ours), list(known)
    for at, pair in zip(numeric, pairs if rescaled else rounded_alike(pairs), strict=True):
        ours[at], known[at] = map(pl.Series, pair)
    return ours, known


def _pairs(other: pl.DataFrame, table: pl.DataFrame, names: Iterable[str]) -> list[Pair]:
    """Pair both tables' columns for each name that both have, case and outer spaces aside."""
    exact = {column.name: column for column in other}
    loose = {name.strip().casefold(): column for name, column in exact.items()}
    found = {name: exact.get(name, loose.get(name.strip().casefold())) for name in names if name}
    return [(column, table[name]) for name, column in found.items() if column is not None]


def _column(table: pl.DataFrame, like: pl.Series) -> pl.Series:
    """Return the table's column of that name, or else a column of nulls."""
    found = table.get_column(like.name, default=None)
    return like.clear(table.height) if found is None else found


def _then(column: pl.Series, table: pl.DataFrame) -> pl.Series:
    """Return a column, followed by the table's of that name."""
    if (rest := _column(table, column)).dtype == column.dtype:
        return column.clone().append(rest)
    frames = [side.to_frame("cells") for side in (column, rest)]
    return pl.concat(frames, how="vertical_relaxed").to_series()


def _as_frame(columns: Iterable[pl.Series]) -> pl.DataFrame:
    return pl.DataFrame({str(place): column for place, column in enumerate(columns)})


def _has_few_rows(both: pl.DataFrame, first: int) -> bool:
    """Whether equal rows are to be expected in two tables, the first of which has `first` rows."""
    # Judged on the larger side alone, since the copies themselves would pass for chance.
    return repeats_by_chance(max(both[:first], both[first:], key=len), among=2 * both.height)


def _finding(code: str, leaking: Bools, part: str) -> Finding:
    rows = np.flatnonzero(leaking) + 1
    message = f"{len(rows):,} of {len(leaking):,} training rows {_MESSAGES[code].format(part=part)}"
    return Finding(code, message, len(rows), tuple(rows.tolist()))
