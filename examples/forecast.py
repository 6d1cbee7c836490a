"""A sales forecast, split by time: train on the past, choose on a later stretch, test on the last.

    python examples/forecast.py

The sales are simulated: a trend, a weekly and a yearly season, promotions and noise.
"""

import numpy as np
import pandas as pd
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import holdout


def calendar(rows):
    """Only what is known ahead of the day. As a step of the pipeline, its code is frozen too."""
    day = rows["day"].dt
    angle = 2 * np.pi * day.day_of_year / 365.25
    years = day.year - 2022 + day.day_of_year / 365.25
    weekdays = np.eye(7)[day.day_of_week]
    return np.column_stack([years, np.sin(angle), np.cos(angle), rows["promotion"], weekdays])


random = np.random.default_rng(0)
shop = pd.DataFrame({"day": pd.date_range("2022-01-01", "2025-12-31")})
shop["promotion"] = random.random(len(shop)) < 0.1
effects = [30, 20, -10, 25, 190, 185, 185, 195, 210, 240, 170]
shop["sales"] = (calendar(shop) @ effects + random.normal(0, 10, len(shop))).round()

sales = holdout.Vault().split(
    "sales",
    shop,
    target="sales",
    time="day",
    dev_from="2025-01-01",
    test_from="2025-07-01",
    gap="7d",
    folds=3,
    metrics=["mae", "rmse"],
)

# The set's folds train on earlier days only. Shuffled ones would hide that trees miss a trend.
candidates = {
    "ridge": (Ridge(), {"ridge__alpha": [0.1, 10]}),
    "trees": (
        GradientBoostingRegressor(n_estimators=50, random_state=0),
        {"gradientboostingregressor__max_depth": [2, 4]},
    ),
}
searches, errors = {}, {}
for name, (model, grid) in candidates.items():
    steps = make_pipeline(FunctionTransformer(calendar), model)
    searches[name] = GridSearchCV(steps, grid, scoring="neg_mean_absolute_error")
    errors[name] = sales.evaluate(searches[name], fit=True, on="dev").scores["mae"]
    print(f"{name}: dev MAE {errors[name]}")

best = min(errors, key=lambda name: errors[name].value)
print(sales.evaluate(searches[best], fit=True, name=best))
