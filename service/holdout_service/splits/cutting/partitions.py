"""Cutting rows into train, dev and test parts, into folds, and into public and private ones."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from holdout.protocol.options import Option
from holdout.protocol.wording import counted
from holdout_service.messages import FileRefused, Note, Problem, refused
from holdout_service.splits.arrays import Bools, Ints, SeededDraws, codes
from holdout_service.splits.cutting.allocation import allocate
from holdout_service.splits.cutting.periods import IN_GAP, STRADDLES, Timeline
from holdout_service.splits.cutting.strata import stratify
from holdout_service.splits.rules import Columns, Rule
from holdout_service.splits.times import read_times
from holdout_service.splits.units import Units, find_units

MOST_FOLDS = 100
# A part with less than this much of the rows asked for is refused; one this far off gets a note.
TOO_SMALL = 0.2
NOTABLY_OFF = 0.2


@dataclass(frozen=True)
class Partition:
    """Row indices in ascending order. Each row is in exactly one of the four arrays.

    `folds` has a value for each training row, or is None. Fold k validates on the rows marked k
    and trains on all others, as scikit-learn's `PredefinedSplit(folds)` does. Only folds by time
    hold a −1: there fold k trains on the rows marked less than k, and a null row is in no fold.
    """

    train: Ints
    dev: Ints
    test: Ints
    left_out: Ints
    folds: pl.Series | None
    notes: tuple[Note, ...]


def partition(
    table: pl.DataFrame,
    columns: Columns,
    rule: Rule,
    *,
    continuous: bool = False,
    test_rows: Bools | None = None,
    excluded: Bools | None = None,
    units: Units | None = None,
) -> Partition:
    """Cut a table by time if `columns.time` is set, else at random, or raise FileRefused.

    `continuous` stratifies a regression target by quantile. A list column of labels, or several
    target columns, stratify too; for free-text answers set `rule.stratify` to False. `test_rows`
    marks a test part that is already cut: `rule.dev` is then a fraction of the other rows.
    `excluded` rows go into no part. `units` are the table's, if they have been found already.
    `Problem.lines` count the table's rows from 1.

    >>> table = pl.DataFrame({"x": range(100), "y": [0, 1] * 50})
    >>> parts = partition(table, Columns(targets=("y",)), Rule(test=0.2, dev=0.1))
    >>> len(parts.train), len(parts.dev), len(parts.test)
    (70, 10, 20)
    """
    if problems := list(_check(table, columns, rule, test_rows)):
        raise FileRefused(problems)
    timeline = None
    if columns.time:
        timeline = Timeline.read(table[columns.time], columns.time_format, rule.gap)
    target = _target(table, columns.targets, continuous) if rule.stratify else None
    units = units or find_units(table, columns)
    cutter = _Cutter(units, timeline, target, continuous, SeededDraws(rule.seed))

    # Each later part's fraction, or else its first instant.
    asked: dict[str, float | str] = {}
    if rule.dev_from or rule.dev:
        asked["dev"] = rule.dev_from or rule.dev
    if test_rows is None:
        asked["test"] = rule.test_from or rule.test
    excluded = np.zeros(table.height, np.bool_) if excluded is None else excluded
    rows = np.flatnonzero(~excluded if test_rows is None else ~(excluded | test_rows))
    if not len(rows):
        raise refused("impossible_split", "No rows would be left to train on. Bring more data.")
    placed = cutter.cut(rows, asked)
    parts = {name: rows[placed == index] for index, name in enumerate(["train", *asked])}
    notes = [*units.notes, *_left_out_notes(placed), *_size_notes(parts, asked, len(rows), cutter)]
    if test_rows is not None:
        parts["test"] = np.flatnonzero(test_rows & ~excluded)

    folds = cutter.folds(parts["train"], rule.folds) if rule.folds else None
    dev = parts.get("dev", rows[:0])
    left_out = np.union1d(rows[placed < 0], np.flatnonzero(excluded))
    return Partition(parts["train"], dev, parts["test"], left_out, folds, tuple(notes))


def private_rows(
    rows: int, fraction: float, seed: int, *, strata: pl.Series | None, groups: ArrayLike | None
) -> Bools:
    """Mark about `fraction` of the rows as private, in each stratum alike and by whole groups.

    `strata` and `groups` have one value a row; numeric strata of many values go by quantile.
    Raises FileRefused unless there can be both public and private rows.

    >>> int(private_rows(10, 0.7, seed=1, strata=None, groups=None).sum())
    7
    """
    if not 0 < fraction < 1:
        message = "The private fraction must lie between 0 and 1, such as 0.7."
        raise refused("bad_fraction", message)
    units = np.arange(rows) if groups is None else codes(pl.Series(np.asarray(groups)))
    if not units.any():
        what = "rows" if groups is None else "groups"
        message = f"Public and private rows need at least two {what}. Seal without private rows."
        raise refused("impossible_split", message)
    shares = [1 - fraction, fraction]
    kinds = (
        np.zeros_like(units) if strata is None else stratify(strata, min(shares), continuous=True)
    )
    return allocate(units, kinds, shares, SeededDraws(seed)).astype(np.bool_)


def serving_order(table: pl.DataFrame, columns: Columns, rows: Ints, secret: int) -> Ints:
    """Shuffle test rows without ids, or sort them by time: the file's order may tell labels."""
    shuffled = rows[SeededDraws(secret).order(len(rows))]
    if not columns.time:
        return shuffled
    times = read_times(table[columns.time], columns.time_format).to_physical().to_numpy()
    return np.asarray(shuffled[np.argsort(times[shuffled], kind="stable")])


@dataclass(frozen=True)
class _Cutter:
    """Cuts parts and folds alike, so that both respect the same units."""

    units: Units
    timeline: Timeline | None
    target: pl.Series | None
    continuous: bool
    draws: SeededDraws

    def cut(self, rows: Ints, later: dict[str, float | str]) -> Ints:
        """Place `rows` in a first part (0) and the `later` ones (1, 2, …), or leave them out."""
        units = self.units.of_row[rows]
        shares = [0 if isinstance(size, str) else size for size in later.values()]
        if self.timeline:
            starts = [
                self.timeline.instant(start, name) if isinstance(start, str) else None
                for name, start in later.items()
            ]
            return self.timeline.cut(rows, units, [share * len(rows) for share in shares], starts)

        shares = [1 - sum(shares), *shares]
        strata = np.zeros_like(rows)
        if self.target is not None:
            strata = stratify(self.target.gather(rows), min(shares), continuous=self.continuous)
        without_holes = np.cumsum(np.bincount(units) > 0)[units] - 1
        return allocate(without_holes, strata, shares, self.draws)

    def folds(self, rows: Ints, count: int) -> pl.Series:
        # By time, the first block has nothing before it, so it only ever trains.
        blocks = count + 1 if self.timeline else count
        placed = self.cut(rows, {str(block): 1 / blocks for block in range(1, blocks)})
        if not np.bincount(placed[placed >= 0], minlength=blocks).all():
            raise self.refuse(f"The training rows do not fill {count} folds", "ask for fewer folds")
        folds = pl.Series("fold", placed - (blocks - count), pl.Int16)
        return folds.set(pl.Series(placed < 0), None)

    def refuse(self, what: str, cure: str) -> FileRefused:
        sizes = np.bincount(self.units.of_row)
        causes, cures = [f"the table has {sizes.sum():,} rows"], [cure]
        if self.timeline:
            causes.append(f"{len(np.unique(self.timeline.times)):,} distinct times")
            if self.timeline.gap:
                cures.append("shorten the gap")
        options = [option for _, option in self.units.ties if option]
        if self.units.ties:
            ties = [cause for cause, _ in self.units.ties]
            causes.append(
                f"{' and '.join(ties)} join the rows into {counted(len(sizes), 'set')} that "
                f"cannot be divided, the largest of {sizes.max():,} rows"
            )
            if self.timeline:
                causes.append("a set counts only in the period where it begins")
        message = f"{what}: {', and '.join(causes)}. Bring more data, or {', or '.join(cures)}."
        return refused("impossible_split", message, options=options)


def _check(
    table: pl.DataFrame, columns: Columns, rule: Rule, test_rows: Bools | None
) -> Iterator[Problem]:
    cuts_test = test_rows is None and not rule.test_from
    test, dev = rule.test if cuts_test else 0, 0 if rule.dev_from else rule.dev
    if not (dev >= 0 and (test > 0 or not cuts_test) and test + dev < 1):
        yield Problem(
            "bad_fraction",
            "test and dev are fractions of the rows, such as 0.2 and 0.1. test must be above 0, "
            "and together they must stay under 1 to leave rows to train on.",
        )
    if rule.folds is not None and not 2 <= rule.folds <= MOST_FOLDS:
        yield Problem("bad_folds", f"Ask for between 2 and {MOST_FOLDS} folds, or for none.")
    if not columns.time and (rule.test_from or rule.dev_from or rule.gap):
        time = Option("time", None, "to name their column")
        yield Problem("no_time_column", "A cut-off or a gap needs times.", options=(time,))
    if test_rows is not None and rule.test_from:
        yield Problem("bad_cutoff", "The test part is already cut, so give no start for it.")
    if table.is_empty() or (test_rows is not None and (test_rows.all() or not test_rows.any())):
        yield Problem("impossible_split", "A split needs both training rows and test rows.")


def _target(table: pl.DataFrame, names: Sequence[str], continuous: bool) -> pl.Series | None:
    """Several class columns stratify as their combination, several continuous ones by the first."""
    if len(names) > 1 and not continuous:
        return pl.Series(codes(pl.DataFrame([table[name] for name in names]).to_struct()))
    return table[names[0]] if names else None


def _size_notes(
    parts: dict[str, Ints], asked: dict[str, float | str], total: int, cutter: _Cutter
) -> Iterator[Note]:
    """Refuse parts that are of no use, and tell of those that are far from their fractions."""
    fractions = {name: size for name, size in asked.items() if not isinstance(size, str)}
    cure = "change the fractions"
    if len(fractions) == len(asked):
        fractions["train"] = 1 - sum(fractions.values())
    else:
        cure = "choose cut-offs within the table's times, dev's before test's"
    for name, rows in reversed(parts.items()):
        wanted = fractions.get(name, 0) * total
        if len(rows) <= TOO_SMALL * wanted:
            raise cutter.refuse(f"The {name} part would get {len(rows):,} rows", cure)
        if wanted and abs(len(rows) - wanted) > max(1, NOTABLY_OFF * wanted):
            yield Note(
                "uneven_parts",
                f"The {name} part has {len(rows) / total:.1%} of the rows, not "
                f"{wanted / total:.1%}, since groups, duplicates and equal times stay whole.",
            )


def _left_out_notes(placed: Ints) -> Iterator[Note]:
    if count := np.count_nonzero(placed == IN_GAP):
        yield Note("left_out_in_gap", f"{count:,} rows lie in a gap and are left out.")
    if count := np.count_nonzero(placed == STRADDLES):
        yield Note(
            "left_out_across_cut",
            f"{count:,} rows are left out because their group, or a copy of them, "
            "first appears before their part's period.",
        )
