"""Running a script twice, correcting one, and what is noticed on the way."""

import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.impute import KNNImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

import holdout
from tests.scripts.tables import NUMBERS, labelled, seal_half
from tests.support.messages import codes


def fitted(train, **parameters):
    return LogisticRegression(**parameters).fit(train[NUMBERS], train.y)


def test_a_second_run_replays(churn):
    sealed, train, _ = churn
    first, second = (sealed.evaluate(fitted(train), train=train) for _ in range(2))
    assert (first.replayed, second.replayed, second.looks_left) == (False, True, 19)
    assert second.scores == first.scores


def test_a_refit_that_predicts_otherwise_gets_no_second_score(churn):
    sealed, train, _ = churn
    first = sealed.evaluate(fitted(train))
    with pytest.raises(holdout.AlreadyScored) as raised:
        sealed.evaluate(fitted(train[:50]))
    assert raised.value.result.scores == first.scores


def test_if_scored_return_neither_fetches_nor_predicts(churn):
    sealed, train, _ = churn
    first = sealed.evaluate(fitted(train), train=train, if_scored="return")
    broken = fitted(train)
    del broken.coef_

    again = sealed.evaluate(broken, train=train, if_scored="return")

    assert (again.scores, again.replayed) == (first.scores, True)
    assert len(list(sealed.log(action="fetch_inputs"))) == 1


def test_a_spec_frozen_before_fitting_tells_whether_to_fit(churn):
    sealed, train, _ = churn
    model = LogisticRegression()
    spec = sealed.freeze(model, train=train)
    assert spec.result is None

    result = sealed.evaluate(model.fit(train[["a"]], train.y), spec=spec)

    assert sealed.freeze(LogisticRegression(), train=train).result.scores == result.scores
    assert sealed.evaluate(None, spec=spec, if_scored="return").scores == result.scores


@pytest.mark.parametrize(
    ("frozen", "differing"),
    [
        (LogisticRegression(C=2), "params"),
        (DecisionTreeClassifier(), "model"),
        (make_pipeline(StandardScaler(), LogisticRegression()), "preprocessing"),
        (holdout.describe(LogisticRegression()) | {"features": ["a", "b"]}, "features"),
    ],
    ids=lambda it: it if isinstance(it, str) else "",
)
def test_another_model_is_not_scored_under_a_frozen_spec(churn, frozen, differing):
    sealed, train, _ = churn
    with pytest.raises(holdout.InvalidPipeline, match=f"differ in {differing}"):
        sealed.evaluate(fitted(train), spec=sealed.freeze(frozen))
    assert sealed.looks_left == 20


def test_a_pipeline_that_was_written_by_hand_is_taken_at_its_word(churn):
    sealed, train, _ = churn
    for pipeline in (
        {"model": "logistic regression", "params": {"C": 1}, "training_data": {"from": "March"}},
        {"model": "sklearn.linear_model.LogisticRegression", "params": {}},
        holdout.describe(LogisticRegression()) | {"preprocessing": ["none needed"]},
    ):
        assert sealed.evaluate(fitted(train), spec=sealed.freeze(pipeline), train=train).scores


@pytest.mark.parametrize("form", [lambda it: it, lambda it: (it[NUMBERS], it.y)], ids=["X", "Xy"])
def test_other_training_rows_are_not_scored_under_a_frozen_spec(churn, form):
    sealed, train, test = churn
    spec = sealed.freeze(LogisticRegression(), train=form(train))

    for other in (pd.concat([train, test]), train.assign(a=-train.a)):
        with pytest.raises(holdout.InvalidPipeline, match="not the training data that was frozen"):
            sealed.evaluate(fitted(other), spec=spec, train=form(other))

    assert sealed.evaluate(fitted(train), spec=spec, train=form(train.copy())).look == 1


def test_a_frame_cannot_be_held_against_a_frozen_file_and_that_is_said(churn, tmp_path):
    sealed, train, _ = churn
    train.to_csv(tmp_path / "train.csv", index=False)
    spec = sealed.freeze(LogisticRegression(), train=tmp_path / "train.csv")

    with pytest.warns(UserWarning, match="data in memory, and the spec froze a file"):
        assert sealed.evaluate(fitted(train), spec=spec, train=train).look == 1


def test_files_and_training_rows_are_part_of_the_spec(churn, tmp_path):
    sealed, train, _ = churn
    script = tmp_path / "features.py"
    hashes = set()
    for text, rows in [("a", train), ("a", train.copy()), ("b", train), ("b", train[1:])]:
        script.write_text(text)
        hashes.add(sealed.freeze({"model": "m"}, files=[script], train=rows).hash)
    assert len(hashes) == 3


@pytest.mark.parametrize("release", ["now", "deferred"])
def test_a_correction_shows_the_first_score_only_if_that_is_released(vault, name, release):
    sealed, train, _ = seal_half(vault, name, labelled(), metrics=["accuracy"], release=release)
    buggy = sealed.evaluate(fitted(train.assign(a=-train.a)), name="first")

    fixed = sealed.evaluate(fitted(train), supersedes="first", reason="A sign was flipped.")

    assert (fixed.look, fixed.supersedes.look, fixed.supersedes.spec) == (2, 1, buggy.spec)
    assert fixed.supersedes.scores == buggy.scores
    assert "supersedes first (look 1): A sign was flipped." in str(fixed)
    if release == "now":
        assert f"{fixed.scores['accuracy']}, was {buggy.scores['accuracy']}" in str(fixed)
    else:
        assert fixed.supersedes.scores is None


def test_a_correction_needs_its_reason(churn):
    sealed, train, _ = churn
    first = sealed.evaluate(fitted(train))
    with pytest.raises(holdout.InvalidPipeline, match="reason"):
        sealed.evaluate(fitted(train), supersedes=first.spec)


@pytest.mark.parametrize("transform", [StandardScaler(), PCA(2), KNNImputer()])
def test_a_transform_fitted_on_all_rows_stays_noted_with_the_spec(churn, transform):
    sealed, train, test = churn
    transform.fit(pd.concat([train, test])[NUMBERS])
    steps = make_pipeline(FrozenEstimator(transform), LogisticRegression())
    search = GridSearchCV(steps, {"logisticregression__C": [1, 2]}).fit(train[NUMBERS], train.y)

    result = sealed.evaluate(search, train=train)

    for notes in (result.notes, sealed.spec(result.spec).result.notes):
        (note,) = [note for note in notes if note.code == "fitted_on_more_rows"]
        assert f"{type(transform).__name__} was fitted on at least 400 rows" in note.message
        assert "has 200" in note.message


@pytest.mark.parametrize(("rows", "is_noted"), [(200, False), (201, True)])
def test_a_vectorizers_rows_are_read_from_its_weights(seal, rows, is_noted):
    frame = labelled()
    frame["text"] = "word " + frame.id
    sealed, train, _ = seal(frame, metrics=["accuracy"])
    vectorizer = TfidfVectorizer().fit(frame.text[:rows])
    model = LogisticRegression().fit(vectorizer.transform(train.text), train.y)

    result = sealed.evaluate(Pipeline([("v", vectorizer), ("m", model)]), train=train)
    assert ("fitted_on_more_rows" in codes(result)) == is_noted


def test_shards_count_together_and_an_honest_fit_is_not_noted(churn):
    sealed, train, _ = churn
    scaling = make_column_transformer((StandardScaler(), NUMBERS))
    model = make_pipeline(scaling, PCA(2), LogisticRegression()).fit(train[NUMBERS], train.y)
    halves = train[:100], train[100:]
    for rows in (train, halves, list(halves), (train[NUMBERS], train.y)):
        assert "fitted_on_more_rows" not in codes(sealed.evaluate(model, train=rows))
    assert "fitted_on_more_rows" in codes(sealed.evaluate(model, train=halves[0]))


def test_a_cv_score_above_the_test_interval_is_noted(seal):
    frame = labelled()
    frame.loc[:199, "c"] = (frame.y[:200] == "gone") * 9.0
    sealed, train, _ = seal(frame, metrics=["accuracy"])

    def evaluate(features):
        search = GridSearchCV(LogisticRegression(), {"C": [1, 2]}).fit(train[features], train.y)
        return sealed.evaluate(search, train=train)

    assert "dev_score_above_interval" in codes(evaluate(NUMBERS))
    assert "dev_score_above_interval" not in codes(evaluate(["a", "b"]))


def test_a_plans_runs_are_evaluated_with_their_own_seeds(churn):
    test_set, train, _ = churn
    arm = make_pipeline(PCA(2), DecisionTreeClassifier(max_features=1))
    first, second = test_set.make_plan({"tree": arm}, seeds=[1, 2]).runs

    def evaluate(run, seed, **changes):
        seeds = {"pca__random_state": seed, "decisiontreeclassifier__random_state": seed}
        model = clone(arm).set_params(**seeds, **changes).fit(train[NUMBERS], train.y)
        return test_set.evaluate(model, spec=run.spec)

    assert evaluate(first, 1).scores is None
    with pytest.raises(holdout.InvalidPipeline, match="differ in seed"):
        evaluate(second, 1)
    with pytest.raises(holdout.InvalidPipeline, match="differ in preprocessing"):
        evaluate(second, 2, pca__n_components=1)
    assert evaluate(second, 2).scores


def test_a_spec_that_was_frozen_without_its_training_data_is_still_checked_for_leaks(churn):
    test_set, _, test = churn
    model = DecisionTreeClassifier().fit(test[NUMBERS], test.y)
    with pytest.raises(holdout.LeakFound) as refusal:
        test_set.evaluate(model, spec=test_set.freeze(model), train=test)
    assert "shared_ids" in {finding.code for finding in refusal.value.findings}
