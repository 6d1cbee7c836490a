"""Finding a metric by its name and its task, and saying what was meant where there is none."""

import difflib
import re
from dataclasses import dataclass

from holdout.protocol.codes import Code
from holdout.protocol.options import run
from holdout_service.messages import FileRefused, Refusal, refused
from holdout_service.metrics import Better, Metric
from holdout_service.metrics.task import ENTRY_POINT_GROUP, LONGEST_NAME, ScoredTask
from holdout_service.tasks.base.registry import TASKS, TaskName


@dataclass(frozen=True)
class MetricInfo:
    name: str
    tasks: tuple[TaskName, ...]
    better: Better
    takes: str
    description: str


def find_metric(name: str, task: str, version: int | None = None) -> Metric:
    """Return a task's metric of this name: the newest, or the version pinned at sealing."""
    versions = {metric.version: metric for metric in TASKS[task].metrics_named(name)}
    if version is None:
        if not versions:
            raise _unusable(name, task)
        return versions[max(versions)]
    if version in versions:
        return versions[version]
    is_ours = TASKS[task].has_built_in(name)
    provider = "release of holdout-vault" if is_ours else f"{ENTRY_POINT_GROUP} plug-in"
    raise Refusal(
        Code.CONFLICT,
        f"This test set was sealed with version {version} of the metric {name}, which this server "
        f"does not have. Ask the operator to install the {provider} that provides it.",
    )


def tasks_of(name: str) -> list[str]:
    """Return the tasks that have a metric of this name, or refuse if none has."""
    if not (tasks := _tasks_with(name)):
        raise _unusable(name, None)
    return tasks


def catalogue() -> list[MetricInfo]:
    """Return an entry for each name and meaning, with the tasks in which it has that meaning."""
    tasks: dict[tuple[str, Better, str, str], list[str]] = {}
    for task in TASKS.values():
        for name in dict.fromkeys(metric.name for metric in task.listed_metrics()):
            newest = find_metric(name, task.name)
            meaning = newest.name, newest.better, newest.takes, newest.description
            tasks.setdefault(meaning, []).append(task.name)
    return [
        MetricInfo(name, tuple(names), better, takes, description)
        for (name, better, takes, description), names in tasks.items()
    ]


def _tasks_with(name: str) -> list[str]:
    return [task.name for task in TASKS.values() if task.metrics_named(name)]


def _unusable(name: str, task: str | None) -> FileRefused:
    shown = name[:LONGEST_NAME]
    code, cause = "unknown_metric", f"There is no metric {shown!r}."
    if others := _tasks_with(name):
        code, cause = (
            "metric_does_not_fit",
            f"{shown} is for {' or '.join(others)} tasks, not {task}.",
        )
    elif families := [found for each in TASKS.values() for found in each.families_named(shown)]:
        cause = f"The number in {shown!r} must be {families[0][0].rule}."
    elif examples := [found for each in TASKS.values() for found in _with_number(shown, each)]:
        return refused(code, f"{shown!r} needs a number, as in {examples[0].name}.")
    names = [info.name for info in catalogue() if task is None or task in info.tasks]
    wanted = (TASKS[task] if task else ScoredTask()).respelled(shown)
    related = [each for each in names if wanted in re.split("[_@]", each)]
    close = related[:4] or difflib.get_close_matches(wanted, names)
    hint = f" Did you mean {' or '.join(close)}?" if close else ""
    return refused(code, cause + hint, options=[run("metrics", effect="to list the metrics")])


def _with_number(name: str, task: ScoredTask) -> list[Metric]:
    """Return a member of the family that a name such as `ndcg@k` or `fbeta` stands for."""
    filled = re.sub(r"(?<=[@_])k(?=_|$)|(?<=^top)k|(?<=^f)_?beta", "2", task.respelled(name))
    return task.metrics_named(filled)
