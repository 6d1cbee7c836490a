"""Finding the steps of a scikit-learn model, or of anything that follows its conventions."""

from typing import Any

from holdout._client.errors import InvalidPipeline
from holdout._models.describe.code import is_own
from holdout._models.describe.estimators import is_estimator, is_search
from holdout._models.libraries import is_a


def require_fitted(model: Any) -> None:
    name = type(model).__name__
    if isinstance(model, type):
        raise InvalidPipeline(
            f"{model.__name__} is a class. Pass a fitted model.", cause="not_an_instance"
        )
    if not _is_fitted(model):
        raise InvalidPipeline(
            f"This {name} is not fitted. Call its fit() first.", cause="not_fitted"
        )
    if not hasattr(model, "predict"):
        advice = "Freeze its settings with freeze(), and send its predictions with submit()."
        if hasattr(model, "cv_results_"):
            advice = "Fit the search with refit=True, or with the name of one of its scorings."
        raise InvalidPipeline(f"This {name} has no predict(). {advice}", cause="no_predict")


def _is_fitted(model: Any) -> bool:
    if is_a(model, "catboost", "CatBoost"):
        return bool(model.is_fitted())
    # The user's own class need not mark what it has learned with a trailing underscore.
    if not is_a(model, "sklearn.base", "BaseEstimator") or is_own(type(last_step(model))):
        return True
    from sklearn.exceptions import NotFittedError
    from sklearn.utils.validation import check_is_fitted

    try:
        check_is_fitted(model)
    except NotFittedError:
        return False
    return True


def first_step(model: Any) -> Any:
    """Return the estimator that gets the raw features."""
    parts = [*steps_of(model), *(part for _, part in getattr(model, "transformer_list", ()))]
    inner = parts[0] if parts else _wrapped(model)
    return model if inner is None else first_step(inner)


def last_step(model: Any, *, through_search: bool = True) -> Any:
    """Return the estimator that makes the predictions."""
    if steps := steps_of(model):
        return last_step(steps[-1], through_search=through_search)
    inner = getattr(model, "best_estimator_", model.estimator if is_search(model) else None)
    return last_step(inner) if inner is not None and through_search else model


def steps_of(model: Any) -> list[Any]:
    steps = model.steps if is_a(model, "sklearn.pipeline", "Pipeline") else ()
    return [step for _, step in steps if is_estimator(step)]


def _wrapped(model: Any) -> Any:
    """Return the estimator that gets `model`'s features unchanged, fitted if possible, or None."""
    if is_a(model, "sklearn.frozen", "FrozenEstimator"):
        return model.estimator
    for name in ("best_estimator_", "regressor_", "estimator_"):
        if is_estimator(inner := getattr(model, name, None)):
            return inner
    for name in ("calibrated_classifiers_", "estimators_"):
        if isinstance(members := getattr(model, name, None), list) and members:
            return members[0].estimator if name == "calibrated_classifiers_" else members[0]
    if not type(model).__module__.startswith("sklearn."):
        return None
    if isinstance(members := getattr(model, "estimators", None), list) and members:
        return members[0][1]
    inner = getattr(model, "estimator", getattr(model, "regressor", None))
    return inner if is_estimator(inner) else None
