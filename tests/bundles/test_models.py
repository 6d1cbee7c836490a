"""A model's bundle predicts what local `evaluate` does, and holds nothing fitted if it says so."""

import json
import pickle
from functools import partial

import numpy as np
import pytest
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, RidgeClassifierCV
from sklearn.model_selection import GridSearchCV, TunedThresholdClassifierCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

import holdout
from holdout._models.bundling import sandbox
from holdout._models.bundling.pickles import dump
from holdout._models.bundling.smuggled import refuse_learned_state
from holdout._models.estimators.fitting import unfitted
from tests.bundles.unpacked import customers, score_of, unpack

NUMBERS = ["age", "monthly fee"]
LIMIT = 1.5


class Clipped(TransformerMixin, BaseEstimator):
    def __init__(self, share=0.9):
        super().__init__()
        self.share = share

    def fit(self, x, y=None):
        self.high_ = self.__highest(x)
        return self

    def __highest(self, x):
        return np.quantile(x, self.share, axis=0)

    def transform(self, x):
        return np.clip(x, -LIMIT, self.high_)


def encoded(model):
    columns = make_column_transformer((Clipped(), NUMBERS), (OneHotEncoder(), ["plan"]))
    return make_pipeline(columns, model)


def search():
    grid = {"logisticregression__C": np.array([0.001, 10])}
    return GridSearchCV(encoded(LogisticRegression()), grid, cv=2, scoring="neg_log_loss")


def forest():
    return RandomForestClassifier(3, max_depth=3)


def assert_same(run, local, pipeline, test_set):
    assert run.look == local.look  # Only the same predictions share a look.
    assert run.scores == local.scores
    unbundled = {key: value for key, value in pipeline.items() if key != "bundle"}
    assert unbundled == test_set.spec(local.spec).pipeline


HEAVY = partial(pytest.param, marks=pytest.mark.heavy)


@pytest.mark.parametrize(
    ("make", "options", "settings"),
    [
        (search, {"fit": "train+dev"}, {"folds": 2}),
        HEAVY(
            lambda: TunedThresholdClassifierCV(LogisticRegression(), cv=2, thresholds=9),
            {"fit": True, "features": NUMBERS},
            {},
        ),
        HEAVY(search, {"fit": True}, {}),
        HEAVY(forest, {"fit": "train+dev", "features": NUMBERS, "threshold": 0.3}, {}),
    ],
    ids=["search-by-folds", "tuned-threshold", "search-by-groups", "unseeded"],
)
def test_a_bundle_fits_and_predicts_as_evaluate_does(
    sqlite_vault, split, tmp_path, make, options, settings
):
    test_set = split(**settings)
    pipeline = test_set.bundle(make(), **options)

    run = score_of(sqlite_vault, test_set, pipeline, tmp_path)

    assert_same(run, test_set.evaluate(make(), **options), pipeline, test_set)


@pytest.mark.heavy
@pytest.mark.parametrize("form", ["pandas", "polars", "array"])
def test_a_fitted_model_is_sent_without_its_rows(sqlite_vault, split, tmp_path, form):
    test_set = split()
    rows = test_set.train().to_polars() if form == "polars" else test_set.train().to_pandas()
    x, model, options = rows[[*NUMBERS, "plan"]], encoded(forest()), {}
    if form == "pandas":
        x = x.astype({"plan": "category", "age": "float32"})
    elif form == "array":
        x, model, options = x[NUMBERS].to_numpy("float32"), forest(), {"features": NUMBERS}
    model.fit(x, rows["left"])
    pipeline = test_set.bundle(model, train=(x, rows["left"]), **options)

    run = score_of(sqlite_vault, test_set, pipeline, tmp_path)

    local = test_set.evaluate(model, train=(x, rows["left"]), **options)
    assert_same(run, local, pipeline, test_set)
    assert "fit" not in pipeline["bundle"]
    last = np.asarray(x["monthly fee"] if form != "array" else x[:, 1])[-1]
    assert last.tobytes() not in (tmp_path / "bundle" / "model.pickle").read_bytes()


def test_an_earlier_fit_does_not_travel_with_a_model_to_be_fitted(split):
    test_set, everything = split(), customers()
    fitted = encoded(LogisticRegression()).fit(everything, everything["left"])

    fresh = test_set.bundle(encoded(LogisticRegression()), fit=True)

    assert test_set.bundle(fitted, fit=True) == fresh


X = np.random.default_rng(0).normal(size=(9, 2))
SCALER, MEANS = StandardScaler().fit(X), X.mean(axis=0)


def by_global(x):
    return SCALER.transform(x)


def by_array(x):
    return x - MEANS


def closing_over(learned):
    def step(x):
        return x, learned

    return FunctionTransformer(step)


class NeverCloned(StandardScaler):
    def __sklearn_clone__(self):
        return self


@pytest.mark.parametrize(
    "step",
    [
        FrozenEstimator(SCALER),
        NeverCloned().fit(X),
        FunctionTransformer(SCALER.transform),
        FunctionTransformer(by_global),
        FunctionTransformer(by_array),
        closing_over(X.mean()),
        closing_over(pickle.dumps(SCALER)),
        closing_over(customers()["age"].to_dict()),
        FunctionTransformer(partial(np.add, MEANS)),
        FunctionTransformer(np.clip, kw_args={"a_min": None, "a_max": customers()["age"]}),
        make_column_transformer(("passthrough", np.array([True, False]))),
    ],
    ids=lambda step: type(step).__name__,
)
def test_fitted_state_cannot_be_smuggled_past_the_clone(step, tmp_path):
    with pytest.raises(holdout.InvalidPipeline) as refused:
        dump(unfitted(make_pipeline(step, forest())), tmp_path / "m", refuse_learned_state)
    assert refused.value.document["cause"] == "fitted_state"


def test_settings_are_not_taken_for_fitted_state(tmp_path):
    from scipy.stats import loguniform
    from sklearn.model_selection import RandomizedSearchCV

    by_index = make_column_transformer((Clipped(), customers().select_dtypes("number").columns))
    model = make_pipeline(by_index, RidgeClassifierCV(alphas=np.logspace(-1, 1)))
    folds = [(np.arange(5), np.arange(5, 9))]
    searched = RandomizedSearchCV(model, {"a": loguniform(1, 2), "b": np.arange(4)}, cv=folds)

    assert "sklearn" in dump(unfitted(searched), tmp_path / "m", refuse_learned_state)


def test_evaluate_refuses_smuggled_state_before_anything_is_stored(split):
    test_set = split()
    test_set._queue = lambda _: pytest.fail("It would wait for a runner.")
    model = make_pipeline(FrozenEstimator(SCALER), forest())

    with pytest.raises(holdout.InvalidPipeline, match="StandardScaler"):
        test_set.evaluate(model, fit=True, run=True, features=NUMBERS)
    with pytest.raises(holdout.InvalidPipeline, match=r"run\(\)"):
        test_set.evaluate(by_array, run=True)
    assert test_set.specs() == []


@pytest.mark.heavy
def test_a_plan_seeds_the_model_that_is_fitted(sqlite_vault, split, tmp_path):
    test_set = split()
    arm = test_set.bundle(forest(), fit=True, features=NUMBERS)

    run = score_of(sqlite_vault, test_set, arm | {"seed": 7}, tmp_path)

    seeded = forest().set_params(random_state=7)
    assert run.look == test_set.evaluate(seeded, fit=True, features=NUMBERS).look


def test_another_scikit_learn_or_a_missing_package_is_named(
    sqlite_vault, split, tmp_path, monkeypatch
):
    import sklearn

    pipeline = split().bundle(forest(), fit=True, features=NUMBERS)
    bundle = unpack(sqlite_vault, pipeline, tmp_path)
    monkeypatch.chdir(bundle)
    for variable in ("HOLDOUT_INPUT", "HOLDOUT_OUTPUT"):
        monkeypatch.setenv(variable, str(tmp_path))
    recipe = json.loads((bundle / "recipe.json").read_text())

    (bundle / "model.pickle").write_bytes(b"cno_such_package\nModel\n.")
    with pytest.raises(SystemExit, match=r"^holdout: .*'no_such_package'.*install"):
        sandbox.main("fit")

    recipe["versions"]["sklearn"] = "1.2.2"
    (bundle / "recipe.json").write_text(json.dumps(recipe))
    with pytest.raises(SystemExit, match=rf"^holdout: .*1\.2\.2.*=={sklearn.__version__}"):
        sandbox.main("fit")


@pytest.mark.heavy
@pytest.mark.parametrize("path", ["xgboost.XGBClassifier", "lightgbm.LGBMClassifier"])
def test_boosters_are_fitted_as_here_and_pickle_alike(sqlite_vault, split, tmp_path, path):
    library, name = path.split(".")
    settings = {"enable_categorical": True} if library == "xgboost" else {}
    make = partial(getattr(pytest.importorskip(library), name), n_estimators=3, **settings)
    test_set = split()
    pipeline = test_set.bundle(make(), fit=True)

    run = score_of(sqlite_vault, test_set, pipeline, tmp_path)

    assert_same(run, test_set.evaluate(make(), fit=True), pipeline, test_set)
    rows = customers()
    for copy in "ab":
        dump(make().fit(rows[NUMBERS], rows["left"] == "gone"), tmp_path / copy)
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()
