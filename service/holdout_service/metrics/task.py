"""What the engine needs to know of a task, and how a task's metrics are found by name."""

import logging
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cache, lru_cache
from importlib.metadata import entry_points
from typing import Any

import numpy as np

from holdout_service.metrics.arrays import Ints, Predicted, Truth
from holdout_service.metrics.definition import Family, Metric
from holdout_service.metrics.sample import Sample

logger = logging.getLogger(__name__)

ENTRY_POINT_GROUP = "holdout.metrics"
LONGEST_NAME = 64

_REWRITES = ((r"[\s-]+", "_"), (r"_(score|binary)$", ""), (r"_?@_?|_(at|cut)_(?=\d)", "@"))


class ScoredTask:
    """The scoring half of a task. `tasks.base.task.Task` adds its files."""

    name: str
    metrics: Sequence[Metric | Family]  # every version that a stored set may have pinned
    default_metrics: tuple[str, ...]  # the first one ranks
    # Other spellings: by a metric's name, its aliases with spaces between; and regexes to replace.
    metric_aliases: Mapping[str, str] = {}
    metric_rewrites: Sequence[tuple[str, str]] = ()
    plug_in_takes: Sequence[str] = ()  # a plug-in that takes these and names no task is for this
    row_noun, group_noun = "rows", "groups"

    def __str__(self) -> str:
        return self.name

    def normalised(self, values: Any, truth: Truth) -> Any:
        """Return labels or predictions as the set's metrics compare them."""
        return values

    def normalised_predictions(self, values: Any, truth: Truth) -> Any:
        return self.normalised(values, truth)

    def labels_beside_scores(self, sample: Sample, rows: slice) -> Any:
        """Return the labels that a `mean_of_rows` function gets with a block of scores."""
        return sample.labels[rows]

    def scoring_bytes(self, metrics: Sequence[Metric], predicted: Predicted) -> int:
        """Return the memory to reserve for scoring, beyond what rows and items take."""
        return 0

    def class_sizes(self, truth: Truth) -> Ints:
        """Return the number of rows in each class. Empty for a task without classes."""
        return np.zeros(0, dtype=np.int64)

    def rarest_units(self, truth: Truth) -> int:
        """Return how many independent units hold the rarest class."""
        return rarest_class(truth)

    def curve_count(self, truth: Truth) -> int:
        """Return how many curves a metric on scores averages."""
        return int(np.count_nonzero(self.class_sizes(truth)))

    def respelled(self, name: str) -> str:
        """Return a metric's name in Holdout's own spelling, whether or not it exists."""
        name = name.strip().lower()
        for pattern, replacement in (*_REWRITES, *self.metric_rewrites):
            name = re.sub(pattern, replacement, name)
        aliases = self.metric_aliases.items()
        return next((ours for ours, others in aliases if name in others.split()), name)

    def metrics_named(self, name: str) -> list[Metric]:
        """Return every version of a metric, built in or plugged in."""
        if len(name) > LONGEST_NAME:
            return []
        return self.built_in(name) or [
            metric
            for metric in _plug_ins_of(self, installed_plug_ins())
            if self.respelled(metric.name) == self.respelled(name)
        ]

    def built_in(self, name: str) -> list[Metric]:
        return _built_in(self, name)

    def has_built_in(self, name: str) -> bool:
        return bool(self.built_in(name))

    def listed_metrics(self) -> Iterator[Metric]:
        """Yield every metric. Names with a number in them appear with a usual number."""
        for each in (*self.metrics, *_plug_ins_of(self, installed_plug_ins())):
            yield from map(each.member, each.examples) if isinstance(each, Family) else [each]

    def families_named(self, name: str) -> Iterator[tuple[Family, float]]:
        """Yield each family whose template fits `name`, with the number in it."""
        numbered = r"(\D+?)(\d{1,9}(?:\.\d{1,9})?|\.\d{1,9})(\D*)"
        if parts := re.fullmatch(numbered, self.respelled(name)):
            for each in self.metrics:
                if isinstance(each, Family) and each.template == f"{parts[1]}{{}}{parts[3]}":
                    yield each, float(parts[2])


def rarest_class(truth: Truth) -> int:
    """Return the rows of the rarest class that occurs, or all rows for a task without classes."""
    sizes = truth.task.class_sizes(truth)
    return int(sizes[sizes > 0].min(initial=len(truth)))


@lru_cache(maxsize=1024)
def _built_in(task: ScoredTask, name: str) -> list[Metric]:
    wanted = task.respelled(name)
    found = [each for each in task.metrics if isinstance(each, Metric) and each.name == wanted]
    members = task.families_named(name)
    return found + [family.member(number) for family, number in members if family.accepts(number)]


@cache
def installed_plug_ins() -> tuple[Metric, ...]:
    """A broken plug-in is left out, so that it cannot stop the test sets that do not use it."""
    found = []
    for entry in entry_points(group=ENTRY_POINT_GROUP):
        try:
            metric = entry.load()
        except Exception:
            logger.exception("The metric plug-in %s could not be loaded.", entry.value)
            continue
        if isinstance(metric, Metric):
            found.append(metric)
        else:
            logger.error("The metric plug-in %s is not a Metric.", entry.value)
    return tuple(found)


@cache
def _plug_ins_of(task: ScoredTask, installed: tuple[Metric, ...]) -> list[Metric]:
    found = []
    for metric in installed:
        if not (task.name in metric.tasks if metric.tasks else metric.takes in task.plug_in_takes):
            continue
        if _built_in(task, metric.name):
            logger.error("The metric plug-in %s takes the name of a %s metric.", metric.name, task)
        else:
            found.append(metric)
    return found
