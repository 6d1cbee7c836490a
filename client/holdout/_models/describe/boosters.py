"""XGBoost and LightGBM write what they learn into their settings. It must stay out of the hash."""

import copy
import inspect
from typing import Any

from holdout._models.libraries import is_a

_XGB_CLASSIFIERS = ("xgboost.sklearn.XGBClassifier", "xgboost.sklearn.XGBRFClassifier")
_DEFAULT, _MULTICLASS = "binary:logistic", "multi:softprob"
# Where the callbacks keep an argument under another name.
_ATTRIBUTES = {"data_name": "data", "interval": "_iterations", "rank": "printer_rank"}


def as_before_fit(estimator: Any, parameters: dict[str, Any]) -> dict[str, Any]:
    """Return an estimator's parameters without what XGBoost's `fit` wrote into them."""
    if not is_a(estimator, "xgboost", "XGBModel"):
        return parameters
    if is_a(estimator, "xgboost", "XGBClassifier"):
        parameters["objective"] = _objective(parameters)
    if parameters.get("callbacks"):
        parameters["callbacks"] = [
            _without_inferred_direction(callback, estimator) for callback in parameters["callbacks"]
        ]
    return parameters


def as_fitted_on_many_classes(described: Any) -> Any:
    """Return a pipeline as release 0.1.0 froze it from a fitted multiclass XGBoost model."""
    if isinstance(described, list):
        return list(map(as_fitted_on_many_classes, described))
    if not isinstance(described, dict):
        return described
    changed = {key: as_fitted_on_many_classes(value) for key, value in described.items()}
    if changed.get("$class", changed.get("model")) in _XGB_CLASSIFIERS:
        parameters = changed.get("params", changed)
        if isinstance(parameters, dict) and parameters.get("objective") == _DEFAULT:
            parameters["objective"] = _MULTICLASS
    return changed


def is_callback(value: Any) -> bool:
    modules = {kind.__module__ for kind in type(value).__mro__}
    return not modules.isdisjoint(["xgboost.callback", "lightgbm.callback"])


def callback_settings(callback: Any) -> dict[str, Any]:
    """Return a callback's constructor arguments. Its other attributes change during training."""
    attributes = vars(callback)
    settings = {}
    for kind in type(callback).__mro__[:-1]:
        for name in list(inspect.signature(vars(kind).get("__init__", lambda: 0)).parameters)[1:]:
            for attribute in (name, f"_{name}", _ATTRIBUTES.get(name)):
                if attribute in attributes:
                    settings[name] = attributes[attribute]
                    break
    rates = settings.get("learning_rates")
    if inspect.isfunction(rates) and rates.__module__ == "xgboost.callback":
        settings |= inspect.getclosurevars(rates).nonlocals  # It wraps a list in a lambda.
    return settings


def _objective(parameters: dict[str, Any]) -> Any:
    """Return one objective before and after a multiclass `fit`, which overwrites the default."""
    objective, classes = parameters.get("objective"), parameters.get("num_class")
    if objective not in (_DEFAULT, _MULTICLASS) or classes in (1, 2):
        return objective
    return _MULTICLASS if classes else _DEFAULT


def _without_inferred_direction(callback: Any, estimator: Any) -> Any:
    """Return the callback without a `maximize` that early stopping would have set by itself."""
    if not is_a(callback, "xgboost.callback", "EarlyStopping"):
        return callback
    metric = callback.metric_name or estimator.eval_metric
    metric = metric[-1] if isinstance(metric, list | tuple) else metric
    name = getattr(metric, "__name__", metric) or ""
    is_maximised = name.startswith(("auc", "pre", "map", "ndcg")) and name != "mape"
    if callback.maximize != (is_maximised if name else is_a(estimator, "xgboost", "XGBRanker")):
        return callback
    fresh = copy.copy(callback)
    fresh.maximize = None
    return fresh
