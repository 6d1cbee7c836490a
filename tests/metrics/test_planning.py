"""What is decided from the labels alone: support, rough intervals, slices and sizes."""

import re

import numpy as np
import polars as pl
import pytest

from holdout_service.messages import Refusal
from holdout_service.metrics import (
    Truth,
    interval_for,
    rough_interval,
    rows_to_tell_apart,
    score_slice,
    unsupported,
)
from holdout_service.tasks import TASKS, find_metric
from tests.metrics.cases import JUDGED, binary, estimate, regression, texts


def classes(labels, **options):
    return binary(labels, labels, **options)[0]


def numbers(*labels):
    return regression(labels, labels)[0]


@pytest.mark.parametrize(
    ("name", "truth", "cause"),
    [
        ("accuracy", classes([1]), "two rows"),
        ("accuracy", classes([1, 0], groups=np.array([3, 3])), "two groups"),
        ("roc_auc", classes([1, 1, 1]), "differ"),
        ("roc_auc", classes([1, 1, 0], weights=np.array([1.0, 1, 0])), "differ"),
        ("roc_auc", Truth(TASKS["multilabel"], np.array([[True, False]] * 3), 2), "differ"),
        ("mcc", classes([0, 0]), "differ"),
        ("recall", classes([0, 0]), "positive class"),
        ("accuracy@3", Truth(TASKS["multiclass"], np.arange(3), 3), "smaller k"),
        ("r2", numbers(77, 77), "differ"),
        ("spearman", numbers(77, 77), "differ"),
        ("mape", numbers(0, 77), "smape"),
        ("rmsle", numbers(-77, 77), "negative"),
        (
            "map",
            Truth(
                TASKS["ranking"], pl.Series([[{"document": "d77", "grade": 0}], []], dtype=JUDGED)
            ),
            "relevant",
        ),
        ("wer", texts([[" "], ["", "77"]], ["", ""])[0], "empty"),
        ("entity_f1", Truth(TASKS["spans"], pl.Series([["O"], ["O", "O"]])), "entity"),
    ],
)
def test_unsupported_labels_get_a_reason_that_holds_no_label(name, truth, cause):
    reason = unsupported(find_metric(name, truth.task.name), truth)

    assert reason.startswith(name)
    assert cause in reason
    assert not re.search(r"77|\b0\b", reason)


@pytest.mark.parametrize(
    ("truth", "shortage"),
    [
        (numbers(*range(49)), "50 rows"),
        (numbers(*range(50)), None),
        (classes([0] * 100 + [1] * 29), "30 rows in some class"),
        (classes([0] * 100 + [1] * 30), None),
        (classes([0, 1] * 58, groups=np.arange(116) // 4), "30 groups"),
        (classes([0, 1] * 60, groups=np.arange(120) // 4), None),
    ],
)
def test_small_sets_get_the_rough_interval_note(truth, shortage):
    note = rough_interval(truth)

    assert note is None if shortage is None else f"fewer than {shortage}" in note.message


def test_a_slice_omits_the_metrics_that_it_cannot_support():
    truth, predicted = binary([0] * 50 + [1] * 50, np.linspace(0, 1, 100))
    metrics = [find_metric(name, "binary") for name in ("roc_auc", "accuracy", "f1")]

    assert list(score_slice(metrics, truth, predicted, np.arange(50))) == ["accuracy"]


def test_the_planned_interval_is_the_one_that_scoring_gives():
    scored = estimate("accuracy", *binary(np.ones(200), np.arange(200) < 180))

    planned = interval_for(200, 0.9)

    assert (planned.low, planned.high) == (scored.low, scored.high)


@pytest.mark.parametrize(
    ("function", "arguments", "advice"),
    [
        (interval_for, (0, 0.9), "at least 1"),
        (interval_for, (100, 90), "0.9 for 90%"),
        (interval_for, (100, float("nan")), "between 0 and 1"),
        (rows_to_tell_apart, (0.9, 0.9), "differ"),
        (rows_to_tell_apart, (0.9, 0.8, 0.05), "between 0.1 and 0.3"),
        (rows_to_tell_apart, (0.9, 0.8, 0.5), "between 0.1 and 0.3"),
    ],
)
def test_impossible_sizing_questions_are_refused_with_advice(function, arguments, advice):
    with pytest.raises(Refusal, match=advice):
        function(*arguments)
