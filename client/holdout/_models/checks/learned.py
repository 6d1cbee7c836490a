"""What a fitted transform's attributes tell about the rows that it was fitted on."""

import math
import sys
from collections.abc import Collection, Iterator
from typing import Any

from holdout._client.replies import Json
from holdout._models.describe.estimators import is_estimator
from holdout._models.estimators.steps import steps_of
from holdout._models.libraries import is_a

_MOST_WIDE_FITS = 20


def statistics_of(step: Any, path: str = "") -> dict[str, Any]:
    """Return the floats that a step has learned, as arrays by their attributes' names."""
    import numpy as np

    found: dict[str, Any] = {}
    attributes = dict(getattr(step, "__dict__", {}))
    attributes |= {name: getattr(step, name, None) for name in ("coef_", "feature_importances_")}
    attributes |= {
        f"cv.{name}": values for name, values in attributes.get("cv_results_", {}).items()
    }
    settings = step.get_params(deep=False) if is_a(step, "sklearn.base", "BaseEstimator") else ()
    for name, value in attributes.items():
        if name in settings or "time" in name or name.startswith("n_samples"):
            continue
        if is_estimator(value) and path.count(".") < 3:
            found |= statistics_of(value, f"{path}{name}.")
        elif isinstance(value, float | np.ndarray) or is_a(value, "pandas", "Series"):
            found[path + name] = np.atleast_1d(np.asarray(value))
    return {name: values for name, values in found.items() if values.dtype.kind == "f"}


def rows_seen(step: Any) -> float | None:
    """Return how many rows a step was fitted on, or their total weight. None if unknown."""
    import numpy as np

    # Its own attributes only: a wrapper would answer for whatever is inside it.
    attributes = getattr(step, "__dict__", {})
    for name in ("n_samples_seen_", "n_samples_", "n_samples_fit_", "_n_samples"):
        if isinstance(attributes.get(name), int | float | np.number | np.ndarray):
            return float(np.max(attributes[name]))
    for name in ("_fit_X", "X_fit_", "labels_"):
        if getattr(attributes.get(name), "shape", None):
            return float(attributes[name].shape[0])
    if "tree_" in attributes and hasattr(step.tree_, "n_node_samples"):
        return float(step.tree_.n_node_samples[0])
    test = getattr(attributes.get("score_func"), "__name__", None)
    if "scores_" in attributes and test in ("f_classif", "f_regression"):
        return _rows_behind_f_test(step)
    return rows_seen(attributes["estimator_"]) if "estimator_" in attributes else None


def _rows_behind_f_test(selector: Any) -> float | None:
    """Infer the rows from an F-test's scores and p-values: the degrees of freedom plus one."""
    import numpy as np
    from scipy import special

    scores, p_values = np.asarray(selector.scores_), np.asarray(selector.pvalues_)
    usable = np.flatnonzero((p_values > 1e-200) & (p_values < 0.999))[:8]
    if len(usable) < 2:
        return None
    scores, p_values = scores[usable], np.log(p_values[usable])
    between = np.arange(1, 101)[:, None]  # the classes less one
    # A p-value is not monotonic in the degrees of freedom, so close in on the best of a grid.
    low, high = np.full(between.shape, 1.0), np.full(between.shape, 1e6)
    for _ in range(6):
        within = np.round(low * (high / low) ** np.linspace(0, 1, 32))
        with np.errstate(divide="ignore"):
            implied = np.log(special.fdtrc(between[..., None], within[..., None], scores))
        errors = np.abs(implied / p_values - 1).max(axis=2)
        best = errors.argmin(axis=1)[:, None]
        low, high = (np.take_along_axis(within, np.clip(best + d, 0, 31), 1) for d in (-1, 1))
    row, column = np.unravel_index(errors.argmin(), errors.shape)
    return float(between[row, 0] + within[row, column] + 1) if errors.min() < 1e-6 else None


def wide_fits(model: Any, training_rows: int | None, refitted: Collection[Any] = ()) -> list[Json]:
    """List the transforms, except the `refitted`, that count more rows than `training_rows`."""
    if training_rows is None or "sklearn" not in sys.modules:
        return []
    seen = {
        type(part).__name__: rows
        for part in _transforms_in(model, set(map(id, refitted)))
        if (rows := _least_rows(part)) > training_rows
    }
    return [
        {"step": step, "rows": rows, "training_rows": training_rows}
        for step, rows in list(seen.items())[:_MOST_WIDE_FITS]
    ]


def _transforms_in(value: Any, visited: set[int]) -> Iterator[Any]:
    if id(value) in visited:
        return
    if is_estimator(value):
        visited.add(id(value))
        if hasattr(value, "transform"):
            yield value
        children = list(getattr(value, "__dict__", {}).values())
        if any(hasattr(step, "fit_resample") for step in steps_of(value)):
            children = []  # Oversampling makes more rows, and rightly.
    elif isinstance(value, list | tuple | dict):
        visited.add(id(value))
        children = list(value.values() if isinstance(value, dict) else value)
    else:
        return
    for child in children:
        if not isinstance(child, str | int | float):  # A vocabulary has millions.
            yield from _transforms_in(child, visited)


def _least_rows(transform: Any) -> int:
    """Return a lower bound on the rows that a transform was fitted on."""
    is_tfidf = is_a(transform, "sklearn.feature_extraction.text", "TfidfTransformer")
    if not (is_tfidf and hasattr(transform, "idf_")):
        return int(rows_seen(transform) or 0)
    # idf = ln((rows + smooth) / (documents + smooth)) + 1, for a word in 1 document or more.
    smooth = int(transform.smooth_idf)
    rarest = math.exp(float(transform.idf_.max()) - 1) * (1 + smooth) - smooth
    return int(rarest * (1 - 1e-6) + 0.5) if math.isfinite(rarest) else 0
