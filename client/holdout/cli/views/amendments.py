"""What an amendment changes, and what that does to the scores."""

from collections.abc import Iterator

from holdout._client.replies import Json
from holdout.cli.terminal import Block, Rows
from holdout.cli.views.leaks import tag_of
from holdout.cli.views.words import notes, score_cell
from holdout.protocol.specs import short
from holdout.protocol.wording import counted, listing


def preview(found: Json) -> Iterator[Block]:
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
    yield from notes(found["faults"])


def _changes(changes: list[Json]) -> Iterator[Block]:
    rows = [
        [change["setting"], *(", ".join(change[side]) or "none" for side in ("before", "after"))]
        for change in changes
    ]
    if rows:
        yield Rows(["setting", "before", "after"], rows)
        yield ""


def rescored(specs: list[Json], info: Json) -> Iterator[Block]:
    yield from _changes(info["changes"])
    if not specs:
        yield "Nothing had been scored before the amendment."
        return
    if (rows_scored := specs[0]["on"]) != "all":
        yield f"Both scores are of the {rows_scored} rows."
    changed = next((one for one in info["changes"] if one["setting"] == "metrics"), None)
    before = [name.partition(" (")[0] for name in changed["before"]] if changed else info["metrics"]
    sides = {"old_scores": before, "new_scores": info["metrics"]}
    rows = (
        [
            spec["entrant"] if info["competition"] else None,
            spec["name"] or short(spec["spec"]),
            spec["look"],
            metric,
            *(
                score_cell(spec[side], metric, info["digits"]) if metric in metrics else "-"
                for side, metrics in sides.items()
            ),
            tag_of(spec),
        ]
        for spec in specs
        for metric in dict.fromkeys([*info["metrics"], *before])
    )
    yield Rows(["entrant", "spec", "look", "metric", "before", "after", ""], rows, right=["look"])
