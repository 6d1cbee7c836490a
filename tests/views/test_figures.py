"""The one formatter of scores, held against the numbers that it is given."""

from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from holdout._views.words import figures

SEEDED = settings(derandomize=True, database=None, deadline=None)


def read_back(value, low, high, **more):
    shown, interval = figures({"value": value, "low": low, "high": high, **more})
    return [Decimal(text.replace(",", "")) for text in (shown, *interval.split(" to "))]


def three(numbers):
    return st.lists(numbers, min_size=3, max_size=3).map(sorted)


@SEEDED
@given(three(st.integers(-(10**9), 10**9)), st.integers(-25, 20))
def test_a_rounded_score_keeps_every_digit(steps, exponent):
    low, value, high = (Decimal(count).scaleb(exponent) for count in steps)
    assert read_back(float(value), float(low), float(high)) == [value, low, high]


@SEEDED
@given(three(st.floats(-1e300, 1e300)))
def test_any_score_is_short_and_right_to_six_digits(numbers):
    low, value, high = numbers
    shown = read_back(value, low, high)

    assert float(shown[0]) == pytest.approx(value, rel=1e-6, abs=0)
    assert shown[1] <= shown[0] <= shown[2]
    assert len(figures({"value": value, "low": low, "high": high})[0]) < 45


@pytest.mark.parametrize(
    ("score", "expected"),
    [
        ({"value": 1.0, "low": 0.963, "high": 1.0}, ("1.000", "0.963 to 1.000")),
        ({"value": -0.0, "low": -0.01, "high": 0.01}, ("0.00", "-0.01 to 0.01")),
        ({"value": 0, "low": 0, "high": 0}, ("0", "0 to 0")),
        (
            {"value": 3000, "low": 2604.5, "high": 3410, "step": 200},
            ("3,000", "2,604.5 to 3,410.0"),
        ),
        ({"value": 2e-9, "low": 1.5e-9, "high": 3e-9}, ("2.0e-09", "1.5e-09 to 3.0e-09")),
    ],
)
def test_no_zero_is_dropped_and_none_passes_for_a_digit(score, expected):
    assert figures(score) == expected
