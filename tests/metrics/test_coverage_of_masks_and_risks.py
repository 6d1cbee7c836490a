"""How often the intervals of masks and of the C-index hold the value of a whole population."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from holdout_service.metrics import Predicted, Truth, compare, released, score
from holdout_service.tasks import TASKS, find_metric
from tests.tasks.masks import blobs, stored

pytestmark = pytest.mark.heavy


@cache
def masks():
    """A population of 2,000, in which a twentieth of the predictions miss a class."""
    rng = np.random.default_rng(0)
    labels = [blobs(rng, (20, 20), 3) for _ in range(2000)]
    guesses = [np.roll(mask, rng.integers(-2, 3, 2), (0, 1)) for mask in labels]
    guesses = [mask % 2 if rng.random() < 0.05 else mask for mask in guesses]
    truth = Truth(TASKS["segmentation"], stored(labels), options={"background": 0})
    return truth, Predicted(stored(guesses))


@cache
def risks(censoring):
    rng = np.random.default_rng(0)
    given = rng.normal(size=200_000)
    times, ends = rng.exponential(np.exp(-given)), rng.exponential(1 / censoring, len(given))
    labels = np.column_stack([np.minimum(times, ends), times <= ends])
    return Truth(TASKS["survival"], labels), Predicted(given)


def coverage(name, truth, predicted, rows, runs, copies=1):
    """Return the percentages for the exact interval and for the released one."""
    metric, rng = find_metric(name, truth.task.name), np.random.default_rng(rows)
    wanted, hits = score([metric], truth, predicted).estimates[name].value, []
    for _ in range(runs):
        drawn = np.repeat(rng.integers(0, len(truth), rows), copies)
        groups = np.repeat(np.arange(rows), copies) if copies > 1 else None
        part = replace(truth.take(drawn), groups=groups)
        exact = score([metric], part, predicted.take(drawn)).estimates
        shown = released(exact, [metric], part, 3)
        hits.append([each[name].low <= wanted <= each[name].high for each in (exact, shown)])
    print(name, rows, copies, percentages := 100 * np.mean(hits, axis=0))
    return percentages


@pytest.mark.parametrize(("rows", "copies"), [(20, 1), (80, 1), (15, 2)])
@pytest.mark.parametrize("name", ["dice", "miou", "hd95"])
def test_intervals_of_masks_cover_the_truth(name, rows, copies):
    assert all(91 <= share < 100 for share in coverage(name, *masks(), rows, 400, copies))


@pytest.mark.parametrize(("rows", "copies"), [(50, 1), (400, 1), (40, 3)])
@pytest.mark.parametrize("censoring", [0.3, 6])
def test_intervals_of_the_c_index_cover_the_truth(censoring, rows, copies):
    found = coverage("c_index", *risks(censoring), rows, 1000, copies)

    assert all(92 <= share <= 99 for share in found)


def test_equal_risk_models_seldom_differ_significantly():
    (truth, predicted), rng = risks(0.3), np.random.default_rng(0)
    metric, alarms = find_metric("c_index", "survival"), 0
    for start in range(0, 100_000, 100):
        rows = np.arange(start, start + 100)
        models = (Predicted(predicted.values[rows] + rng.normal(size=100)) for _ in "ab")
        gap = compare(metric, truth.take(rows), *models)
        alarms += not gap.low <= 0 <= gap.high

    print(alarms / 10)
    assert 20 < alarms < 70
