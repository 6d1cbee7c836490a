"""A split's whole path: rehearsing on dev for free, and leaks that stay with a spec."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.naive_bayes import MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

import holdout
from tests.models.tables import NUMBERS, labelled, near, values
from tests.support.messages import codes, refused_with

OPTIONS = {"target": "y", "positive": "gone", "digits": "full", "dev": 0.25, "quiet": True}


@pytest.fixture
def parts(sqlite_vault, name):
    split = sqlite_vault.split(name, labelled(), metrics=["f1", "roc_auc"], folds=3, **OPTIONS)
    return split, split.train().to_pandas(), split.dev().to_pandas()


def test_a_rehearsal_scores_dev_rows_and_freezes_nothing(parts):
    split, train, dev = parts
    model = FixedThresholdClassifier(LogisticRegression(), threshold=0.8)
    model.fit(train[NUMBERS], train.y)

    check = split.evaluate(model, train=train, on="dev")

    probabilities = model.predict_proba(dev[NUMBERS])
    assert values(check) == near(
        f1=metrics.f1_score(dev.y, model.predict(dev[NUMBERS]), pos_label="gone"),
        roc_auc=metrics.roc_auc_score(dev.y == "gone", probabilities[:, 0]),
    )
    by_hand = split.check(
        probabilities, ids=dev.id, columns=model.classes_, on="dev", threshold=0.2
    )
    assert by_hand.scores == check.scores
    assert f"dev check 2: 100 rows, no look spent\n  dev f1 {check.scores['f1']}" in str(by_hand)
    assert (split.specs(), split.looks_left) == ([], 20)
    assert not list(split.log(action="fetch_inputs"))


def test_any_cut_of_tied_probabilities_gives_the_models_own_classes(parts):
    split, train, dev = parts
    random = np.random.default_rng(0)
    for _ in range(12):
        neighbours = int(random.integers(2, 12))
        model = FixedThresholdClassifier(
            KNeighborsClassifier(neighbours),
            threshold=int(random.integers(neighbours + 1)) / neighbours,
            pos_label=str(random.choice(["gone", "stays"])),
        ).fit(train[NUMBERS], train.y)

        expected = metrics.f1_score(dev.y, model.predict(dev[NUMBERS]), pos_label="gone")
        assert split.evaluate(model, on="dev").scores["f1"].value == pytest.approx(expected)


def test_a_rehearsed_score_is_recorded_with_that_pipeline_alone(parts):
    split, train, _ = parts
    search = GridSearchCV(LogisticRegression(), {"C": [1, 2]}, scoring="roc_auc", cv=split.folds())
    search.fit(train[NUMBERS], train.y)
    check = split.evaluate(search, train=split.train(), on="dev")

    def recorded(model, **options):
        result = split.evaluate(model, train=split.train(), **options)
        return split.spec(result.spec).raw["declared"]["dev_scores"]

    assert recorded(search.best_estimator_) == {}
    assert recorded(search, dev_scores={"f1": 0.5}) == values(check) | {"f1": 0.5}


def test_a_model_that_saw_the_dev_rows_is_found_out(sqlite_vault, name):
    frame = labelled(rows=200)
    frame["text"] = "word" + frame.id
    frame["title"] = "The same"
    split = sqlite_vault.split(name, frame, metrics=["accuracy"], text="text", test=0.3, **OPTIONS)
    both = pd.concat([split.train().to_pandas(), split.dev().to_pandas()])
    model = make_pipeline(CountVectorizer(), MultinomialNB(alpha=0.01)).fit(both.text, both.y)

    assert split.evaluate(model, on="dev").scores["accuracy"].value == 1
    assert "dev_score_above_interval" in codes(split.evaluate(model))


def test_a_rehearsal_stops_at_a_transform_that_saw_the_dev_rows(parts):
    split, train, dev = parts
    scaler = StandardScaler().fit(pd.concat([train, dev])[NUMBERS])
    last = LogisticRegression().fit(scaler.transform(train[NUMBERS]), train.y)
    model = Pipeline([("s", scaler), ("m", last)])

    with refused_with(holdout.LeakFound, transform="StandardScaler"):
        split.evaluate(model, train=train, on="dev")
    assert split.refresh()["dev_checks"] == 0
    assert "leak" in codes(split.evaluate(model, train=train, on="dev", accept_leak="A ceiling"))


def test_arrays_from_split_to_score(sqlite_vault, name):
    frame = labelled()
    split = sqlite_vault.split(
        name, (frame[NUMBERS].to_numpy(), frame.y.to_numpy()), metrics=["accuracy"], **OPTIONS
    )
    train, dev = split.train().to_pandas(), split.dev().to_pandas()
    x, y = np.asarray(train[["x0", "x1", "x2"]]), np.asarray(train.y)
    model = LogisticRegression().fit(x, y)

    check = split.evaluate(model, train=(x, y), on="dev")

    assert values(check) == near(accuracy=model.score(np.asarray(dev[["x0", "x1", "x2"]]), dev.y))
    assert split.evaluate(model, train=(x, y)).scores["accuracy"].low > 0.5


@pytest.mark.parametrize("join", [pd.concat, tuple, list])
def test_test_rows_among_the_training_rows_stay_on_record(churn, join):
    sealed, train, test = churn
    model = LogisticRegression().fit(train[NUMBERS], train.y)

    result = sealed.evaluate(model, train=join([train, test[:1]]))

    assert any("1 of 201" in note.message for note in sealed.spec(result.spec).result.notes)


def test_a_set_without_dev_rows_says_so(churn):
    sealed, train, _ = churn
    with refused_with(holdout.NotFound, cause="no_part", match="dev"):
        sealed.evaluate(LogisticRegression().fit(train[NUMBERS], train.y), on="dev")
