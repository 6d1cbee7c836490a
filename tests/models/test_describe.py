import argparse
import dataclasses
import enum
import functools
import hashlib
import inspect
import json
import linecache
import math
import os
import re
import subprocess
import sys
import threading
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
import pydantic
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.compose import ColumnTransformer, make_column_selector
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_selection import SelectKBest, chi2, f_classif
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import fbeta_score, make_scorer
from sklearn.model_selection import GridSearchCV, KFold, RandomizedSearchCV, RepeatedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils import all_estimators

from holdout import Folds, InvalidPipeline, describe, spec_hash
from holdout._models.describe.estimators import search_record

VECTORS = json.loads(
    (Path(__file__).parents[2] / "docs/reference/spec-hash-vectors.json").read_bytes()
)
X = pd.DataFrame(np.random.default_rng(0).random((24, 3)), columns=["a", "b", "c"])
Y = np.arange(24) % 2


class Colour(enum.StrEnum):
    RED = "red"
    BLUE = "blue"


@dataclasses.dataclass
class Config:
    model: str = "knn"
    rate: float = 0.5
    verbose: bool = False


class Settings(pydantic.BaseModel):
    model: str = "knn"
    rate: float = 0.5
    verbose: bool = False


class Shift(TransformerMixin, BaseEstimator):
    def __init__(self, by=1):
        super().__init__()
        self.by = by

    def fit(self, rows, y=None):
        self.least_ = rows.min()
        return self

    def transform(self, rows):
        return rows - self.least_ + self.by


def scaled_by(factor):
    def scale(rows):
        return rows * factor

    return scale


def search(**changes):
    columns = ColumnTransformer(
        [
            ("scale", StandardScaler(), make_column_selector(dtype_include=np.number)),
            ("log", FunctionTransformer(np.log1p), X.columns[:1]),
            ("own", FunctionTransformer(scaled_by(2)), slice(0, 2)),
        ]
    )
    pipeline = make_pipeline(columns, Shift(), SelectKBest(k=2), LogisticRegression(random_state=7))
    return RandomizedSearchCV(
        pipeline,
        {"logisticregression__C": stats.loguniform(0.1, 10)},
        n_iter=2,
        cv=KFold(2),
        scoring=make_scorer(fbeta_score, beta=2),
    ).set_params(**changes)


def defined(source, *, keep_source=True):
    """`it` as a notebook's cell defines it, whose source is kept only in linecache."""
    name = f"<cell {hashlib.sha256(f'{keep_source}{source}'.encode()).hexdigest()}>"
    if keep_source:
        linecache.cache[name] = (len(source), None, source.splitlines(keepends=True), name)
    namespace = {"__name__": "__main__"}
    exec(compile(source, name, "exec"), namespace)
    return namespace["it"]


SCALARS = (
    st.none() | st.booleans() | st.integers(-(2**53) + 1, 2**53 - 1) | st.text("aé\n\0", max_size=3)
)
KEYS = st.sampled_from(["n_jobs", "verbose", "$float", "é", ""])
JSON = st.recursive(
    SCALARS | st.floats(allow_nan=False, allow_infinity=False),
    lambda inner: st.lists(inner) | st.dictionaries(KEYS, inner),
    max_leaves=8,
)


@settings(derandomize=True, max_examples=30, deadline=None)
@given(st.dictionaries(KEYS, JSON))
def test_plain_json_passes_through_unchanged(pipeline):
    assert repr(describe(pipeline)) == repr(pipeline)


@pytest.mark.parametrize("vector", VECTORS, ids=lambda vector: vector["about"])
def test_the_published_vectors_hold(vector):
    assert json.loads(vector["canonical"]) == vector["pipeline"]
    assert vector["hash"] == "sha256:" + hashlib.sha256(vector["canonical"].encode()).hexdigest()
    assert spec_hash(vector["pipeline"]) == vector["hash"]
    if "python" in vector:
        assert spec_hash(eval(vector["python"], {"argparse": argparse})) == vector["hash"]


def test_an_estimator_is_laid_out_under_the_known_keys():
    pipeline = describe(search())
    assert pipeline["model"] == "sklearn.linear_model.LogisticRegression"
    assert (pipeline["params"]["C"], pipeline["seed"]) == ({"$float": "1.0"}, 7)
    names = [step["name"] for step in pipeline["preprocessing"]]
    assert names == ["columntransformer", "shift", "selectkbest"]
    assert pipeline["feature_selection"] == ["selectkbest"]
    assert pipeline["search"]["param_distributions"] == {
        "logisticregression__C": {"$distribution": "loguniform", "a": 0.1, "b": 10}
    }
    assert describe(pipeline) == pipeline


def test_fitting_cloning_and_speed_settings_keep_the_hash():
    loud = search(n_jobs=4, verbose=2, estimator__columntransformer__n_jobs=2)
    hashes = {spec_hash(each) for each in (search(), clone(search()), search().fit(X, Y), loud)}
    assert len(hashes) == 1


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_every_estimator_of_scikit_learn_has_its_own_hash():
    estimators = [
        kind()
        for _, kind in all_estimators()
        if all(p.default is not p.empty for p in inspect.signature(kind).parameters.values())
    ]
    assert len({spec_hash(estimator) for estimator in estimators}) == len(estimators) > 150


def test_every_real_edit_to_a_search_changes_the_hash():
    columns = "estimator__columntransformer__"
    edits = [
        {},
        {"cv": KFold(3)},
        {"cv": KFold(2, shuffle=True, random_state=0)},
        {"cv": RepeatedKFold(n_splits=2)},
        {"cv": RepeatedKFold(n_splits=3)},
        {"cv": list(KFold(2).split(np.zeros(400)))},
        {"cv": list(KFold(2).split(np.zeros(402)))},
        {"scoring": make_scorer(fbeta_score, beta=3)},
        {"scoring": make_scorer(fbeta_score, beta=2, greater_is_better=False)},
        {"param_distributions": {"logisticregression__C": stats.loguniform(0.1, 20)}},
        {"param_distributions": {"logisticregression__C": stats.uniform(0.1, 10)}},
        {"param_distributions": {"logisticregression__C": stats.rv_discrete(values=([1], [1]))}},
        {"estimator__selectkbest__score_func": chi2},
        {"estimator__selectkbest": "passthrough"},
        {"estimator__shift__by": 2},
        {"estimator__logisticregression": DecisionTreeClassifier(max_features=1)},
        {"estimator__logisticregression": DecisionTreeClassifier(max_features=1.0)},
        {"estimator__logisticregression": GridSearchCV(DecisionTreeClassifier(), {})},
        {"estimator__logisticregression": make_pipeline(Shift(), DecisionTreeClassifier())},
        {f"{columns}log__func": np.sqrt},
        {f"{columns}own__func": scaled_by(3)},
        {f"{columns}remainder": "passthrough"},
    ]
    assert len({spec_hash(search(**edit)) for edit in edits}) == len(edits)


def test_different_values_have_different_hashes():
    values = [
        *(None, True, 1, "1", "nan", math.nan, math.inf, -math.inf, 2**63, 2**63 + 1, str(2**63)),
        *(
            {1: 2},
            {"1": 2},
            {(1, 2): 2},
            {1, 2},
            [1, 2],
            [2, 1],
            range(1, 3),
            b"1",
            date(2024, 1, 2),
        ),
        *(Colour.RED, Colour.BLUE, "red", Config(), Config(rate=1), Config(rate=1.0), Settings()),
        *(np.arange(500), np.arange(500)[::-1], np.arange(500).reshape(2, -1), X, X + 1, X["a"]),
        *(np.float32, np.float64, np.mean, f_classif, len, math.sqrt, str.lower, " ".join, "".join),
        *(functools.partial(round, ndigits=1), functools.partial(round, ndigits=2), Shift, Config),
        *(re.compile("a"), re.compile("a", re.I), stats.norm, stats.norm(1), stats.norm(scale=1)),
    ]
    assert len({spec_hash({"value": value}) for value in values}) == len(values)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (np.array([1.0, 0.5]), (1, np.float32(0.5))),
        ([np.bool_(True), np.int8(1), np.str_("a")], [True, 1, "a"]),
        (np.uint64(2**64 - 1), 2**64 - 1),
        (Path("a/b"), "a/b"),
        ({0: 1, 1: 5}, {np.int64(1): 5, 0: 1}),
        (stats.uniform(0, 2), stats.uniform(loc=0.0, scale=2)),
        (RandomForestClassifier(np.int64(5)), RandomForestClassifier(5, n_jobs=-1, verbose=1)),
    ],
)
def test_other_spellings_have_the_same_hash(one, other):
    assert spec_hash({"value": one}) == spec_hash({"value": other})


@pytest.mark.parametrize("kind", [Config, Settings, argparse.Namespace])
def test_a_configuration_object_gives_its_fields(kind):
    pipeline = describe(kind(model="svm", rate=2.0, verbose=True))
    assert pipeline.pop("$class").endswith(kind.__name__)
    assert pipeline == {"model": "svm", "rate": {"$float": "2.0"}}


CELL = """
import functools, threading
from sklearn.base import BaseEstimator
LIMIT = 1
LOCK = threading.Lock()
CACHE = {}
API_KEY = "first"
twice = lambda x: x * 2

@functools.cache
def helper(x, floor=3):
    "Says what it does."
    CACHE[x] = API_KEY
    with LOCK:
        return twice(max(x, floor)) if x in {"p", "q", "r"} or x < LIMIT else 4  # Why.

class Base(BaseEstimator):
    POWER = 5
    @property
    def offset(self):
        return 6 if self else self.offset

class Model(Base):
    def predict(self, rows):
        return [helper(row) ** self.POWER + self.offset + 7 for row in rows]

it = Model()
"""


@pytest.mark.parametrize("keep_source", [True, False])
def test_any_edit_to_code_that_a_model_reaches_changes_the_hash(keep_source):
    cells = [CELL, *(CELL.replace(digit, "9") for digit in "1234567")]
    hashes = {spec_hash(defined(cell, keep_source=keep_source)) for cell in cells}
    assert len(hashes) == len(cells)


def test_comments_layout_caches_and_new_keys_are_no_edit():
    model = defined(CELL)
    before = spec_hash(model)
    model.predict([8])
    edits = [
        ("Why.", "How."),
        ("Says", "Tells"),
        ("\n\n", "\n\n\n"),
        (" + ", "+"),
        ("first", "new"),
    ]
    assert {spec_hash(model), *(spec_hash(defined(CELL.replace(*e))) for e in edits)} == {before}


def test_a_function_is_followed_into_ones_own_modules(monkeypatch):
    hashes = set()
    for body in ("x + 1", "x + 2"):
        module = type(sys)("helpers")
        module.clean = defined(f"def it(x):\n    return {body}\n")
        monkeypatch.setitem(sys.modules, "helpers", module)
        hashes.add(spec_hash(defined("import helpers\ndef it(x):\n    return helpers.clean(x)\n")))
    assert len(hashes) == 2


def test_the_hash_is_the_same_in_every_process(tmp_path):
    (tmp_path / "train.py").write_text("""
import dataclasses, sys
from holdout._models.describe import spec_hash
STOP = {"a", "an", "the", "of"}
@dataclasses.dataclass
class Cleaner:
    words: frozenset = frozenset("holdout")
    def clean(self, text):
        return [word for word in text if word not in STOP and word in {"x", "y", "z"}]
print(spec_hash({"clean": Cleaner(), "by": {frozenset("abc"): 1}}, train=[set("vault")]))
assert not {"numpy", "pandas", "polars", "pyarrow", "pydantic", "sklearn"} & set(sys.modules)
""")
    outputs = {
        subprocess.check_output(
            [sys.executable, *command], cwd=tmp_path, env=os.environ | {"PYTHONHASHSEED": seed}
        )
        for seed, command in [("1", ["train.py"]), ("2", ["-c", "import train"])]
    }
    assert len(outputs) == 1


def nested(depth):
    return functools.reduce(lambda inner, _: {"a": inner}, range(depth), 1)


def cycle():
    steps = []
    steps.append(steps)
    return steps


@pytest.mark.parametrize(
    ("obj", "message"),
    [
        ({"params": {"hooks": [1, object()]}}, r"params\.hooks\[1\]: object has no stable"),
        (FunctionTransformer(lambda x: x), "func: a lambda"),
        (DecisionTreeClassifier(random_state=np.random.RandomState(0)), "random_state: .* seed"),
        ({"cv": KFold().split(X)}, "cv: .* iterator"),
        ({"f": scaled_by(threading.Lock())}, r"f<scale>\.closure\.factor"),
        ({"steps": cycle()}, r"steps\[0\]: it contains itself"),
        ({"prompt": "\udc80"}, "prompt: .* Unicode"),
        (nested(65), "64 deep"),
        (nested(5000), "64 deep"),
        (["knn"], "not a list"),
        (argparse.Namespace(api_key="hunter2"), "api_key looks like a credential"),
    ],
)
def test_what_cannot_be_frozen_is_refused_by_its_path(obj, message):
    with pytest.raises(InvalidPipeline, match=message) as refusal:
        describe(obj)
    assert "hunter2" not in str(refusal.value)


def test_the_deepest_pipeline_that_a_vault_takes_is_described():
    assert describe(nested(64)) == nested(64)


@pytest.mark.parametrize(
    ("options", "name"),
    [
        ({}, "accuracy"),
        ({"scoring": "neg_log_loss"}, "neg_log_loss"),
        ({"scoring": ["accuracy", "f1"], "refit": "f1"}, "f1"),
        ({"scoring": make_scorer(fbeta_score, beta=2)}, "fbeta_score(beta)"),
    ],
)
def test_a_fitted_search_tells_its_trials_and_best_score(options, name):
    grid = GridSearchCV(DecisionTreeClassifier(), {"max_depth": [1, 2, 3]}, cv=2, **options)
    assert search_record(grid) == search_record({"model": "knn"}) == {}
    model = make_pipeline(StandardScaler(), grid).fit(X, Y)
    assert search_record(model) == {"trials": 3, "cv_score": grid.best_score_, "cv_scoring": name}


@pytest.mark.heavy
def test_a_network_is_refused_but_its_class_and_tensors_are_described():
    torch = pytest.importorskip("torch")

    class Net(torch.nn.Module):
        def forward(self, rows):
            return rows

    with pytest.raises(InvalidPipeline, match="files="):
        describe(Net())
    values = {"net": Net, "loss": torch.nn.functional.relu, "weight": torch.tensor([0.5, 2])}
    pipeline = describe(values | {"dtype": torch.bfloat16}, train=torch.ones(4, 2, 2).bfloat16())
    assert (pipeline["weight"], pipeline["dtype"]) == ([0.5, 2], "torch.bfloat16")
    assert pipeline["training_data"] == describe({}, train=np.ones((4, 2, 2)))["training_data"]


def test_holdouts_own_code_is_in_no_hash_however_it_is_installed():
    described = describe({"cv": Folds([0, 1, 0, 1])})["cv"]

    digest = hashlib.sha256(b"[0, 1, 0, 1]").hexdigest()
    assert described == {"$class": "holdout.Folds", "folds": 2, "sha256": digest}
