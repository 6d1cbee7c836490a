"""A plan, and a list of them."""

from collections.abc import Iterator, Sequence

from holdout._views.blocks import (
    Block,
    Cell,
    Column,
    Heading,
    Json,
    Link,
    Notes,
    Table,
    Tag,
    score_cell,
    time_cell,
)
from holdout._views.leaks import leak_tags
from holdout._views.origins import any_ran, origin_tags
from holdout._views.results import metric_column, released_cell
from holdout._views.words import about, on_rows
from holdout.protocol.actions import EVERYONE
from holdout.protocol.specs import short


def plan_table(plans: Sequence[Json]) -> Table:
    rows = (
        [
            Cell(plan["name"], link=Link("plans", plan["hash"], plan["entrant"])),
            None if plan["entrant"] == EVERYONE else plan["entrant"],
            plan["state"],
            _progress(plan),
            time_cell(plan["planned_at"], plan["planned_by"]),
        ]
        for plan in plans
    )
    columns = Column("plan", "name"), Column("entrant"), Column("state"), Column("scored", "number")
    return Table([*columns, Column("planned", "time", spare=True)], rows).filled()


def plan_details(plan: Json) -> Iterator[Block]:
    state = f"{plan['state']}, {_progress(plan)} runs scored"
    yield Heading(f"Plan {plan['name']} on {plan['test_set']}", state)
    if plan["abandoned_for"]:
        yield f"The reason: {plan['abandoned_for']}"
    metrics = list(dict.fromkeys(name for run in plan["runs"] for name in run["scores"] or ()))
    yield run_table(plan, *metrics or ["score"])
    for metric in metrics if plan.get("means") else ():
        yield from ("", Heading(means_title(plan, metric)), means_table(plan, metric))
    yield Notes(plan.get("notes"))


def run_table(plan: Json, metric: str, *others: str) -> Table:
    is_final = plan["on"] == "private"
    deciding = "private_scores" if is_final else "scores"
    columns = [
        Column("arm", "name"),
        Column("seed", "number"),
        Column("spec", extra=True),
        Column("look", "number"),
        metric_column(metric, public=plan["on"] != "all", spare=is_final),
        Column(f"private {metric}", "score"),
        *(Column(name, "score", spare=True, typed=True) for name in others),
    ]
    has_runs = any_ran(plan["runs"])
    rows = (
        [
            Cell(
                run["arm"],
                tags=[*origin_tags(run, beside_runs=has_runs), *leak_tags(run)],
                link=Link("specs", run["spec"], plan["entrant"]),
            ),
            *(run["seed"], short(run["spec"]), run["look"], released_cell(run, metric)),
            released_cell(run, metric, "private_scores") if is_final else None,
            *(released_cell(run, name, deciding) for name in others),
        ]
        for run in plan["runs"]
    )
    return Table(columns, rows).filled()


def means_title(plan: Json, metric: str) -> str:
    return f"Mean {metric}{on_rows(plan['on'])}"


def means_table(plan: Json, metric: str) -> Table:
    leaking = {run["arm"] for run in plan["runs"] if run.get("leak")}
    columns = [
        Column("arm", "name"),
        Column("mean", "figure"),
        Column("SD of seeds", "number", spare=True),
        Column(f"minus {plan['runs'][0]['arm']}, paired", "score"),
    ]

    def row(arm: str, mean: Json | None) -> list[object]:
        return [
            Cell(arm, tags=[Tag("leak", "bad")] if arm in leaking else []),
            score_cell(mean, "not computed"),
            about(mean["sd"]) if mean and mean["sd"] is not None else None,
            score_cell((plan["differences"] or {}).get(arm, {}).get(metric), signed=True),
        ]

    rows = (row(arm, means.get(metric)) for arm, means in plan["means"].items())
    return Table(columns, rows).filled()


def _progress(plan: Json) -> str:
    return f"{sum(run['look'] is not None for run in plan['runs'])} of {len(plan['runs'])}"
