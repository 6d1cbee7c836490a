"""Running a script twice, correcting one, and what is noticed on the way."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, clone
from sklearn.decomposition import PCA
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import RobustScaler, StandardScaler
from sklearn.tree import DecisionTreeClassifier

import holdout
from tests.models.tables import NUMBERS, labelled, seal_half
from tests.support.messages import codes, refused_with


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
    with refused_with(holdout.InvalidPipeline, cause="other_model") as refusal:
        sealed.evaluate(fitted(train), spec=sealed.freeze(frozen))
    assert refusal.value.document["keys"][0] == differing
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
        with refused_with(holdout.InvalidPipeline, cause="other_data"):
            sealed.evaluate(fitted(other), spec=spec, train=form(other))

    assert sealed.evaluate(fitted(train), spec=spec, train=form(train.copy())).look == 1


def test_training_rows_in_another_form_are_compared_too(churn, tmp_path):
    sealed, train, test = churn
    train, path = train.round(3), tmp_path / "train.csv"
    train.to_csv(path, index=False)
    as_file, as_frame = (sealed.freeze(LogisticRegression(), train=form) for form in (path, train))

    for spec, other in [(as_file, test), (as_frame, [train, test])]:
        with refused_with(holdout.InvalidPipeline, cause="other_data"):
            sealed.evaluate(fitted(train), spec=spec, train=other)
    for spec, same in [(as_file, train), (as_frame, path), (as_frame, [train[:9], train[9:]])]:
        assert sealed.evaluate(fitted(train), spec=spec, train=same).look == 1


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


def leaky(train, test):
    """A selector that was fitted on all rows, in front of a model that was not."""
    everything = pd.concat([train, test])
    selector = SelectKBest(k=5).fit(everything.drop(columns=["id", "y"]), everything.y)
    last = LogisticRegression().fit(selector.transform(train.drop(columns=["id", "y"])), train.y)
    return Pipeline([("select", selector), ("model", last)])


def test_a_selector_that_saw_the_test_rows_is_scored_only_as_a_leak(seal, tmp_path):
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(80, 100))).add_prefix("x")
    frame = pd.concat([labelled(rows=80)[["id", "y"]], noise], axis=1)
    sealed, train, test = seal(frame, metrics=["accuracy"])
    model = leaky(train, test)

    with refused_with(holdout.LeakFound, transform="SelectKBest", match=" 80 ") as refusal:
        sealed.evaluate(model, train=train, name="best")
    assert ([option.name for option in refusal.value.options], sealed.looks_left) == (
        ["accept_leak"],
        20,
    )

    accepted = sealed.evaluate(model, train=train, name="best", accept_leak="A ceiling")
    assert sealed.evaluate(model, train=train, name="best", accept_leak="A ceiling").replayed
    honest = sealed.evaluate(clone(model).fit(train[noise.columns], train.y), train=train)

    leak = sealed.spec(accepted.spec).result.leak
    assert (leak.transform, leak.reason, leak.ranked) == ("SelectKBest", "A ceiling", False)
    assert "SelectKBest" in str(accepted)
    assert "SelectKBest" in str(holdout.verify(accepted.receipt.save(tmp_path / "receipt.json")))
    assert (honest.leak, honest.look) == (None, 2)
    assert honest.scores["accuracy"].value < accepted.scores["accuracy"].value
    assert [(row["spec"], row["rank"]) for row in sealed.leaderboard().to_records()] == [
        (honest.spec, 1),
        (accepted.spec, None),
    ]


def test_the_vault_itself_refuses_a_pipeline_that_names_a_leaked_transform(churn):
    sealed, _, test = churn
    spec = sealed.freeze({"model": "knn", "leaked_transform": "PCA"})
    with pytest.raises(holdout.LeakFound, match="PCA"):
        sealed.submit(spec, test[["id", "a"]])


def test_a_rescaled_train_is_refused_unless_the_inputs_are_brought_too(sqlite_vault, name):
    split = sqlite_vault.split(name, labelled(), target="y", metrics=["accuracy"], quiet=True)
    train = split.train().to_pandas().assign(a=lambda rows: rows.a * 10)

    with refused_with(holdout.InvalidPipeline, cause="rescaled_inputs", match="'a'"):
        split.evaluate(fitted(train), train=train)

    inputs = split.inputs().to_pandas().assign(a=lambda rows: rows.a * 10)
    assert split.evaluate(fitted(train), train=train, inputs=inputs).look == 1


class Scaled(BaseEstimator):
    """It keeps its transform where no refit can reach it."""

    def fit(self, rows, targets, scaler):
        self.scaler_, self.feature_names_in_ = scaler, rows.columns
        self.model_ = LogisticRegression().fit(scaler.transform(rows), targets)
        return self

    def predict(self, rows):
        return self.model_.predict(self.scaler_.transform(rows))


@pytest.mark.parametrize(("rows", "is_noted"), [(200, False), (400, True)])
def test_rows_are_counted_where_no_refit_reaches(seal, rows, is_noted):
    sealed, train, _ = seal(labelled(), metrics=["accuracy"])
    model = Scaled().fit(train[NUMBERS], train.y, StandardScaler().fit(labelled()[:rows][NUMBERS]))

    result = sealed.evaluate(model, train=[train[:100], train[100:]])

    assert ("fitted_on_more_rows" in codes(sealed.spec(result.spec).result)) == is_noted


@pytest.mark.parametrize(("rows", "is_noted"), [(200, False), (201, True)])
def test_a_freeze_reads_a_vectorizers_rows_from_its_weights(churn, rows, is_noted):
    sealed, train, _ = churn
    vectorizer = TfidfVectorizer().fit("word " + labelled().id[:rows])

    spec = sealed.freeze(make_pipeline(vectorizer, LogisticRegression()), train=train)
    assert bool(spec.raw["declared"].get("wide_fits")) == is_noted


@pytest.mark.parametrize("step", [StandardScaler(), RobustScaler()])
def test_a_freeze_finds_a_transform_that_had_the_test_rows(churn, step):
    sealed, train, test = churn
    wider = pd.concat([train, test.assign(**{NUMBERS[0]: 1e3, NUMBERS[1]: 1e6})])

    def submit(rows, **options):
        first = clone(step).fit(rows[NUMBERS], rows.y)
        model = make_pipeline(
            first, LogisticRegression().fit(first.transform(train[NUMBERS]), train.y)
        )
        spec = sealed.freeze(model, train=train, name="mine")
        return sealed.submit(spec, model.predict_proba(test[NUMBERS])[:, 1], ids=test.id, **options)

    with pytest.warns(UserWarning, match="other rows"), pytest.raises(holdout.LeakFound):
        submit(wider)
    honest = submit(train)
    assert (honest.look, honest.leak) == (1, None)


@pytest.mark.filterwarnings("error:.*leak")
@pytest.mark.parametrize("prepare", [lambda rows: rows**2, lambda rows: pd.concat([rows] * 3)])
def test_a_freeze_lets_its_caller_prepare_and_multiply_the_rows(churn, prepare):
    sealed, train, _ = churn
    x = prepare(train[NUMBERS])
    model = make_pipeline(StandardScaler(), LogisticRegression()).fit(x, train.y[x.index])
    assert "leaked_transform" not in sealed.freeze(model, train=train).pipeline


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
    with refused_with(holdout.InvalidPipeline, keys=["seed"]):
        evaluate(second, 1)
    with refused_with(holdout.InvalidPipeline, keys=["preprocessing"]):
        evaluate(second, 2, pca__n_components=1)
    assert evaluate(second, 2).scores


def test_a_spec_that_was_frozen_without_its_training_data_is_still_checked_for_leaks(churn):
    test_set, _, test = churn
    model = DecisionTreeClassifier().fit(test[NUMBERS], test.y)
    with pytest.raises(holdout.LeakFound) as refusal:
        test_set.evaluate(model, spec=test_set.freeze(model), train=test)
    assert "shared_ids" in {finding.code for finding in refusal.value.findings}
