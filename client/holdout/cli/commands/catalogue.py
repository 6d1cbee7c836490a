"""Questions to ask before sealing."""

from collections.abc import Iterator
from typing import Annotated

import typer

from holdout._client.replies import Json
from holdout._views.blocks import Column, Heading, Table
from holdout._views.words import listed
from holdout.cli.connection import connect
from holdout.cli.options import fraction_option, option, word
from holdout.cli.replies import Reply, list_reply
from holdout.cli.terminal import Block
from holdout.protocol.wording import listing


def metrics(
    task: Annotated[str | None, option("--task", "TASK", "Only this task's metrics.")] = None,
) -> Reply:
    """List the metrics, with their direction and what they take.

    holdout metrics --task regression
    """
    known = connect().metrics()
    chosen = [metric for metric in known if task is None or word(task) in metric["tasks"]]
    if not chosen:
        tasks = listing(dict.fromkeys(name for metric in known for name in metric["tasks"]))
        raise typer.BadParameter(f"the tasks are {tasks}.", param_hint="--task")
    return list_reply(chosen, _metrics(chosen))


def size(
    rows: Annotated[int | None, option("--rows", "N", "The test rows that you plan.")] = None,
    accuracy: Annotated[
        float | None, fraction_option("--accuracy", "The one expected. Default: 0.9.")
    ] = None,
    versus: Annotated[
        float | None, fraction_option("--versus", "A second model's accuracy.")
    ] = None,
    disagreement: Annotated[
        float | None,
        fraction_option("--disagreement", "Rows on which just one of the two is right."),
    ] = None,
) -> Reply:
    """Tell how many test rows you need.

    It shows how wide an interval some rows give, and how many tell two accuracies apart.

    holdout size --rows 2000 --accuracy 0.85 --versus 0.87
    """
    sizes = connect().size(rows=rows, accuracy=accuracy, versus=versus, disagreement=disagreement)
    return Reply(sizes, _sizes(sizes))


def _metrics(metrics: list[Json]) -> Iterator[Block]:
    by_tasks: dict[str, list[Json]] = {}
    for metric in metrics:
        by_tasks.setdefault(listed(metric["tasks"]), []).append(metric)
    for place, (tasks, alike) in enumerate(by_tasks.items()):
        if place:
            yield ""
        yield Heading(f"For {tasks}")
        yield Table(
            ["metric", "better", "takes", "what it is"],
            (
                [metric["name"], metric["better"], metric["takes"], metric["description"]]
                for metric in alike
            ),
        )


def _sizes(sizes: Json) -> Iterator[Block]:
    yield Heading(f"The 95% interval around an accuracy of {sizes['accuracy']:g}")
    yield Table(
        [Column("rows", "number"), "interval", "width"],
        (_interval(size["rows"], **size["interval"]) for size in sizes["intervals"]),
    )
    yield ""
    yield Heading("Rows that tell it from another accuracy (5% level, 80% power)")
    needed = ([f"{size['versus']:g}", f"{size['rows']:,}"] for size in sizes["rows_needed"])
    yield Table(["versus", Column("rows", "number")], needed)


def _interval(rows: int, value: float, low: float, high: float) -> list[str]:
    return [f"{rows:,}", f"{low:.4f} to {high:.4f}", f"{high - low:.4f}"]
