"""A scikit-learn estimator's layout as a pipeline, and what a fitted search declares."""

import math
from typing import Any

from holdout._models.libraries import is_a


def is_estimator(value: Any) -> bool:
    return not isinstance(value, type) and callable(getattr(type(value), "get_params", None))


def is_search(model: Any) -> bool:
    return is_a(model, "sklearn.model_selection._search", "BaseSearchCV")


def as_pipeline(estimator: Any, described: dict[str, Any]) -> dict[str, Any]:
    """Move the parts of an estimator's description to the keys that reports know."""
    parameters = dict(described)
    if is_search(estimator) and is_estimator(estimator.estimator):
        inner = as_pipeline(estimator.estimator, parameters.pop("estimator"))
        if "search" not in inner:
            return inner | {"search": parameters}
    elif described["$class"] == "sklearn.pipeline.Pipeline" and _ends_in_model(estimator):
        *steps, (_, last) = parameters.pop("steps")
        pipeline = as_pipeline(estimator.steps[-1][1], last)
        if parameters.get("transform_input") is None and "preprocessing" not in pipeline:
            pipeline["preprocessing"] = [{"name": name, "step": step} for name, step in steps]
            selectors = [
                name for name, step in estimator.steps[:-1] if hasattr(step, "get_support")
            ]
            if selectors:
                pipeline["feature_selection"] = selectors
            return pipeline

    pipeline = {"model": described["$class"]}
    if "$source" in described:
        pipeline["model_source"] = described["$source"]
    pipeline["params"] = {k: v for k, v in described.items() if k not in ("$class", "$source")}
    if described.get("random_state") is not None:
        pipeline["seed"] = described["random_state"]
    return pipeline


def search_record(obj: Any) -> dict[str, Any]:
    """Return a fitted search's `trials`, `cv_score` and `cv_scoring`, or an empty dict.

    The search may be a Pipeline's last step, or a dict's "model".
    """
    if isinstance(obj, dict):
        obj = obj.get("model")
    while is_a(obj, "sklearn.pipeline", "Pipeline") and obj.steps:
        obj = obj.steps[-1][1]
    results = getattr(obj, "cv_results_", None)
    if not isinstance(results, dict) or "params" not in results:
        return {}
    record: dict[str, Any] = {"trials": len(results["params"])}
    # With several scorings and no refit, none is the best.
    if math.isfinite(score := getattr(obj, "best_score_", math.nan)):
        record |= {"cv_score": float(score), "cv_scoring": _scoring_name(obj)}
    return record


def cv_as_dev_score(record: dict[str, Any]) -> dict[str, float]:
    """Return a search's best score under its metric's name, to be compared with the test score.

    >>> cv_as_dev_score({"cv_score": -2.5, "cv_scoring": "neg_mean_absolute_error"})
    {'mean_absolute_error': 2.5}
    """
    name = record.get("cv_scoring", "score")
    # f1_score(average="macro") is not f1, and nothing is known of one's own scoring.
    if name == "score" or name.endswith(")"):
        return {}
    sign = -1 if name.startswith("neg_") else 1
    return {name.removeprefix("neg_"): sign * record["cv_score"]}


def _ends_in_model(pipeline: Any) -> bool:
    return bool(pipeline.steps) and is_estimator(pipeline.steps[-1][1])


def _scoring_name(search: Any) -> str:
    from sklearn.base import is_classifier, is_regressor

    if getattr(search, "multimetric_", False):
        return str(search.refit)
    if isinstance(search.scoring, str):
        return search.scoring
    if search.scoring is not None:
        function = getattr(search.scoring, "_score_func", search.scoring)
        sign = "neg_" if getattr(search.scoring, "_sign", 1) < 0 else ""
        settings = getattr(search.scoring, "_kwargs", {})
        arguments = f"({', '.join(settings)})" if settings else ""
        return f"{sign}{getattr(function, '__name__', 'score')}{arguments}"[:200]
    return "accuracy" if is_classifier(search) else "r2" if is_regressor(search) else "score"
