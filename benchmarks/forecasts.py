"""A file of forecasts, read and scored with intervals, against utilsforecast without any.

`python benchmarks/forecasts.py [SERIES]`, in CPU time. Each series has 100 steps of history and 28
to forecast. Both sides start from shuffled rows in CSV, with the labels and the history in memory.
"""

import io
import statistics
import sys
import time
from collections.abc import Callable
from functools import partial

import numpy as np
import polars as pl
from harness import verdict
from utilsforecast import losses
from utilsforecast.evaluation import evaluate

from holdout_service import datasets
from holdout_service.datasets.history import with_history
from holdout_service.limits import Limits
from holdout_service.metrics import score

SERIES = int(sys.argv[1]) if len(sys.argv) > 1 else 30_000
PAST, HORIZON, SEASON = 100, 28, 7
IDS = ("unique_id", "ds")


def contenders(count: int) -> tuple[Callable[[], float], Callable[[], float]]:
    rng, steps = np.random.default_rng(0), PAST + HORIZON
    rows = pl.DataFrame(
        {
            "unique_id": ("s" + pl.int_range(count, eager=True).cast(pl.String)).gather(
                np.arange(count).repeat(steps)
            ),
            "ds": pl.Series(np.tile(19_000 + np.arange(steps), count), dtype=pl.Int32).cast(
                pl.Date
            ),
            "y": 50 + rng.normal(size=(count, steps)).cumsum(axis=1).ravel().round(2),
        }
    )
    history, test = rows.with_columns(last=pl.col("ds") >= rows["ds"][PAST]).partition_by(
        "last", include_key=False
    )
    forecasts = test.select(*IDS, model=(pl.col("y") + rng.normal(size=test.height)).round(3))
    file = forecasts.sample(fraction=1, shuffle=True, seed=0).write_csv().encode()
    options = datasets.LabelOptions(
        ids=IDS,
        metrics=("mase", "rmsse", "smape", "wape"),
        task_options={"horizon": HORIZON, "season": SEASON},
    )
    labels = datasets.labels_from_table(datasets.Table.of_rows(test), options)
    labels = with_history(labels, [history])

    def ours() -> float:
        read = datasets.read_predictions([file], labels.layout, labels.ids, Limits())
        scored = score(labels.layout.newest_metrics(), labels.answers.truth, read.predicted)
        return scored.estimates["mase"].value

    def theirs() -> float:
        both = test.join(pl.read_csv(io.BytesIO(file), try_parse_dates=True), on=IDS)
        scaled = [partial(loss, seasonality=SEASON) for loss in (losses.mase, losses.rmsse)]
        metrics = [*scaled, losses.smape, losses.wape]
        means = evaluate(both, metrics, train_df=history, agg_fn="mean")
        return float(means.filter(metric="mase")["model"][0])

    assert abs(ours() - theirs()) < 1e-9
    return ours, theirs


def cpu_seconds(call: Callable[[], float]) -> float:
    start = time.process_time()
    call()
    return time.process_time() - start


calls = (contenders(SERIES // 10)[0], *contenders(SERIES))
small, ours, theirs = np.array([list(map(cpu_seconds, calls)) for _ in range(5)]).T
print(f"Holdout {statistics.median(ours):.2f} CPU s, utilsforecast {statistics.median(theirs):.2f}")
verdicts = (
    verdict(f"Speed-up on {SERIES:,} series", statistics.median(theirs / ours), "at least", 1),
    verdict("Time for ten times the series", statistics.median(ours / small), "at most", 13),
)
sys.exit(not all(verdicts))
