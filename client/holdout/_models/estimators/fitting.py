"""Fitting a copy of a model on a test set's own rows."""

import random
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

from holdout._client.errors import InvalidPipeline
from holdout._client.replies import Json
from holdout._models.describe import describe
from holdout._models.describe.code import is_own
from holdout._models.describe.estimators import is_estimator, is_search, search_record
from holdout._models.estimators.cross_validation import set_folds
from holdout._models.estimators.features import Features, Form
from holdout._models.estimators.steps import first_step, last_step
from holdout._models.estimators.training import Training
from holdout._models.folds import Folds
from holdout._models.libraries import is_a


@dataclass(frozen=True)
class Fitted:
    model: Any
    rows: Any
    features: Features
    search: Json
    """What a search declares of itself."""


def fit_model(
    model: Any,
    info: Json,
    train: Any,
    *,
    dev: Any = None,
    folds: Folds | None = None,
    features: str | Sequence[str] | None = None,
    seed: int = 0,
) -> Fitted:
    """Fit a copy of `model` on `train`. With `dev`, fit what it then chose on both.

    The tables are pandas frames with their targets, and `info` is the test set's.
    """
    import pandas as pd
    from sklearn.base import clone

    model = unfitted(model)
    rows = train if dev is None else pd.concat([train, dev], ignore_index=True)
    inputs = features_to_fit(model, info, rows, features)

    def fit(fresh: Any, part: Any, folds: Folds | None) -> Any:
        targets = _targets(info, part)
        set_folds(fresh, info, part, targets, folds)
        if info["value_type"] == "class" and _needs_encoded_classes(fresh):
            fresh = EncodedClassifier(fresh)
        with seeded(seed):  # so that a rerun replays, and a rehearsal shows the same model
            fresh.fit(inputs.take(part), targets)
        return fresh

    try:
        if dev is not None and not is_search(last_step(model, through_search=False)):
            return Fitted(fit(clone(model), rows, None), rows, inputs, {})
        fitted = fit(clone(model), train, folds)
        search = search_record(unwrapped(fitted))
        if dev is not None:
            fitted = fit(_with_best_estimator(unwrapped(fitted)), rows, None)
    except InvalidPipeline:
        raise
    except Exception as error:
        raise InvalidPipeline(
            f"The model failed to fit, and no look was spent. {inputs.summary()} Choose other "
            f"columns with features=. It raised {type(error).__name__}: {error}",
            cause="fit_failed",
        ) from error
    return Fitted(fitted, rows, inputs, search)


def unfitted(model: Any) -> Any:
    """Return a copy of a model's settings, without what an earlier fit learned."""
    from sklearn.base import clone

    if not (is_estimator(model) and hasattr(model, "fit")):
        raise InvalidPipeline(
            f"fit= takes a model with fit() and get_params(), not a {type(model).__name__}."
        )
    return clone(model)


def features_to_fit(
    model: Any, info: Json, rows: Any, chosen: str | Sequence[str] | None
) -> Features:
    roles, first = info["columns"], first_step(model)
    is_text = hasattr(first, "build_analyzer")
    available = dict(info["tables"].get("inputs", {}))
    targets = (
        roles["target"] if len(roles["target"]) > 1 and info["value_type"] != "class" else None
    )
    training = Training(
        _with_categories(rows, available, roles) if _takes_categories(first) else rows, targets
    )
    if chosen is None and not is_text:
        # What the split went by is no feature, unless the model asks for it.
        named = set(_strings_in(describe(model)))
        is_code = is_own(type(first)) or is_a(first, "sklearn.preprocessing", "FunctionTransformer")
        excluded = {*roles["id"], roles["group"], roles["weight"]}
        if available.get(roles["time"]) in ("time", "text") and not is_code:
            excluded.add(roles["time"])
        chosen = [name for name in rows if name in available and name not in excluded - named]
    features = Features.of(model, info, available, training, chosen)
    is_vector = [available[name] for name in features.names] == ["other"] and not is_text
    # An unfitted CatBoost claims a width, as if it had been fitted on an array.
    form = Form.FRAME if features.form is Form.ARRAY else features.form
    return replace(features, form=Form.ARRAY if is_vector else form)


def _strings_in(described: Any) -> Iterator[str]:
    if isinstance(described, str):
        yield described
    elif isinstance(described, dict | list):
        for value in described.values() if isinstance(described, dict) else described:
            yield from _strings_in(value)


def _takes_categories(model: Any) -> bool:
    kinds = ("HistGradientBoostingClassifier", "HistGradientBoostingRegressor")
    is_booster = is_a(model, "lightgbm", "LGBMModel") or is_a(model, "xgboost", "XGBModel")
    return is_booster or is_a(model, "sklearn.ensemble", *kinds)


def _with_categories(rows: Any, available: dict[str, str], roles: Json) -> Any:
    texts = [name for name, kind in available.items() if kind == "text" and name not in roles["id"]]
    return rows.astype(dict.fromkeys(texts, "category"))


def _targets(info: Json, rows: Any) -> Any:
    names = info["columns"]["target"]
    if any(metric["takes"] == "risks" for metric in info["metric_details"]):
        return _outcomes(rows[names[0]], rows[names[1]], info["task_options"])
    if len(names) > 1:
        is_one_hot = info["value_type"] == "class"
        return rows[names].idxmax(axis=1) if is_one_hot else rows[names]
    if info["value_type"] != "set":
        return rows[names[0]]
    from sklearn.preprocessing import MultiLabelBinarizer

    labels = ([str(label) for label in row] for row in rows[names[0]])
    return MultiLabelBinarizer(classes=info["classes"]).fit_transform(labels)


def _outcomes(durations: Any, events: Any, options: Json) -> Any:
    """Return scikit-survival's records of (event, duration)."""
    import numpy as np

    event = str(options.get("event_value", 1)).split(",")[0]  # as the vault's tables spell it
    outcomes = np.empty(len(events), [("event", bool), ("time", float)])
    outcomes["event"], outcomes["time"] = events.astype(str) == event, durations
    return outcomes


def _with_best_estimator(fitted: Any) -> Any:
    """Return the model unfitted, with its search's best estimator in place of the search."""
    from sklearn.base import clone

    if is_search(fitted):
        return clone(fitted.best_estimator_)
    name, last = fitted.steps[-1]
    return clone(fitted).set_params(**{name: _with_best_estimator(last)})


def _needs_encoded_classes(model: Any) -> bool:
    return is_a(last_step(model), "xgboost", "XGBClassifier")


def unwrapped(model: Any) -> Any:
    """Return the model inside an `EncodedClassifier`, or else the model itself."""
    return model.model if isinstance(model, EncodedClassifier) else model


class EncodedClassifier:
    """Wraps an XGBoost classifier, whose classes must be 0, 1 and so on, for any classes."""

    def __init__(self, model: Any) -> None:
        self.model = model

    def fit(self, features: Any, targets: Any) -> "EncodedClassifier":
        import numpy as np

        self.classes_, codes = np.unique(np.asarray(targets), return_inverse=True)
        self.model.fit(features, codes)
        return self

    def predict(self, features: Any) -> Any:
        return self.classes_[self.model.predict(features)]

    def predict_proba(self, features: Any) -> Any:
        return self.model.predict_proba(features)


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed the global random generators, and restore their states afterwards."""
    import numpy as np

    states = random.getstate(), np.random.get_state(legacy=False)
    random.seed(seed)
    np.random.seed(seed)
    try:
        yield
    finally:
        random.setstate(states[0])
        np.random.set_state(states[1])
