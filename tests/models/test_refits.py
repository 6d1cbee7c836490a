"""A transform that was fitted on the test rows is found, and no honest one is."""

import random

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.decomposition import IncrementalPCA
from sklearn.ensemble import BaggingClassifier, StackingClassifier, VotingClassifier
from sklearn.feature_selection import RFECV, SelectKBest, SequentialFeatureSelector, f_regression
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, TunedThresholdClassifierCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from holdout._models.checks.learned import rows_seen
from tests.models import refitting
from tests.models.refitting import GAPPY, NUMBERS, Centre, around, checked, noise

pytestmark = pytest.mark.filterwarnings("ignore")

ALL = noise()
TRAIN, TEST = ALL[:100], ALL[100:]
SHUFFLED = TRAIN.sample(frac=1, random_state=0)


def cases(quick, slow):
    marked = [(quick, ()), (slow, pytest.mark.heavy)]
    return [
        pytest.param(*case, id=name, marks=marks)
        for group, marks in marked
        for name, case in group.items()
    ]


TRACEABLE = cases(refitting.COMMON, refitting.RARER)
EVERY = TRACEABLE + cases(refitting.FICKLE, refitting.RARER_FICKLE)


def fitted(step, rows, columns):
    return clone(step).fit(rows[columns], rows.y)


@pytest.mark.parametrize(("step", "columns"), TRACEABLE)
def test_a_step_that_was_fitted_on_all_rows_is_found(step, columns):
    model = around(fitted(step, ALL, columns), TRAIN, columns)
    assert checked(model, TRAIN, TEST, features=columns)


@pytest.mark.parametrize(("step", "columns"), EVERY)
def test_an_honest_pipeline_passes_in_any_order_of_its_rows(step, columns):
    rows = TRAIN.copy()  # which a step may change
    model = fitted(make_pipeline(step, RidgeClassifier()), rows, columns)
    for train in (rows, SHUFFLED, None):
        assert checked(model, train, TEST, [TRAIN], features=columns) is None


@pytest.mark.parametrize(("step", "columns"), TRACEABLE)
def test_a_step_that_was_pretrained_elsewhere_passes(step, columns):
    others = noise(rows=140, seed=1)
    frozen = FrozenEstimator(fitted(step, others, columns))
    model = make_pipeline(frozen, RidgeClassifier()).fit(TRAIN[columns], TRAIN.y)

    if leak := checked(model, TRAIN, TEST, features=columns):
        # Labels of this task from rows that nobody declared, and nothing that counts them.
        assert leak.step in (
            "SelectKBest",
            "RFE",
            "SelectFromModel",
            "TargetEncoder",
            "LinearDiscriminantAnalysis",
        )
        assert checked(model, [TRAIN, others], TEST, features=columns) is None


@pytest.mark.parametrize("name", ["mean imputer", "k best", "chi2", "tf-idf", "unseeded k-means"])
def test_freezing_hides_no_fit_on_all_rows(name):
    step, columns = refitting.COMMON[name]
    frozen = FrozenEstimator(fitted(step, ALL, columns))
    model = make_pipeline(frozen, RidgeClassifier()).fit(TRAIN[columns], TRAIN.y)
    assert checked(model, TRAIN, TEST, features=columns)


@pytest.mark.parametrize("name", ["mean imputer", "k best"])
@pytest.mark.parametrize("as_file", [False, True])
def test_without_rows_in_memory_a_file_or_the_sets_own_stand_in(name, as_file, tmp_path):
    step, columns = refitting.COMMON[name]
    TRAIN.to_csv(tmp_path / "train.csv")
    train, parts = (tmp_path / "train.csv", []) if as_file else (None, [TRAIN[:80], TRAIN[80:]])

    assert checked(around(fitted(step, ALL, columns), TRAIN, columns), train, TEST, parts)
    assert not checked(around(fitted(step, TRAIN[9:], columns), TRAIN, columns), train, TEST, parts)


BY_FOLDS = {"elimination": (RFECV(RidgeClassifier(), step=3, cv=3),)}
RARER_BY_FOLDS = {
    "sequential": (SequentialFeatureSelector(RidgeClassifier(), n_features_to_select=3, cv=2),),
    "seeded folds": (RFECV(RidgeClassifier(), step=3, cv=KFold(3, shuffle=True, random_state=1)),),
}


@pytest.mark.parametrize(("step",), cases(BY_FOLDS, RARER_BY_FOLDS))  # noqa: PT006
def test_a_selector_that_cross_validates_is_refitted_in_the_order_of_train(step):
    leaked, honest = (fitted(step, rows, NUMBERS) for rows in (ALL, TRAIN))
    assert (leaked.get_support() != honest.get_support()).any()
    assert checked(around(leaked, TRAIN, NUMBERS), TRAIN, TEST).step == type(step).__name__
    assert checked(around(honest, TRAIN, NUMBERS), TRAIN, TEST) is None


def test_a_selector_whose_folds_are_drawn_afresh_passes():
    folds = KFold(2, shuffle=True)
    step = SequentialFeatureSelector(RidgeClassifier(), n_features_to_select=1, cv=folds)
    assert checked(around(fitted(step, TRAIN, NUMBERS), TRAIN, NUMBERS), TRAIN, TEST) is None


SELECTING = make_pipeline(StandardScaler(), SelectKBest(k=3), LogisticRegression())
WRAPPERS = {
    "search": (GridSearchCV(SELECTING, {"selectkbest__k": [2, 3]}, cv=2), True),
    "threshold": (TunedThresholdClassifierCV(SELECTING, cv=2, thresholds=3), True),
}
RARER_WRAPPERS = {
    "voting": (VotingClassifier([("a", SELECTING), ("b", LogisticRegression())]), True),
    "stacking": (StackingClassifier([("a", SELECTING)], cv=2), True),
    "calibrated": (CalibratedClassifierCV(SELECTING, cv=2, ensemble=False), True),
    "calibrated on folds": (CalibratedClassifierCV(SELECTING, cv=2), False),
    "bagging": (BaggingClassifier(SELECTING, 2), False),
    "one against the rest": (OneVsRestClassifier(SELECTING), False),
}


@pytest.mark.parametrize(("model", "is_found"), cases(WRAPPERS, RARER_WRAPPERS))
def test_a_pipeline_inside_another_model(model, is_found):
    assert checked(fitted(model, TRAIN, NUMBERS), TRAIN, TEST) is None
    if is_found:
        assert checked(fitted(model, ALL, NUMBERS), TRAIN, TEST).step == "StandardScaler"


def test_a_selector_is_refitted_on_transformed_targets():
    train, test = (rows.assign(y=rows.n1**3) for rows in (TRAIN, TEST))
    inner = make_pipeline(SelectKBest(f_regression, k=7), Ridge())
    model = TransformedTargetRegressor(inner, func=np.log, inverse_func=np.exp)

    assert checked(fitted(model, train, NUMBERS), train, test, task="regression") is None
    assert checked(fitted(model, pd.concat([train, test]), NUMBERS), train, test, task="regression")


@pytest.mark.parametrize(
    "form",
    [
        lambda rows: (rows[GAPPY], rows.y),
        lambda rows: [rows[:30], rows[30:]],
        lambda rows: pl.from_pandas(rows),
        lambda rows: rows.drop(columns="y"),
    ],
    ids=["pair", "shards", "polars", "no targets"],
)
def test_train_in_any_form(form):
    for rows, is_leaked in [(TRAIN, False), (ALL, True), (TEST, True), (ALL[50:], True)]:
        model = around(fitted(SimpleImputer(), rows, GAPPY), TRAIN, GAPPY)
        assert bool(checked(model, form(TRAIN), TEST)) == is_leaked


def test_an_imputer_that_only_the_test_rows_need():
    train = TRAIN.dropna()
    model = around(fitted(SimpleImputer(), ALL, GAPPY), train, GAPPY)
    assert checked(model, train, TEST)


def test_an_encoder_that_knows_a_category_of_the_test_rows():
    test = TEST.assign(town="new")
    model = around(fitted(OneHotEncoder(), pd.concat([TRAIN, test]), ["town"]), TRAIN, ["town"])
    assert checked(model, TRAIN, test).step == "OneHotEncoder"


def test_a_column_transformer_that_was_shown_the_target_counts_its_columns_so():
    columns = ["y", "id", *NUMBERS]
    model = make_pipeline(make_column_transformer((StandardScaler(), [2, 3])), RidgeClassifier())
    assert checked(fitted(model, TRAIN, columns), TRAIN, TEST) is None
    assert checked(fitted(model, ALL, columns), TRAIN, TEST)


def in_passes(step):
    for _ in range(3):
        step.partial_fit(TRAIN[NUMBERS])
    return step


class Loaded(Centre):
    def fit(self, x, y=None):
        self.feature_names_in_ = x.columns
        self.means_ = getattr(self, "means_", 0)
        return self


class OwnClone(Centre):
    def __sklearn_clone__(self):
        return self


def loaded():
    step = Loaded()
    step.means_ = 7
    return step.fit(TRAIN[NUMBERS])


OTHER_FITS = {
    "weights": lambda: StandardScaler().fit(TRAIN[NUMBERS], sample_weight=TRAIN.n0),
    "passes of a scaler": lambda: in_passes(StandardScaler()),
    "passes of a pca": lambda: in_passes(IncrementalPCA(2)),
    "groups": lambda: RFECV(RidgeClassifier(), step=6, cv=GroupKFold(2)).fit(
        TRAIN[NUMBERS], TRAIN.y, groups=TRAIN.town
    ),
    "loaded state": loaded,
    "its own clone": lambda: OwnClone().fit(noise(seed=1)[NUMBERS]),
    "before the dev rows were added": lambda: StandardScaler().fit(TRAIN[:80][NUMBERS]),
}


@pytest.mark.parametrize("fit", OTHER_FITS.values(), ids=OTHER_FITS)
def test_an_honest_fit_that_a_plain_refit_does_not_repeat(fit):
    model = around(fit(), TRAIN, NUMBERS)
    before = model.decision_function(TEST[NUMBERS])

    assert checked(model, TRAIN, TEST, [TRAIN[:80], TRAIN[80:]]) is None
    assert (model.decision_function(TEST[NUMBERS]) == before).all()


def test_a_fit_in_single_precision_passes():
    train, test = (rows.assign(n0=rows.n0 + 100_000) for rows in (TRAIN, TEST))
    scaler = StandardScaler().fit(train[NUMBERS].astype("float32"))
    assert checked(around(scaler, train, NUMBERS), train, test) is None


def test_a_frozen_model_may_be_calibrated_on_the_rest_of_train():
    step, columns = refitting.COMMON["chi2"]
    inner = fitted(make_pipeline(step, LogisticRegression()), TRAIN[:70], columns)
    model = CalibratedClassifierCV(FrozenEstimator(inner)).fit(TRAIN[70:][columns], TRAIN.y[70:])
    assert checked(model, TRAIN, TEST) is None


@pytest.mark.heavy
def test_steps_after_a_sampler_had_other_rows_and_rightly():
    imblearn = pytest.importorskip("imblearn")
    from imblearn.pipeline import make_pipeline

    sampler = imblearn.over_sampling.SMOTE()
    model = make_pipeline(Centre(), sampler, StandardScaler(), RidgeClassifier())

    assert checked(fitted(model, TRAIN, NUMBERS), TRAIN, TEST) is None
    assert checked(fitted(model, ALL, NUMBERS), TRAIN, TEST).step == "Centre"


def test_the_check_costs_one_fit_of_the_transforms_and_leaves_no_trace():
    fits = []

    class Counted(Centre):
        def fit(self, x, y=None):
            fits.append(np.random.random() + random.random())
            return super().fit(x)

    class Final(RidgeClassifier):
        def fit(self, x, y):
            fits.append(None)
            return super().fit(x, y)

    model = fitted(make_pipeline(Counted(), Counted(), Final()), TRAIN, NUMBERS)
    states, train = (random.getstate(), repr(np.random.get_state())), TRAIN.copy()
    fits.clear()

    checked(model, train, TEST)

    assert len(fits) == 2
    assert None not in fits
    assert (random.getstate(), repr(np.random.get_state())) == states
    assert train.equals(TRAIN)


@pytest.mark.parametrize(("rows", "classes"), [(12, 2), (150, 3), (5000, 7)])
def test_an_f_test_tells_its_rows(rows, classes):
    x = np.random.default_rng(0).normal(size=(rows, 5))
    assert rows_seen(SelectKBest(k=1).fit(x, np.arange(rows) % classes)) == rows
    assert rows_seen(SelectKBest(f_regression, k=1).fit(x[:, 1:], x[:, 0])) == rows
