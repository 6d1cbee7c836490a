"""Specs."""

import json
from collections.abc import Iterator

from holdout._client.replies import Json
from holdout._client.specs import spec_label
from holdout.cli.terminal import Block, Rows, Verbatim, command, facts, heading, next_step
from holdout.cli.views.leaks import findings, tag_of
from holdout.cli.views.scores import scores_of
from holdout.cli.views.words import listed, notes, score_cell, when, with_interval
from holdout.protocol.specs import short


def spec_list(specs: list[Json], info: Json, entrant: str | None) -> Iterator[Block]:
    if not specs:
        none = f"You can see no spec of an entrant called {entrant}."
        yield none if entrant else "No spec is frozen yet."
        return
    metric, digits = info["metrics"][0], info["digits"]
    has_others = info["competition"] and any(it["entrant"] != info["entrant"] for it in specs)

    def row(spec: Json) -> list[object]:
        scored = spec["result"] or {}
        return [
            short(spec["hash"]),
            spec["name"],
            spec["entrant"] if has_others else None,
            scored.get("look"),
            score_cell(scored["scores"], metric, digits, scored.get("withheld"))
            if scored
            else "not scored",
            with_interval(scored.get("private_scores", {}).get(metric), digits),
            listed(_marks(spec)),
            spec["frozen_by"],
            when(spec["frozen_at"]),
        ]

    scores = [f"public {metric}" if info["private_rows"] else metric, "private"]
    headers = ["spec", "name", "entrant", "look", *scores, "", "frozen by", "at"]
    yield Rows(headers, map(row, specs), right=["look"], spare=["frozen by", "at"])


def _marks(spec: Json) -> Iterator[str]:
    if spec["result"] and spec["result"]["final"]:
        yield "final"
    if tag := tag_of(spec["result"] or {}):
        yield tag
    elif spec["leaks"] and spec["leaks"]["findings"]:
        yield "leaks"


def spec_details(spec: Json, info: Json) -> Iterator[Block]:
    declared, scored = spec["declared"], spec["result"]
    git, cv_score = declared.get("git"), declared.get("cv_score")
    dev_scores = (f"{metric} {value:g}" for metric, value in declared["dev_scores"].items())
    yield heading(f"{spec['name'] or 'A spec'} on {spec['test_set']}")
    yield Verbatim(f"  {spec['hash']}")
    yield facts(
        ("entrant", spec["entrant"] if info["competition"] else None),
        ("frozen", f"{when(spec['frozen_at'])} by {spec['frozen_by']}"),
        ("note", declared["note"]),
        ("dev scores", listed(dev_scores)),
        ("trials", declared["trials"]),
        ("best CV", None if cv_score is None else f"{cv_score:g} {declared['cv_scoring'] or ''}"),
        ("git commit", git and git["commit"][:12] + " with local changes" * git["dirty"]),
        ("MLflow run", declared["mlflow_run"]),
        ("supersedes", spec["supersedes"] and f"{short(spec['supersedes'])}: {declared['reason']}"),
        ("superseded by", listed(map(short, spec["superseded_by"]))),
    )
    if spec["leaks"]:
        yield from ("", *findings(spec["leaks"]))
    yield ""
    yield heading("Pipeline")
    pipeline = json.dumps(spec["pipeline"], indent=2, ensure_ascii=False)
    yield from (Verbatim(f"  {line}") for line in pipeline.split("\n"))
    yield ""
    if scored:
        by = f"{when(scored['scored_at'])} by {scored['scored_by']}"
        yield heading(f"Look {scored['look']}, scored at {by}")
        yield from scores_of(scored, info["digits"])
        if scored["scores"] and info["why_no_slices"]:
            yield from ("", info["why_no_slices"])
    else:
        yield "It is not scored yet."


def frozen(spec: Json, info: Json, remarks: list[Json]) -> Iterator[Block]:
    name, reference = spec["test_set"], short(spec["hash"])
    label = spec_label(spec["name"], spec["hash"])
    if spec["replayed"]:
        yield heading(f"This pipeline is frozen on {name} already, as {label}.")
        yield f"{spec['frozen_by']} froze it at {when(spec['frozen_at'])}; that record stands."
    else:
        yield heading(f"Froze {label} on {name}. No look was spent.")
    yield Verbatim(f"  {spec['hash']}")
    if spec["leaks"]:
        yield from ("", *findings(spec["leaks"]))
    yield from notes(remarks)
    if spec["result"]:
        yield ""
        yield f"It was scored at look {spec['result']['look']}:"
        yield from scores_of(spec["result"], info["digits"])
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
        fetch = command("download", name, "inputs", "--spec", reference, "--out", "inputs.csv")
        yield from next_step("Fetch the test rows", fetch)
    yield from next_step(
        "Check your predictions for free, then score them once",
        command("check", name, "PREDICTIONS"),
        command("submit", name, "PREDICTIONS", "--spec", reference),
    )
