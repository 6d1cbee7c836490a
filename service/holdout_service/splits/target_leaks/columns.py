"""Columns that copy a target, relabel it, spell it out, or sort the rows by it."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import polars as pl

from holdout.protocol.wording import counted
from holdout_service.splits.arrays import Floats, Ints, SeededDraws, codes
from holdout_service.splits.cells import as_text, joined
from holdout_service.splits.target_leaks import dependence

SHIFTS = (1, -1, 2, -2, 3, -3, 4, -4, 5, -5)
SAMPLED_CELLS = 1_000_000
SAMPLED_ROWS = (400, 20_000)
CONTROLS = 4
# Of pairs of a target and a column. Past it, only the first targets are tried.
MOST_TESTS = 2000

# The scores at which a column is reported. An honest measurement can separate classes very well,
# as iris's petals do, so order has to be closer to perfect than a copy, and over more rows.
MATCHES = 0.9
SEPARATES = 0.97
CORRELATES = 0.998
ROWS_TO_SEPARATE = 50

SORTS = "sorts the rows by the target"


@dataclass(frozen=True)
class TargetLeak:
    """Something from which a target can be read. `how` follows the column's name in a sentence."""

    kind: Literal["order", "id", "input"]
    column: str | None = None
    how: str = ""


def find_dependent_columns(
    targets: Sequence[pl.Series],
    ids: pl.DataFrame,
    inputs: pl.DataFrame | None,
    *,
    continuous: bool,
) -> list[TargetLeak]:
    """Return the row order, ids and inputs that give a target away, each once and with no value.

    Rows are in the sealed file's order, and `ids` has no columns where rows match by position.

    >>> labels = pl.Series(["cat"] * 20 + ["dog"] * 20)
    >>> find_dependent_columns([labels], pl.DataFrame(), None, continuous=False)[0].kind
    'order'
    """
    columns = [] if inputs is None else [column for column in inputs if column.name not in ids]
    per_target = len(columns) + ids.width + 1
    targets = targets[: max(1, MOST_TESTS // per_target)]
    if not targets or len(targets[0]) < 2:
        return []
    tests = per_target * len(targets)
    rows = SeededDraws(0).order(len(targets[0]))[
        : int(np.clip(SAMPLED_CELLS // tests, *SAMPLED_ROWS))
    ]
    found: dict[str | None, TargetLeak] = {}
    for target in targets:
        for leak in _of_target(target, rows, ids, columns, tests, continuous):
            found.setdefault(leak.column, leak)
    return list(found.values())


def _of_target(
    target: pl.Series,
    rows: Ints,
    ids: pl.DataFrame,
    inputs: list[pl.Series],
    tests: int,
    continuous: bool,
) -> Iterator[TargetLeak]:
    aligned = _Sample.of(target, rows, (0,), tests, continuous=continuous)
    inner = rows[(rows >= max(SHIFTS)) & (rows < len(target) - max(SHIFTS))]
    samples = [aligned]
    if len(inner) > 1:
        samples.append(_Sample.of(target, inner, SHIFTS, tests, continuous=continuous))

    if not ids.width and aligned.follows_order(rows.astype(np.float64)).any():
        yield TargetLeak("order", None, SORTS)
    for column in ids:
        if how := _how_it_leaks(column, [aligned], is_id=True):
            yield TargetLeak("id", column.name, how)
    for column in inputs:
        if how := _how_it_leaks(column, samples, is_id=False):
            yield TargetLeak("input", column.name, how)


@dataclass(frozen=True, repr=False)
class _Sample:
    """The target of some rows, once for each shift. Arrays have shape (shifts, rows)."""

    rows: pl.Series
    shifts: tuple[int, ...]
    words: pl.Series
    numbers: Floats
    classes: Ints
    class_count: int
    ranks: Floats | None
    evidence: float

    @classmethod
    def of(
        cls, target: pl.Series, rows: Ints, shifts: tuple[int, ...], tests: int, *, continuous: bool
    ) -> "_Sample":
        shape = len(shifts), len(rows)
        text = as_text(target.gather(np.add.outer(shifts, rows).ravel()))
        numbers = text.cast(pl.Float64, strict=False)
        classes = codes(text).reshape(shape)
        ranks = numbers.fill_null(0).rank().to_numpy().reshape(shape) if continuous else None
        # The more columns and shifts are tried, the more it takes to rule out luck.
        evidence = 3 + math.log(tests * len(shifts))
        floats, count = numbers.to_numpy().reshape(shape), len(np.unique(classes[0]))
        return cls(pl.Series(rows), shifts, _words(text), floats, classes, count, ranks, evidence)

    @property
    def has_classes(self) -> bool:
        return self.class_count <= len(self.rows) / 2

    def follows_order(self, values: Floats) -> Floats:
        if self.ranks is not None:
            scores = dependence.rank_correlation(values, self.ranks, self.evidence)
            return _at_least(CORRELATES, scores)
        scores = dependence.order_separates_classes(values, self.classes, self.evidence)
        return _at_least(SEPARATES, scores) if self.has_classes else np.zeros(len(self.shifts))

    def relabels(self, values: Floats) -> Floats:
        # A column of many values, such as a patient's number, may fix the class and not tell it.
        values = np.nan_to_num(values, nan=np.inf)
        if not self.has_classes or len(np.unique(values)) > 3 * self.class_count + 4:
            return np.zeros(len(self.shifts))
        scores = dependence.same_value_same_class(values, self.classes, self.evidence)
        return _at_least(MATCHES, scores)

    def copies(self, values: Floats) -> Floats:
        controls = values[self._others] == self.numbers[0]
        scores = dependence.matches_beyond_chance(values == self.numbers, controls, self.evidence)
        return _at_least(MATCHES, scores)

    def names(self, text: pl.Series) -> Floats:
        size = len(self.rows)
        own = np.tile(np.arange(size), len(self.shifts))
        cells = _words(text).gather(np.concatenate([own, self._others.ravel()]))
        labels = pl.concat([self.words, *[self.words[:size]] * CONTROLS])
        # A passage may well hold a free-text answer, so only a class is looked for within a cell.
        found = cells == labels
        if self.has_classes:
            found = pl.select(pl.lit(cells).str.contains(pl.lit(labels), literal=True)).to_series()
        matches, controls = np.split(found.to_numpy().reshape(-1, size), [len(self.shifts)])
        return _at_least(
            MATCHES, dependence.matches_beyond_chance(matches, controls, self.evidence)
        )

    @cached_property
    def _others(self) -> Ints:
        size = len(self.rows)
        return np.add.outer(np.arange(1, CONTROLS + 1), np.arange(size)) % size


def _how_it_leaks(column: pl.Series, samples: list[_Sample], *, is_id: bool) -> str | None:
    """Say how the column gives the target away, by the measure and the shift that fit best."""
    is_words = column.dtype == pl.List(pl.String)
    is_opaque = column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Object, pl.Null)
    if is_opaque and not is_words:
        return None
    best, found = 0.0, None
    for sample in samples:
        for how, scores in _measures(joined(column.gather(sample.rows)), sample, is_id=is_id):
            if (score := round(float(scores.max()), 6)) > best:
                shift = sample.shifts[scores.argmax()]
                rows = counted(abs(shift), "row")
                away = f" {rows} further {'down' if shift > 0 else 'up'}" if shift else ""
                best, found = score, how + away
    return found


def _measures(column: pl.Series, sample: _Sample, *, is_id: bool) -> Iterator[tuple[str, Floats]]:
    if column.dtype.is_numeric() or column.dtype.is_temporal() or column.dtype == pl.Boolean:
        numbers = column.to_physical().cast(pl.Float64)
    else:
        column = as_text(column)
        numbers = column.cast(pl.Float64, strict=False)

    if numbers.null_count() == column.null_count():
        orders = [numbers.to_numpy()]
        yield "is a copy of the target", sample.copies(orders[0])
    else:
        yield "spells out the target", sample.names(column)
        # As sorted by a machine, and by a person: `row9` comes before `row10`.
        natural = column.str.replace_all(r"\d+", "0" * 12 + "$0").str.replace_all(
            r"0*(\d{12})", "$1"
        )
        orders = [_places(column), _places(natural)]
        if column.str.contains(r"\d").any():
            stems = _places(column.str.replace_all(r"\d+", ""))
            yield "has a part that stands for the target", sample.relabels(stems)
    yield "is a relabelling of the target", sample.relabels(orders[0])
    if is_id or sample.ranks is not None or len(column) >= ROWS_TO_SEPARATE:
        for order in orders:
            yield SORTS, sample.follows_order(order)


def _places(text: pl.Series) -> Floats:
    return text.rank("dense").cast(pl.Float64).to_numpy()


def _words(text: pl.Series) -> pl.Series:
    """Put words and numbers between single spaces: `img/Cat01.jpg` is ` img cat 01 jpg `."""
    # A label is put at either end of a long text, if anywhere.
    ends = text.str.head(150) + " " + text.str.slice(150).str.tail(150)
    spaced = ends.fill_null("").str.replace_all(r"(\p{Ll})(\p{Lu})", "$1 $2").str.to_lowercase()
    return " " + spaced.str.extract_all(r"[\p{L}\p{M}]+|\d+").list.join(" ") + " "


def _at_least(bar: float, scores: Floats) -> Floats:
    return np.where(scores >= bar, scores, 0)
