"""Points and axes for inline SVG. Places are percentages, so a plot fits any width."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime
from typing import NamedTuple

from holdout._views.blocks import Table
from holdout.protocol.actions import BASELINES
from holdout_service.metrics import Score
from holdout_service.vault.core.results import SpecInfo


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    step: float

    @property
    def ticks(self) -> list[float]:
        first, last = math.ceil(self.low / self.step), math.floor(self.high / self.step)
        return [tick * self.step for tick in range(first, last + 1)]

    @property
    def places(self) -> int:
        return min(max(0, -math.floor(math.log10(self.step))), 12)

    def x(self, value: float) -> str:
        return f"{100 * self._share(value):.2f}%"

    def y(self, value: float) -> str:
        return f"{100 * (1 - self._share(value)):.2f}%"

    def width(self, start: float, end: float) -> str:
        return f"{100 * (self._share(end) - self._share(start)):.2f}%"

    def holds(self, value: float) -> bool:
        return self.low <= value <= self.high

    def _share(self, value: float) -> float:
        return min(max((value - self.low) / (self.high - self.low), 0), 1)


def _round_step(span: float) -> float:
    """Return a step that gives from two to five ticks."""
    power = 10 ** math.floor(math.log10(span / 5))
    return float(next(lead * power for lead in (1, 2, 5, 10, 20) if lead * power > span / 5))


def around(scores: Iterable[Score | None], also: Iterable[float] = ()) -> Axis:
    """
    >>> around([Score(0.87, 0.81, 0.93)]).step
    0.05
    """
    values = [*also, *(end for score in scores if score for end in (score.low, score.high))] or [0]
    # A declared dev score can be any float, and the span of two must not overflow.
    low, high = (min(max(end, -1e300), 1e300) for end in (min(values), max(values)))
    margin = max((high - low or abs(high) or 10) * 0.05, abs(high) * 1e-6, 1e-12)
    return Axis(low - margin, high + margin, _round_step(high - low + 2 * margin))


def about_zero(difference: Score) -> Axis:
    reach = 1.1 * max(abs(difference.low), abs(difference.high)) or 1
    return Axis(-reach, reach, 2 * reach)


def counts(most: int) -> Axis:
    return Axis(0, most * 1.05, max(_round_step(most), 1))


def calendar(first: date, last: date) -> Axis:
    """Return an axis of day numbers, of a week at least."""
    end = last.toordinal()
    start = min(first.toordinal(), end - 6)
    return Axis(start - 0.5, end + 0.5, math.ceil((end - start + 1) / 4))


def around_most(scores: Iterable[Score | None]) -> Axis:
    """Return an axis for a board, best first, on which a few stragglers do not squash the rest."""
    ranked = [score for score in scores if score]
    if len(ranked) < 4:
        return around(ranked)
    most = around(ranked[: math.ceil(len(ranked) * 0.75)])
    reach = 1.5 * (most.high - most.low)
    return around(each for each in ranked if most.low - reach <= each.value <= most.high + reach)


def figures(table: Table) -> list[Score | None]:
    """Return the score that each row of a view's table is about."""
    (column,) = (column for column in table.columns if column.kind == "figure")
    scores = (cell.score for cell in table.cells(column))
    return [Score(s["value"], s["low"], s["high"]) if s else None for s in scores]


class DevAndTest(NamedTuple):
    spec: SpecInfo
    dev: float
    test: Score


class Day(NamedTuple):
    date: date
    looks: int
    so_far: int


def dev_and_test(specs: Sequence[SpecInfo], metric: str) -> list[DevAndTest]:
    return [
        DevAndTest(spec, spec.declared.dev_scores[metric], spec.result.scores[metric])
        for spec in specs
        if spec.result and spec.result.scores
        if metric in spec.result.scores and metric in spec.declared.dev_scores
    ]


def looks_by_day(specs: Sequence[SpecInfo]) -> list[Day]:
    """Count looks by UTC day, as the daily budget does. Equal predictions share one."""
    spent: dict[tuple[str, int], datetime] = {}
    for result in (spec.result for spec in specs if spec.result and spec.entrant != BASELINES):
        look = result.entrant, result.look
        spent[look] = min(result.scored_at, spent.get(look, result.scored_at))
    days, so_far = [], 0
    by_day = Counter(time.astimezone(UTC).date() for time in spent.values())
    for day, looks in sorted(by_day.items()):
        so_far += looks
        days.append(Day(day, looks, so_far))
    return days
