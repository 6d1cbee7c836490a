"""What the command adds to the shared views: what was just done, and what to run next."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from holdout._client.downloads import has_files
from holdout._views import plans, results, sets, specs
from holdout._views.blocks import Column, Heading, Json, Notes, Table, Verbatim
from holdout._views.leaks import leak_check
from holdout._views.log import entry_cell
from holdout._views.words import format_time
from holdout.cli.terminal import Block, Hanging, command, next_step
from holdout.protocol.specs import short
from holdout.protocol.wording import counted, listing


def set_list(found: Sequence[Json]) -> Iterator[Block]:
    if found:
        yield sets.set_table(found)
    else:
        yield "You have no role on any test set. Ask a custodian for one."
        yield from next_step("Or seal your own", command("seal", "NAME", "LABELS"))


def sealed(info: Json) -> Iterator[Block]:
    name = info["name"]
    if info["replayed"]:
        yield f"You had sealed {name} from the same file and options, so nothing changed."
    else:
        yield f"Sealed {counted(info['rows'], 'row')}. Your file still holds their labels."
    yield ""
    yield from sets.set_details(info)
    yield from _first_steps(info)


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
        yield from ("", Table(["class", *(Column(part, "number") for part in sizes)], rows))
    yield ""
    yield from sets.set_details(info)
    if "dev" in info["tables"]:
        rehearse = command("check", name, "DEV_PREDICTIONS", "--on", "dev")
        yield from next_step("Choose a model on the dev rows", rehearse)
    yield from _first_steps(info)


def _share(count: int, total: int) -> str:
    return f"{count:,} ({count / total:.1%})" if total else ""


def _first_steps(info: Json) -> Iterator[Block]:
    name = info["name"]
    if any(note["code"] == "carried" for note in info["notes"]):
        yield from next_step("See who has a role", command("grants", name))
    if info["competition"]:
        yield from next_step(
            "Let the teams in, from a table with the columns user and team",
            command("user", "import", "people.csv", "--grant", name, "--out", "tokens.csv"),
        )
    elif info.get("hidden_inputs"):
        yield from next_step(
            "Have a runner run a model, or let someone else do so",
            command("run", name, "FOLDER", "--command", "COMMAND"),
            command("grant", name, "WHO", "submitter"),
        )
    else:
        yield from next_step(
            "Freeze a pipeline, or let someone else submit",
            command("freeze", name, "PIPELINE_FILE"),
            command("grant", name, "WHO", "submitter"),
        )


def grant_table(grants: Sequence[Json]) -> Table:
    rows = (
        [grant["who"], grant["kind"], grant["role"], ", ".join(grant.get("members") or ())]
        for grant in grants
    )
    return Table(["who", "kind", "role", "members"], rows)


def spec_list(found: Sequence[Json], info: Json, entrant: str | None) -> Block:
    if found:
        return specs.spec_table(found, info)
    if entrant:
        return f"You can see no spec of an entrant called {entrant}."
    return "No spec is frozen yet."


def spec_details(spec: Json, info: Json) -> Iterator[Block]:
    yield from specs.spec_details(spec)
    if spec["result"] and spec["result"]["scores"] and info["why_no_slices"]:
        yield from ("", info["why_no_slices"])


def frozen(spec: Json, info: Json, remarks: Sequence[Json]) -> Iterator[Block]:
    name, reference = spec["test_set"], short(spec["hash"])
    label = results.spec_label(spec["name"], spec["hash"])
    if spec["replayed"]:
        time = format_time(spec["frozen_at"])
        yield Heading(f"This pipeline is frozen on {name} already, as {label}.")
        yield f"{spec['frozen_by']} froze it on {time}; that record stands."
    else:
        yield Heading(f"Froze {label} on {name}. No look was spent.")
    yield Verbatim(f"  {spec['hash']}")
    if spec["leaks"]:
        yield from ("", *leak_check(spec["leaks"]))
    yield Notes(remarks)
    if spec["result"]:
        yield ""
        yield f"It was scored at look {spec['result']['look']}:"
        yield from results.scores_of(spec["result"])
        return
    if spec["leaks"] and spec["leaks"]["findings"]:
        effect = "is refused" if spec["leaks"]["too_large"] else "would be marked"
        yield from next_step(
            f"Its score {effect}. List those rows, remove them, fit again, and freeze anew",
            command("leaks", name, "TRAINING_FILE", "--out", "rows.csv"),
        )
        if spec["leaks"]["too_large"]:
            return
    if "submit" in info["refused"]:  # This was a repeat, which is answered in any state.
        yield from ("", info["refused"]["submit"])
        return
    if "inputs" in info["tables"] and not info["competition"]:
        out = "inputs/" if has_files(info["tables"]["inputs"]) else "inputs.csv"
        fetch = command("download", name, "inputs", "--spec", reference, "--out", out)
        yield from next_step("Fetch the test rows", fetch)
    yield from next_step(
        "Check your predictions for free, then score them once",
        command("check", name, "PREDICTIONS"),
        command("submit", name, "PREDICTIONS", "--spec", reference),
    )


def dev_check(checked: Json) -> Iterator[Block]:
    yield from results.check(checked)
    yield from ("", "The more you tune on the dev rows, the more their score flatters.")


def plan_details(plan: Json, info: Json, *, has_bundles: bool = False) -> Iterator[Block]:
    name, runs = plan["test_set"], plan["runs"]
    yield from plans.plan_details(plan)
    if plan["state"] != "open" or plan["entrant"] != info["entrant"]:
        return
    if (has_bundles or info.get("hidden_inputs")) and "queue_job" in info["allowed"]:
        running = command("run", name, "--plan", plan["name"])
        yield from next_step("Run its bundles. The scores come out together", running)
    elif "submit" in info["refused"]:
        yield from ("", info["refused"]["submit"])
    else:
        waiting = next(short(run["spec"]) for run in runs if run["look"] is None)
        yield from next_step(
            "Submit each run. The scores come out together, after the last",
            command("submit", name, "PREDICTIONS", "--spec", waiting),
            command("plans", name, plan["name"]),
        )


def abandoned(plan: Json) -> Iterator[Block]:
    unscored = sum(run["look"] is None for run in plan["runs"])
    refund = counted(unscored, "look")
    yield f"Abandoned {plan['name']}. No score is released, and {refund} came back."


def amendment_preview(found: Json) -> Iterator[Block]:
    if labels := found["labels"]:
        columns = listing(map(repr, labels["columns"]))
        yield (
            f"The label changes in {labels['changed']:,} of the file's "
            f"{counted(labels['rows'], 'row')}, read from {columns}."
        )
        if labels["files_left"] is not None:
            yield f"That is logged. You can try {counted(labels['files_left'], 'other file')}."
    yield from _changes(found["changes"])
    if found["looks"]:
        yield f"Scored again, and still spent: {counted(found['looks'], 'look')}."
    if found["unscored"]:
        yield f"In {found['unscored']:,} of them, a metric gets no value."
    if found["unranked"]:
        yield "They lose their ranks, since they may rest on what is dropped."
    yield Notes(found["faults"])


def _changes(changes: Sequence[Json]) -> Iterator[Block]:
    rows = [
        [change["setting"], *(", ".join(change[side]) or "none" for side in ("before", "after"))]
        for change in changes
    ]
    if rows:
        yield Table(["setting", "before", "after"], rows)
        yield ""


def rescored(found: Sequence[Json], info: Json) -> Iterator[Block]:
    yield from _changes(info["changes"])
    if not found:
        yield "Nothing had been scored before the amendment."
        return
    if (rows := found[0]["on"]) != "all":
        yield f"Both scores are of the {rows} rows."
    yield sets.rescored_table(found, info, every_metric=True)


def log_lines(entries: Iterable[Json]) -> Iterator[Block]:
    """Yield lines of fixed widths, since a log of any length is printed as it arrives."""
    start = "{:>5}  {:19}  {:10}  ".format
    is_empty = True
    for entry in entries:
        if is_empty:
            yield Hanging(start("entry", "time (UTC)", "actor"), "what happened")
            is_empty = False
        cell, time = entry_cell(entry), entry["time"][:19].replace("T", " ")
        tags = "".join(f" [{tag.text}]" for tag in cell.tags)
        yield Hanging(start(entry["index"], time, entry["actor"] or "-"), f"{cell}{tags}")
    if is_empty:
        yield "No entry matches."
