import math
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from scipy import stats

from holdout_service.metrics import compare, scores_by_method_1
from holdout_service.tasks import find_metric
from tests.metrics.cases import binary, estimate, regression

INDEX = np.arange(60)
LABELS = INDEX % 3 == 0
SCORES = (7 * INDEX % 11 + 4 * LABELS + 1) / 16


def bounds(result):
    return result.low, result.high


def wilson(hits, rows):
    return tuple(stats.binomtest(hits, rows).proportion_ci(method="wilson"))


@pytest.mark.parametrize(
    ("name", "options", "known"),
    [
        ("roc_auc", {}, (0.8294, 0.6945, 0.9122)),
        ("average_precision", {}, (0.7391, 0.5484, 0.8685)),
        ("roc_auc", {"weights": 1.0 + INDEX % 4, "groups": INDEX // 5}, (0.8388, 0.6153, 0.9442)),
    ],
)
def test_the_worked_example_keeps_its_known_intervals_by_method_1(name, options, known):
    case = binary(LABELS, SCORES, **options)

    result = scores_by_method_1([find_metric(name, "binary")], *case, None)[name]

    assert (result.value, *bounds(result)) == pytest.approx(known, abs=1e-4)
    assert bounds(estimate(name, *case)) == pytest.approx(known[1:], abs=0.02)


def test_a_nearly_perfect_auc_is_no_less_certain_than_an_accuracy_on_its_positives():
    scores = np.where(LABELS, 1.0, INDEX / 100)
    scores[0] = 0.305  # one positive row among the negative ones

    result = estimate("roc_auc", *binary(LABELS, scores))

    assert result.value == pytest.approx(0.975)
    assert wilson(19, 20)[0] < result.low < 0.9


@pytest.mark.parametrize("doubt", [0, 1e-9, 1e-3])
def test_a_log_loss_without_a_miss_allows_for_some(doubt):
    result = estimate("log_loss", *binary(LABELS, np.abs(LABELS - doubt * SCORES)))

    assert result.high == pytest.approx(3.69 / 60, rel=0.05)


def test_a_precision_has_about_wilsons_interval_on_the_rows_that_it_flags():
    flagged = np.isin(INDEX, [1, *range(0, 27, 3)])

    result = estimate("precision", *binary(LABELS, flagged))

    assert bounds(result) == pytest.approx(wilson(9, 10), abs=0.02)


@pytest.mark.parametrize("hits", [0, 1, 45, 60])
def test_plain_accuracy_has_wilsons_interval(hits):
    result = estimate("accuracy", *binary(LABELS, (hits > INDEX) == LABELS))

    assert bounds(result) == pytest.approx(wilson(hits, 60))


@pytest.mark.parametrize(
    ("name", "there", "back"),
    [
        ("mae", np.log, np.exp),
        ("pearson", np.arctanh, np.tanh),
        ("r2", lambda v: -np.log(1 - v), lambda x: 1 - np.exp(-x)),
    ],
)
def test_an_interval_is_a_t_interval_on_the_metrics_own_scale(name, there, back):
    rng = np.random.default_rng(0)
    labels = rng.normal(size=3000)
    result = estimate(name, *regression(labels, labels + rng.normal(size=3000)))

    centre, slope = there(result.value), (there(result.value + 1e-7) - there(result.value)) / 1e-7

    assert result.high == pytest.approx(back(2 * centre - there(result.low)))
    assert 1.96 < (there(result.high) - centre) / (slope * result.se) < 1.98


def test_copies_of_a_row_in_one_group_do_not_narrow_the_interval():
    copies = np.repeat(INDEX, 5)

    grouped = estimate("roc_auc", *binary(LABELS[copies], SCORES[copies], groups=copies))

    assert bounds(grouped) == pytest.approx(bounds(estimate("roc_auc", *binary(LABELS, SCORES))))


def test_without_spread_the_interval_rests_on_the_rarest_class_or_the_groups():
    low = wilson(20, 20)[0]

    assert bounds(estimate("roc_auc", *binary(LABELS, LABELS))) == pytest.approx((low, 1))
    assert bounds(estimate("mcc", *binary(LABELS, ~LABELS))) == pytest.approx((-1, -low))
    assert bounds(estimate("mcc", *binary(LABELS, 0 * INDEX))) == pytest.approx((low - 1, 1 - low))
    assert bounds(estimate("roc_auc", *binary(LABELS, 0 * INDEX))) == pytest.approx(wilson(10, 20))
    grouped = estimate("f1", *binary(LABELS, LABELS, groups=INDEX // 10))
    assert bounds(grouped) == pytest.approx(wilson(6, 6))


def test_without_spread_a_loss_is_a_point():
    result = estimate("mae", *regression(INDEX / 7, INDEX / 7 + 0.3))

    assert result.low == result.value == result.high == pytest.approx(0.3)


def test_a_comparison_of_mean_losses_is_the_paired_t_test():
    rng = np.random.default_rng(0)
    first, second = rng.uniform(1, 2, (2, 40))
    truth, a = regression(np.zeros(40), first)
    _, b = regression(np.zeros(40), second)

    gap = compare(find_metric("mae", "regression"), truth, a, b)

    # Light tails leave all 39 degrees of freedom.
    assert bounds(gap) == pytest.approx(tuple(stats.ttest_rel(first, second).confidence_interval()))


def test_equal_predictions_may_still_differ_on_unseen_rows():
    truth, predicted = binary(LABELS, SCORES)

    same = compare(find_metric("f1", "binary"), truth, predicted, predicted)
    loss = compare(find_metric("log_loss", "binary"), truth, predicted, predicted)

    assert bounds(same) == pytest.approx((-3.69 / 20, 3.69 / 20))
    assert bounds(loss) == (0, 0)


def delong_se(labels, *scores):
    """Of one AUC, or of the difference of two."""
    wins = [(np.sign(each[labels, None] - each[~labels]) + 1) / 2 for each in scores]
    wins = wins[0] - sum(wins[1:])
    return math.sqrt(sum(wins.mean(axis).var(ddof=1) / wins.shape[1 - axis] for axis in (0, 1)))


def test_auc_agrees_with_delong_on_the_asah_patients(shared_data):
    patients = pl.read_csv(shared_data / "asah" / "aSAH.csv")
    poor = (patients["outcome"] == "Poor").to_numpy()
    s100b, wfns = (patients[name].cast(float).to_numpy() for name in ("s100b", "wfns"))
    truth, predicted = binary(poor, s100b)

    auc = estimate("roc_auc", truth, predicted)
    metric = find_metric("roc_auc", "binary")
    gap = compare(metric, truth, predicted, replace(predicted, scores=wfns))

    margin = 1.96 * delong_se(poor, s100b)
    assert auc.value == pytest.approx(0.731368563685637, abs=1e-12)
    assert auc.se == pytest.approx(delong_se(poor, s100b), rel=0.01)
    assert bounds(auc) == pytest.approx((auc.value - margin, auc.value + margin), abs=0.02)
    assert gap.se == pytest.approx(delong_se(poor, s100b, wfns), rel=0.01)
    assert gap.high < 0
