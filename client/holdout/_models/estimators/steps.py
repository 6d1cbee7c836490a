"""Looking inside a fitted scikit-learn model, or anything that follows its conventions."""

from typing import Any

from holdout._client.errors import InvalidPipeline
from holdout._models.describe.code import is_own
from holdout._models.describe.estimators import is_estimator
from holdout._models.libraries import is_a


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


def is_search(model: Any) -> bool:
    return is_a(model, "sklearn.model_selection._search", "BaseSearchCV")


def first_step(model: Any) -> Any:
    """The part that gets the raw features."""
    parts = [*steps_of(model), *(part for _, part in getattr(model, "transformer_list", ()))]
    inner = parts[0] if parts else _wrapped(model)
    return model if inner is None else first_step(inner)


def last_step(model: Any, *, through_search: bool = True) -> Any:
    """The part that decides the predictions."""
    if steps := steps_of(model):
        return last_step(steps[-1], through_search=through_search)
    inner = getattr(model, "best_estimator_", model.estimator if is_search(model) else None)
    return last_step(inner) if inner is not None and through_search else model


def steps_of(model: Any) -> list[Any]:
    steps = model.steps if is_a(model, "sklearn.pipeline", "Pipeline") else ()
    return [step for _, step in steps if is_estimator(step)]


def _wrapped(model: Any) -> Any:
    """The estimator to which `model` hands its features unchanged: the fitted one, if any."""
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
