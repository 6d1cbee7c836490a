"""The registered tasks, by name."""

from typing import TYPE_CHECKING, Annotated, Any

from pydantic import AfterValidator, Field

from holdout.protocol.wording import listing

if TYPE_CHECKING:
    from holdout_service.tasks.base.task import Task

TASKS: dict[str, "Task"] = {}


def register(task: "Task") -> None:
    """Add a task. The sealing settings take in its options when they are first imported."""
    if TASKS.setdefault(task.name, task) is not task:
        raise ValueError(f"Two tasks are called {task.name}.")


def _registered(name: str) -> str:
    if name not in TASKS:
        raise ValueError(f"give one of {listing(list(TASKS), len(TASKS))}")
    return name


def _list_names(schema: dict[str, Any]) -> None:
    schema["enum"] = list(TASKS)


TaskName = Annotated[str, AfterValidator(_registered), Field(json_schema_extra=_list_names)]
