"""The options that `seal` and `split` share."""

import csv
import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any

import typer

from holdout._client.replies import Json
from holdout.cli.files import text_file
from holdout.cli.options import comma_list, fraction, number, option, switch, word
from holdout.cli.reading import PANEL, with_reading_options
from holdout.cli.replies import Reply

_FILE, _SCORES, _RULES = PANEL, "Scores", "Competitions and dates"
_TASKS = "binary, multiclass, multilabel, regression, ranking, text or spans. Default: inferred."

Text = str | None
Texts = list[str] | None
Count = int | None


def _shared_options(
    id: Annotated[Texts, option("--id", "COL", "The id column. Repeatable.", _FILE)] = None,
    target: Annotated[
        Texts, option("--target", "COL", "The label column. Repeatable.", _FILE)
    ] = None,
    group: Annotated[
        Text, option("--group", "COL", "Rows that share it, such as a person, are one unit.", _FILE)
    ] = None,
    no_group: Annotated[
        bool, switch("--no-group", "Rows are independent, though ids recur.", _FILE)
    ] = False,
    drop: Annotated[
        Texts, option("--drop", "COL", "An input or id not to serve. Repeatable.", _FILE)
    ] = None,
    keep: Annotated[
        Texts, option("--keep", "COL", "Serve it, though it tells the target. Repeatable.", _FILE)
    ] = None,
    weight: Annotated[Text, option("--weight", "COL", "Each row's weight.", _FILE)] = None,
    slices: Annotated[
        Texts, option("--slice", "COL", "Also score each of its values. Repeatable.", _FILE)
    ] = None,
    text: Annotated[
        Text, option("--text", "COL", "The input to search for near-duplicates.", _FILE)
    ] = None,
    no_text: Annotated[
        bool, switch("--no-text", "Near-duplicate texts are different cases.", _FILE)
    ] = False,
    time: Annotated[
        Text, option("--time", "COL", "The input that says when a row is from.", _FILE)
    ] = None,
    time_format: Annotated[
        Text, option("--time-format", "FORMAT", "Such as %d/%m/%Y. Default: detected.", _FILE)
    ] = None,
    drop_unlabelled: Annotated[
        bool, switch("--drop-unlabelled", "Leave out rows that have no label.", _FILE)
    ] = False,
    metrics: Annotated[
        Texts, option("--metric", "M,...", "The first ranks. See `holdout metrics`.", _SCORES)
    ] = None,
    task: Annotated[Text, option("--task", "TASK", _TASKS, _SCORES)] = None,
    positive: Annotated[Text, option("--positive", "CLASS", "The positive class.", _SCORES)] = None,
    classes: Annotated[
        Texts, option("--classes", "A,B,...", "The class list. Default: the labels'.", _SCORES)
    ] = None,
    normalisation: Annotated[
        Text, option("--normalisation", "HOW", "For text: none, lowercase or squad.", _SCORES)
    ] = None,
    tokenizer: Annotated[
        Text,
        option("--tokenizer", "NAME", "For text, as in sacrebleu. Default: by script.", _SCORES),
    ] = None,
    looks: Annotated[
        Count, option("--looks", "N", "Scores that each entrant gets. Default: 20.", _SCORES)
    ] = None,
    digits: Annotated[
        Text, option("--digits", "N|full", "Digits released. Default: by the rows.", _SCORES)
    ] = None,
    release: Annotated[
        Text, option("--release", "WHEN", "now, ladder or deferred.", _SCORES)
    ] = None,
    open_slices: Annotated[
        bool, switch("--open-slices", "Show slices to submitters before closing.", _SCORES)
    ] = False,
    competition: Annotated[
        bool, switch("--competition", "Each team has its own specs and looks.", _RULES)
    ] = False,
    private: Annotated[
        Text, option("--private", "COL|FRACTION", "Rows scored in secret until the reveal.", _RULES)
    ] = None,
    looks_per_day: Annotated[
        Count, option("--looks-per-day", "N", "A budget for each UTC day.", _RULES)
    ] = None,
    finals: Annotated[
        Count, option("--finals", "N", "Submissions that an entrant may pick. Default: 2.", _RULES)
    ] = None,
    opens_at: Annotated[Text, option("--opens-at", "TIME", "Without a zone, UTC.", _RULES)] = None,
    closes_at: Annotated[
        Text, option("--closes-at", "TIME", "A day alone counts whole.", _RULES)
    ] = None,
    description: Annotated[
        Text, option("--description", "FILE", "A Markdown file that describes the set.", _RULES)
    ] = None,
    replaces: Annotated[
        Text, option("--replaces", "NAME", "The worn set that this one follows.")
    ] = None,
) -> None:
    """Only its signature is used."""


def with_seal_options(function: Callable[..., Reply]) -> Callable[..., Reply]:
    """Add the options to a command, which gets those that were given as its `**options`."""
    shared = inspect.signature(_shared_options).parameters
    own = [it for it in inspect.signature(function).parameters.values() if it.name != "options"]

    @functools.wraps(function)
    def command(reading: Json, **values: Any) -> Reply:
        typed = {name: values.pop(name) for name in shared}
        return function(**values, **reading, **for_client(typed))

    command.__signature__ = inspect.Signature([*own, *shared.values()])  # type: ignore[attr-defined]
    return with_reading_options(without=("row_order",))(command)


def for_client(typed: Json) -> Json:
    readers: dict[str, Callable[[Any], Any]] = {
        "metrics": comma_list,
        "task": lambda text: word(text.replace("-", "").replace("_", "")),
        "classes": _classes,
        "normalisation": word,
        "tokenizer": word,
        "release": word,
        "digits": _digits,
        "private": _private,
        "description": text_file,
    }
    options = {
        name: readers[name](value) if name in readers else value
        for name, value in typed.items()
        if value is not None and value is not False
    }
    for name in ("group", "text"):
        if options.pop(f"no_{name}", False) and options.setdefault(name, False) is not False:
            raise typer.BadParameter(f"give --{name} or --no-{name}, not both.")
    return options


def _classes(values: list[str]) -> list[str]:
    """
    >>> _classes(['yes, no,"no, never"'])
    ['yes', 'no', 'no, never']
    """
    lines = [line for value in values for line in value.splitlines()]
    return [it.strip() for row in csv.reader(lines, skipinitialspace=True) for it in row if it]


def _digits(text: str) -> int | str:
    if word(text) == "full":
        return "full"
    try:
        return int(text)
    except ValueError:
        message = f"give a number or `full`, not {text!r}."
        raise typer.BadParameter(message, param_hint="--digits") from None


def _private(text: str) -> float | str:
    """
    >>> _private("70%"), _private("usage"), _private("#3")
    (0.7, 'usage', '#3')
    """
    try:
        number(text)
    except ValueError:
        return text
    return fraction(text, "--private")
