"""Stand-ins with the boosting libraries' habits. `test_boosters.py` has the real ones."""

import sys
from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.base import BaseEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import holdout
from tests.models.tables import NUMBERS, labelled, near, values


class Booster(BaseEstimator):
    """Takes its columns by position, and gives its classes as a column."""

    def fit(self, x, y):
        self.inner_ = LogisticRegression().fit(np.asarray(x), y)
        self.n_features_in_ = x.shape[1]
        return self

    def is_fitted(self):
        return True

    def predict(self, x):
        return self.inner_.predict(np.asarray(x))[:, None]


class XGBClassifier(Booster):
    def __init__(self, objective="binary:logistic", callbacks=None):
        self.objective, self.callbacks = objective, callbacks

    def fit(self, x, y):
        self.objective = "multi:softprob"
        for callback in self.callbacks or ():
            callback.history.append(0.5)
        return super().fit(x, y)


class Stopping:
    def __init__(self, rounds):
        self._rounds, self.history = rounds, []


@pytest.fixture
def _xgboost(monkeypatch):
    library = SimpleNamespace(XGBModel=XGBClassifier, XGBClassifier=XGBClassifier)
    monkeypatch.setitem(sys.modules, "xgboost", library)
    for kind, module in [(XGBClassifier, "xgboost.sklearn"), (Stopping, "xgboost.callback")]:
        monkeypatch.setattr(kind, "__module__", module)
        monkeypatch.setitem(sys.modules, module, SimpleNamespace(__file__="/site-packages/x.py"))


@pytest.mark.parametrize("wrap", [lambda model: model, make_pipeline], ids=["alone", "pipeline"])
def test_catboost_names_its_columns_in_its_own_way(seal, monkeypatch, wrap):
    monkeypatch.setitem(sys.modules, "catboost", SimpleNamespace(CatBoost=Booster))
    sealed, train, test = seal(labelled(), metrics=["accuracy"])
    model = Booster().fit(train[["b", "c", "a"]], train.y)
    model.feature_names_ = ["b", "c", "a"]

    expected = model.inner_.score(test[["b", "c", "a"]].to_numpy(), test.y)
    assert values(sealed.evaluate(wrap(model))) == near(accuracy=expected)


def test_lightgbm_makes_up_names_for_an_array(seal):
    sealed, train, test = seal(labelled(), metrics=["accuracy"])
    model = Booster().fit(train[NUMBERS], train.y)
    model.feature_names_in_ = np.array(["Column_0", "Column_1", "Column_2"])

    expected = model.inner_.score(test[NUMBERS].to_numpy(), test.y)
    assert values(sealed.evaluate(model)) == near(accuracy=expected)


@pytest.mark.usefixtures("_xgboost")
def test_xgboost_changes_its_objective_and_its_callbacks_in_the_fit():
    frame = labelled("multiclass")
    models = [XGBClassifier(callbacks=[Stopping(rounds)]) for rounds in (2, 3)]
    before = list(map(holdout.spec_hash, models))

    assert [holdout.spec_hash(model.fit(frame[NUMBERS], frame.y)) for model in models] == before
    assert before[0] != before[1]
