"""A log's entries as JSON Lines or CSV, written as they arrive."""

import csv
import json
from collections.abc import Iterable
from typing import IO, Literal

from holdout._client.replies import Json
from holdout.protocol.spreadsheets import text_cell

Form = Literal["jsonl", "csv"]

_COLUMNS = (
    *("index", "time", "action", "outcome", "actor", "token", "issuer"),
    *("entrant", "spec", "look", "body"),
)


def write_log(entries: Iterable[Json], file: IO[str], form: Form) -> int:
    """Returns how many there were. In CSV, a body is JSON, and is empty while sealed."""
    table = csv.writer(file)
    if form == "csv":
        table.writerow(_COLUMNS)
    count = 0
    for entry in entries:
        if form == "csv":
            table.writerow(_cell(entry[column]) for column in _COLUMNS)
        else:
            file.write(json.dumps(entry) + "\n")
        count += 1
    return count


def _cell(value: object) -> object:
    if isinstance(value, dict):
        return json.dumps(value)
    return text_cell(value) if isinstance(value, str) else value
