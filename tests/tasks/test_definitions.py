"""Where a guess would change a score there is a question, and its answer gives the right value."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import pytrec_eval
from sklearn import metrics as sk

from holdout_service import datasets
from holdout_service.metrics import score
from tests.datasets.examples import rows
from tests.datasets.helpers import predict, refusal, saved, seal, value
from tests.metrics.oracles import kaggle_average_precision
from tests.support.messages import codes, options


def table(**columns):
    return pd.DataFrame(columns).rename_axis("id").to_csv().encode()


def values(labels, data, **how):
    predicted = predict(labels, data, **how).predicted
    scored = score(labels.layout.newest_metrics(), labels.answers.truth, predicted)
    return [estimate.value for estimate in scored.estimates.values()]


RNG = np.random.default_rng(0)
Y = np.arange(30) % 2
P = (RNG.random(30) + 0.4 * Y) / 1.4


@pytest.mark.parametrize("metric", ["roc_auc", "average_precision", "f1", "log_loss", "brier"])
@pytest.mark.parametrize("classes", [("1", "2"), ("1", "5"), ("maybe", "yes"), ("1", "other")])
def test_a_positive_class_that_would_be_a_guess_is_asked_for(classes, metric):
    labels = table(y=np.take(classes, Y))
    expected = {
        "roc_auc": sk.roc_auc_score(Y, P),
        "average_precision": sk.average_precision_score(Y, P),
        "f1": sk.f1_score(Y, P > 0.5),
        "log_loss": sk.log_loss(Y, P),
        "brier": sk.brier_score_loss(Y, P),
    }[metric]

    assert options(refusal(seal, labels, metric)) == [("positive", None)]
    sealed = seal(labels, metric, positive=classes[1])
    assert value(sealed, table(y=P), threshold=0.5) == pytest.approx(expected)


@pytest.mark.parametrize("classes", ["0 1", "-1 1", "no Yes", "False True", "N Y", "neg pos"])
def test_a_plain_positive_class_meets_no_question(classes):
    assert seal(table(y=classes.split()), "f1").layout.positive == classes.split()[1]


def test_a_set_that_needs_no_positive_class_has_none_for_a_threshold_to_guess_by():
    labels = seal(table(y=Y + 1), "accuracy")

    assert codes(refusal(predict, labels, table(y=P), threshold=0.5)) == ["missing_class_columns"]


GRADES, GUESSES = RNG.choice([0, 1, 4], 40), RNG.integers(0, 5, 40)
KAPPA = sk.cohen_kappa_score(GRADES, GUESSES, weights="quadratic", labels=range(5))
WORDS = ("none", "mild", "moderate", "severe", "extreme")


@pytest.mark.parametrize(
    ("scale", "classes"),
    [
        ((1, 2, 3, 4, 5), None),
        ((-20, -10, 0, 10, 20), None),
        ((1.0, 1.5, 2.0, 2.5, 3.0), None),
        ((1, 2, 3, 4, 5), tuple("31524")),
        (WORDS, WORDS),
    ],
)
def test_quadratic_kappa_measures_along_the_scale(scale, classes):
    labels = seal(table(y=np.take(scale, GRADES)), "qwk", classes=classes)

    assert value(labels, table(y=np.take(scale, GUESSES))) == pytest.approx(KAPPA)


def test_one_hot_grades_follow_the_listed_order():
    columns = dict(zip(WORDS, np.eye(5, dtype=int)[GRADES].T, strict=True))

    labels = seal(table(**columns), "qwk", classes=WORDS)

    assert value(labels, table(y=np.take(WORDS, GUESSES))) == pytest.approx(KAPPA)
    assert datasets.labels_frame(labels.layout, labels.ids, labels.answers)["mild"].sum() == sum(
        GRADES == 1
    )


@pytest.mark.parametrize("scale", [WORDS, (0, 1, 2, 3, 10_000)])
def test_grades_without_a_known_order_or_step_are_asked_for(scale):
    labels = table(y=np.take(scale, GRADES))

    assert options(refusal(seal, labels, "qwk")) == [("classes", None)]
    assert len(seal(labels, "kappa").layout.classes) == 3


def test_map_at_k_is_asked_about_only_where_its_definitions_differ():
    relevant, run = {"u": list("abcd"), "v": ["e"]}, {"u": list("xab"), "v": list("fe")}
    labels, ranked = json.dumps(relevant).encode(), json.dumps(run).encode()
    evaluator = pytrec_eval.RelevanceEvaluator(
        {user: dict.fromkeys(items, 1) for user, items in relevant.items()}, {"map_cut_3"}
    )
    by_user = evaluator.evaluate({u: {d: -n for n, d in enumerate(ds)} for u, ds in run.items()})
    expected = {
        "kaggle_map@3": np.mean([kaggle_average_precision(relevant[u], run[u], 3) for u in run]),
        "map_cut_3": np.mean([found["map_cut_3"] for found in by_user.values()]),
    }

    assert options(refusal(seal, labels, "MAP@3")) == [("metrics", name) for name in expected]
    assert {name: value(seal(labels, name), ranked) for name in expected} == pytest.approx(expected)
    assert seal(labels, "map@3", "mrr", "kaggle_map@3").layout.metrics == ("kaggle_map@3", "mrr")
    assert value(seal(labels, "map@4"), ranked) == value(seal(labels, "kaggle_map@4"), ranked)


@pytest.mark.parametrize("metric", ["pearson", "spearman"])
def test_a_correlation_that_the_predictions_leave_undefined_is_refused(metric):
    labels = seal(table(x=[1, 2, 3], z=[3, 1, 2]), metric, targets=("x", "z"))

    refused = refusal(predict, labels, table(x=[1, 2, 4], z=[5, 5, 5]))

    assert codes(refused) == ["constant_predictions"]
    assert value(seal(table(y=[1, 2, 3]), "mae", metric), table(y=[2, 2, 2])) == 2 / 3


SALES = RNG.uniform(10, 20, 30)
LOW, MID, HIGH = SALES + RNG.normal([[-2], [0], [2]], 1, (3, 30))
LOSSES = [
    sk.mean_pinball_loss(SALES, HIGH, alpha=0.9),
    sk.mean_pinball_loss(SALES, LOW, alpha=0.1),
    sk.mean_absolute_error(SALES, MID),
]
FORECAST = ("pinball@0.9", "pinball@0.1", "mae")


@pytest.mark.parametrize(
    "header",
    [
        "q0.1 prediction q0.9",
        "0.1 0.5 0.9",
        "P10 P50 P90",
        "y_q10 y y_q90",
        "10% median 90%",
        "quantile_0_1 mean quantile_0_9",
        "ETS-lo-80 ETS ETS-hi-80",
    ],
)
def test_each_quantile_is_scored_from_its_own_column(header):
    data = table(**dict(zip(header.split(), (LOW, MID, HIGH), strict=True)))

    assert values(seal(table(y=SALES), *FORECAST), data) == pytest.approx(LOSSES)
    assert value(seal(table(y=SALES), "pinball@0.9"), data) == pytest.approx(LOSSES[0])


@pytest.mark.parametrize(
    "columns",
    [
        {"lower": LOW, "prediction": MID, "upper": HIGH},
        {"q0.1": LOW, "prediction": MID},
        {"q0.1": LOW, "q10": LOW, "q0.9": HIGH},
        {"q0.9": HIGH},
    ],
    ids=range(4),
)
def test_no_other_column_stands_in_for_a_quantile(columns):
    labels = seal(table(y=SALES), *FORECAST[:2])

    assert codes(refusal(predict, labels, table(**columns))) == ["quantile_columns"]


def test_quantiles_without_names_must_rise_and_one_forecast_may_stand_for_all():
    labels = seal(saved(np.save, SALES), *FORECAST[:2])
    rising, falling = (saved(np.save, np.column_stack(c)) for c in ((LOW, HIGH), (HIGH, LOW)))

    assert values(labels, rising) == pytest.approx(LOSSES[:2])
    assert codes(refusal(predict, labels, falling)) == ["quantile_columns"]
    assert values(labels, saved(np.save, HIGH))[0] == pytest.approx(LOSSES[0])


def test_forecasts_that_differ_in_one_quantile_are_not_the_same_predictions():
    labels = seal(table(y=SALES), *FORECAST)

    one, other = (table(y=MID, q10=LOW, q90=high) for high in (HIGH, HIGH + 1))

    assert predict(labels, one).digest != predict(labels, other).digest


def test_a_score_beside_a_class_is_a_confidence_if_no_threshold_explains_the_classes():
    data = table(label=(P > 0.5).astype(int), score=np.maximum(P, 1 - P))

    assert value(seal(table(y=Y), "log_loss"), data) == pytest.approx(sk.log_loss(Y, P))


def test_a_score_that_may_be_a_confidence_is_asked_about():
    labels, high = seal(table(y=Y), "log_loss"), 0.5 + P / 2
    classes = (high > 0.8).astype(int)
    data, as_they_are = table(label=classes, score=high), sk.log_loss(Y, high)
    turned = sk.log_loss(Y, np.where(classes, high, 1 - high))

    assert options(refusal(predict, labels, data)) == [("column", "score")]
    assert value(labels, data, column="score") == pytest.approx(as_they_are)
    assert value(labels, data, threshold=0.8) == pytest.approx(as_they_are)
    assert value(labels, table(label=classes, confidence=high)) == pytest.approx(turned)


def test_classes_that_contradict_their_scores_are_asked_about():
    labels, classes = seal(table(y=Y), "f1", "roc_auc"), (P > 0.3).astype(int)
    own_cut, turned = table(prediction=classes, score=P), table(label=classes, score=1 - P)

    assert codes(refusal(predict, labels, turned)) == ["negative_class_column"]
    assert codes(refusal(predict, labels, own_cut)) == ["other_threshold"]
    assert value(labels, own_cut, threshold=0.3) == pytest.approx(sk.f1_score(Y, classes))


HARD = (P > 0.5).astype(int)
ONE_HOT = {"a": 1 - HARD, "b": HARD, "c": 0 * HARD}


@pytest.mark.parametrize(
    ("labels", "rules", "predictions"),
    [
        (Y, {}, {"y": HARD}),
        (Y, {}, {"y": HARD == 1}),
        (Y, {}, {"y": 2 * HARD - 1}),
        (Y, {"positive": "0"}, {"y": HARD * 1.0}),
        (Y + 1, {"positive": "2"}, {"y": HARD + 1.0}),
        (np.take(["a", "b"], Y), {"positive": "b"}, {"y": HARD}),
        (np.take(["a", "b"], Y), {"positive": "b"}, {"y": np.take(["a", "b"], HARD)}),
        (list("abc") * 10, {}, {"y": np.take(["a", "b"], HARD)}),
        (list("abc") * 10, {}, ONE_HOT),
        (["a b", "b", "c"] * 10, {"task": "multilabel"}, {"y": ["a b"] * 30}),
        (["a b", "b", "c"] * 10, {"task": "multilabel"}, ONE_HOT),
    ],
    ids=range(11),
)
def test_predicted_classes_are_not_scored_as_probabilities(labels, rules, predictions):
    sealed = seal(table(y=labels), "accuracy", "roc_auc", **rules)

    assert "hard_labels" in codes(refusal(predict, sealed, table(**predictions)))


@pytest.mark.parametrize(
    "data", [table(y=HARD * 1.0), table(probability=HARD), table(**{"0": 1.0 - HARD, "1": HARD})]
)
def test_a_tree_s_probabilities_of_0_and_1_are_scored(data):
    assert value(seal(table(y=Y), "roc_auc"), data) == pytest.approx(sk.roc_auc_score(Y, HARD))


def test_a_small_surplus_in_every_row_lowers_no_loss_and_rounding_changes_none():
    y, p = RNG.integers(0, 3, 300), RNG.dirichlet([5, 5, 5], 300)
    labels = seal(table(y=y), "log_loss")
    inflated, rounded = (
        table(**dict(zip("012", q.T, strict=True))) for q in (p * 1.0019, p.round(3))
    )

    assert value(labels, inflated) == pytest.approx(sk.log_loss(y, p))
    assert value(labels, rounded) == pytest.approx(-np.log(p.round(3)[range(300), y]).mean())


@pytest.mark.parametrize(
    "cells",
    [
        ["x y", "", "y"],
        ["x y", "x", "y"],
        ["x|y", "x", "y"],
        ["x y z", "z y x", "y z"],
        [f"{a} {b} {c}" for a in "abc" for b in "def" for c in "ghi"] * 2,
    ],
    ids=range(5),
)
def test_labels_that_may_be_lists_are_asked_about(cells):
    asked = options(refusal(seal, table(y=cells), "f1_micro"))

    assert asked == [("task", "multilabel"), ("task", "multiclass")]


@pytest.mark.parametrize(
    "classes",
    [
        "very good,good,neutral,bad,very bad",
        "lion,sea lion,seal",
        "0,1,2,3+",
        "1,2,other",
        "None,Mild,Severe",
    ],
)
def test_ordinary_classes_meet_no_question(classes):
    assert seal(table(y=classes.split(",") * 3), "accuracy").layout.task == "multiclass"


def test_classes_that_differ_only_in_case_are_merged_or_kept_apart_as_listed():
    labels, predictions = rows("a,cat; b,Cat; c,cat; d,dog"), rows("a,cat; b,cat; c,cat; d,dog")

    (asked,) = refusal(seal, labels).problems

    assert (asked.code, asked.lines) == ("similar_classes", (3,))
    assert value(seal(labels, classes=("cat", "dog")), predictions) == 1
    assert value(seal(labels, classes=("cat", "Cat", "dog")), predictions) == 0.75


@pytest.mark.parametrize("gap", ["NA", "nan", "?", "#VALUE!", "unknown"])
def test_a_word_for_a_missing_label_is_a_class_or_dropped_as_the_sealer_says(gap):
    labels = rows(f"a,0; b,{gap}; c,1; d,1")

    (asked,) = refusal(seal, labels, "accuracy").problems

    assert (asked.code, asked.lines) == ("class_like_missing", (3,))
    assert seal(labels, classes=("0", "1", gap), drop_unlabelled=True).layout.rows == 4
    assert seal(labels, classes=("0", "1"), drop_unlabelled=True).layout.rows == 3


def test_a_class_that_was_left_off_the_list_is_never_dropped_as_missing():
    refused = refusal(seal, rows("a,0; b,2; c,1"), classes=("0", "1"), drop_unlabelled=True)

    assert codes(refused) == ["unknown_classes"]


@pytest.mark.parametrize(
    ("labels", "metric", "predictions", "code", "expected"),
    [
        (b"1\n0\n1\n", "roc_auc", b"1\n0\n0\n", "hard_labels", 0.75),
        (b"y\nfig\npear\n", "brier", b"[[0.9, 0.1], [0.1, 0.9]]", "unnamed_class_columns", 0.01),
        (b"1 0 a 1\n2 0 a 1\n", "mrr", b"1 Q0 a 1 1 run\n", "missing_queries", 0.5),
    ],
    ids=range(3),
)
def test_a_set_that_was_sealed_to_score_slips_keeps_its_terms(
    labels, metric, predictions, code, expected
):
    sealed = seal(labels, metric)
    stored = sealed.layout.model_dump(exclude={"refuses_mistakes", "tokenizer"})
    earlier = replace(sealed, layout=datasets.Layout(**stored))

    assert codes(refusal(predict, sealed, predictions)) == [code]
    assert codes(predict(earlier, predictions)) == [code]
    assert value(earlier, predictions) == pytest.approx(expected)


def test_questions_on_definitions_come_with_the_file_s_other_problems():
    refused = refusal(seal, rows("a,1; b,2; c,"), "roc_auc")

    assert codes(refused) == ["unlabelled", "positive"]
