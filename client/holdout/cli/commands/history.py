"""The log."""

import csv
import json
import sys
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import IO, Annotated, Literal

import typer

from holdout._client.replies import Json
from holdout.cli import views
from holdout.cli.connection import connect, open_set
from holdout.cli.files import spec_named, writable
from holdout.cli.options import Entrant, argument, option, word
from holdout.cli.replies import Reply
from holdout.cli.terminal import Block
from holdout.protocol.spreadsheets import text_cell
from holdout.protocol.wording import counted

Filter = str | None
Form = Literal["jsonl", "csv"]

_COLUMNS = (
    *("index", "time", "action", "outcome", "actor", "token", "issuer"),
    *("entrant", "spec", "look", "body"),
)


def log(
    name: Annotated[
        Filter, argument("[NAME]", "The test set. Without it, the vault's log.")
    ] = None,
    actor: Annotated[Filter, option("--actor", "USER", "Only what this user did.")] = None,
    action: Annotated[Filter, option("--action", "ACTION", "Such as submit or grant.")] = None,
    outcome: Annotated[Filter, option("--outcome", "WORD", "ok, replayed, known, refused.")] = None,
    spec: Annotated[Filter, option("--spec", "SPEC", "Only about this spec.")] = None,
    since: Annotated[Filter, option("--since", "TIME", "Without a zone, UTC.")] = None,
    until: Annotated[Filter, option("--until", "TIME", "Not included.")] = None,
    entrant: Entrant = None,
    out: Annotated[Filter, option("--out", "FILE", "Save it as .jsonl or .csv.")] = None,
    form: Annotated[
        Form | None, option("--format", "jsonl|csv", "Default: by --out's ending.")
    ] = None,
) -> Reply:
    """List every access to a test set, oldest first.

    With --format and no --out, JSON Lines or CSV go to standard output.

    holdout log churn --action submit --since 2026-03-01
    holdout log churn --out log.csv
    """
    filters: Json = {"actor": actor, "action": word(action), "outcome": word(outcome)}
    filters |= {"since": since, "until": until}
    path = None if out is None else writable(out, *(() if form else (".jsonl", ".csv")))
    if name is not None:
        entries = open_set(name).log(spec=spec_named(spec), entrant=entrant, **filters)
    elif spec or entrant:
        raise typer.BadParameter("--spec and --entrant need a test set's name.")
    else:
        entries = connect().log(**filters)
    if path is None:
        return Reply(entries, _printed(entries, form) if form else views.log_lines(entries))

    form = form or ("csv" if path.suffix.lower() == ".csv" else "jsonl")
    entries = _prefetched(entries)
    with path.open("w", encoding="utf-8", newline="") as file:
        count = write_log(entries, file, form)
    saved = {"path": str(path), "entries": count}
    return Reply(saved, [f"Wrote {counted(count, 'entry')} to {path}."])


def _prefetched(entries: Iterator[Json]) -> Iterator[Json]:
    """Fetch the first page now, so that a refusal comes before anything is written."""
    return chain(list(islice(entries, 1)), entries)


def _printed(entries: Iterator[Json], form: Form) -> Iterator[Block]:
    """Write to standard output as the reply is printed. It is a file, whatever the terminal."""
    write_log(_prefetched(entries), sys.stdout, form)
    yield from ()


def write_log(entries: Iterable[Json], file: IO[str], form: Form) -> int:
    """Write the entries as they arrive, and count them. In CSV, a body is JSON or empty."""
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
