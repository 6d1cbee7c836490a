"""A spec, and a list of them."""

import json
from collections.abc import Iterator, Sequence

from holdout._views.blocks import (
    Block,
    Cell,
    Column,
    Facts,
    Heading,
    Json,
    Link,
    Table,
    Tag,
    Verbatim,
    time_cell,
)
from holdout._views.leaks import leak_check, leak_tags
from holdout._views.origins import any_ran, origin_tags, run_facts
from holdout._views.results import metric_column, released_cell, scores_of, spec_cell
from holdout._views.words import number
from holdout.protocol.actions import EVERYONE
from holdout.protocol.specs import short


def spec_tags(spec: Json, *, beside_runs: bool = False) -> list[Tag]:
    scored = spec["result"]
    tags = [Tag("final", "accent")] if scored and scored["final"] else []
    tags += [*origin_tags(scored, beside_runs=beside_runs), *leak_tags(scored)]
    if not (scored and scored.get("leak")) and spec["leaks"] and spec["leaks"]["findings"]:
        tags.append(Tag("leak", "bad"))
    if spec["supersedes"]:
        tags.append(Tag("a correction"))
    return tags


def spec_table(specs: Sequence[Json], info: Json) -> Table:
    metric = info["metrics"][0]
    has_others = info["competition"] and any(spec["entrant"] != info["entrant"] for spec in specs)
    has_runs = any_ran(spec["result"] for spec in specs)
    has_private = bool(info["private_rows"] and info["revealed_at"])
    columns = [
        Column("spec", "name"),
        Column("hash", spare=True, extra=True),
        Column("entrant"),
        Column("look", "number"),
        metric_column(metric, public=bool(info["private_rows"]), spare=has_private),
        Column("private", "score"),
        Column("dev", "number", spare=True, declared=True),
        Column("frozen", "time", spare=True),
    ]

    def row(spec: Json) -> list[object]:
        scored, entrant = spec["result"], spec["entrant"]
        dev = spec["declared"]["dev_scores"].get(metric)
        return [
            spec_cell(spec["hash"], spec["name"], entrant, spec_tags(spec, beside_runs=has_runs)),
            short(spec["hash"]) if spec["name"] else None,
            Cell(entrant, link=Link("specs", None, entrant)) if has_others else None,
            scored and scored["look"],
            released_cell(scored, metric),
            released_cell(scored, metric, "private_scores") if has_private else None,
            None if dev is None else number(dev),
            time_cell(spec["frozen_at"], spec["frozen_by"]),
        ]

    return Table(columns, map(row, specs)).filled()


def recorded(spec: Json) -> Facts:
    """Return what the vault itself knows of a spec."""
    scored, entrant = spec["result"], spec["entrant"]

    def other(spec_hash: str) -> Cell:
        return Cell(short(spec_hash), style="hash", link=Link("specs", spec_hash, entrant))

    return Facts(
        ("entrant", None if entrant == EVERYONE else entrant),
        ("frozen", time_cell(spec["frozen_at"], spec["frozen_by"])),
        ("scored", scored and time_cell(scored["scored_at"], scored["scored_by"])),
        *run_facts(scored and scored.get("ran")).pairs,
        ("corrects", spec["supersedes"] and other(spec["supersedes"])),
        *(("corrected by", other(later)) for later in spec.get("superseded_by", ())),
    )


def declarations(declared: Json) -> Facts:
    """Return what a spec's author said of it."""
    git, trials, cv_score = (declared.get(key) for key in ("git", "trials", "cv_score"))
    dev_scores = declared.get("dev_scores") or {}
    return Facts(
        ("note", declared.get("note")),
        ("correction", declared.get("reason")),
        *((f"dev {metric}", number(value)) for metric, value in dev_scores.items()),
        (f"best CV {declared.get('cv_scoring') or 'score'}", cv_score and number(cv_score)),
        ("trials", trials and number(trials)),
        ("commit", git and commit(git)),
        ("Python", (declared.get("environment") or {}).get("python")),
        ("MLflow run", declared.get("mlflow_run")),
    )


def commit(git: Json) -> str:
    return f"{git['commit'][:12]}{', with uncommitted changes' if git['dirty'] else ''}"


def spec_details(spec: Json) -> Iterator[Block]:
    """A spec from a list comes without its pipeline."""
    scored = spec["result"]
    state = f"look {scored['look']}" if scored else "not scored yet"
    yield Heading(f"{spec['name'] or 'A spec'} on {spec['test_set']}", state)
    yield Verbatim(f"  {spec['hash']}")
    yield Facts(*recorded(spec).pairs, *declarations(spec["declared"]).pairs)
    if spec["leaks"]:
        yield from ("", *leak_check(spec["leaks"]))
    if "pipeline" in spec:
        pipeline = json.dumps(spec["pipeline"], indent=2, ensure_ascii=False)
        yield from ("", Heading("Pipeline"), Verbatim("  " + pipeline.replace("\n", "\n  ")))
    if scored:
        yield from ("", *scores_of(scored))
