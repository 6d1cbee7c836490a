"""A model that would be given other values than it was fitted on is refused."""

import numpy as np
import pandas as pd
import pytest
from sklearn import datasets
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.preprocessing import MinMaxScaler, scale
from sklearn.tree import DecisionTreeClassifier

import holdout
from tests.models.refitting import NUMBERS, checked, noise
from tests.support.messages import refused_with

ALL = noise(300)[["id", *NUMBERS[:4], "y"]]
ALL["y"] = (ALL.n0 - 2 * ALL.n1 + 3 > 0) * 1
COLUMNS, TRAIN, TEST = NUMBERS[:4], ALL[:200], ALL[200:]
FORMS = {
    "with ids": lambda rows: rows.sample(frac=0.8, random_state=0),
    "without ids": lambda rows: rows.drop(columns="id"),
    "arrays": lambda rows: (rows[COLUMNS].to_numpy(), rows.y.to_numpy()),
}


def check(change, form, parts=(TRAIN,), rows=TRAIN, test=TEST):
    train = form(
        rows.assign(**pd.DataFrame(np.asarray(change(rows[COLUMNS])), rows.index, COLUMNS))
    )
    x, y = train if isinstance(train, tuple) else (train[COLUMNS], train.y)
    return checked(RidgeClassifier().fit(x, y), train, test, parts)


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
@pytest.mark.parametrize(
    "change",
    [
        scale,
        MinMaxScaler().fit_transform,
        np.log1p,
        lambda x: x.assign(n2=x.n2 * 1.01),
        lambda x: -x,
    ],
    ids=["standardised", "min-max", "logarithm", "one column", "negated"],
)
def test_a_rescaled_copy_of_the_training_rows(change, form):
    with refused_with(holdout.InvalidPipeline, cause="rescaled_inputs"):
        check(change, form)


def test_a_rescaled_copy_in_another_order_or_with_the_dev_rows():
    with refused_with(holdout.InvalidPipeline, cause="rescaled_inputs"):
        check(scale, FORMS["arrays"], rows=TRAIN[::-1])
    with refused_with(holdout.InvalidPipeline, cause="rescaled_inputs"):
        check(scale, FORMS["arrays"], [TRAIN[:150], TRAIN[150:]])


@pytest.mark.parametrize("change", [scale, MinMaxScaler().fit_transform])
def test_a_unit_scale_shows_where_no_row_can_be_matched(change):
    with refused_with(holdout.InvalidPipeline, cause="rescaled_inputs"):
        check(change, FORMS["arrays"], rows=TRAIN[9:])
    with refused_with(holdout.InvalidPipeline, cause="rescaled_inputs"):
        check(change, FORMS["arrays"], [], test=TEST.assign(**TEST[COLUMNS] * 10))


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
@pytest.mark.parametrize(
    "change",
    [
        lambda x: x,
        lambda x: x.astype("float32"),
        lambda x: x.round(2),
        lambda x: x.round(),
        lambda x: x.clip(upper=x.quantile(0.95), axis=1),
        lambda x: x + np.random.default_rng(0).normal(size=x.shape),
        lambda x: noise(200, seed=1)[COLUMNS],
    ],
    ids=["same", "single", "rounded", "whole", "clipped", "augmented", "other rows"],
)
def test_values_on_the_same_scale_pass(change, form):
    assert check(change, form) is None


def test_a_table_that_was_scaled_before_the_split_passes():
    rows = ALL.assign(**pd.DataFrame(scale(ALL[COLUMNS]), columns=COLUMNS)).assign(
        n3=np.linspace(-2, 2, 300)
    )
    assert check(lambda x: x, FORMS["arrays"], [], rows[:200], rows[200:]) is None


@pytest.mark.parametrize("how", ["arrays", "frame", "nothing"])
def test_an_array_in_another_order(how):
    order = ["n1", "n2", "n0", "n3"]
    x = TRAIN[order].to_numpy()
    model = RidgeClassifier().fit(x, TRAIN.y)
    train = {"arrays": (x, TRAIN.y), "frame": TRAIN, "nothing": None}[how]

    with refused_with(
        holdout.InvalidPipeline, cause="column_order", match=r"\['n0', 'n1'.* \['n1', .*features="
    ):
        checked(model, train, TEST, [TRAIN])
    assert checked(model, train, TEST, [TRAIN], features=order) is None


def test_an_array_in_another_order_shows_in_the_test_inputs():
    train, test = (rows.assign(n0=rows.n0 + 50) for rows in (TRAIN, TEST))
    x = train[COLUMNS[::-1]].to_numpy()
    with pytest.raises(holdout.InvalidPipeline, match="features="):
        checked(RidgeClassifier().fit(x, train.y), (x, train.y), test)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "name",
    [
        "iris",
        *(
            pytest.param(n, marks=pytest.mark.heavy)
            for n in ("wine", "breast_cancer", "digits", "diabetes")
        ),
    ],
)
def test_weak_models_on_real_tables_are_not_taken_for_misordered(name):
    frame = getattr(datasets, f"load_{name}")(as_frame=True).frame.rename(columns={"target": "y"})
    frame = frame.sample(frac=1, random_state=0).assign(id=lambda rows: rows.index.map(str))
    train, test = frame[40:], frame[:40]
    x = train.drop(columns=["id", "y"]).to_numpy()
    models = [
        LogisticRegression(C=1e-4, max_iter=3),
        DecisionTreeClassifier(max_depth=1, random_state=0),
        GaussianNB(),
        DummyClassifier(strategy="uniform", random_state=0),
    ]
    for model in [Ridge(1e4), Ridge()] if name == "diabetes" else models:
        for given in (train, (x, train.y)):
            assert checked(model.fit(x, train.y), given, test, task="regression") is None
