"""`fit=` scores what scikit-learn gives when it fits the same model on the same rows."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.ensemble import ExtraTreesClassifier, HistGradientBoostingClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifierCV
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, TimeSeriesSplit
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import holdout
from holdout._models.estimators.fitting import fit_model
from holdout._models.estimators.predictor import Predictor
from tests.models.tables import NUMBERS, labelled, near, table, values
from tests.support.messages import refused_with

OPTIONS = {"target": "y", "id": "id", "digits": "full", "test": 0.25, "dev": 0.25, "quiet": True}
TABLE = labelled(rows=200)


@pytest.fixture
def split(sqlite_vault, name):
    return lambda frame=TABLE, **options: sqlite_vault.split(
        name, frame, **OPTIONS | {"metrics": ["log_loss"]} | options
    )


def parts_of(test_set, frame=TABLE):
    train, dev = test_set.train().to_pandas(), test_set.dev().to_pandas()
    return train, dev, frame[~frame.id.isin([*train.id, *dev.id])]


def loss(model, rows):
    return near(log_loss=metrics.log_loss(rows.y, model.predict_proba(rows[NUMBERS])))


def test_each_rule_fits_a_copy_on_its_own_rows_and_is_frozen(split):
    churn, model = split(), make_pipeline(StandardScaler(), LogisticRegression())
    train, dev, test = parts_of(churn)

    for look, (fit, rows) in enumerate([(True, train), ("train+dev", pd.concat([train, dev]))], 1):
        rehearsal, result = (churn.evaluate(model, fit=fit, on=on) for on in ("dev", "test"))

        assert values(rehearsal) == loss(clone(model).fit(train[NUMBERS], train.y), dev)
        assert values(result) == loss(clone(model).fit(rows[NUMBERS], rows.y), test)
        assert values(result) == loss(result.model, test)
        spec = churn.spec(result.spec)
        rule = "train" if fit is True else fit
        assert spec.pipeline == holdout.describe(model, train=rows) | {"fit": rule}
        assert (spec.raw["declared"]["dev_scores"], result.look) == (values(rehearsal), look)
    assert not hasattr(model[0], "mean_")


def test_a_search_chooses_by_the_sets_folds_and_only_then_sees_the_dev_rows(split):
    churn = split(folds=3)
    train, dev, test = parts_of(churn)
    search = GridSearchCV(LogisticRegression(), {"C": [0.01, 1]}, scoring="neg_log_loss")

    result = churn.evaluate(search, fit="train+dev")

    expected = clone(search).set_params(cv=churn.folds()).fit(train[NUMBERS], train.y)
    both = pd.concat([train, dev])
    assert values(result) == loss(clone(expected.best_estimator_).fit(both[NUMBERS], both.y), test)
    declared = churn.spec(result.spec).raw["declared"]
    assert (declared["trials"], declared["cv_score"], search.cv) == (2, expected.best_score_, None)


def test_a_model_without_a_seed_replays_and_a_fitted_one_is_fitted_anew(split):
    churn, model = split(), ExtraTreesClassifier(3)
    first = churn.evaluate(model, fit=True)
    again = churn.evaluate(model.fit(TABLE[["a"]], TABLE.y), fit=True)
    assert (again.replayed, again.scores) == (True, first.scores)


def test_a_spec_holds_the_call_to_its_rule(split):
    churn, model = split(), LogisticRegression()
    with refused_with(holdout.InvalidPipeline, cause="other_fit", match="fit=None"):
        churn.evaluate(model, spec=churn.freeze(model), fit="train+dev")
    assert churn.evaluate(model, spec=churn.freeze(model), fit=True).look == 1

    result = churn.evaluate(model, fit="train+dev", features=["b", "a"])
    assert churn.evaluate(model, spec=result.spec, fit="train+dev").replayed
    with refused_with(
        holdout.InvalidPipeline, cause="other_fit", match=r"fit='train\+dev'.*fit='train'"
    ):
        churn.evaluate(model, spec=result.spec, fit=True)


def test_a_frozen_step_that_saw_the_test_rows_still_stops_it(split):
    churn, scaler = split(), FrozenEstimator(StandardScaler().fit(TABLE[NUMBERS]))
    with refused_with(holdout.LeakFound, transform="StandardScaler"):
        churn.evaluate(make_pipeline(scaler, LogisticRegression()), fit=True)


def test_wrong_calls_freeze_nothing(split, sqlite_vault, name):
    churn, model = split(TABLE.assign(town=["x", "z"] * 100)), LogisticRegression()
    for given, options, error, cause in [
        (model, {"fit": "dev"}, ValueError, "train.dev"),
        (model, {"fit": True, "train": TABLE}, TypeError, "train="),
        (model, {"fit": True}, holdout.InvalidPipeline, r"failed to fit.*'town'.*features="),
        (model, {"fit": True, "features": ["a", "y"]}, holdout.InvalidPipeline, "target"),
        ({"model": "knn"}, {"fit": True}, holdout.InvalidPipeline, "get_params"),
    ]:
        with pytest.raises(error, match=cause):
            churn.evaluate(given, **options)
    assert churn.specs() == []

    sealed = sqlite_vault.seal(f"{name}-2", TABLE[["id", "y"]], inputs=TABLE.drop(columns="y"))
    with pytest.raises(holdout.NotFound, match="train="):
        sealed.evaluate(model, fit=True)


@pytest.mark.parametrize(
    "shape",
    [
        "lists",
        *(
            pytest.param(shape, marks=pytest.mark.heavy)
            for shape in ("targets", "flags", "one-hot")
        ),
    ],
)
def test_every_shape_of_labels(split, shape):
    frame, _ = table(rows=160)
    numbers = pd.DataFrame({"q": frame.a + frame.b, "p": frame.a - frame.b})
    flags = (numbers > 0).astype(int)
    labels, metric = {
        "targets": (numbers, "r2"),
        "lists": ({"y": [list(row.index[row == 1]) for _, row in flags.iterrows()]}, "f1_micro"),
        "flags": (flags, "f1_micro"),
        "one-hot": (flags.assign(q=1 - flags.p), "accuracy"),
    }[shape]
    churn = split(frame.assign(**labels), target=list(labels), metrics=[metric])
    model = Ridge() if shape == "targets" else KNeighborsClassifier()

    assert values(churn.evaluate(model, fit=True))[metric] > 0.75


# The rest needs no vault, and nor does a runner that fits a model.

ROWS = TABLE.assign(
    patient=[f"{'pP'[n % 2]}{n // 4}" for n in range(200)],
    day=pd.to_datetime("2024-01-01")
    + pd.to_timedelta(np.random.default_rng(0).permutation(200) // 2, "D"),
    town=["x", "z"] * 100,
    text=np.where(TABLE.y == "gone", "bad day", "good day"),
)
KINDS = {"id": "text", "patient": "text", "day": "time", "town": "text", "text": "text"}


def fit(model, inputs=NUMBERS, rows=ROWS, gap=None, **roles):
    columns = {"id": ["id"], "target": ["y"]} | dict.fromkeys(["group", "time", "weight", "text"])
    offered = ["id", *inputs, *roles.values()]
    info = {
        "task": "binary",
        "value_type": "class",
        "classes": ["gone", "stays"],
        "columns": columns | roles,
        "split": {"rule": {"gap": gap}},
        "metric_details": [{"name": "accuracy", "takes": "classes"}],
        "tables": {"inputs": {name: KINDS.get(name, "number") for name in offered}},
    }
    fitted = fit_model(model, info, rows[[*dict.fromkeys(offered), "y"]])
    predictions, ids = Predictor.of_fitted(fitted, info, None).predict(rows.drop(columns="y"))
    assert ids.id.equals(rows.id)
    return fitted, (predictions.values == rows.y).mean()


def folds_of(cv, **options):
    fitted, _ = fit(GridSearchCV(LogisticRegression(), {"C": [1]}, cv=cv), **options)
    assert fitted.features.names == NUMBERS
    cv = fitted.model.cv
    return [(ROWS.iloc[a], ROWS.iloc[b]) for a, b in (cv if isinstance(cv, list) else cv.split())]


@pytest.mark.parametrize(("cv", "count"), [(None, 5), (3, 3), (GroupKFold(2), 2)])
def test_a_group_is_no_feature_and_stays_in_one_fold(cv, count):
    folds = folds_of(cv, group="patient")
    assert len(folds) == count
    for train, held in folds:
        assert set(train.patient.str.lower()).isdisjoint(held.patient.str.lower())


@pytest.mark.parametrize(
    ("cv", "gap", "days"), [(None, None, 1), (2, "1w", 8), (TimeSeriesSplit(3), None, 0)]
)
def test_folds_by_time_only_look_back(cv, gap, days):
    folds = folds_of(cv, time="day", gap=gap)
    assert {(held.day.min() - train.day.max()).days for train, held in folds} <= {days, days or 1}


def test_times_that_could_be_misread_need_the_sets_folds():
    with pytest.raises(holdout.InvalidPipeline, match="folds="):
        folds_of(None, time="day", rows=ROWS.assign(day=ROWS.day.dt.strftime("%d/%m/%Y")))


def test_a_splitter_of_ones_own_stays_and_other_steps_follow_the_groups():
    search = GridSearchCV(LogisticRegression(), {"C": [1]}, cv=KFold(2))
    assert isinstance(fit(search, group="patient")[0].model.cv, KFold)
    model = make_pipeline(StandardScaler(), RidgeClassifierCV())
    assert len(fit(model, group="patient")[0].model[-1].cv) == 5
    assert fit(model)[0].model[-1].cv is None


def test_the_columns_that_a_model_is_given():
    naming = make_column_transformer((OneHotEncoder(), ["patient"]), remainder="passthrough")
    fitted, _ = fit(make_pipeline(naming, LogisticRegression()), group="patient")
    assert fitted.features.names == [*NUMBERS, "patient"]

    search = GridSearchCV(make_pipeline(TfidfVectorizer(), LogisticRegression()), {})
    fitted, accuracy = fit(search, ["a", "text"])
    assert (fitted.features.names, accuracy) == (["text"], 1)

    fitted, _ = fit(HistGradientBoostingClassifier(max_iter=2), ["a", "town"])
    assert fitted.model.is_categorical_.tolist() == [False, True]
