"""Columns that copy a target, relabel it, spell it out, or sort the rows by it."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import polars as pl

from holdout.protocol.wording import counted
from holdout_service.splits.arrays import Bools, Floats, Ints, SeededDraws, codes, without
from holdout_service.splits.cells import as_text, joined
from holdout_service.splits.stacks import by_column, stacks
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
    inputs = pl.DataFrame() if inputs is None else without(inputs, set(ids.columns))
    per_target = inputs.width + ids.width + 1
    targets = targets[: max(1, MOST_TESTS // per_target)]
    if not targets or len(targets[0]) < 2:
        return []
    tests = per_target * len(targets)
    rows = SeededDraws(0).order(len(targets[0]))[
        : int(np.clip(SAMPLED_CELLS // tests, *SAMPLED_ROWS))
    ]
    inner = rows[(rows >= max(SHIFTS)) & (rows < len(targets[0]) - max(SHIFTS))]
    views = [(rows, (0,)), (inner, SHIFTS)] if len(inner) > 1 else [(rows, (0,))]
    of_ids, of_inputs = _read(ids, rows), [_read(inputs, some) for some, _ in views]

    found: dict[str | None, TargetLeak] = {}
    for target in targets:
        samples = [_Sample.of(target, *view, tests, continuous=continuous) for view in views]
        leaks = []
        if not ids.width and samples[0].follows_order(rows[None].astype(np.float64)).any():
            leaks.append(TargetLeak("order", None, SORTS))
        leaks += _leaks("id", ids.columns, samples[:1], [of_ids])
        leaks += _leaks("input", inputs.columns, samples, of_inputs)
        for leak in leaks:
            found.setdefault(leak.column, leak)
    return list(found.values())


@dataclass(frozen=True, repr=False)
class _Texts:
    """A matrix of texts. Whatever is done to a text is done once, however often it occurs."""

    distinct: pl.Series  # sorted, and then a null
    indexes: Ints

    @classmethod
    def of(cls, text: pl.Series, lines: int) -> "_Texts":
        distinct = text.drop_nulls().unique().sort()
        indexes = (text.rank("dense").cast(pl.Int64) - 1).fill_null(len(distinct))
        return cls(distinct.extend_constant(None, 1), by_column(indexes, lines))

    def places(self, keys: pl.Series) -> Floats:
        """Return each text's place in the order of `keys`, which has one for each distinct text."""
        return keys.rank("dense").cast(pl.Float64).to_numpy()[self.indexes]

    @cached_property
    def words(self) -> pl.Series:
        return _words(self.distinct)

    @cached_property
    def orders(self) -> list[Floats]:
        """As sorted by a machine, and by a person: `row9` comes before `row10`."""
        padded = self.distinct.str.replace_all(r"\d+", "0" * 12 + "$0")
        natural = padded.str.replace_all(r"0*(\d{12})", "$1")
        return [self.places(self.distinct), self.places(natural)]

    @cached_property
    def stems(self) -> Floats:
        """The places without the digits. A column that has none is all ties, and tells nothing."""
        has_digits = self.distinct.str.contains(r"\d").fill_null(False).to_numpy()[self.indexes]
        places = self.places(self.distinct.str.replace_all(r"\d+", ""))
        return np.where(has_digits.any(axis=1, keepdims=True), places, 0)


# Some columns' places in their table, and their sampled cells with shape (columns, rows).
_Columns = tuple[Ints, Floats | _Texts]


def _read(table: pl.DataFrame, rows: Ints) -> list[_Columns]:
    read: list[_Columns] = []
    for listed, stack in stacks(table[rows] if table.width else ()):
        places, cells = np.array(listed), joined(stack)
        if cells.dtype.is_nested() or cells.dtype in (pl.Binary, pl.Object, pl.Null):
            continue
        if cells.dtype.is_numeric() or cells.dtype.is_temporal() or cells.dtype == pl.Boolean:
            read.append((places, by_column(cells.to_physical().cast(pl.Float64), len(places))))
            continue
        text = as_text(cells)
        numbers = text.cast(pl.Float64, strict=False)
        is_text = by_column(numbers.is_null() & text.is_not_null(), len(places)).any(axis=1)
        if not is_text.all():
            read.append((places[~is_text], by_column(numbers, len(places))[~is_text]))
        if count := int(is_text.sum()):
            read.append((places[is_text], _Texts.of(text.filter(is_text.repeat(len(rows))), count)))
    return read


@dataclass(frozen=True, repr=False)
class _Sample:
    """The target of some rows, once for each shift. Arrays have shape (shifts, rows)."""

    shifts: tuple[int, ...]
    texts: _Texts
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
        classes = codes(text).reshape(shape).astype(np.min_scalar_type(-len(text)))
        ranks = numbers.fill_null(0).rank().to_numpy().reshape(shape) if continuous else None
        # The more columns and shifts are tried, the more it takes to rule out luck.
        evidence = 3 + math.log(tests * len(shifts))
        floats, count = numbers.to_numpy().reshape(shape), len(np.unique(classes[0]))
        return cls(shifts, _Texts.of(text, len(shifts)), floats, classes, count, ranks, evidence)

    @property
    def size(self) -> int:
        return int(self.classes.shape[1])

    @property
    def has_classes(self) -> bool:
        return self.class_count <= self.size / 2

    def measures(self, cells: Floats | _Texts, *, is_id: bool) -> Iterator[tuple[str, Floats]]:
        """Yield each way to give the target away, with scores of shape (columns, shifts)."""
        if isinstance(cells, _Texts):
            orders = cells.orders
            yield "spells out the target", self.names(cells)
            yield "has a part that stands for the target", self.relabels(cells.stems)
        else:
            orders = [cells]
            yield "is a copy of the target", self.copies(cells)
        yield "is a relabelling of the target", self.relabels(orders[0])
        if is_id or self.ranks is not None or self.size >= ROWS_TO_SEPARATE:
            for order in orders:
                yield SORTS, self.follows_order(order)

    def follows_order(self, values: Floats) -> Floats:
        if self.ranks is not None:
            scores = dependence.rank_correlation(values, self.ranks, self.evidence)
            return _at_least(CORRELATES, scores)
        if not self.has_classes:
            return np.zeros((len(values), len(self.shifts)))
        scores = dependence.order_separates_classes(values, self.classes, self.evidence)
        return _at_least(SEPARATES, scores)

    def relabels(self, values: Floats) -> Floats:
        # A column of many values, such as a patient's number, may fix the class and not tell it.
        values = np.nan_to_num(values, nan=np.inf)
        tried = dependence.distinct_counts(values) <= 3 * self.class_count + 4
        tried &= (values != values[:, :1]).any(axis=1)
        scores = np.zeros((len(values), len(self.shifts)))
        if self.has_classes and tried.any():
            scores[tried] = dependence.same_value_same_class(
                values[tried], self.classes, self.evidence
            )
        return _at_least(MATCHES, scores)

    def copies(self, values: Floats) -> Floats:
        matches, controls = (
            values[:, None] == self.numbers,
            values[:, self._others] == self.numbers[0],
        )
        return _at_least(
            MATCHES, dependence.matches_beyond_chance(matches, controls, self.evidence)
        )

    def names(self, cells: _Texts) -> Floats:
        labels = self.texts

        def spell(of_cells: Ints, of_labels: Ints) -> Bools:
            of_cells, of_labels = np.broadcast_arrays(of_cells, of_labels)
            texts, words = cells.words[of_cells.ravel()], labels.words[of_labels.ravel()]
            # A passage may well hold a free-text answer, so only a class is looked for within one.
            within = pl.lit(texts).str.contains(pl.lit(words), literal=True)
            found = pl.select(within).to_series() if self.has_classes else texts == words
            return found.to_numpy().reshape(of_cells.shape)

        own = cells.indexes[:, None], labels.indexes
        others = cells.indexes[:, self._others], labels.indexes[0]
        if len(cells.words) * len(labels.words) < cells.indexes.size * CONTROLS:
            table = spell(np.arange(len(cells.words))[:, None], np.arange(len(labels.words)))
            matches, controls = table[own], table[others]
        else:
            matches, controls = spell(*own), spell(*others)
        return _at_least(
            MATCHES, dependence.matches_beyond_chance(matches, controls, self.evidence)
        )

    @cached_property
    def _others(self) -> Ints:
        return np.add.outer(np.arange(1, CONTROLS + 1), np.arange(self.size)) % self.size


def _leaks(
    kind: Literal["id", "input"],
    names: list[str],
    samples: list[_Sample],
    columns: list[list[_Columns]],
) -> list[TargetLeak]:
    """Say how each column gives the target away, by the measure and the shift that fit best."""
    best: dict[int, tuple[float, str]] = {}
    for sample, read in zip(samples, columns, strict=True):
        for places, cells in read:
            for how, scores in sample.measures(cells, is_id=kind == "id"):
                for at in np.flatnonzero(scores.any(axis=1)):
                    score = round(float(scores[at].max()), 6)
                    shift = sample.shifts[scores[at].argmax()]
                    rows = counted(abs(shift), "row")
                    away = f" {rows} further {'down' if shift > 0 else 'up'}" if shift else ""
                    if score > best.get(places[at], (0, ""))[0]:
                        best[places[at]] = score, how + away
    return [TargetLeak(kind, names[place], best[place][1]) for place in sorted(best)]


def _words(text: pl.Series) -> pl.Series:
    """Put words and numbers between single spaces: `img/Cat01.jpg` is ` img cat 01 jpg `."""
    # A label is put at either end of a long text, if anywhere.
    ends = text.str.head(150) + " " + text.str.slice(150).str.tail(150)
    spaced = ends.fill_null("").str.replace_all(r"(\p{Ll})(\p{Lu})", "$1 $2").str.to_lowercase()
    return " " + spaced.str.extract_all(r"[\p{L}\p{M}]+|\d+").list.join(" ") + " "


def _at_least(bar: float, scores: Floats) -> Floats:
    return np.where(scores >= bar, scores, 0)
