"""Test sets."""

from collections.abc import Iterator
from pathlib import Path

from holdout._client.replies import Json
from holdout.cli.terminal import Block, Rows, command, facts, heading, next_step
from holdout.cli.views.words import listed, notes, when
from holdout.protocol.wording import counted, how_split, listing

_RELEASES = {
    "now": "each score at once",
    "ladder": "only a score that clearly beats the best so far",
    "deferred": "no score until the reveal",
}


def _successors(summary: Json) -> Iterator[str]:
    for link in summary.get("links", ()):
        if link["kind"] in ("amended_by", "replaced_by"):
            yield link["test_set"] or "a set that you cannot see"


def set_list(sets: list[Json]) -> Iterator[Block]:
    if not sets:
        yield "You have no role on any test set. Ask a custodian for one."
        yield from next_step("Or seal your own", command("seal", "NAME", "LABELS"))
        return
    yield Rows(
        [
            "name",
            "state",
            "kind",
            "task",
            "rows",
            "metric",
            "looks left",
            "your roles",
            "closes",
            "succeeded by",
        ],
        (
            [
                it["name"],
                it["state"],
                "competition" if it["competition"] else "shared",
                it["task"],
                f"{it['rows']:,}",
                it["metrics"][0],
                None if it["looks_left"] is None else f"{it['looks_left']:,} of {it['looks']:,}",
                listed(it["roles"]),
                when(it["closes_at"]),
                ", ".join(_successors(it)) or None,
            ]
            for it in sets
        ),
        right=["rows", "looks left"],
        spare=["kind", "your roles", "closes", "task"],
    )


def set_details(info: Json) -> Iterator[Block]:
    kind = "competition" if info["competition"] else "shared test set"
    columns, private = info["columns"], info["private_rows"]
    is_full = info["digits"] == "full"
    digits = "all digits" if is_full else f"at most {counted(info['digits'], 'digit')}"
    first, *other_metrics = info["metrics"]
    yield heading(f"{info['name']}: {kind}, {info['state']}")
    yield facts(
        ("task", info["task"]),
        ("rows", f"{info['rows']:,}" + (f", of which {private:,} private" if private else "")),
        ("id", listed(columns["id"]) or "none: rows match by position"),
        ("target", listed(columns["target"])),
        ("classes", listed(info["classes"])),
        ("positive", info["positive"]),
        ("normalised", info["normalisation"]),
        ("tokenizer", info["tokenizer"]),
        ("group", columns["group"]),
        ("weight", columns["weight"]),
        ("slices", listed(columns["slices"])),
        ("inputs", _inputs(columns["inputs"] or [])),
        ("metrics", listed([f"{first} (ranks)", *other_metrics], 50) if other_metrics else first),
        ("split", info["split"] and _parts(info["split"])),
        ("looks", looks(info)),
        ("dev checks", info["dev_checks"]),
        ("release", f"{info['release']}: {_RELEASES[info['release']]}, with {digits}"),
        ("finals", info["finals"]),
        ("opens", when(info["opens_at"])),
        ("closes", "" if info["closed_at"] else when(info["closes_at"])),
        ("sealed", f"{when(info['sealed_at'])} by {info['sealed_by']}"),
        *((event, when(info[f"{event}_at"])) for event in ("closed", "revealed", "retired")),
        *(
            (link["kind"].replace("_", " "), link["test_set"] or "a set that you cannot see")
            for link in info["links"]
        ),
        ("your roles", listed(info["roles"])),
        ("your entrant", info["entrant"] if info["competition"] else None),
    )
    yield from notes(info["notes"])


def _inputs(columns: list[str]) -> str:
    """A survey's headers are whole questions."""
    names = listed(columns, 8)
    return names if len(names) < 120 else counted(len(columns), "column")


def looks(info: Json) -> str:
    total, left, daily = info["looks"], info["looks_left"], info["looks_per_day"]
    if left is None or (info["competition"] and "custodian" in info["roles"]):
        return f"{total:,} for each entrant" + (f", {daily:,} a day" if daily else "")
    today = f", {info['looks_left_today']:,} of {daily:,} today" if daily else ""
    reserved = f", {info['looks_reserved']:,} reserved for a plan" if info["looks_reserved"] else ""
    return f"{left:,} of {total:,} left{today}{reserved}"


def sealed(info: Json) -> Iterator[Block]:
    name = info["name"]
    if info["replayed"]:
        yield f"You had sealed {name} from the same file and options, so nothing changed."
    else:
        yield f"Sealed {counted(info['rows'], 'row')}. Your file still holds their labels."
    yield ""
    yield from set_details(info)
    yield from first_steps(info)


def split_made(info: Json, written: list[Path]) -> Iterator[Block]:
    split, name = info["split"], info["name"]
    done = "had been split in the same way before" if info["replayed"] else "is split"
    yield f"{name} {done}, and its test rows are sealed. Wrote {listing(written)}."
    yield split["expected_interval"]
    if split["balance"]:
        sizes = {part: split["rows"][part] for part in ("train", "dev")}
        rows = (
            [label, *(_share(counts[part], size) for part, size in sizes.items())]
            for label, counts in split["balance"].items()
        )
        yield from ("", Rows(["class", *sizes], rows, right=list(sizes)))
    yield ""
    yield from set_details(info)
    if "dev" in info["tables"]:
        rehearse = command("check", name, "DEV_PREDICTIONS", "--on", "dev")
        yield from next_step("Choose a model on the dev rows", rehearse)
    yield from first_steps(info)


def _share(count: int, total: int) -> str:
    return f"{count:,} ({count / total:.1%})" if total else ""


def _parts(split: Json) -> str:
    rule = split["rule"]
    sizes = (f"{rows:,} {part.replace('_', ' ')}" for part, rows in split["rows"].items() if rows)
    return f"{listed(sizes)} ({how_split(rule)})" + (
        f", {rule['folds']} folds" if rule["folds"] else ""
    )


def first_steps(info: Json) -> Iterator[Block]:
    name = info["name"]
    if info["competition"]:
        yield from next_step(
            "Let the teams in, from a table with the columns user and team",
            command("user", "import", "people.csv", "--grant", name, "--out", "tokens.csv"),
        )
    else:
        yield from next_step(
            "Freeze a pipeline, or let someone else submit",
            command("freeze", name, "PIPELINE_FILE"),
            command("grant", name, "WHO", "submitter"),
        )


def grant_list(grants: list[Json]) -> Iterator[Block]:
    rows = (
        [it["who"], it["kind"], it["role"], ", ".join(it.get("members") or ()) or None]
        for it in grants
    )
    yield Rows(["who", "kind", "role", "members"], rows)
