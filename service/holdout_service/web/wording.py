"""How pages write numbers, times and outcomes."""

import json
import shlex
from collections.abc import Callable, Iterable
from datetime import date, datetime
from itertools import groupby
from typing import Any

from holdout.protocol.codes import Code
from holdout.protocol.leaks import leak_sentence, leak_tag, leak_verdict
from holdout.protocol.specs import short
from holdout.protocol.wording import WITHHELD, counted, how_split, on_rows
from holdout_service.reports.wording import about, figures, number, when

_UNITS = (("day", 86_400), ("hour", 3600), ("minute", 60))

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
    "picked": "Your finals are saved.",
    "saved": "Saved.",
    "closed": "The set is closed.",
    "revealed": "The scores are revealed.",
    "retired": "The set is retired.",
    "revoked": "The token is revoked.",
    "ended": "That browser is signed out.",
    "signed-in": "You are signed in again. Your form is waiting in the other tab.",
    "signed-out": "You are signed out.",
}

RELEASES = {
    "now": "Shown at once",
    "ladder": "Shown if clearly better than your best",
    "deferred": "Withheld until the reveal",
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
    for unit, size in _UNITS:
        if abs(seconds) >= (2 * size if unit == "day" else size):
            amount = counted(int(abs(seconds) // size), unit)
            return f"in {amount}" if seconds > 0 else f"{amount} ago"
    return "in under a minute" if seconds > 0 else "just now"


def as_json(value: Any, indent: int | None = None) -> str:
    return json.dumps(value, indent=indent, ensure_ascii=False)


def day(ordinal: float) -> str:
    it = date.fromordinal(round(ordinal))
    return f"{it.day} {it:%b}"


def listed(names: Iterable[str]) -> str:
    """As a form reads them back.

    >>> print(listed(["cat", "dog, large"]))
    cat, "dog, large"
    """
    return ", ".join('"' + it.replace('"', '""') + '"' if {*it} & {*',"'} else it for it in names)


def ranges(numbers: Iterable[int]) -> str:
    """
    >>> ranges([1, 2, 3, 7, 9, 10])
    '1-3, 7, 9-10'
    """
    runs = groupby(enumerate(numbers), lambda pair: pair[1] - pair[0])
    ends = ([number for _, number in run] for _, run in runs)
    return ", ".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in ends)


FILTERS: dict[str, Callable[..., Any]] = {
    "number": number,
    "about": about,
    "figures": figures,
    "counted": counted,
    "when": when,
    "from_now": from_now,
    "json": as_json,
    "short": short,
    "shell": shlex.quote,
    "day": day,
    "listed": listed,
    "ranges": ranges,
    "on_rows": on_rows,
    "why_withheld": WITHHELD.get,
    "how_split": lambda rule: how_split(dict(rule)),
    "leak_tag": lambda leak: leak_tag(leak.model_dump()),
    "leak_sentence": lambda leak: leak_sentence(leak.model_dump()),
    "leak_verdict": lambda report: leak_verdict(dict(report) | {"too_large": report.too_large}),
}
