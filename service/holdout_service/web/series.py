"""The points of a set's plots, from the specs that its reader is shown."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime

from holdout.protocol.actions import BASELINES
from holdout_service.metrics import Score
from holdout_service.vault.core.results import SpecInfo


@dataclass(frozen=True)
class DevAndTest:
    spec: SpecInfo
    dev: float
    test: Score


@dataclass(frozen=True)
class Day:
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
    """UTC days, as the daily budget counts them. Specs with the same predictions share a look."""
    spent: dict[tuple[str, int], datetime] = {}
    for result in (it.result for it in specs if it.result and it.entrant != BASELINES):
        look = result.entrant, result.look
        spent[look] = min(result.scored_at, spent.get(look, result.scored_at))
    days, so_far = [], 0
    for day, looks in sorted(Counter(it.astimezone(UTC).date() for it in spent.values()).items()):
        so_far += looks
        days.append(Day(day, looks, so_far))
    return days
