"""A test set, a list of them, and what an amendment changed."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime

from holdout._views.blocks import (
    Block,
    Cell,
    Column,
    Facts,
    Heading,
    Json,
    Notes,
    Table,
    score_cell,
    time_cell,
)
from holdout._views.leaks import leak_tags
from holdout._views.results import spec_cell
from holdout._views.words import listed, spaced, time_span
from holdout.protocol.actions import Action
from holdout.protocol.wording import counted

UNSEEN_SET = "a set that you cannot see"

RELEASES = {
    "now": "Shown at once",
    "ladder": "Shown if clearly better than your best",
    "deferred": "Withheld until the reveal",
}

_TIMES = {"opens": "opens_at", "deadline": "closes_at"} | {
    event: f"{event}_at" for event in ("closed", "revealed", "retired")
}


def kind_of(info: Json) -> str:
    return "competition" if info["competition"] else "shared test set"


def scoring(info: Json) -> Action:
    """Return the action by which a spec usually gets its score."""
    return Action.QUEUE_JOB if info["hidden_inputs"] else Action.SUBMIT


def set_table(sets: Sequence[Json]) -> Table:
    columns = [
        Column("name", "name"),
        Column("state"),
        Column("kind", spare=True),
        Column("task", spare=True),
        Column("rows", "number"),
        Column("metric"),
        Column("looks left", "number"),
        Column("owner"),
        Column("age", "number"),
        Column("tags", spare=True),
        Column("your roles", spare=True),
        Column("closes", "time", spare=True),
        Column("succeeded by"),
    ]

    def row(info: Json) -> list[object]:
        later = (link for link in info.get("links", ()) if link["kind"].endswith("_by"))
        age = datetime.now(UTC) - datetime.fromisoformat(info["sealed_at"])
        return [
            *(info["name"], _state(info), "competition" if info["competition"] else "shared"),
            *(info["task"], f"{info['rows']:,}", info["metrics"][0]),
            None if info["looks_left"] is None else f"{info['looks_left']:,} of {info['looks']:,}",
            listed(info["owners"], 2),
            time_span(age.total_seconds()) or "new",
            listed(info["tags"], 4),
            listed(info["roles"]),
            time_cell(info["closes_at"]),
            listed(link["test_set"] or UNSEEN_SET for link in later),
        ]

    return Table(columns, map(row, sets))


def _state(info: Json) -> str:
    return f"{info['state']}, archived" if info["archived_at"] else str(info["state"])


def left_sets(user: Json, heir: str | None) -> str:
    """Return what became of a disabled user's sets."""
    if names := user["transferred"]:
        return f"{heir} is now the only custodian of {listed(names, len(names))}."
    if names := user["orphaned"]:
        return f"No custodian of {listed(names, len(names))} can log in."
    return "No set was left without a custodian."


def set_details(info: Json) -> Iterator[Block]:
    yield Heading(info["name"], f"{kind_of(info)}, {_state(info)}")
    yield Facts(
        *rules(info).pairs,
        ("inputs", _inputs(info["columns"]["inputs"] or [])),
        *split_facts(info).pairs,
        ("tags", listed(info["tags"])),
        *((spaced(link["kind"]), link["test_set"] or UNSEEN_SET) for link in info["links"]),
        ("your roles", listed(info["roles"])),
        ("your entrant", info["entrant"] if info["competition"] else None),
        ("your looks", looks_left(info)),
    )
    yield Notes(info["notes"])


def rules(info: Json) -> Facts:
    """Return what holds for everyone. A set that is still under review has no history yet."""
    columns, (metric, *others) = info["columns"], info["metrics"]
    private = f", of which {info['private_rows']:,} are private" if info["private_rows"] else ""
    positive = f" ({info['positive']} is positive)" if info["positive"] else ""
    digits = "unrounded" if info["digits"] == "full" else f"to {counted(info['digits'], 'digit')}"
    return Facts(
        ("ranked by", f"{metric} ({info['metric_details'][0]['better']} is better)"),
        ("also scored", listed(others, 50)),
        ("rows", f"{info['rows']:,}{private}"),
        ("task", info["task"]),
        ("target", listed(columns["target"])),
        ("matched by", listed(columns["id"]) or "position"),
        ("classes", listed(info["classes"], 12) + positive),
        *((name.replace("_", " "), str(value)) for name, value in info["task_options"].items()),
        ("groups", columns["group"]),
        ("weights", columns["weight"]),
        ("test inputs", "hidden: only jobs are scored" if info.get("hidden_inputs") else None),
        ("slices", listed(columns["slices"])),
        ("looks", budget(info)),
        ("scores", f"{RELEASES[info['release']]}, {digits}"),
        ("finals", info["finals"] and f"{info['finals']} for each entrant"),
        *((event, time_cell(info.get(field))) for event, field in _TIMES.items()),
        ("sealed", time_cell(info.get("sealed_at"), info.get("sealed_by"))),
    )


def budget(info: Json) -> str:
    daily = f", {info['looks_per_day']:,} a day" if info["looks_per_day"] else ""
    whose = "each entrant" if info["competition"] else "everyone together"
    return f"{info['looks']:,} for {whose}{daily}"


def has_budget(info: Json) -> bool:
    """Return whether the caller's looks are worth showing. A host's are only for baselines."""
    is_host = info["competition"] and "submitter" not in info["roles"]
    return info["looks_left"] is not None and not is_host


def looks_left(info: Json) -> str:
    if not has_budget(info):
        return ""
    daily, reserved = info["looks_per_day"], info["looks_reserved"]
    today = f", {info['looks_left_today']:,} of {daily:,} today" if daily else ""
    planned = f", {reserved:,} reserved for a plan or a job" if reserved else ""
    return f"{info['looks_left']:,} of {info['looks']:,} left{today}{planned}"


def _inputs(columns: list[str]) -> str:
    # A survey's headers are whole questions.
    names = listed(columns, 8)
    return names if len(names) < 120 else counted(len(columns), "column")


def split_facts(info: Json) -> Facts:
    if not (split := info["split"]):
        return Facts()
    sizes = (f"{rows:,} {spaced(part)}" for part, rows in split["rows"].items() if rows)
    return Facts(
        ("parts", listed(sizes)),
        ("cut", how_split(split["rule"])),
        ("folds", split["rule"]["folds"]),
        ("dev checks", info.get("dev_checks")),
    )


def how_split(rule: Json) -> str:
    """Return what the vault itself did to a table. It did not cut a test part that came cut.

    >>> how_split({"method": "random", "seed": 7, "group": "patient", "test_came_cut": False})
    'random, seed 7, keeping each patient together'
    """
    method = rule["method"]
    how = f"by {rule['time']}" if method == "time" else f"{method}, seed {rule['seed']}"
    if rule["test_came_cut"]:
        groups = f", with no {rule['group']} in both train and dev" if rule["group"] else ""
        return f"the test rows came as a file of their own; the rest: {how}{groups}"
    return f"{how}, keeping each {rule['group']} together" if rule["group"] else how


def rescored_table(specs: Sequence[Json], info: Json, *, every_metric: bool = False) -> Table:
    """Return each inherited submission's scores before and after an amendment."""
    after = before = info["metrics"]
    for change in info["changes"]:
        if change["setting"] == "metrics":
            before = [name.partition(" (")[0] for name in change["before"]]
    metrics = dict.fromkeys([*after, *before] if every_metric else [after[0], before[0]])

    def cell(scores: Json | None, metric: str, scored_by: list[str]) -> Cell:
        missing = "withheld" if scores is None else "not computed"
        return score_cell((scores or {}).get(metric), missing if metric in scored_by else "-")

    def row(spec: Json, metric: str) -> list[object]:
        name = spec_cell(spec["spec"], spec["name"], spec["entrant"], leak_tags(spec))
        return [
            replace(name, hints=[spec["entrant"]] if info["competition"] else []),
            *(spec["look"], metric),
            *(cell(spec["old_scores"], metric, before), cell(spec["new_scores"], metric, after)),
        ]

    columns = [Column("spec", "name"), Column("look", "number", spare=True), Column("metric")]
    sides = [Column("before", "score"), Column("after", "score")]
    return Table([*columns, *sides], (row(spec, name) for spec in specs for name in metrics))
