"""Finding what an unfitted model has learned already. A clone keeps whatever is not a setting."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from holdout._client.errors import InvalidPipeline
from holdout._models.bundling.pickles import Call
from holdout._models.describe.code import is_own, name_of
from holdout._models.libraries import is_a

_MOST_TYPED = 100
_LEARNED = {
    "torch": ("Tensor",),
    "keras": ("Model",),
    "xgboost": ("Booster",),
    "lightgbm": ("Booster",),
}
_DATA = {
    "pandas": ("DataFrame", "Series"),
    "polars": ("DataFrame", "Series", "LazyFrame"),
    "pyarrow": ("Table",),
    "scipy.sparse": ("spmatrix", "sparray"),
}


def refuse_learned_state(value: Any, holder: Any) -> None:
    """Refuse a fitted estimator, a network, a table, or an array that is no library's setting."""
    if _is_among(value, _LEARNED) or _is_fitted(value):
        found, advice = f"a fitted {type(value).__name__}", "Make it an unfitted step"
    elif _is_among(value, _DATA) or _is_learned_array(value, holder) or _is_computed(value, holder):
        found = f"data ({type(value).__name__})"
        advice = "Learn it in a step's fit(), or write a constant as plain numbers"
    else:
        return
    owner = holder.arguments[0].__name__ if isinstance(holder, Call) else _name(holder)
    raise InvalidPipeline(
        f"{owner} holds {found}, which the runner would not fit, so the score could not be called "
        f'"fitted and run". {advice}. Or fit the model yourself, and leave out fit=.',
        cause="fitted_state",
    )


def _name(holder: Any) -> str:
    if holder is None:
        return "The model"
    return name_of(holder if hasattr(holder, "__qualname__") else type(holder))


def _is_among(value: Any, kinds: Mapping[str, tuple[str, ...]]) -> bool:
    return any(is_a(value, module, *classes) for module, classes in kinds.items())


def _is_fitted(value: Any) -> bool:
    if is_a(value, "catboost", "CatBoost"):
        return bool(value.is_fitted())
    if isinstance(value, type) or not hasattr(type(value), "fit"):
        return False
    return any(
        name.endswith("_") and not name.startswith("_") and learned is not None
        for name, learned in getattr(value, "__dict__", {}).items()
    )


def _is_computed(value: Any, holder: Any) -> bool:
    """Whether the user's code reads what nobody types: a statistic, a pickle or a long table."""
    if not (is_own(holder) or isinstance(holder, Call)):
        return False
    if isinstance(value, list | tuple | dict):
        items = value.values() if isinstance(value, dict) else value
        return sum(isinstance(item, float) for item in items) > _MOST_TYPED
    is_blob = isinstance(value, bytes) and len(value) > _MOST_TYPED
    return is_blob or is_a(value, "numpy", "floating")


def _is_learned_array(value: Any, holder: Any) -> bool:
    if not (is_a(value, "numpy", "ndarray") and value.dtype.kind in "biuf" and value.size > 1):
        return False
    # A library's own arrays of one dimension are grids, the rows of folds, or a generator's state.
    return (
        value.ndim > 1
        or is_own(holder)
        or is_own(type(holder))
        or isinstance(holder, partial | Call)
        or is_a(holder, "sklearn.preprocessing", "FunctionTransformer")
        or is_a(holder, "sklearn.compose", "ColumnTransformer")
    )
