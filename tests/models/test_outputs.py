"""`evaluate` gets the scores that scikit-learn gives on the same rows."""

import numpy as np
import pytest
from sklearn import metrics
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    TunedThresholdClassifierCV,
)
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MultiLabelBinarizer, StandardScaler
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

import holdout
from tests.models.tables import NUMBERS, labelled, near, table, values
from tests.support.messages import refused_with


def score_of(model, test, positive, method="predict_proba"):
    scores = getattr(model, method)(test[NUMBERS])
    if scores.ndim == 1:
        return scores if model.classes_[1] == positive else -scores
    return scores[:, list(model.classes_).index(positive)]


@pytest.mark.parametrize("positive", ["gone", "stays"])
@pytest.mark.parametrize(
    ("model", "method"),
    [
        (make_pipeline(StandardScaler(), LogisticRegression()), "predict_proba"),
        (KNeighborsClassifier(4), "predict_proba"),  # Many rows are tied at 0.5.
        (DecisionTreeClassifier(random_state=0), "predict_proba"),
        (LinearSVC(), "decision_function"),
        (FixedThresholdClassifier(KNeighborsClassifier(10), threshold=0.3), "predict_proba"),
        (FixedThresholdClassifier(KNeighborsClassifier(3), threshold=1.0), "predict_proba"),
        (
            FixedThresholdClassifier(KNeighborsClassifier(10), threshold=0.3, pos_label="gone"),
            "predict_proba",
        ),
        (FixedThresholdClassifier(RidgeClassifier(), threshold=0.25), "decision_function"),
        (
            make_pipeline(
                StandardScaler(),
                TunedThresholdClassifierCV(
                    LogisticRegression(),
                    scoring=metrics.make_scorer(metrics.f1_score, pos_label="gone"),
                    thresholds=12,
                    cv=2,
                ),
            ),
            "predict_proba",
        ),
    ],
)
def test_binary_scores_and_classes_are_the_models_own(seal, model, method, positive):
    sealed, train, test = seal(labelled(), metrics=["roc_auc", "f1"], positive=positive)
    model.fit(train[NUMBERS], train.y)

    result = sealed.evaluate(model, train=train)

    assert values(result) == near(
        roc_auc=metrics.roc_auc_score(test.y == positive, score_of(model, test, positive, method)),
        f1=metrics.f1_score(test.y, model.predict(test[NUMBERS]), pos_label=positive),
    )
    if "threshold" in sealed.spec(result.spec).pipeline:
        assert sealed.evaluate(model, spec=result.spec).replayed


@pytest.mark.parametrize(
    "spelling", [(1, 0), (True, False), (1.0, 0.0), ("Yes", "No")], ids=lambda it: repr(it[0])
)
def test_classes_match_in_any_spelling(seal, spelling):
    frame = labelled()
    sealed, train, test = seal(frame.assign(y=(frame.y == "gone") * 1), metrics=["brier"])
    model = LogisticRegression().fit(train[NUMBERS], np.where(train.y, *spelling))

    expected = metrics.brier_score_loss(test.y, score_of(model, test, spelling[0]))
    assert values(sealed.evaluate(model)) == near(brier=expected)


def test_a_set_that_takes_classes_needs_no_probabilities(seal):
    sealed, train, test = seal(labelled("multiclass"), metrics=["accuracy"])
    model = RidgeClassifier().fit(train[NUMBERS], train.y)

    result = sealed.evaluate(model, train=train)

    assert values(result) == near(accuracy=model.score(test[NUMBERS], test.y))
    assert result.spec == holdout.spec_hash(model, train=train)


def test_a_threshold_is_frozen_and_applied(seal):
    sealed, train, test = seal(labelled(), metrics=["recall"], positive="gone")
    model = LogisticRegression().fit(train[NUMBERS], train.y)

    result = sealed.evaluate(model, threshold=0.2)

    said = score_of(model, test, "gone") > 0.2
    assert values(result) == near(recall=metrics.recall_score(test.y == "gone", said))
    assert sealed.spec(result.spec).pipeline["threshold"] == 0.2


def test_probabilities_bind_by_name_where_the_orders_differ(seal):
    frame = labelled("multiclass")
    frame["y"] = frame.y.map({"low": "2", "mid": "10", "high": "1"})
    sealed, train, test = seal(frame, metrics=["log_loss", "accuracy"], task="multiclass")
    model = LogisticRegression().fit(train[NUMBERS], train.y)
    assert list(model.classes_) != sealed.classes

    assert values(sealed.evaluate(model)) == near(
        log_loss=metrics.log_loss(test.y, model.predict_proba(test[NUMBERS])),
        accuracy=model.score(test[NUMBERS], test.y),
    )


@pytest.mark.parametrize("model", [LogisticRegression(), LinearSVC()])
def test_a_class_that_training_lacked_is_never_predicted(seal, model):
    sealed, train, test = seal(labelled("multiclass"), metrics=["accuracy", "accuracy@2"])
    train = train[train.y != "low"]
    model.fit(train[NUMBERS], train.y)

    assert values(sealed.evaluate(model)) == near(
        accuracy=model.score(test[NUMBERS], test.y), **{"accuracy@2": (test.y != "low").mean()}
    )


def test_classes_that_differ_from_predict_need_their_threshold(churn):
    class Cautious(LogisticRegression):
        def predict(self, rows):
            return np.where(self.predict_proba(rows)[:, 0] > 0.9, "gone", "stays")

    sealed, train, test = churn
    model = Cautious().fit(train[NUMBERS], train.y)
    with pytest.raises(holdout.InvalidPipeline, match="threshold="):
        sealed.evaluate(model)

    result = sealed.evaluate(model, threshold=0.9)
    assert (values(result)["accuracy"], result.look) == (model.score(test[NUMBERS], test.y), 1)


def test_decisions_serve_where_probabilities_contradict_the_classes(churn):
    class Platt(LogisticRegression):
        def predict_proba(self, rows):
            return super().predict_proba(rows + np.array([1, 0, 0]))

    sealed, train, test = churn
    model = Platt().fit(train[NUMBERS], train.y)

    assert values(sealed.evaluate(model)) == near(
        accuracy=model.score(test[NUMBERS], test.y),
        roc_auc=metrics.roc_auc_score(test.y, model.decision_function(test[NUMBERS])),
    )


def test_a_step_that_works_in_place_scales_the_test_rows_once(seal):
    frame = labelled().assign(a=lambda rows: 3 * rows.a + 1)
    sealed, train, test = seal(frame, metrics=["accuracy", "brier"])
    model = make_pipeline(StandardScaler(copy=False), LogisticRegression())
    model.fit(train[NUMBERS].copy(), train.y)

    scores = model.predict_proba(test[NUMBERS].copy())[:, 1]
    brier = metrics.brier_score_loss(test.y == "stays", scores)
    assert values(sealed.evaluate(model))["brier"] == pytest.approx(brier)


def test_tied_probabilities_give_the_models_own_classes(seal):
    frame = labelled("multiclass").replace({"y": {"low": "9", "mid": "10", "high": "11"}})
    sealed, train, test = seal(frame, metrics=["accuracy", "brier"])
    model = KNeighborsClassifier(2).fit(train[NUMBERS], train.y)  # As text, 10 sorts before 9.

    accuracy = values(sealed.evaluate(model))["accuracy"]
    assert accuracy == pytest.approx(model.score(test[NUMBERS], test.y))


def test_a_search_is_scored_as_refitted_and_recorded(seal):
    sealed, train, test = seal(labelled("regression"), metrics=["mae"])
    search = GridSearchCV(Ridge(), {"alpha": [0.1, 10, 1000]}, scoring="neg_mean_absolute_error")
    search.fit(train[NUMBERS], train.y)

    result = sealed.evaluate(search, train=train)

    expected = metrics.mean_absolute_error(test.y, search.predict(test[NUMBERS]))
    assert values(result) == near(mae=expected)
    declared = sealed.spec(result.spec).raw["declared"]
    assert (declared["trials"], declared["cv_score"]) == (3, search.best_score_)
    assert declared["dev_scores"] == {"mae": -search.best_score_}


def two_targets():
    frame, targets = table()
    return frame.assign(width=targets["regression"], height=100 + 5 * frame.c + 2 * frame.a)


@pytest.mark.parametrize("how", ["sealed order", "columns", "y"])
def test_several_outputs_meet_their_targets(seal, how):
    sealed, train, test = seal(two_targets(), target=["width", "height"], metrics=["mae"])
    order = ["width", "height"] if how == "sealed order" else ["height", "width"]
    model = Ridge().fit(train[NUMBERS], train[order])
    options = {
        "sealed order": {"train": train},
        "columns": {"train": train, "columns": order},
        "y": {"train": (train[NUMBERS], train[order])},
    }

    expected = metrics.mean_absolute_error(test[order], model.predict(test[NUMBERS]))
    assert values(sealed.evaluate(model, **options[how])) == near(mae=expected)


def test_swapped_outputs_are_caught_before_a_look(seal):
    sealed, train, _ = seal(two_targets(), target=["width", "height"], metrics=["mae"])
    model = Ridge().fit(train[NUMBERS], train[["height", "width"]])

    with refused_with(
        holdout.InvalidPipeline,
        cause="output_order",
        match=r"\['width', 'height'\].*\['height', 'width'\]",
    ):
        sealed.evaluate(model, train=train)
    assert sealed.looks_left == 20


@pytest.mark.parametrize(
    "model",
    [
        OneVsRestClassifier(LogisticRegression()),
        OneVsRestClassifier(LinearSVC()),
        MultiOutputClassifier(LogisticRegression()),
        RandomForestClassifier(5, random_state=0),
    ],
)
def test_multilabel_models_of_every_shape(seal, model):
    frame, targets = table()
    frame = frame.assign(war=(targets["regression"] > 0) * 1, art=(frame.c + frame.a > 1) * 1)
    tags = ["war", "art"]
    sealed, train, test = seal(
        frame, target=tags, task="multilabel", metrics=["f1_macro", "roc_auc"]
    )
    model.fit(train[NUMBERS], train[tags])

    assert values(sealed.evaluate(model, train=train)) == near(
        f1_macro=metrics.get_scorer("f1_macro")(model, test[NUMBERS], test[tags]),
        roc_auc=metrics.get_scorer("roc_auc")(model, test[NUMBERS], test[tags]),
    )


def test_label_lists_follow_the_binarizers_order(seal):
    frame, _ = table()
    frame["y"] = [
        ["war"] * (a > 0) + ["art"] * (b > 0.5)
        for a, b in zip(frame.a, frame.b + frame.id.str.len() % 2, strict=True)
    ]
    sealed, train, test = seal(frame, task="multilabel", metrics=["f1_micro"], keep=["a", "b"])
    binarizer = MultiLabelBinarizer()
    model = KNeighborsClassifier().fit(train[NUMBERS], binarizer.fit_transform(train.y))

    expected = metrics.f1_score(
        binarizer.transform(test.y), model.predict(test[NUMBERS]), average="micro"
    )
    assert values(sealed.evaluate(model)) == near(f1_micro=expected)
