"""Looking inside a fitted scikit-learn model, or anything that follows its conventions."""

import math
import sys
from collections.abc import Iterator
from typing import Any

from holdout._describe.code import is_own
from holdout._describe.estimators import is_estimator
from holdout._errors import InvalidPipeline
from holdout._libraries import is_a
from holdout._replies import Json

_MOST_WIDE_FITS = 20


def require_fitted(model: Any) -> None:
    name = type(model).__name__
    if isinstance(model, type):
        raise InvalidPipeline(f"{model.__name__} is a class. Pass a fitted model.")
    # One's own class need not mark what it has learned with a trailing underscore.
    if is_a(model, "sklearn.base", "BaseEstimator") and not is_own(type(last_step(model))):
        from sklearn.exceptions import NotFittedError
        from sklearn.utils.validation import check_is_fitted

        try:
            check_is_fitted(model)
        except NotFittedError:
            raise InvalidPipeline(f"This {name} is not fitted. Call its fit() first.") from None
    if is_a(model, "catboost", "CatBoost") and not model.is_fitted():
        raise InvalidPipeline(f"This {name} is not fitted. Call its fit() first.")
    if not hasattr(model, "predict"):
        cure = "Freeze its settings with freeze(), and send its predictions with submit()."
        if hasattr(model, "cv_results_"):
            cure = "Fit the search with refit=True, or with the name of one of its scorings."
        raise InvalidPipeline(f"This {name} has no predict(). {cure}")


def first_step(model: Any) -> Any:
    """The part that gets the raw features."""
    parts = [*_steps(model), *(part for _, part in getattr(model, "transformer_list", ()))]
    inner = parts[0] if parts else _wrapped(model)
    return model if inner is None else first_step(inner)


def last_step(model: Any) -> Any:
    """The part that decides the predictions."""
    inner = steps[-1] if (steps := _steps(model)) else getattr(model, "best_estimator_", None)
    return model if inner is None else last_step(inner)


def wide_fits(model: Any, training_rows: int | None) -> list[Json]:
    """The transforms that can be seen to have been fitted on more rows than `training_rows`."""
    if training_rows is None or "sklearn" not in sys.modules:
        return []
    seen = {
        type(part).__name__: rows
        for part in _parts(model, set())
        if (rows := _rows_seen(part)) > training_rows
    }
    return [
        {"step": step, "rows": rows, "training_rows": training_rows}
        for step, rows in list(seen.items())[:_MOST_WIDE_FITS]
    ]


def _steps(model: Any) -> list[Any]:
    steps = model.steps if is_a(model, "sklearn.pipeline", "Pipeline") else ()
    return [step for _, step in steps if is_estimator(step)]


def _wrapped(model: Any) -> Any:
    """A fitted estimator to which `model` hands its features unchanged."""
    if is_a(model, "sklearn.frozen", "FrozenEstimator"):
        return model.estimator
    for name in ("best_estimator_", "regressor_", "estimator_"):
        if is_estimator(inner := getattr(model, name, None)):
            return inner
    for name in ("calibrated_classifiers_", "estimators_"):
        if isinstance(members := getattr(model, name, None), list) and members:
            return members[0].estimator if name == "calibrated_classifiers_" else members[0]
    return None


def _parts(value: Any, met: set[int]) -> Iterator[Any]:
    if id(value) in met:
        return
    if is_estimator(value):
        met.add(id(value))
        if hasattr(value, "transform"):
            yield value
        children = list(getattr(value, "__dict__", {}).values())
        if any(hasattr(step, "fit_resample") for step in _steps(value)):
            children = []  # Oversampling makes more rows, and rightly.
    elif isinstance(value, list | tuple | dict):
        met.add(id(value))
        children = list(value.values() if isinstance(value, dict) else value)
    else:
        return
    for child in children:
        if not isinstance(child, str | int | float):  # A vocabulary has millions.
            yield from _parts(child, met)


def _rows_seen(transform: Any) -> int:
    """A lower bound. Many transforms keep no trace of it, and give 0."""
    import numpy as np

    if is_a(transform, "sklearn.feature_extraction.text", "TfidfTransformer") and hasattr(
        transform, "idf_"
    ):
        # idf = ln((rows + smooth) / (documents + smooth)) + 1, for a word in 1 document or more.
        smooth = int(transform.smooth_idf)
        rarest = math.exp(float(transform.idf_.max()) - 1) * (1 + smooth) - smooth
        return int(rarest * (1 - 1e-6) + 0.5) if math.isfinite(rarest) else 0
    # Its own attributes only: a wrapper answers for the transform inside it, which is met anyway.
    learned = getattr(transform, "__dict__", {})
    for name in ("n_samples_seen_", "n_samples_", "n_samples_fit_"):
        if name in learned:
            return int(np.max(learned[name]))
    for name in ("_fit_X", "X_fit_", "labels_"):
        if hasattr(learned.get(name), "shape"):
            return int(learned[name].shape[0])
    return 0
