from dataclasses import replace
from decimal import Decimal

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from holdout_service.metrics import (
    Estimate,
    Score,
    default_digits,
    released,
    rounded,
    rounded_difference,
    score,
)
from holdout_service.tasks import find_metric
from tests.metrics.cases import binary, regression

ACCURACY = find_metric("accuracy", "binary")
LOG_LOSS = find_metric("log_loss", "binary")
MSE = find_metric("mse", "regression")
R2 = find_metric("r2", "regression")
BLEU = find_metric("bleu", "text")

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=150)


def around(value, margin):
    return Estimate(value, value - margin, value + margin, margin / 2)


def test_digits_grow_with_the_rows():
    assert [default_digits(n) for n in (2, 10_000, 10_001, 10**6, 10**6 + 1)] == [3, 3, 4, 4, 5]


@pytest.mark.parametrize(
    ("metric", "exact", "shown"),
    [
        (ACCURACY, (0.91349, 0.89799, 0.92601), (0.913, 0.897, 0.927)),
        (ACCURACY, (0.0004, 0.0001, 0.0012), (0, 0, 0.002)),
        (ACCURACY, (0.3, 0.29, 0.57), (0.3, 0.29, 0.57)),
        (LOG_LOSS, (12.3456, 9.8765, 15.4321), (12.35, 9.87, 15.44)),
        (MSE, (1234567.0, 987654.0, 1500001.0), (1235000, 987000, 1501000)),
        (MSE, (1.23456e-7, 1.00009e-7, 1.50001e-7), (1.235e-7, 1e-7, 1.501e-7)),
        (MSE, (9.9996, 9.1234, 10.9876), (10, 9.12, 10.99)),
        (MSE, (0.0, 0.0, 0.0), (0, 0, 0)),
        (R2, (-0.0001, -0.1234, 0.1234), (0.0, -0.124, 0.124)),
        (BLEU, (27.345, 25.19, 29.51), (27.3, 25.1, 29.6)),
    ],
)
def test_a_value_goes_to_its_step_and_bounds_go_outward(metric, exact, shown):
    estimate = Estimate(*exact, se=1)

    # Compared as text, so that −0.0 would show.
    assert repr(tuple(rounded(estimate, metric, 3).stored().values())) == repr(
        tuple(map(float, shown))
    )
    assert rounded(estimate, metric, None) == Score(*exact)


@seeded
@given(st.floats(-1e60, 1e60), st.floats(0, 3), st.integers(1, 12), st.sampled_from([MSE, R2]))
def test_rounding_keeps_few_digits_and_never_narrows(value, width, digits, metric):
    exact, metric = around(value, abs(value) * width), replace(metric, bounds=(-np.inf, np.inf))

    shown = rounded(exact, metric, digits)

    assert shown.low <= exact.low
    assert shown.high >= exact.high
    assert shown.low <= shown.value <= shown.high
    assert len(Decimal(repr(shown.value)).normalize().as_tuple().digits) <= digits + 1


@seeded
@given(st.floats(0, 1), st.floats(0, 1), st.floats(1e-6, 0.2))
def test_a_difference_tells_no_finer_digit_and_invents_no_significance(first, second, margin):
    a, b = (rounded(around(value, 0), ACCURACY, 3) for value in (first, second))
    exact = around(first - second, margin)

    shown = rounded_difference(exact, a, b, ACCURACY, 3)

    assert shown == rounded_difference(around(a.value - b.value, margin), a, b, ACCURACY, 3)
    assert shown.value == round(a.value - b.value, 3)
    assert -1 <= shown.low <= exact.value <= shown.high <= 1
    assert shown.low <= 0 or exact.low > 0
    assert shown.high >= 0 or exact.high < 0


def test_a_difference_of_unlike_sizes_has_bounds_on_the_coarser_step():
    a, b = Score(1234, 1100, 1400), Score(5.678, 5, 6)

    assert rounded_difference(around(1228.6, 20.2), a, b, MSE, 3) == Score(1228.322, 1207, 1250)


@seeded
@given(st.floats(0, 3), st.floats(0, 3), st.floats(0, 0.5), st.data())
def test_a_difference_of_scores_with_steps_invents_no_significance(first, second, margin, data):
    steps = [data.draw(st.sampled_from([0.01, 0.02, 0.05, 0.1])) for _ in range(2)]
    a, b = (
        Score(round(round(value / step) * step, 2), 0, 9, step)
        for value, step in zip((first, second), steps, strict=True)
    )
    exact = around(first - second, margin)

    shown = rounded_difference(exact, a, b, LOG_LOSS, 3)

    assert shown.value == round(a.value - b.value, 2)
    assert round((shown.high - shown.value) / max(steps), 6).is_integer()
    assert shown.low - 1e-9 <= exact.value <= shown.high + 1e-9
    assert shown.low <= 0 or exact.low > -1e-9
    assert shown.high >= 0 or exact.high < 1e-9


def look(names, truth, predicted, digits=3):
    metrics = [find_metric(name, truth.task.name) for name in names.split()]
    exact = score(metrics, truth, predicted).estimates
    return exact, released(exact, metrics, truth, digits)


def ordinary(rows=1000, **options):
    rng = np.random.default_rng(0)
    labels = rng.random(rows) < 0.5
    return binary(labels, 1 / (1 + np.exp(1.125 - 1.5 * rng.normal(1.5 * labels))), **options)


@pytest.mark.parametrize(
    ("names", "options", "steps"),
    [
        ("accuracy f1 mcc", {}, [None, None, None]),
        ("accuracy log_loss", {}, [None, 0.005]),
        ("log_loss brier roc_auc", {}, [0.005, 0.01, None]),
        ("accuracy f1", {"groups": np.arange(1000) // 2}, [0.001, 0.001]),
        ("accuracy", {"weights": 1 + np.arange(1000) / 1000}, [None]),
    ],
)
def test_only_losses_are_coarser_than_the_sets_digits(names, options, steps):
    exact, shown = look(names, *ordinary(**options))

    assert [each.step for each in shown.values()] == steps
    for name, each in shown.items():
        assert abs(each.value - exact[name].value) <= (each.step or 0.001) / 2 + 1e-12


def test_full_digits_are_exact_and_few_digits_still_hold():
    exact, full = look("log_loss", *ordinary(), digits=None)

    assert full["log_loss"] == Score(*list(vars(exact["log_loss"]).values())[:3])
    assert look("log_loss", *ordinary(), digits=1)[1]["log_loss"] == Score(0.5, 0.4, 0.6, 0.1)


@pytest.mark.parametrize("names", ["mse", "rmse mse", "mae mse"])
@pytest.mark.parametrize("outlier", np.geomspace(1, 1e9, 12))
def test_a_wild_row_cannot_get_a_loss_rounded_to_a_good_one(names, outlier):
    exact, shown = look(names, *regression(np.zeros(100), [outlier, *np.zeros(99)]))

    assert shown["mse"].value == pytest.approx(exact["mse"].value, rel=0.5)
