import numpy as np
import pytest
from scipy import stats

from holdout_service.metrics import Predicted, Score, gaps
from holdout_service.tasks import find_metric
from tests.gates import simulating
from tests.metrics.cases import EVERY_METRIC, binary, draw, regression


# With no gains and 600 rows, a plain t interval would pass 6%.
@pytest.mark.parametrize(("rows", "gained"), [(600, 0), (1000, 0.002), (300, 0.03)])
def test_a_model_that_is_worse_by_the_margin_passes_at_most_3_percent(rows, gained):
    assert simulating.accuracy_passes(rows, 0.01, gained + 0.01, gained, sets=20_000) <= 0.03


def test_an_equal_model_fails_on_some_slice_of_twenty_at_most_5_percent():
    assert simulating.accuracy_fails_a_slice(200, 0.08, 0.08, sets=500) <= 0.05
    assert simulating.accuracy_fails_a_slice(200, 0.27, 0.05, sets=100, slices=1) > 0.95


def test_a_rare_class_decides_no_verdict_by_a_row_or_two():
    def verdict(name, labels, a, b, margin=0, among=0):
        metric, (truth, first), (_, second) = (
            find_metric(name, "binary"),
            *(binary(labels, each) for each in (a, b)),
        )
        return gaps.judge_gap(gaps.gap(metric, truth, first, second, among), margin, metric)

    row = np.arange(200)
    lone, few = row < 1, row < 6
    # A coin would give the lone positive to either model. Sixty false alarms are no coin's work.
    assert verdict("balanced_accuracy", lone, row > 195, lone, among=20) == "unclear"
    assert verdict("balanced_accuracy", few, row < 66, few, among=20) == "fail"
    # Neither finds any of six positives, which does not show that the baseline finds none.
    assert verdict("f1_macro", few, row > 198, row > 197, margin=0.03) == "unclear"


@pytest.mark.heavy
def test_the_rates_hold_where_a_class_is_rare():
    assert simulating.passes("mcc", "binary", 200, 0.03, sets=150) <= 0.03
    assert simulating.fails_a_slice("precision_macro", "binary", 50, 0.03, sets=20) <= 0.05


def test_the_swaps_of_a_mean_give_mcnemars_noise():
    metric = find_metric("f1_micro", "binary")  # the same as accuracy
    found = gaps._swapped_noise(metric, *simulating.hits(1000, 70, 30))
    assert found == pytest.approx(np.sqrt(70 + 30) / 1000, rel=0.2)


def test_the_rows_that_are_said_to_settle_it_do():
    found = gaps.gap(find_metric("accuracy", "binary"), *simulating.hits(1000, 25, 25)).difference
    rows = gaps.rows_to_settle(Score(found.value, found.low, found.high), -0.01, 1000)
    assert 0.75 < simulating.accuracy_passes(rows, 0.01, 0.025, 0.025, sets=200) < 0.95


def test_the_intervals_of_slices_are_bonferronis():
    rng = np.random.default_rng(0)
    labels, a, b = rng.random((3, 8000))
    (truth, first), (_, second) = regression(labels, a), regression(labels, b)
    slices = {("part", str(at)): rows for at, rows in enumerate(np.arange(8000).reshape(4, -1))}

    found = gaps.slice_gaps(find_metric("mae", "regression"), truth, first, second, slices)

    for key, rows in slices.items():
        test = stats.ttest_rel(abs(a - labels)[rows], abs(b - labels)[rows])
        low, high = test.confidence_interval(1 - 0.05 / 4)
        gap = found[key].difference
        assert gap.value == pytest.approx((low + high) / 2)
        assert 1 <= (gap.high - gap.low) / (high - low) < 1.06


def test_a_lone_positive_fails_no_slice_and_constant_predictions_do():
    auc, labels = find_metric("roc_auc", "binary"), np.arange(200) == 0
    scores = np.linspace(0.9, 0.1, 200)
    (truth, best), (_, worse) = binary(labels, scores), binary(labels, np.roll(scores, 60))
    assert gaps.judge_gap(gaps.gap(auc, truth, worse, best), 0, auc) == "unclear"

    pearson, (truth, right) = find_metric("pearson", "regression"), regression(scores, scores)
    flat = Predicted(np.ones((200, 1)))
    assert gaps.judge_gap(gaps.gap(pearson, truth, flat, right), 0.5, pearson) == "fail"
    assert gaps.judge_gap(gaps.gap(pearson, truth, right, flat), 0.5, pearson) == "unclear"


@pytest.mark.heavy
@pytest.mark.parametrize(("name", "task"), EVERY_METRIC)
def test_no_model_is_worse_than_itself(name, task):
    metric, (truth, predicted) = find_metric(name, task), draw(task, 0, rows=60)
    found = gaps.gap(metric, truth, predicted, predicted)
    assert gaps.judge_gap(found, 0, metric) != "fail"
    assert found.failed or found.difference.low <= 0 <= found.difference.high
