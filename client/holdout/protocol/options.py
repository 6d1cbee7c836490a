"""The ways on from a refusal or a note. They travel as data, and each interface words them."""

import csv
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from holdout.protocol import shell

Value = bool | int | float | str | None

# A repeatable flag is named in the singular.
_FLAGS = {"metrics": "metric", "slices": "slice", "tags": "tag"}
# An answer adds a value to these settings, and replaces any other.
ADD_UP = ("drop", "keep", "leave_behind", "metrics", "read_as")

# Each operation that a message can point to, as a command and in Python. {} is a set's name.
OPERATIONS = {
    "add_team": ("team add NAME", "vault.teams.add(…)"),
    "add_user": ("user add NAME", "vault.users.add(…)"),
    "close": ("close {}", "vault.test_set({}).close()"),
    "compare": ("compare {} SPEC SPEC", "vault.test_set({}).compare(…)"),
    "count_invalid": ("amend {} --invalid wrong", 'vault.test_set({}).amend(invalid="wrong")'),
    "examples": ("download {} examples --out FILE", "vault.test_set({}).examples()"),
    "export": ("export {} --out FILE", "vault.test_set({}).export(…)"),
    "freeze": ("freeze {} FILE", "vault.test_set({}).freeze(…)"),
    "jobs": ("jobs {}", "vault.test_set({}).jobs()"),
    "list": ("list", "vault.test_sets()"),
    "log": ("log {}", "vault.test_set({}).log()"),
    "login": ("login URL", "holdout.Vault(url, token)"),
    "metrics": ("metrics", "vault.metrics()"),
    "plans": ("plans {}", "vault.test_set({}).plans()"),
    "promote": ("promote {} SPEC", "vault.test_set({}).promote(…)"),
    "rerun": ("rerun {}", "vault.test_set({}).rerun()"),
    "retire": ("retire {}", "vault.test_set({}).retire()"),
    "reveal": ("reveal {}", "vault.test_set({}).reveal()"),
    "set_gate": ("set-gate {} --margin NUMBER", "vault.test_set({}).set_gate(…)"),
    "show": ("show {}", "vault.test_set({}).refresh()"),
    "specs": ("specs {}", "vault.test_set({}).specs()"),
    "split": ("split NAME FILE", "vault.split(…)"),
    "subscriptions": ("notify {}", "vault.test_set({}).subscriptions()"),
    "tokens": ("token list", "vault.tokens.list()"),
    "top_up": ("top-up {} N", "vault.test_set({}).top_up(…)"),
    "uploads": ("upload list", "vault.uploads.list()"),
}


@dataclass(frozen=True)
class Option:
    """A setting to give with the same request, or another operation to run (see `run`).

    `name` is the setting's name in the API and in Python. `value` is None where the caller has to
    supply one. `effect` completes "Give NAME=VALUE …", as in "to keep a patient's rows together".
    """

    name: str
    value: Value = None
    effect: str = ""
    kind: Literal["setting", "operation"] = "setting"


def run(operation: str, test_set: str | None = None, effect: str = "") -> Option:
    """Return the option of running one of `OPERATIONS`.

    The message must make sense without it: some interfaces show the message alone.
    """
    return Option(operation, test_set, effect, "operation")


def settings_among(options: Iterable[Option]) -> list[Option]:
    """Return the options that answer a question, leaving out operations."""
    return [option for option in options if option.kind == "setting"]


def parse_options(holder: Mapping[str, Any]) -> tuple[Option, ...]:
    """Return the options of a note, a problem or a problem document in JSON."""
    return tuple(
        Option(option["name"], option["value"], option["effect"], option.get("kind", "setting"))
        for option in holder.get("options", ())
    )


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
            result["classes"] = class_list(answer.value)
        else:
            result[answer.name] = answer.value
    return result


def class_list(text: str) -> list[str]:
    """Return the classes in a typed list.

    >>> class_list('yes, no,"no, never"')
    ['yes', 'no', 'no, never']
    """
    rows = csv.reader(text.splitlines(), skipinitialspace=True)
    return [name.strip() for row in rows for name in row if name]


def as_argument(option: Option) -> str:
    """
    >>> as_argument(Option("group", "patient")), as_argument(Option("time"))
    ("group='patient'", 'time=…')
    >>> print(as_argument(run("close", "churn")))
    `vault.test_set('churn').close()`
    """
    if option.kind == "operation":
        _, call = OPERATIONS[option.name]
        return f"`{call.format(repr(option.value))}`"
    return f"{option.name}={'…' if option.value is None else repr(option.value)}"


def as_flag(option: Option) -> str:
    """
    >>> print(as_flag(Option("slices", "#3")), as_flag(Option("group", False)))
    --slice '#3' --no-group
    >>> print(as_flag(Option("drop_unlabelled", True)), as_flag(Option("time")))
    --drop-unlabelled --time …
    >>> print(as_flag(run("close", "churn")))
    `holdout close churn`
    """
    if option.kind == "operation":
        command, _ = OPERATIONS[option.name]
        return f"`holdout {command.format(shell.quote(option.value))}`"
    flag = _FLAGS.get(option.name, option.name).replace("_", "-")
    if isinstance(option.value, bool):
        return f"--{flag}" if option.value else f"--no-{flag}"
    return f"--{flag} {'…' if option.value is None else shell.quote(option.value)}"


def with_options(
    message: str, options: Iterable[Option], spell: Callable[[Option], str] = as_argument
) -> str:
    """Return `message`, followed by sentences that offer the settings and the operations.

    >>> ways = [Option("drop", "id", "to hide it"), Option("keep", "id", "if it is fair")]
    >>> with_options("The id tells the label.", ways, as_flag)
    'The id tells the label. Give --drop id to hide it, or --keep id if it is fair.'
    >>> with_options("Close it first.", [run("close", "churn")], as_flag)
    'Close it first. Run `holdout close churn`.'
    """
    settings, operations = [], []
    for option in options:
        if option.kind == "setting":
            settings.append(option)
        elif option.name in OPERATIONS:  # A newer server may know more.
            operations.append(option)
    for verb, offered in (("Give", settings), ("Run", operations)):
        ways = [f"{spell(option)} {option.effect}".strip() for option in offered]
        if len(ways) > 1:
            ways[-1] = f"or {ways[-1]}"
        if ways:
            message += f" {verb} {', '.join(ways)}."
    return message
