"""Intervals from a bootstrap, held against those from influences and against their coverage."""

from dataclasses import replace

import numpy as np
import pytest

from holdout_service.metrics import (
    Better,
    Resampled,
    Takes,
    bootstrap,
    compare,
    metric,
    released,
    score,
)
from holdout_service.metrics.seeds import OverSeeds
from holdout_service.tasks import find_metric
from tests.metrics.cases import regression

TRAITS = {"takes": Takes.NUMBER, "better": Better.LOWER, "bounds": (0, np.inf), "has_units": True}
MAE = find_metric("mae", "regression")


@metric("resampled_mae", **TRAITS)
def resampled_mae(sample):
    errors = np.abs(sample.predictions - sample.labels)[:, 0]
    return bootstrap(sample, lambda weights: np.average(errors, weights=weights))


@metric("median_error", **TRAITS)
def median_error(sample):
    errors = np.sort(np.abs(sample.predictions - sample.labels)[:, 0])
    return bootstrap(sample, lambda w: errors[np.searchsorted(w.cumsum(), w.sum() / 2)], draws=100)


@pytest.mark.parametrize("design", ["rows", "weights", "groups"])
def test_a_resampled_mean_has_the_noise_that_its_influences_give(design):
    rng, groups = np.random.default_rng(0), np.arange(600) // 6 * 2
    options = {"weights": rng.uniform(1, 3, 600), "groups": groups}
    chosen = {design: options[design]} if design in options else {}
    shared = rng.uniform(0, 5, 200)[groups]
    (truth, a), (_, b) = (
        regression(np.zeros(600), shared + rng.random(600), **chosen) for _ in "ab"
    )

    found = score([MAE, resampled_mae], truth, a).estimates
    gaps = [compare(each, truth, a, b) for each in (MAE, resampled_mae)]

    for exact, resampled in (found.values(), gaps):
        assert resampled.value == pytest.approx(exact.value)
        assert resampled.se == pytest.approx(exact.se, rel=0.1)
    assert score([resampled_mae], truth, a).estimates["resampled_mae"] == found["resampled_mae"]


def test_a_mean_over_seeds_keeps_the_noise_that_their_rows_share():
    rng = np.random.default_rng(0)
    shared = rng.uniform(0, 5, 300)
    cases = [regression(np.zeros(300), shared + rng.random(300)) for _ in range(3)]
    truth, metrics = cases[0][0], [MAE, resampled_mae]
    runs = [released(score(metrics, *case).estimates, metrics, truth, None) for case in cases]

    arm = OverSeeds(metrics, truth, [predicted for _, predicted in cases])

    exact, resampled = (arm.mean(m, [run[m.name] for run in runs], None) for m in metrics)
    assert resampled.se == pytest.approx(exact.se, rel=0.1)


def test_the_interval_of_a_median_covers_it():
    rng, median = np.random.default_rng(0), np.log(2)
    cases = (regression(np.zeros(100), rng.exponential(size=100)) for _ in range(300))

    found = [score([median_error], *case).estimates["median_error"] for case in cases]

    assert 0.91 <= np.mean([each.low <= median <= each.high for each in found]) <= 0.98


@pytest.mark.parametrize("takes", [Takes.NUMBER, "a word of its own"])
def test_a_resampled_loss_is_released_on_a_step_that_follows_its_noise(takes):
    truth, predicted = regression(np.zeros(100), np.random.default_rng(0).uniform(1, 2, 100))
    estimates = score([resampled_mae], truth, predicted).estimates

    (shown,) = released(estimates, [replace(resampled_mae, takes=takes)], truth, 6).values()

    assert shown.step >= estimates["resampled_mae"].se / 5


@pytest.mark.parametrize(
    ("replicates", "counts_hits", "has_value"),
    [
        ([1, 2, np.nan, 3], False, True),
        ([1, np.nan, np.nan], False, False),
        ([1, 2, np.inf], False, False),
        ([[1, 2]], False, False),
        ([], False, False),
        ([0, 1], True, False),
    ],
)
def test_only_a_few_resamples_may_lack_a_value(replicates, counts_hits, has_value):
    own = metric("own", **TRAITS)(lambda sample: Resampled(1.0, replicates))

    scored = score([replace(own, counts_hits=counts_hits)], *regression([1, 2, 3], [2, 3, 4]))

    assert ("own" in scored.estimates) == has_value
