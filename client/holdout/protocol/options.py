"""The ways on from a refusal or a note. They travel as data, and each interface words them."""

import csv
import shlex
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

Value = bool | int | float | str | None

# A repeatable flag is named in the singular.
_FLAGS = {"metrics": "metric", "slices": "slice"}
# An answer adds a value to these settings, and replaces any other.
ADD_UP = ("drop", "keep", "metrics")


@dataclass(frozen=True)
class Option:
    """A setting that settles a question.

    `name` is the setting's name in the API and in Python. `value` is None where the caller has to
    supply one. `effect` completes "Give NAME=VALUE …", as in "to keep a patient's rows together".
    """

    name: str
    value: Value = None
    effect: str = ""


def parse_options(holder: Mapping[str, Any]) -> tuple[Option, ...]:
    """Return the options of a note, a problem or a problem document in JSON."""
    listed = holder.get("options", ())
    return tuple(Option(option["name"], option["value"], option["effect"]) for option in listed)


def answered(settings: Mapping[str, Any], answers: Iterable[Option]) -> dict[str, Any]:
    """Return `settings` with the chosen options.

    >>> answered({"drop": ["a"]}, [Option("drop", "b"), Option("group", False)])
    {'drop': ['a', 'b'], 'group': False}
    >>> answered({}, [Option("classes", "low, high")])
    {'classes': ['low', 'high']}
    """
    result = dict(settings)
    for answer in answers:
        if answer.name in ADD_UP:
            result[answer.name] = [*(result.get(answer.name) or ()), answer.value]
        elif answer.name == "classes" and isinstance(answer.value, str):
            rows = csv.reader(answer.value.splitlines(), skipinitialspace=True)
            result["classes"] = [name.strip() for row in rows for name in row]
        else:
            result[answer.name] = answer.value
    return result


def as_argument(option: Option) -> str:
    """
    >>> as_argument(Option("group", "patient")), as_argument(Option("time"))
    ("group='patient'", 'time=…')
    """
    return f"{option.name}={'…' if option.value is None else repr(option.value)}"


def as_flag(option: Option) -> str:
    """
    >>> print(as_flag(Option("slices", "#3")), as_flag(Option("group", False)))
    --slice '#3' --no-group
    >>> print(as_flag(Option("drop_unlabelled", True)), as_flag(Option("time")))
    --drop-unlabelled --time …
    """
    flag = _FLAGS.get(option.name, option.name).replace("_", "-")
    if isinstance(option.value, bool):
        return f"--{flag}" if option.value else f"--no-{flag}"
    return f"--{flag} {'…' if option.value is None else shlex.quote(str(option.value))}"


def with_options(
    message: str, options: Iterable[Option], spell: Callable[[Option], str] = as_argument
) -> str:
    """Return `message`, followed by a sentence that offers the options.

    >>> ways = [Option("drop", "id", "to hide it"), Option("keep", "id", "if it is fair")]
    >>> with_options("The id tells the label.", ways, as_flag)
    'The id tells the label. Give --drop id to hide it, or --keep id if it is fair.'
    """
    ways = [f"{spell(option)} {option.effect}".strip() for option in options]
    if len(ways) > 1:
        ways[-1] = f"or {ways[-1]}"
    return f"{message} Give {', '.join(ways)}." if ways else message
