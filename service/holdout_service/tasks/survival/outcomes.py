"""The two columns of a survival label: how long a row was followed, and how that ended."""

import re

import numpy as np
import polars as pl

from holdout.protocol.options import Option
from holdout_service.messages import FileRefused, Problem, refused
from holdout_service.metrics import Bools, Floats
from holdout_service.tables import names
from holdout_service.tables.cells.numbers import finite_numbers
from holdout_service.tables.cells.values import as_booleans, as_text
from holdout_service.tables.faults import Findings
from holdout_service.tables.table import Table
from holdout_service.tasks.base.layout import LabelOptions

_COLUMNS = {
    "duration": names.folded(
        "duration time t survival_time time_to_event event_time futime os_time os_months tenure"
    ),
    "event": names.folded("event e status observed death dead fstat fustat os_status vital_status"),
}
_NAMING = {
    "duration": Option("duration", None, "to name the times"),
    "event": Option("event", None, "to name the events"),
}
_EVENTS = "event dead death died deceased failed failure observed uncensored relapsed recurred"
_CENSORED = "censored censor cens alive living survived none noevent"
_WORDS = dict.fromkeys(_EVENTS.split(), "1") | dict.fromkeys(_CENSORED.split(), "0")
_MARKS_CENSORED = re.compile(r"(?i)(?<![a-z])(is)?(cens|cnsr|alive|living|survived)")


def find_targets(table: Table, options: LabelOptions, given: tuple[str, ...]) -> tuple[str, ...]:
    """Return the duration's column and the event's. `given` are those named as targets."""
    found: dict[str, str] = {}
    for role, usual in _COLUMNS.items():
        if named := options.task_options.get(role):
            found[role] = table.column(named)
        elif len(likely := [n for n in table.named(usual) if n in given or not given]) == 1:
            found[role] = likely[0]
    if len(given) == 2 and len(found) == 1:
        (other,) = _COLUMNS.keys() - found.keys()
        found[other] = next(name for name in given if name not in found.values())
    if lacking := [role for role in _COLUMNS if role not in found]:
        raise FileRefused([_which_column(role, table) for role in lacking])
    targets = found["duration"], found["event"]
    if len(set(targets)) < 2 or not set(given) <= set(targets):
        message = "A survival task has two target columns: the duration and the event."
        raise refused("several_targets", message, options=list(_NAMING.values()))
    return targets


def _which_column(role: str, table: Table) -> Problem:
    message = f"Which column holds the {role}? The file has {table.describe(table.frame.columns)}."
    return Problem(f"{role}_column", message, options=(_NAMING[role],))


def read_durations(cells: pl.Series, findings: Findings) -> Floats:
    if isinstance(cells.dtype, pl.Duration):
        cells = cells.dt.total_microseconds() / 86_400e6
    elif cells.dtype == pl.String:
        cells = cells.str.replace(r" days?$", "")  # as pandas writes a difference of dates
    durations = finite_numbers(cells.to_frame(), findings)[:, 0].astype(np.float64)
    findings.flag(durations < 0, "negative_duration", "A duration is negative", "Correct it.")
    return durations


def codes_of(cells: pl.Series) -> pl.Series:
    """Return cells as they compare: 1 and 0 for all their spellings, and else in lower case."""
    text = as_text(cells).str.to_lowercase().str.replace(r"^(\d+)([.,]0+|:.*)$", "$1")
    return as_booleans(text).cast(pl.Int8).cast(pl.String).fill_null(text)


def listed_codes(event_value: object) -> list[str]:
    parts = pl.Series(str(event_value).split(",")).str.strip_chars()
    return list(codes_of(parts))


def read_events(cells: pl.Series, options: LabelOptions, findings: Findings) -> Bools:
    codes = codes_of(cells)
    if (stated := options.task_options.get("event_value")) is not None:
        events = codes.is_in(listed_codes(stated)).fill_null(False)
        if not (events.any() or options.is_settled):
            findings.ask("event_value", "No row has the event's value.", Option("event_value"))
        return events.to_numpy()

    meanings = codes.str.replace_all(r"[\s_-]", "").replace(_WORDS)
    are_flags = codes.drop_nulls().is_in(["0", "1"]).all()
    if are_flags and _MARKS_CENSORED.search(cells.name):
        findings.ask(
            "event_value",
            "By its name, the event column may mark the rows that had no event.",
            Option("event_value", "0", "if 1 or true means censored"),
            Option("event_value", "1", "if it means an event"),
        )
    elif not meanings.drop_nulls().is_in(["0", "1"]).all():
        is_as_in_r = codes.drop_nulls().is_in(["1", "2"]).all()
        findings.ask(
            "event_value",
            "The event column holds other values than 0 and 1, or words such as dead and alive.",
            *([Option("event_value", "2", "if 1 means censored, as in R")] if is_as_in_r else []),
            Option("event_value", None, "to list those that mean an event; the rest are censored"),
        )
    return (meanings == "1").fill_null(False).to_numpy()


def event_cells(events: Bools, event_value: object | None) -> pl.Series:
    """Return a column that reads back as these events under the same `event_value`."""
    listed = ["1"] if event_value is None else listed_codes(event_value)
    others = ("0", "1") if listed[0].isdecimal() else ()
    censored = next((code for code in others if code not in listed), "censored")
    spellings = pl.Series([censored, listed[0]])
    numbers = spellings.cast(pl.Int64, strict=False)
    return (spellings if numbers.has_nulls() else numbers).gather(events.astype(np.uint32))
