"""The log."""

from collections.abc import Iterator
from typing import Annotated

from holdout._results import Json
from holdout.cli.connection import connect, open_set
from holdout.cli.options import argument, option, spec_named, word
from holdout.cli.replies import Reply
from holdout.cli.terminal import Block, Verbatim
from holdout.protocol.specs import short

Filter = str | None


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
) -> Reply:
    """List every access to a test set, oldest first.

    holdout log churn --action submit --since 2026-03-01
    """
    filters: Json = {"actor": actor, "action": word(action), "outcome": word(outcome)}
    filters |= {"since": since, "until": until}
    if name is None:
        entries = connect().log(**filters)
    else:
        entries = open_set(name).log(spec=spec and spec_named(spec), **filters)
    return Reply(entries, _lines(entries))


def _lines(entries: Iterator[Json]) -> Iterator[Block]:
    """With fixed widths, since a log of any length is printed as it arrives."""
    line = "{:>5}  {:19}  {:10}  {:14}  {}".format
    is_empty = True
    for entry in entries:
        if is_empty:
            yield Verbatim(line("entry", "time (UTC)", "actor", "action", "what"))
            is_empty = False
        time = entry["time"][:19].replace("T", " ")
        text = line(entry["index"], time, entry["actor"] or "-", entry["action"], _what(entry))
        yield Verbatim(text.replace("\n", " ").rstrip())
    if is_empty:
        yield "No entry matches."


def _what(entry: Json) -> str:
    body = entry["body"] or {}
    parts = [
        entry["spec"] and short(entry["spec"]),
        entry["look"] and f"look {entry['look']}",
        entry["outcome"] != "ok" and entry["outcome"],
        *(body.get(key) for key in ("code", "who", "user", "team", "role", "to", "reason")),
    ]
    return " ".join(str(part) for part in parts if part)
