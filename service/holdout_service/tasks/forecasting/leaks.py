"""Test labels that a history, or an input that is said to be known in advance, would serve."""

import numpy as np
import polars as pl

from holdout_service.metrics import Floats
from holdout_service.metrics.sample import dot
from holdout_service.tasks.forecasting.series import Panel

_FARTHEST_LAG, _FEWEST_CHANGES, _AS_GOOD_AS_A_COPY = 60, 8, 0.999
_MOST_ROWS = 100_000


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

    def changes(cells: pl.Series) -> Floats:
        return np.diff(cells.cast(pl.Float64).to_numpy()[rows])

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

    wanted = changes(test[target])
    numeric = (cells for cells in test.drop(*ids, target) if cells.dtype.is_numeric())
    moves = {cells.name: changes(cells) for cells in numeric}
    lags = range(-reach, reach + 1)
    return [name for name, ours in moves.items() if any(is_copy(ours, lag) for lag in lags)]
