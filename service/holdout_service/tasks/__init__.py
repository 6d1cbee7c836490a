"""The tasks. Each is a package with a `TASK`, and docs/contributing.md says how to add one."""

from importlib import import_module

from holdout_service.tasks.base.catalogue import MetricInfo, catalogue, find_metric, tasks_of
from holdout_service.tasks.base.registry import TASKS, TaskName, register
from holdout_service.tasks.base.task import Task

__all__ = [
    "TASKS",
    "MetricInfo",
    "Task",
    "TaskName",
    "catalogue",
    "find_metric",
    "register",
    "tasks_of",
]

# From the plainest to the most special, which is the order in which they are offered.
_PACKAGES = (
    "binary",
    "multiclass",
    "multilabel",
    "regression",
    "ranking",
    "text",
    "spans",
    "detection",
    "segmentation",
    "survival",
    "forecasting",
)

for _package in _PACKAGES:
    register(import_module(f"{__name__}.{_package}").TASK)
