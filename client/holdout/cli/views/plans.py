"""Plans."""

from collections.abc import Iterator

from holdout._client.replies import Json
from holdout.cli.terminal import Block, Rows, command, heading, next_step
from holdout.cli.views.leaks import tag_of
from holdout.cli.views.words import Digits, figures, notes, when, with_interval
from holdout.protocol.specs import short
from holdout.protocol.wording import counted, on_rows


def plan_list(plans: list[Json]) -> Iterator[Block]:
    rows = (
        [it["name"], it["state"], _progress(it), it["planned_by"], when(it["planned_at"])]
        for it in plans
    )
    yield Rows(["plan", "state", "scored", "by", "at"], rows) if plans else "There is no plan."


def plan_details(plan: Json, info: Json) -> Iterator[Block]:
    name, runs, digits = plan["test_set"], plan["runs"], info["digits"]
    yield heading(f"Plan {plan['name']} on {name}: {plan['state']}, {_progress(plan)} runs scored")
    if plan["abandoned_for"]:
        yield f"The reason: {plan['abandoned_for']}"
    part = "private_scores" if plan["on"] == "private" else "scores"
    metrics = list(dict.fromkeys(metric for run in runs for metric in run.get(part) or ()))
    if metrics and plan["on"] != "all":
        yield f"Its scores are those{on_rows(plan['on'])}."
    rows = (
        [
            *(run["arm"], run["seed"], short(run["spec"]), run["look"] or "not yet"),
            *(with_interval((run.get(part) or {}).get(metric), digits) for metric in metrics),
            tag_of(run),
        ]
        for run in runs
    )
    yield Rows(["arm", "seed", "spec", "look", *metrics, ""], rows, spare=metrics[1:])
    if plan.get("means"):
        yield from ("", _means(plan, digits))
    yield from notes(plan.get("notes"))
    if plan["state"] != "open" or plan["entrant"] != info["entrant"]:
        return
    if "submit" in info["refused"]:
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


def _progress(plan: Json) -> str:
    return f"{sum(run['look'] is not None for run in plan['runs'])} of {len(plan['runs'])}"


def _means(plan: Json, digits: Digits) -> Rows:
    first = plan["runs"][0]["arm"]
    parts = [(arm, means, "") for arm, means in plan["means"].items()]
    parts += [(f"{arm} - {first}", gaps, "+") for arm, gaps in (plan["differences"] or {}).items()]
    rows = (
        [what, metric, *figures(it, digits, sign), None if it["sd"] is None else f"{it['sd']:.2g}"]
        for what, means, sign in parts
        for metric, it in means.items()
    )
    return Rows(["arm", "metric", "mean", "95% interval", "sd of seeds"], rows, right=["mean"])
