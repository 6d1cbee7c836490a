"""Settling how a set is scored: its metrics, and its task's own options."""

from dataclasses import replace
from typing import Any

from pydantic import ValidationError

from holdout.protocol.options import Option
from holdout_service.tables.faults import Findings
from holdout_service.tasks import TASKS, Task, find_metric
from holdout_service.tasks.base.label_cells import LabelValues
from holdout_service.tasks.base.layout import LabelOptions


def with_task_options(task: Task, options: LabelOptions, findings: Findings) -> LabelOptions:
    """Return the options with the task's defaults, and without those of other tasks."""
    task.require_words(options.read_as)
    given = options.task_options
    asked = {name for other in TASKS.values() for name in other.options_in_effect(given)}
    for name in sorted(asked - task.Options.model_fields.keys()):
        findings.problem("task", f"A {task} task has no {name}. Give none.")
    try:
        own = task.Options.model_validate(given)
    except ValidationError as error:
        for fault in error.errors():
            name = ".".join(map(str, fault["loc"][:1]))
            cause = f"it needs its {name}" if fault["type"] == "missing" else fault["msg"]
            ways = [Option(name)] if name else []
            findings.ask("task_option", f"A {task} task cannot be sealed so: {cause}.", *ways)
        findings.settle()
    return replace(options, task_options=own.model_dump(mode="json", exclude_none=True))


def find_definitions(
    task: Task, read: LabelValues, options: LabelOptions, findings: Findings
) -> dict[str, Any]:
    """Return fields of a `Layout`. Record a question wherever a guess would change a score."""
    names = task.metric_names(options.metrics or task.default_metrics, read, options, findings)
    metrics = {metric.name: metric for metric in (find_metric(name, task.name) for name in names)}
    if options.classes is not None and read.classes is None:
        findings.problem("classes", f"A {task} task has no classes. List none.")
    settled = task.settle(read, list(metrics.values()), options, findings)
    if options.positive is not None and "positive" not in settled:
        findings.problem("positive", f"A {task} task has no positive class. Name none.")
    return {"classes": read.classes, "metrics": tuple(metrics), **options.task_options, **settled}
