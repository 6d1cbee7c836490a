"""The options of all registered tasks, as fields for the settings of sealing and amending.

They are gathered when this is first imported, so no task may import it.
"""

from collections.abc import Collection
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import BaseModel, Field, TypeAdapter, create_model
from pydantic.fields import FieldInfo

from holdout_service.tasks.base.registry import TASKS


def _optional_fields() -> dict[str, Any]:
    """Return each option as a field without a default. Its task applies that later."""
    types: dict[str, Any] = {}
    first: dict[str, FieldInfo] = {}
    for task in TASKS.values():
        for name, field in task.Options.model_fields.items():
            checked: Any = Annotated[field.annotation, Field(), *field.metadata]
            types[name] = checked | types.get(name)
            first.setdefault(name, field)
    return {
        name: (types[name], Field(default=None, title=field.title, description=field.description))
        for name, field in first.items()
    }


if TYPE_CHECKING:
    _Fields = BaseModel
else:
    _Fields = create_model("Fields", **_optional_fields())


class TaskOptions(_Fields):
    def task_options(self) -> dict[str, Any]:
        """Return those that are given."""
        names = set(TaskOptions.model_fields)
        return self.model_dump(mode="json", include=names, exclude_none=True)


@dataclass(frozen=True)
class OptionField:
    """An option as a form shows it."""

    name: str
    title: str
    hint: str | None
    choices: list[str]  # empty where any text may be typed


def option_field(name: str) -> OptionField:
    field = TaskOptions.model_fields[name]
    annotation: Any = field.annotation
    schema = TypeAdapter(annotation).json_schema()
    choices: list[Any] = []
    for part in (*schema.get("anyOf", ()), *schema.get("$defs", {}).values()):
        choices += ["true", "false"] if part.get("type") == "boolean" else part.get("enum", [])
    title = field.title or name.replace("_", " ").capitalize()
    return OptionField(name, title, field.description, list(map(str, choices)))


def option_fields(task: str | None, given: Collection[str] = ()) -> list[OptionField]:
    """Return the options of a task, if one is known, and any others that are `given`."""
    own = TASKS[task].Options.model_fields if task else ()
    return list(map(option_field, dict.fromkeys([*own, *given])))
