"""Test labels that a history, or an input that is said to be known in advance, would serve."""

from itertools import chain

import numpy as np
import polars as pl

from holdout_service.metrics import Floats, Ints
from holdout_service.metrics.sample import dot
from holdout_service.tasks.forecasting.series import Panel

_FARTHEST_LAG, _FEWEST_CHANGES, _AS_GOOD_AS_A_COPY = 60, 8, 0.999
_MOST_ROWS, _MOST_FACTORS, _FEWEST_STEPS = 100_000, 12, 4


def reaches_into(ids: list[str], target: str, history: pl.DataFrame, test: pl.DataFrame) -> bool:
    """Whether a history holds test rows, by its times or, if those only count, its last values."""
    panel = Panel.of(history.select(ids), test.select(ids))
    is_test = panel.order >= history.height
    follows = np.diff(panel.series) == 0
    is_late = follows & (is_test[:-1] > is_test[1:])
    is_shared = follows & (is_test[:-1] != is_test[1:]) & (np.diff(panel.times) == 0)
    if (is_late | is_shared).any() or test[ids[-1]].dtype.is_temporal():
        return bool((is_late | is_shared).any())

    values = np.concatenate([history[target].to_numpy(), test[target].to_numpy()])[panel.order]
    series = panel.series[is_test]
    horizons = np.bincount(series)
    before = np.maximum(np.flatnonzero(is_test) - horizons[series], 0)
    repeats = (
        (values[before] == values[is_test]) & (panel.series[before] == series) & ~is_test[before]
    )
    changes = np.bincount(series[1:], (np.diff(values[is_test]) != 0) & (np.diff(series) == 0))
    varies = np.flatnonzero(changes > 1)
    copies = np.count_nonzero((np.bincount(series, repeats) == horizons)[varies])
    return bool(2 * copies > len(varies))


def revealing_inputs(ids: list[str], target: str, test: pl.DataFrame) -> list[str]:
    """Return the columns that move just as the target does, at the same step or a nearby one.

    Changes are compared, since a series' level and trend are no secret.
    """
    panel = Panel.of(test.select(ids))
    rows, owners = panel.order[:_MOST_ROWS], panel.series[:_MOST_ROWS]
    series = np.where(np.diff(owners) == 0, owners[1:], -1)
    reach = min(int(np.bincount(owners).max()) - 2, _FARTHEST_LAG)

    def levels(cells: pl.Series) -> Floats:
        return cells.cast(pl.Float64).to_numpy()[rows]

    def is_copy(ours: Floats, lag: int) -> bool:
        a, b = (
            slice(max(lag, 0), len(ours) + min(lag, 0)),
            slice(max(-lag, 0), len(ours) - max(lag, 0)),
        )
        paired = (series[a] == series[b]) & (series[a] >= 0) & np.isfinite(ours[a])
        x, y = ours[a][paired], wanted[b][paired]
        if min(np.count_nonzero(x), np.count_nonzero(y)) < _FEWEST_CHANGES:
            return False
        x, y = x - x.mean(), y - y.mean()
        return dot(x, y) ** 2 > _AS_GOOD_AS_A_COPY * dot(x, x) * dot(y, y) > 0

    wanted = np.diff(levels(test[target]))
    numeric = [cells for cells in test.drop(*ids, target) if cells.dtype.is_numeric()]
    moves = {cells.name: np.diff(levels(cells)) for cells in numeric}
    lags = range(-reach, reach + 1)
    copies = [name for name, ours in moves.items() if any(is_copy(ours, lag) for lag in lags)]

    # Revenue is the units sold times a price, which is each series' own or another input.
    others = {c.name: levels(c) for c in numeric if c.name not in copies}
    prices, sold = list(others)[:_MOST_FACTORS], levels(test[target])

    def is_product(name: str) -> bool:
        with np.errstate(all="ignore"):
            ratios = (others[name] / others[price] for price in prices if price != name)
            return any(_is_rescaled(each, sold, owners) for each in chain([others[name]], ratios))

    return [*copies, *filter(is_product, others)]


def _is_rescaled(ours: Floats, target: Floats, series: Ints) -> bool:
    """Whether a column is the target on each series' own scale. The series are in order."""
    is_known = np.isfinite(ours)
    ours, target, series = ours[is_known], target[is_known], series[is_known]
    paired = np.diff(series) == 0
    x, y, series = np.diff(ours)[paired], np.diff(target)[paired], series[1:][paired]
    steps, sum_x, sum_y = (np.bincount(series, each) for each in (None, x, y))
    x, y = x - (sum_x / steps)[series], y - (sum_y / steps)[series]
    xy, xx, yy = (np.bincount(series, each) for each in (x * y, x * x, y * y))
    is_telling = (steps >= _FEWEST_STEPS) & (yy > 0)
    fits = np.nan_to_num(xy**2 / (xx * yy))[is_telling]
    return bool(steps[is_telling].sum() >= _FEWEST_CHANGES and np.median(fits) > _AS_GOOD_AS_A_COPY)
