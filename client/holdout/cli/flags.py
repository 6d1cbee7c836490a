"""The flags for the client's keyword options.

A command that takes `**options: Unpack[SealOptions]` gets a flag for each key of `SealOptions`, and
is called with those that were given. So a new option is one key there, and one entry in `_PANELS`.
A task's own options need neither: `take_task_options` passes them on.
"""

import difflib
import functools
import inspect
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal, get_args

import typer

from holdout.cli.files import text_file
from holdout.cli.options import comma_list, fraction, number, option, switch, word
from holdout.cli.replies import Reply
from holdout.protocol.options import Option, as_flag, class_list

Command = Callable[..., Reply]


@dataclass(frozen=True)
class _Flag:
    metavar: str  # empty for a switch
    help: str  # empty if there is only the `--no-` flag
    kind: Any = str  # what the parser takes: str, int, or list[str] for a repeatable flag
    read: Callable[[Any], Any] | None = None  # from that to the client's value
    no: str = ""  # the help of a `--no-` flag, where the option can be False


def _classes(values: list[str]) -> list[str]:
    return class_list("\n".join(values))


def _task(text: str) -> str:
    return text.strip().lower().replace("-", "").replace("_", "")


def _digits(text: str) -> int | str:
    if word(text) == "full":
        return "full"
    try:
        return int(text)
    except ValueError:
        raise typer.BadParameter(f"give a number or `full`, not {text!r}.") from None


def _column_or_fraction(text: str) -> float | str:
    """
    >>> _column_or_fraction("70%"), _column_or_fraction("usage"), _column_or_fraction("#3")
    (0.7, 'usage', '#3')
    """
    try:
        number(text)
    except ValueError:
        return text
    return fraction(text)


_MANY = list[str]
_NEAR_MISS = 0.85  # as --metrc is to --metric, and --season is not to --reason

# In the order in which the help shows them.
_PANELS: dict[str, dict[str, _Flag]] = {
    "Columns": {
        "id": _Flag("COL", "The id column. Repeatable.", _MANY),
        "target": _Flag("COL", "The label column. Repeatable.", _MANY),
        "group": _Flag(
            "COL",
            "Rows that share it, such as a person's, are one unit.",
            no="Rows are independent, though ids recur.",
        ),
        "drop": _Flag("COL", "An input or id not to serve. Repeatable.", _MANY),
        "keep": _Flag("COL", "Serve it, though it tells the target. Repeatable.", _MANY),
        "weight": _Flag("COL", "Each row's weight."),
        "slices": _Flag("COL", "Also score each of its values. Repeatable.", _MANY),
        "text": _Flag(
            "COL",
            "The input to search for near-duplicates.",
            no="Near-duplicate texts are different cases.",
        ),
        "time": _Flag("COL", "The input that says when a row is from."),
        "time_format": _Flag("FORMAT", "Such as %d/%m/%Y. Default: detected."),
        "drop_unlabelled": _Flag("", "Leave out rows that have no label."),
    },
    "Cutting": {
        "test": _Flag("FRACTION", "The test part's share. Default: 0.1.", read=fraction),
        "dev": _Flag("FRACTION", "The dev part's share, or 0. Default: 0.1.", read=fraction),
        "folds": _Flag("K", "Folds of the training rows, in folds.csv.", int),
        "seed": _Flag("N", "The same seed cuts the same parts.", int),
        "stratify": _Flag("", "", no="Ignore class balance."),
        "test_from": _Flag("TIME", "With --time: where test rows start."),
        "dev_from": _Flag("TIME", "With --time: where dev rows start."),
        "gap": _Flag("SPAN", "Left out before each cut, such as 7d."),
    },
    "Scores": {
        "metrics": _Flag("M,...", "The first ranks. See `holdout metrics`.", _MANY, comma_list),
        "task": _Flag(
            "TASK",
            "Such as binary or text. Default: inferred. Its own options, as --duration, work too.",
            read=_task,
        ),
        "positive": _Flag("CLASS", "The positive class."),
        "scores_for": _Flag("CLASS", "The class that the stored scores are for."),
        "classes": _Flag("A,B,...", "The class list. Default: the labels'.", _MANY, _classes),
        "normalisation": _Flag("HOW", "For text: standard, none, lowercase or squad.", read=word),
        "tokenizer": _Flag("NAME", "For text, as in sacrebleu. Default: by script.", read=word),
        "extract": _Flag("RULE", "For pass@k and majority@k: number, choice or whole.", read=word),
        "invalid": _Flag("refuse|wrong", "Answers that name no class. Default: refuse.", read=word),
        "looks": _Flag("N", "Scores that each entrant gets. Default: 20.", int),
        "digits": _Flag("N|full", "Digits released. Default: by the rows.", read=_digits),
        "release": _Flag("WHEN", "now, ladder or deferred.", read=word),
        "open_slices": _Flag("", "Show slices to submitters before closing."),
        "hidden_inputs": _Flag(
            "",
            "Only runners get the inputs, and only jobs are scored.",
            no="Serve them, though the replaced set hid its own.",
        ),
        "allow_unscored": _Flag("", "Go on though stored predictions no longer fit."),
    },
    "Forecasts": {
        "series": _Flag("COL", "Names a row's series. Repeatable.", _MANY),
        "horizon": _Flag("N", "The steps to forecast.", int),
        "season": _Flag("N", "Steps in a season, such as 24, 7 or 12, or 1 for none.", int),
        "known": _Flag("COL", "An input that is known in advance. Repeatable.", _MANY),
        "quantiles": _Flag("Q,...", "Those that crps scores. Default: 0.1 to 0.9."),
    },
    "Competitions and dates": {
        "competition": _Flag("", "Each team has its own specs and looks."),
        "private": _Flag(
            "COL|FRACTION", "Rows scored in secret until the reveal.", read=_column_or_fraction
        ),
        "looks_per_day": _Flag("N", "A budget for each UTC day.", int),
        "finals": _Flag("N", "Submissions that an entrant may pick. Default: 2.", int),
        "opens_at": _Flag("TIME", "When submissions start. Without a zone, UTC."),
        "closes_at": _Flag("TIME", "The deadline. A day alone counts whole."),
        "description": _Flag("FILE", "A Markdown file that describes the set.", read=text_file),
        "tags": _Flag("TAG,...", "To find it by. Repeatable.", _MANY),
        "replaces": _Flag("NAME", "A worn set. Takes its metrics, roles, gate and notices."),
        "leave_behind": _Flag("WHAT,...", "Any of those four, not to take.", _MANY),
    },
    "Reading the file": {
        "header_rows": _Flag("N", "Rows of header. Default: detected.", int),
        "encoding": _Flag("NAME", "Of a file that is not UTF-8, such as cp1252."),
        "separator": _Flag(
            "MARK", "comma, semicolon, tab, pipe, space or none. Default: detected."
        ),
        "decimal": _Flag("MARK", "point or comma, where 1,250 could mean either."),
        "quoting": _Flag("csv|none", "Whether quotes enclose cells, or are text."),
        "stray_rows": _Flag("skip|keep", "Rows that could be comments or totals."),
        "row_order": _Flag("file|index", "Of numbered rows, where the set has no ids."),
        "read_as": _Flag("WORD", "An answer that the vault offers. Repeatable.", _MANY),
    },
}


def with_flags(function: Command) -> Command:
    """Return the command with flags in place of its `**options`, if it has those."""
    *own, last = inspect.signature(function).parameters.values() or [None]
    if last is None or last.kind is not last.VAR_KEYWORD:
        return function
    (keywords,) = get_args(last.annotation)
    flags = [
        (name, flag if _takes_false(keywords, name) else replace(flag, no=""), panel)
        for panel, named in _PANELS.items()
        for name, flag in named.items()
        if name in keywords.__annotations__
    ]

    @functools.wraps(function)
    def command(**values: Any) -> Reply:
        for name, flag, _ in flags:
            value, is_off = values.pop(name, None), flag.no and values.pop(f"no_{name}")
            if is_off and value is not None:
                spelt = name.replace("_", "-")
                raise typer.BadParameter(f"give --{spelt} or --no-{spelt}, not both.")
            if is_off:
                values[name] = False
            elif value is not None:
                values[name] = _read(name, flag, value)
        return function(**values)

    added = [parameter for entry in flags for parameter in _parameters(*entry)]
    command.__signature__ = inspect.Signature([*own, *added])  # type: ignore[attr-defined]
    return command


def _takes_false(keywords: Any, name: str) -> bool:
    return not {bool, Literal[False]}.isdisjoint(get_args(keywords.__annotations__[name]))


def take_task_options(
    words: list[str], parameters: Sequence[Any]
) -> tuple[list[str], dict[str, Any]]:
    """Return the words that a command declares, and its other flags as options for the vault.

    Only the vault knows its tasks' options, and it refuses a name that none has. A near miss of a
    declared flag stays among the words, so that the parser names what was meant.
    """
    declared = {flag: parameter for parameter in parameters for flag in parameter.opts}
    if not {"--task", "--target"} <= declared.keys():  # It reads no labels.
        return words, {}
    taken = [name.lstrip("-").replace("-", "_") for name in declared]
    taken += [parameter.name for parameter in parameters]
    rest, options, waiting = [], {}, list(words)
    while waiting and waiting[0] != "--":
        word = waiting.pop(0)
        flag = re.fullmatch(r"(?is)--([a-z][\w-]*)(?:=(.*))?", word)
        name = flag[1].lower().replace("-", "_") if flag else ""
        if not flag or difflib.get_close_matches(name, taken, cutoff=_NEAR_MISS):
            known = declared.get(word.lower().replace("_", "-")) if flag else None
            has_value = known is not None and not known.is_flag and waiting
            rest += [word, waiting.pop(0)] if has_value else [word]
        elif flag[2] is not None:
            options[name] = flag[2]
        elif waiting and not waiting[0].startswith("--"):
            options[name] = waiting.pop(0)
        else:
            options[name.removeprefix("no_")] = not name.startswith("no_")
    return rest + waiting, options


def _parameters(name: str, flag: _Flag, panel: str) -> Iterator[inspect.Parameter]:
    keyword = functools.partial(
        inspect.Parameter, kind=inspect.Parameter.KEYWORD_ONLY, default=None
    )
    if flag.metavar:
        declared = option(_spelling(name), flag.metavar, flag.help, panel)
        yield keyword(name, annotation=Annotated[flag.kind | None, declared])
    elif flag.help:
        yield keyword(name, annotation=Annotated[bool, switch(_spelling(name), flag.help, panel)])
    if flag.no:
        declared = switch(as_flag(Option(name, False)), flag.no, panel)
        yield keyword(f"no_{name}", annotation=Annotated[bool, declared])


def _read(name: str, flag: _Flag, value: Any) -> Any:
    try:
        return flag.read(value) if flag.read else value
    except typer.BadParameter as error:
        raise typer.BadParameter(error.message, param_hint=_spelling(name)) from None


def _spelling(name: str) -> str:
    """Return the flag as the vault's questions spell it, such as `--metric` for `metrics`."""
    return as_flag(Option(name, True))
