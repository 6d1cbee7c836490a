"""A model that does not suit the set is refused with the cause, and costs no look."""

import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC

import holdout
from tests.models.tables import NUMBERS, labelled, seal_half

DATA = labelled()
DATA["y"] = (DATA.y == "gone") * 1 + 1
X, Y = DATA[:200][NUMBERS], DATA[:200].y


@pytest.fixture(scope="module")
def sealed(_vault_on):
    metrics = ["log_loss", "accuracy"]
    return seal_half(_vault_on("sqlite"), "refusals", DATA, metrics=metrics, positive=2)[0]


def logistic(x=X, y=Y):
    return LogisticRegression().fit(x, y)


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (LogisticRegression, "is a class"),
        (LogisticRegression(), "not fitted"),
        (make_pipeline(StandardScaler().fit(X), LogisticRegression()), "not fitted"),
        (GridSearchCV(LogisticRegression(), {"C": [1]}), "not fitted"),
        (GridSearchCV(LogisticRegression(), {"C": [1]}, refit=False).fit(X, Y), "refit=True"),
        (StandardScaler().fit(X), "has no predict"),
        ({"model": "knn"}, r"submit\(\)"),
        (LinearSVC().fit(X, Y), "log_loss needs probabilities"),
        (LinearRegression().fit(X, Y), "log_loss needs probabilities"),
        (logistic(X.assign(ratio=X.a / X.b)), "needs 'ratio'"),
        (logistic(X.assign(y=Y)), "fitted with the target"),
        (logistic(X.to_numpy()[:, :2]), "array of 2 column"),
        (logistic(y=Y - 1), r"classes are \['0', '1'\].*without encoding"),
        (logistic(y=Y.where(X.c < 1, 3)), "classes="),
        (
            FixedThresholdClassifier(LogisticRegression(), response_method="decision_function").fit(
                X, Y
            ),
            "response_method",
        ),
    ],
)
def test_refused_before_anything_is_frozen(sealed, model, cause):
    specs = len(sealed.specs())
    with pytest.raises(holdout.InvalidPipeline, match=cause):
        sealed.evaluate(model, train=DATA[:200])
    assert (len(sealed.specs()), sealed.looks_left) == (specs, 20)


def test_a_failing_prediction_keeps_its_cause(sealed):
    model = make_pipeline(OneHotEncoder(), LogisticRegression()).fit(X, Y)
    with pytest.raises(holdout.InvalidPipeline, match=r"no look.*unknown categories") as raised:
        sealed.evaluate(model)
    assert isinstance(raised.value.__cause__, ValueError)
    assert sealed.looks_left == 20


def test_a_target_that_passes_through_a_column_transformer_is_named(sealed):
    passing = make_column_transformer((StandardScaler(), ["a"]), remainder="passthrough")
    model = make_pipeline(passing, LogisticRegression()).fit(X.assign(y=Y), Y)
    with pytest.raises(holdout.InvalidPipeline, match="also fitted with 'y'"):
        sealed.evaluate(model)
    assert sealed.looks_left == 20


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({"on": "train"}, ValueError),
        ({"if_scored": "skip"}, ValueError),
        ({"trian": X}, TypeError),
        ({"spec": "any", "name": "late"}, TypeError),
        ({"features": ["a", "z"]}, holdout.InvalidPipeline),
        ({"inputs": X}, holdout.InvalidFile),
        ({"inputs": X.to_numpy()}, holdout.InvalidFile),
    ],
)
def test_wrong_options_are_refused(sealed, options, error):
    with pytest.raises(error):
        sealed.evaluate(logistic(), **options)
    assert sealed.looks_left == 20
