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
from tests.support.messages import refused_with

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
    ("model", "cause", "named"),
    [
        (LogisticRegression, "not_an_instance", None),
        (LogisticRegression(), "not_fitted", None),
        (make_pipeline(StandardScaler().fit(X), LogisticRegression()), "not_fitted", None),
        (GridSearchCV(LogisticRegression(), {"C": [1]}), "not_fitted", None),
        (
            GridSearchCV(LogisticRegression(), {"C": [1]}, refit=False).fit(X, Y),
            "no_predict",
            "refit=True",
        ),
        (StandardScaler().fit(X), "no_predict", "StandardScaler"),
        ({"model": "knn"}, "no_predict", r"submit\(\)"),
        (LinearSVC().fit(X, Y), "no_probabilities", "log_loss"),
        (LinearRegression().fit(X, Y), "no_probabilities", "log_loss"),
        (logistic(X.assign(ratio=X.a / X.b)), "missing_features", "'ratio'"),
        (logistic(X.assign(y=Y)), "target_as_feature", "'y'"),
        (logistic(X.to_numpy()[:, :2]), "feature_count", " 2 "),
        (logistic(y=Y - 1), "other_classes", r"\['0', '1'\].*encoding"),
        (logistic(y=Y.where(X.c < 1, 3)), "other_classes", "classes="),
        (
            FixedThresholdClassifier(LogisticRegression(), response_method="decision_function").fit(
                X, Y
            ),
            "no_probabilities",
            "response_method",
        ),
    ],
)
def test_refused_before_anything_is_frozen(sealed, model, cause, named):
    specs = len(sealed.specs())
    with refused_with(holdout.InvalidPipeline, cause=cause, match=named):
        sealed.evaluate(model, train=DATA[:200])
    assert (len(sealed.specs()), sealed.looks_left) == (specs, 20)


def test_a_failing_prediction_keeps_its_cause(sealed):
    model = make_pipeline(OneHotEncoder(), LogisticRegression()).fit(X, Y)
    with refused_with(
        holdout.InvalidPipeline, cause="predict_failed", match="unknown categories"
    ) as raised:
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
