"""Finding a model's `classes_` among a test set's, and the cut that the model makes between two."""

from dataclasses import dataclass
from typing import Any

from holdout._client.errors import InvalidPipeline
from holdout._models.estimators.steps import last_step
from holdout._models.libraries import is_a
from holdout.protocol.classes import class_key


def places_of(model_classes: Any, classes: list[str], *, needs_all: bool) -> list[int | None]:
    """For each of the model's classes, its index among the set's. None if the set lacks it."""
    words = [str(it).strip() for it in model_classes]
    exact = {name: index for index, name in enumerate(classes)}
    keys = list(map(class_key, classes))
    by_key = {key: index for index, key in enumerate(keys) if keys.count(key) == 1}
    places = [exact.get(word, by_key.get(class_key(word))) for word in words]
    found = [place for place in places if place is not None]
    knows_all = len(set(found)) == len(classes)
    if len(set(found)) < len(found) or (None in places and (needs_all or not knows_all)):
        cure = "Fit it on the labels as they are in train, without encoding them."
        if knows_all:
            cure = "Fit it without the others, or have the set sealed with classes= naming them."
        raise InvalidPipeline(
            f"The model's classes are {words[:30]}, and the test set's are {classes[:30]}. {cure}"
        )
    return places


@dataclass(frozen=True)
class Cut:
    """A threshold classifier says its class number `toward` where `method` reaches `value`."""

    method: str
    value: float
    toward: int


def own_cut(model: Any) -> Cut | None:
    last = last_step(model)
    if is_a(last, "sklearn.model_selection", "TunedThresholdClassifierCV"):
        value, label = last.best_threshold_, last._curve_scorer._get_pos_label()
    elif is_a(last, "sklearn.model_selection", "FixedThresholdClassifier"):
        value, label = last.threshold, last.pos_label
    else:
        return None
    method = last.response_method
    if method == "auto":
        method = "predict_proba" if hasattr(last, "predict_proba") else "decision_function"
    if value == "auto":
        value = 0.5 if method == "predict_proba" else 0
    return Cut(method, float(value), 1 if label is None else list(model.classes_).index(label))
