"""The real XGBoost, LightGBM and CatBoost get the scores that they give on the same rows."""

import importlib

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import holdout
from tests.models.tables import NUMBERS, labelled, near, values
from tests.support.messages import refused_with

pytestmark = [pytest.mark.heavy, pytest.mark.filterwarnings("ignore:X does not have valid feature")]

REORDERED = ["c", "monthly fee", "b"]
SETTINGS = {
    "xgboost": ("XGB", {"n_estimators": 10, "n_jobs": 1}),
    "lightgbm": ("LGBM", {"n_estimators": 10, "n_jobs": 1, "verbose": -1}),
    "catboost": (
        "CatBoost",
        {"iterations": 10, "thread_count": 1, "verbose": 0, "allow_writing_files": False},
    ),
}


@pytest.fixture(params=SETTINGS)
def booster(request):
    library, (prefix, settings) = pytest.importorskip(request.param), SETTINGS[request.param]
    return lambda kind="Classifier": getattr(library, prefix + kind)(**settings)


@pytest.fixture
def xgboost():
    return pytest.importorskip("xgboost")


def coded(task):
    frame = labelled(task).rename(columns={"a": "monthly fee"})
    return frame if task == "regression" else frame.assign(y=frame.y.factorize(sort=True)[0])


@pytest.mark.parametrize("task", ["binary", "multiclass"])
@pytest.mark.parametrize("metric", ["accuracy", "log_loss"])
def test_reordered_columns_under_a_spec_frozen_before_the_fit(seal, booster, task, metric):
    sealed, train, test = seal(coded(task), metrics=[metric])
    model = booster()
    spec = sealed.freeze(model, train=train)
    model.fit(train[REORDERED], train.y)

    result = sealed.evaluate(model, spec=spec, train=train)

    assert holdout.spec_hash(model, train=train) == spec.hash
    expected = {
        "accuracy": metrics.accuracy_score(test.y, model.predict(test[REORDERED])),
        "log_loss": metrics.log_loss(test.y, model.predict_proba(test[REORDERED])),
    }
    assert values(result) == near(**{metric: expected[metric]})


@pytest.mark.parametrize("wrap", [make_pipeline, lambda model: GridSearchCV(model, {}, cv=2)])
def test_reordered_columns_inside_a_wrapper(seal, booster, wrap):
    sealed, train, test = seal(coded("regression"), metrics=["mae"])
    model = wrap(booster("Regressor")).fit(train[REORDERED], train.y)

    expected = metrics.mean_absolute_error(test.y, model.predict(test[REORDERED]))
    assert values(sealed.evaluate(model, train=train)) == near(mae=expected)


def test_an_array(seal, booster):
    sealed, train, test = seal(coded("binary"), metrics=["accuracy"])
    x, test_x = (part.drop(columns=["id", "y"]).to_numpy() for part in (train, test))
    model = booster().fit(x, train.y)

    assert values(sealed.evaluate(model, train=train)) == near(accuracy=model.score(test_x, test.y))


def test_an_unfitted_model_is_refused_before_it_is_frozen(seal, booster):
    sealed, _, _ = seal(coded("binary"), metrics=["accuracy"])
    with refused_with(holdout.InvalidPipeline, cause="not_fitted"):
        sealed.evaluate(booster())
    assert sealed.specs() == []


@pytest.mark.parametrize("task", ["binary", "multiclass"])
def test_each_xgboost_setting_has_one_hash_before_and_after_the_fit(xgboost, task):
    calls = importlib.import_module("xgboost.callback")

    class Halt(calls.TrainingCallback):
        def __init__(self, after):
            self.after, self.seen = after, 0

        def after_iteration(self, model, epoch, evals_log):
            self.seen += 1
            return self.seen >= self.after

    settings = [
        {},
        {"early_stopping_rounds": 2},
        {"callbacks": [calls.EarlyStopping(rounds=2)]},
        {"callbacks": [calls.EarlyStopping(rounds=3)]},
        {"callbacks": [calls.EarlyStopping(rounds=2, maximize=True)]},
        {"callbacks": [calls.EarlyStopping(rounds=2, min_delta=0.1)]},
        {"callbacks": [calls.EarlyStopping(rounds=2, data_name="validation_0")]},
        {"callbacks": [calls.EarlyStopping(rounds=2, save_best=True)]},
        {"callbacks": [calls.EarlyStopping(rounds=2)], "eval_metric": "auc"},
        {"callbacks": [calls.EarlyStopping(rounds=2, maximize=False)], "eval_metric": "auc"},
        {"callbacks": [calls.LearningRateScheduler([0.1] * 6)]},
        {"callbacks": [calls.LearningRateScheduler([0.2] * 6)]},
        {"callbacks": [calls.EvaluationMonitor(period=9)]},
        {"callbacks": [Halt(2)]},
        {"callbacks": [Halt(3)]},
    ]
    if task == "multiclass":
        settings += [{"objective": "multi:softmax"}, {"num_class": 3}]
    frame = coded(task)
    x, y = frame[REORDERED], frame.y
    models = [xgboost.XGBClassifier(n_estimators=6, n_jobs=1, **each) for each in settings]
    before = list(map(holdout.spec_hash, models))

    for model in models:
        model.fit(x[:200], y[:200], eval_set=[(x[200:], y[200:])], verbose=False)

    assert list(map(holdout.spec_hash, models)) == before
    assert len(set(before)) == len(settings)


def test_lightgbm_callbacks_are_frozen_by_their_settings():
    lightgbm = pytest.importorskip("lightgbm")
    frame = coded("binary")
    pipelines = [{"stopping_rule": lightgbm.early_stopping(n, verbose=False)} for n in (2, 3)]
    before = list(map(holdout.spec_hash, pipelines))

    rows = lightgbm.Dataset(np.asarray(frame[REORDERED]), frame.y)
    for pipeline in pipelines:
        settings = {"verbose": -1, "num_threads": 1}
        lightgbm.train(
            settings, rows, 5, [rows.subset([0, 1, 2])], callbacks=[pipeline["stopping_rule"]]
        )

    assert list(map(holdout.spec_hash, pipelines)) == before
    assert before[0] != before[1]


@pytest.mark.parametrize("wrap", [lambda model: model, lambda model: GridSearchCV(model, {}, cv=2)])
def test_fit_takes_classes_as_words(sqlite_vault, name, booster, wrap):
    frame = labelled("multiclass")
    options = {"target": "y", "metrics": ["accuracy", "log_loss"], "digits": "full", "quiet": True}
    split = sqlite_vault.split(name, frame, **options)
    both = pd.concat([split.train().to_pandas(), split.dev().to_pandas()])
    test = frame[~frame.id.isin(both.id)]

    result = split.evaluate(wrap(booster()), fit="train+dev")

    codes, classes = both.y.factorize(sort=True)
    predicted = classes[np.ravel(booster().fit(both[NUMBERS], codes).predict(test[NUMBERS]))]
    assert values(result)["accuracy"] == pytest.approx((predicted == test.y).mean())


def test_a_spec_that_holds_the_objective_of_a_multiclass_fit_replays(seal, xgboost):
    sealed, train, _ = seal(coded("multiclass"), metrics=["accuracy"])
    model = xgboost.XGBClassifier(n_estimators=3).fit(train.drop(columns=["id", "y"]), train.y)
    stored = holdout.describe(model, train=train)
    stored["params"]["objective"] = model.objective  # as 0.1.0 froze it
    first = sealed.evaluate(model, train=train, spec=sealed.freeze(stored))

    again = sealed.evaluate(model, train=train)

    assert (again.spec, again.replayed) == (first.spec, True)
