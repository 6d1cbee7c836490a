"""What templates draw on: the views that all interfaces share, and the pages' own words."""

import json
from collections.abc import Callable, Iterable
from datetime import date, datetime
from itertools import groupby
from types import SimpleNamespace
from typing import Any

from pydantic_core import to_jsonable_python

from holdout._views import (
    blocks,
    boards,
    erasure,
    gates,
    jobs,
    leaks,
    log,
    notices,
    origins,
    plans,
    results,
    sets,
    specs,
    words,
)
from holdout.protocol import shell
from holdout.protocol.codes import Code
from holdout.protocol.specs import short
from holdout.protocol.wording import counted
from holdout_service.messages import Note

VIEWS = SimpleNamespace(
    blocks=blocks,
    boards=boards,
    erasure=erasure,
    gates=gates,
    jobs=jobs,
    leaks=leaks,
    log=log,
    notices=notices,
    origins=origins,
    plans=plans,
    results=results,
    sets=sets,
    specs=specs,
    words=words,
)

# By a URL's `done`, which only ever picks one of these.
DONE = {
    "scored": "Your file is scored.",
    "replayed": "This file was scored before. This is that result, and it cost no look.",
    "frozen": "The pipeline is frozen. That cost no look.",
    "frozen-before": "This pipeline was frozen before. Its first name, note and dev score stand.",
    "sealed": "The labels are sealed. Next, let people in under Manage.",
    "split": "The test rows are sealed. Your own file still holds their labels: put it away.",
    "amended": "This is the corrected set. The earlier one is closed.",
    "planned": "The runs are frozen, and their looks are reserved.",
    "queued": "The job is queued. You can leave this page, and come back.",
    "queued-before": "This bundle was sent before. This is its job.",
    "resumed": "The subscription goes on.",
    "unsubscribed": "The subscription is removed.",
    "picked": "Your finals are saved.",
    "saved": "Saved.",
    "closed": "The set is closed.",
    "revealed": "The scores are revealed.",
    "retired": "The set is retired.",
    "erased": " ".join(erasure.aftermath(is_purged=True)),
    "unpurged": " ".join(erasure.aftermath(is_purged=False)),
    "revoked": "The token is revoked.",
    "ended": "That browser is signed out.",
    "signed-in": "You are signed in again. Your form is waiting in the other tab.",
    "signed-out": "You are signed out.",
}

REFUSALS = {
    Code.UNAUTHENTICATED: "You are not signed in",
    Code.NOT_ALLOWED: "That is not allowed",
    Code.NOT_FOUND: "Not found",
    Code.ALREADY_SCORED: "This spec has its score already",
    Code.BUDGET_SPENT: "The budget is spent",
    Code.CLOSED: "The set is not open",
    Code.CONFLICT: "That cannot be done",
    Code.LEAK_FOUND: "The training data leaks",
    Code.TOO_LARGE: "That is too large",
    Code.INVALID_FILE: "This file cannot be used",
    Code.INVALID_PIPELINE: "This pipeline cannot be frozen",
    Code.INVALID_REQUEST: "Something needs correcting",
}


def from_now(time: datetime, now: datetime) -> str:
    """
    >>> from_now(datetime(2026, 1, 4, 9), datetime(2026, 1, 1))
    'in 3 days'
    """
    seconds = (time - now).total_seconds()
    if amount := words.time_span(abs(seconds)):
        return f"in {amount}" if seconds > 0 else f"{amount} ago"
    return "in under a minute" if seconds > 0 else "just now"


def as_json(value: Any, indent: int | None = None) -> str:
    return json.dumps(value, indent=indent, ensure_ascii=False)


def day(ordinal: float) -> str:
    when = date.fromordinal(round(ordinal))
    return f"{when.day} {when:%b}"


def listed(names: Iterable[str]) -> str:
    """Return the names as a form reads them back.

    >>> print(listed(["cat", "dog, large"]))
    cat, "dog, large"
    """
    return ", ".join(
        '"' + name.replace('"', '""') + '"' if "," in name or '"' in name else name
        for name in names
    )


def ranges(numbers: Iterable[int]) -> str:
    """
    >>> ranges([1, 2, 3, 7, 9, 10])
    '1-3, 7, 9-10'
    """
    runs = groupby(enumerate(numbers), lambda pair: pair[1] - pair[0])
    ends = ([number for _, number in run] for _, run in runs)
    return ", ".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in ends)


def worth_a_warning(notes: Iterable[Note]) -> list[Note]:
    """Leave out what was inferred, which stands in the table of rules."""
    return [note for note in notes if note.code not in ("columns_inferred", "task_inferred")]


FILTERS: dict[str, Callable[..., Any]] = {
    "data": to_jsonable_python,  # A view takes a reply as the API sends it.
    "number": words.number,
    "when": words.format_time,
    "on_rows": words.on_rows,
    "counted": counted,
    "from_now": from_now,
    "json": as_json,
    "short": short,
    "shell": shell.quote,
    "day": day,
    "listed": listed,
    "ranges": ranges,
    "worth_a_warning": worth_a_warning,
}
