"""Two weeks of sales for each of 40 shops: choose a method on dev, and test only that one.

    python examples/forecast.py

The sales are simulated: a size for each shop, a weekly season, promotions and noise.
"""

import numpy as np
import pandas as pd

import holdout

random = np.random.default_rng(0)
days = pd.date_range("2025-01-01", periods=180)
table = pd.MultiIndex.from_product([range(40), days], names=["shop", "day"]).to_frame(index=False)
table["promotion"] = random.random(len(table)) < 0.1
size = random.uniform(20, 200, 40)[table["shop"]]
busy = np.array([0.8, 0.8, 0.9, 1, 1.2, 1.6, 0.7])[table["day"].dt.day_of_week]
table["sales"] = random.poisson(size * busy * (1 + 0.5 * table["promotion"]))

# The last 14 days of each shop are sealed, and the 14 before them are dev.
sales = holdout.Vault().split(
    "sales",
    table,
    target="sales",
    series="shop",
    time="day",
    horizon=14,
    season=7,
    known="promotion",  # Planned ahead, so it is served with the test days.
    metrics=["mase", "wape"],
)


def forecast(history, future, weeks):
    """Each weekday's mean over the last weeks, raised on a promotion."""
    means = history.groupby("promotion")["sales"].mean()
    lift = means[True] / means[False] - 1
    recent = history[history["day"] > history["day"].max() - pd.Timedelta(weeks=weeks)]
    plain = recent["sales"] / (1 + lift * recent["promotion"])
    usual = plain.groupby([recent["shop"], recent["day"].dt.day_of_week]).mean()
    ahead = usual[list(zip(future["shop"], future["day"].dt.day_of_week, strict=True))].to_numpy()
    return future[["shop", "day"]].assign(sales=ahead * (1 + lift * future["promotion"]))


train, dev = sales.train().to_pandas(), sales.dev().to_pandas()
tried = {}
for weeks in (1, 4, 16):
    tried[weeks] = sales.check(forecast(train, dev, weeks), on="dev").scores["mase"]
    print(f"{weeks} weeks: dev MASE {tried[weeks]}")
best = min(tried, key=lambda weeks: tried[weeks].value)

# The test days follow the dev days, so both parts are their history.
history = pd.concat([train, dev])
spec = sales.freeze(
    {"model": "weekday means", "params": {"weeks": best}},
    train=history,
    name=f"{best}-weeks",
    dev_scores={"mase": tried[best]},
    trials=len(tried),
)
print(sales.submit(spec, forecast(history, sales.inputs(spec).to_pandas(), best)))
