"""Every metric that this vault knows: its own, and those of installed plug-ins."""

import difflib
import logging
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, lru_cache
from importlib.metadata import entry_points

from holdout.protocol.codes import Code
from holdout.protocol.options import run
from holdout_service.messages import FileRefused, Refusal, refused
from holdout_service.metrics import (
    agreement,
    curves,
    overlap,
    probabilities,
    ranking,
    regression,
    spans,
    text,
    translation,
)
from holdout_service.metrics.arrays import Takes, Task
from holdout_service.metrics.definition import Better, Family, Metric
from holdout_service.metrics.names import respelled

logger = logging.getLogger(__name__)

ENTRY_POINT_GROUP = "holdout.metrics"
LONGEST_NAME = 64

_BUILT_IN: tuple[Metric | Family, ...] = (
    *agreement.METRICS,
    *overlap.METRICS,
    *curves.METRICS,
    *probabilities.METRICS,
    *regression.METRICS,
    *ranking.METRICS,
    *text.METRICS,
    *translation.METRICS,
    *spans.METRICS,
)

_DEFAULTS = {
    Task.BINARY: ("accuracy", "f1_macro"),
    Task.MULTICLASS: ("accuracy", "f1_macro"),
    Task.MULTILABEL: ("accuracy", "f1_micro", "f1_macro"),
    Task.REGRESSION: ("rmse", "mae"),
    Task.RANKING: ("ndcg@10", "map", "mrr"),
    Task.TEXT: ("exact_match", "token_f1"),
    Task.SPANS: ("entity_f1",),
}


@dataclass(frozen=True)
class MetricInfo:
    name: str
    tasks: tuple[Task, ...]
    better: Better
    takes: Takes
    description: str


def find_metric(name: str, task: Task, version: int | None = None) -> Metric:
    """The metric of this name for a task: the newest, or the version pinned at sealing."""
    fitting = [metric for metric in _named(name) if task in metric.tasks]
    if version is None:
        if not fitting:
            raise _unusable(name, task)
        return max(fitting, key=lambda metric: metric.version)
    for metric in fitting:
        if metric.version == version:
            return metric
    provider = "release of holdout-vault" if _built_in(name) else f"{ENTRY_POINT_GROUP} plug-in"
    raise Refusal(
        Code.CONFLICT,
        f"This test set was sealed with version {version} of the metric {name}, which this server "
        f"does not have. Ask the operator to install the {provider} that provides it.",
    )


def tasks_of(name: str) -> frozenset[Task]:
    tasks = frozenset(task for metric in _named(name) for task in metric.tasks)
    if not tasks:
        raise _unusable(name, None)
    return tasks


def is_built_in(name: str) -> bool:
    return bool(_built_in(name))


def default_metrics(task: Task) -> tuple[str, ...]:
    """Metrics that need neither probabilities nor a positive class. The first one ranks."""
    return _DEFAULTS[task]


def catalogue() -> list[MetricInfo]:
    """One entry for each name. Names with a number in them appear with a usual number."""
    newest_last = sorted(_listed(), key=lambda metric: metric.version)
    return [
        MetricInfo(name, _in_order(tasks_of(name)), metric.better, metric.takes, metric.description)
        for name, metric in {metric.name: metric for metric in newest_last}.items()
    ]


def _listed() -> Iterator[Metric]:
    for each in (*_BUILT_IN, *_plug_ins()):
        yield from map(each.member, each.examples) if isinstance(each, Family) else [each]


def _named(name: str) -> list[Metric]:
    if len(name) > LONGEST_NAME:
        return []
    wanted = respelled(name)
    return _built_in(name) or [each for each in _plug_ins() if respelled(each.name) == wanted]


@lru_cache(maxsize=256)
def _built_in(name: str) -> list[Metric]:
    name = respelled(name)
    found = [each for each in _BUILT_IN if isinstance(each, Metric) and each.name == name]
    return found + [
        family.member(number) for family, number in _families(name) if family.accepts(number)
    ]


def _families(name: str) -> Iterator[tuple[Family, float]]:
    if parts := re.fullmatch(r"(\D+?)(\d{1,9}(?:\.\d{1,9})?|\.\d{1,9})(\D*)", name):
        template = f"{parts[1]}{{}}{parts[3]}"
        for each in _BUILT_IN:
            if isinstance(each, Family) and each.template == template:
                yield each, float(parts[2])


@cache
def _plug_ins() -> tuple[Metric, ...]:
    """A broken plug-in is left out, so that it cannot stop the test sets that do not use it."""
    found = []
    for entry in entry_points(group=ENTRY_POINT_GROUP):
        try:
            metric = entry.load()
        except Exception:
            logger.exception("The metric plug-in %s could not be loaded.", entry.value)
            continue
        if not isinstance(metric, Metric):
            logger.error("The metric plug-in %s is not a Metric.", entry.value)
        elif _built_in(metric.name):
            logger.error("The metric plug-in %s takes a built-in metric's name.", entry.value)
        else:
            found.append(metric)
    return tuple(found)


def _unusable(name: str, task: Task | None) -> FileRefused:
    shown = name[:LONGEST_NAME]
    wanted = respelled(shown)
    if known := _named(name):
        tasks = " or ".join(_in_order(tasks_of(name)))
        code, cause = "metric_does_not_fit", f"{known[0].name} is for {tasks} tasks, not {task}."
    elif family := next((family for family, _ in _families(wanted)), None):
        code, cause = "unknown_metric", f"The number in {shown!r} must be {family.rule}."
    elif example := _with_number(wanted):
        code, cause = "unknown_metric", f"{shown!r} needs a number, as in {example}."
        return refused(code, cause)
    else:
        code, cause = "unknown_metric", f"There is no metric {shown!r}."

    names = [info.name for info in catalogue() if task is None or task in info.tasks]
    related = [each for each in names if wanted in re.split("[_@]", each)]
    close = related[:4] or difflib.get_close_matches(wanted, names)
    hint = f" Did you mean {' or '.join(close)}?" if close else ""
    return refused(code, cause + hint, options=[run("metrics", effect="to list the metrics")])


def _with_number(name: str) -> str | None:
    """A member of the family that a name such as `ndcg@k` or `fbeta` stands for."""
    filled = re.sub(r"(?<=[@_])k(?=_|$)|(?<=^top)k|(?<=^f)_?beta", "2", name)
    found = _built_in(filled) if filled != name else []
    return found[0].name if found else None


def _in_order(tasks: frozenset[Task]) -> tuple[Task, ...]:
    return tuple(task for task in Task if task in tasks)
