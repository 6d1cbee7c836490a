"""The options that say how a file is written, for every command that sends one."""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any

from holdout._client.requests import given
from holdout.cli.options import option
from holdout.cli.replies import Reply

Command = Callable[..., Reply]

PANEL = "Reading the file"
_OPTIONS = {
    "header_rows": (int, "N", "Rows of header. Default: detected."),
    "encoding": (str, "NAME", "Of a file that is not UTF-8, such as cp1252."),
    "separator": (str, "MARK", "comma, semicolon, tab, pipe, space or none. Default: detected."),
    "decimal": (str, "MARK", "point or comma, where 1,250 could mean either."),
    "quoting": (str, "csv|none", "Whether quotes enclose cells, or are text."),
    "stray_rows": (str, "skip|keep", "Rows that could be comments or totals."),
    "row_order": (str, "file|index", "Of numbered rows, where the set has no ids."),
}


def with_reading_options(*, without: tuple[str, ...] = ()) -> Callable[[Command], Command]:
    """Add the options to a command, which gets those that were given as its `reading`."""
    added = {
        name: inspect.Parameter(
            name,
            inspect.Parameter.KEYWORD_ONLY,
            default=None,
            annotation=Annotated[
                kind | None,
                option(f"--{name.replace('_', '-')}", metavar, help, PANEL),
            ],
        )
        for name, (kind, metavar, help) in _OPTIONS.items()
        if name not in without
    }

    def decorate(function: Command) -> Command:
        @functools.wraps(function)
        def command(**values: Any) -> Reply:
            reading = given(**{name: values.pop(name) for name in added})
            return function(**values, reading=reading)

        own = inspect.signature(function).parameters
        parameters = [*(own[name] for name in own if name != "reading"), *added.values()]
        command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        return command

    return decorate
