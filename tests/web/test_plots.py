"""The axes of the plots."""

from datetime import date, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from holdout._views.words import number
from holdout_service.metrics import Score
from holdout_service.web import plots

_FLOATS = st.floats(allow_nan=False, allow_infinity=False)


@settings(derandomize=True, database=None, deadline=None)
@given(st.lists(st.lists(_FLOATS, min_size=3, max_size=3).map(sorted), max_size=8))
def test_any_scores_get_an_axis_with_a_few_readable_ticks(triples):
    scores = [Score(value, low, high) for low, value, high in triples]
    axis = plots.around(scores)
    labels = [number(tick, axis.places) for tick in axis.ticks]

    assert 1 <= len(labels) == len(set(labels)) <= 6
    assert all(axis.holds(it.value) for it in scores if abs(it.value) < 1e300)
    assert all(0 <= float(axis.x(it.low)[:-1]) <= float(axis.x(it.high)[:-1]) for it in scores)


def test_one_straggler_does_not_squash_a_board():
    close = [Score(it / 100, it / 100 - 0.01, it / 100 + 0.01) for it in range(90, 80, -1)]
    axis = plots.around_most([*close, Score(0.1, 0.09, 0.11)])
    assert 0.75 < axis.low < 0.8


@pytest.mark.parametrize("days", [0, 1, 6, 400])
def test_a_calendar_names_a_few_of_its_days(days):
    first = date(2026, 1, 1)
    axis = plots.calendar(first, first + timedelta(days))
    assert 3 <= len(axis.ticks) <= 4
    assert all(axis.holds(first.toordinal() + it) for it in (0, days))
    assert axis.ticks[-1] <= first.toordinal() + days
