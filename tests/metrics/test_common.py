"""What holds for every metric."""

import math
import tracemalloc
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from holdout_service.metrics import (
    Better,
    Predicted,
    Sample,
    Truth,
    compare,
    released,
    score,
    score_slice,
    unsupported,
)
from holdout_service.tasks import TASKS, find_metric
from holdout_service.tasks.segmentation.masks import each_mask
from tests.detection.scenes import perfect_boxes
from tests.metrics.cases import EVERY_METRIC, draw, estimate
from tests.tasks.masks import stored

every_metric = pytest.mark.parametrize(("name", "task"), EVERY_METRIC)


def numbers(result):
    return result.value, result.low, result.high, result.se


# Average precision at 101 recalls moves in steps. tests/detection has its influences' test.
@pytest.mark.parametrize(
    ("name", "task"), [pair for pair in EVERY_METRIC if pair[1] != "detection"]
)
def test_influences_are_the_derivatives_by_each_rows_weight(name, task):
    metric, step = find_metric(name, task), 1e-6
    for seed in range(3):
        truth, predicted = draw(task, seed, weighted=True, rows=14)
        direction = np.random.default_rng(seed).normal(size=14)
        up, down = (
            estimate(name, replace(truth, weights=truth.weights * (1 + move)), predicted).value
            for move in (step * direction, -step * direction)
        )

        sample = Sample(truth, predicted)
        influence = sample.weights * metric.measure(sample).influences

        assert influence @ direction == pytest.approx((up - down) / (2 * step), rel=1e-5, abs=1e-7)


@every_metric
def test_equal_weights_and_groups_of_one_change_nothing(name, task):
    truth, predicted = draw(task, 1)
    dressed = replace(truth, weights=np.full(len(truth), 7.0), groups=3 * np.arange(len(truth)))

    plain, other = estimate(name, truth, predicted), estimate(name, dressed, predicted)

    assert (other.value, other.se) == pytest.approx((plain.value, plain.se))
    if not find_metric(name, task).counts_hits:
        assert (other.low, other.high) == pytest.approx((plain.low, plain.high))


@every_metric
def test_a_slice_scores_like_its_rows_alone_in_any_order(name, task):
    truth, predicted = draw(task, 2, weighted=True, rows=40)
    rows = np.arange(30)

    sliced = score_slice([find_metric(name, task)], truth, predicted, rows[::-1])

    alone = estimate(name, truth.take(rows), predicted.take(rows))
    assert numbers(sliced[name]) == pytest.approx(numbers(alone))


@every_metric
def test_perfect_predictions_are_better_in_the_stated_direction(name, task):
    truth, predicted = draw(task, 3, rows=40)
    metric = find_metric(name, task)

    gain = compare(metric, truth, perfect(truth), predicted)

    assert unsupported(metric, truth) is None
    assert gain.low < gain.value <= gain.high
    assert (gain.value > 0) == (metric.better is Better.HIGHER)
    assert gain.value == pytest.approx(
        estimate(name, truth, perfect(truth)).value - estimate(name, truth, predicted).value
    )


@every_metric
def test_degenerate_arrays_give_finite_bounds_around_the_value(name, task):
    truth, predicted = draw(task, 4, rows=12)
    same, floor, ceiling = np.zeros(12, dtype=int), *find_metric(name, task).bounds
    cases = [
        (truth, perfect(truth)),
        (truth, predicted.take(same)),
        (truth.take(same), predicted),
        (truth.take(same), perfect(truth.take(same))),
        (truth.take(same[:1]), predicted.take(same[:1])),
        (replace(truth, groups=same), predicted),
        (replace(truth, weights=np.arange(12) % 2.0), predicted),
        (replace(truth, weights=np.logspace(-30, 30, 12)), predicted),
        *((truth, each) for each in extremes(truth, predicted)),
    ]
    if find_metric(name, task).needs_varied_predictions:
        cases = [case for case in cases if np.ptp(case[1].values, axis=0).all()]
    for case in cases:
        result = estimate(name, *case)

        assert all(map(math.isfinite, numbers(result)))
        assert floor <= result.low <= result.value <= result.high <= ceiling
        shown = released({name: result}, [find_metric(name, task)], case[0], 3)[name]
        assert floor <= shown.low <= shown.value <= shown.high <= ceiling
        assert math.isfinite(shown.high - shown.low)


def test_a_large_matrix_of_probabilities_is_never_copied():
    rng = np.random.default_rng(0)
    scores = rng.random((10_000, 300), dtype=np.float32)
    truth = Truth(TASKS["multiclass"], rng.integers(0, 300, 10_000), 300)
    predicted = Predicted(scores.argmax(axis=1), scores)
    names = ("log_loss", "brier", "accuracy@5", "roc_auc", "f1_macro")
    metrics = [find_metric(name, "multiclass") for name in names]

    tracemalloc.start()
    notes = score(metrics, truth, predicted).notes
    score_slice(metrics, truth, predicted, np.arange(9_900))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()

    assert not notes
    assert peak < scores.nbytes / 3


def perfect(truth):
    labels = truth.values
    match truth.task.name:
        case "binary":
            return Predicted(labels, (labels == truth.positive) * 1.0)
        case "multiclass":
            return Predicted(labels, np.eye(truth.class_count)[labels])
        case "multilabel":
            return Predicted(labels, labels * 1.0)
        case "ranking":
            field = pl.element().struct.field
            return Predicted(labels.list.eval(field("document").sort_by(-field("grade"))))
        case "text":
            return Predicted(labels.list.first())
        case "forecasting":
            return Predicted(np.tile(labels[:, None], 5))
        case "detection":
            return perfect_boxes(labels)
        case "survival":
            return Predicted(-labels[:, 0] + labels[:, 1] / 2)
    return Predicted(labels)


def extremes(truth, predicted):
    match truth.task.name:
        case "ranking" | "detection":
            return [Predicted(predicted.values.list.head(0))]
        case "text":
            return [Predicted(predicted.values.str.head(0))]
        case "segmentation":
            return [Predicted(stored(0 * mask.array() for mask in each_mask(truth.values)))]
        case "spans":
            return [Predicted(predicted.values.list.eval(pl.element().str.head(0) + "O"))]
    if predicted.scores is None:
        return [Predicted(predicted.values * size) for size in (1e28, 1e-300, 0)]
    return [Predicted(np.zeros_like(predicted.values), predicted.scores.round())]
