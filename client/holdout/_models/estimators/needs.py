"""What a test set's metrics need of a model: classes, probabilities, scores or numbers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from holdout._client.errors import InvalidPipeline
from holdout._client.replies import Json
from holdout._models.estimators.outputs import (
    DECISIONS,
    PROBABILITIES,
    TIE,
    ClassScores,
    Outputs,
    Risks,
)
from holdout._models.estimators.steps import last_step
from holdout._models.estimators.training import Training
from holdout._models.libraries import is_a
from holdout.protocol.classes import class_key


def outputs_for(
    model: Any,
    info: Json,
    training: Training,
    columns: Sequence[Any] | None,
    threshold: float | None,
) -> Outputs:
    """Choose the model's method, column names and threshold that suit the set's metrics."""
    value_type, classes, targets = info["value_type"], info["classes"], info["columns"]["target"]
    needs = {metric["takes"]: metric["name"] for metric in reversed(info["metric_details"])}
    has_a_cut = value_type == "set" or (value_type == "class" and len(classes) == 2)
    if threshold is not None and not has_a_cut:
        raise InvalidPipeline(f"A threshold has no meaning in a {info['task']} task. Leave it out.")
    if "risks" in needs:
        return _risk_outputs(model)
    if value_type == "class":
        # A spec's threshold may be the model's own, frozen by an earlier run.
        if threshold is not None and _own_threshold(model):
            outputs = _single_label_outputs(model, info, needs, None)
            if outputs.threshold == threshold:
                return outputs
        return _single_label_outputs(model, info, needs, threshold)

    named = training.target_names if columns is None else list(map(str, columns))
    names = named or (targets if len(targets) > 1 else classes)
    order = [] if named or len(targets) < 2 else targets
    if value_type != "set" or (set(needs) == {"classes"} and threshold is None):
        return Outputs(model=model, names=names, target_order=order)
    method = _scoring_method(model, needs)
    if method == DECISIONS:
        order = []
        threshold = 0.0 if threshold is None and "classes" in needs else threshold
    return Outputs(model=model, method=method, names=names, threshold=threshold, target_order=order)


def _risk_outputs(model: Any) -> Outputs:
    last = last_step(model)
    if not is_a(last, "sksurv.base", "SurvivalAnalysisMixin"):
        return Outputs(model=model)  # The vault asks if these may be times.
    return Risks(model=model, are_times=not getattr(last, "_predict_risk_score", True))


def _single_label_outputs(
    model: Any, info: Json, needs: dict[str, str], threshold: float | None
) -> Outputs:
    classes, model_classes = info["classes"], getattr(model, "classes_", None)
    if set(needs) == {"classes"} and threshold is None:
        if model_classes is not None:
            _class_indices(model_classes, classes, needs_all=False)
        return Outputs(model=model)
    method = _scoring_method(model, needs)
    if model_classes is None:
        raise InvalidPipeline(
            f"This {type(model).__name__} has no classes_ to say which score is for which class. "
            "Give it one, or send its predictions with submit(columns=...)."
        )
    indices = _class_indices(model_classes, classes, needs_all=True)
    positive = 1 if info["positive"] is None else classes.index(info["positive"])

    follows_predict = "classes" in needs and threshold is None
    if follows_predict and (own := _own_threshold(model)):
        method = own.method
        if method == DECISIONS and "probabilities" in needs:
            raise InvalidPipeline(
                f"The model cuts its {DECISIONS}(), but {needs['probabilities']} takes "
                f'probabilities. Fit it with response_method="{PROBABILITIES}".',
                cause="no_probabilities",
            )
        mirrored = 1 - own.value if method == PROBABILITIES else -own.value
        threshold = round(own.value if indices[own.class_index] == positive else mirrored, 12)
        if method == PROBABILITIES:
            threshold = min(threshold, 1 - TIE / 2)  # No probability is above 1.
    if info["positive"] is None and threshold is not None:
        if (method, threshold) not in ((PROBABILITIES, 0.5), (DECISIONS, 0)):
            raise InvalidPipeline(
                f"A threshold needs a positive class, and {info['name']} was sealed without one. "
                "Evaluate the model without its threshold."
            )
        threshold = threshold or None

    clashes_with_ids = {name.casefold() for name in classes} & {
        name.casefold() for name in info["columns"]["id"]
    }
    return ClassScores(
        model=model,
        method=method,
        names=[f"p_{name}" for name in classes] if clashes_with_ids else classes,
        threshold=threshold,
        classes=classes,
        indices=indices,
        positive=positive,
        follows_predict=follows_predict,
        may_use_decisions=(
            threshold is None and "probabilities" not in needs and hasattr(model, DECISIONS)
        ),
    )


def _scoring_method(model: Any, needs: dict[str, str]) -> str:
    if hasattr(model, PROBABILITIES):
        return PROBABILITIES
    if hasattr(model, DECISIONS) and "probabilities" not in needs:
        return DECISIONS
    needed_by = needs.get("probabilities") or needs.get("scores") or "A threshold"
    raise InvalidPipeline(
        f"{needed_by} needs probabilities, and this {type(model).__name__} has no "
        f"{PROBABILITIES}(). Wrap a classifier in CalibratedClassifierCV, or choose one with it.",
        cause="no_probabilities",
    )


def _class_indices(model_classes: Any, classes: list[str], *, needs_all: bool) -> list[int | None]:
    """Return each of the model's classes' index among the set's, or None if the set lacks it."""
    names = [str(label).strip() for label in model_classes]
    exact = {name: index for index, name in enumerate(classes)}
    keys = list(map(class_key, classes))
    by_key = {key: index for index, key in enumerate(keys) if keys.count(key) == 1}
    indices = [exact.get(name, by_key.get(class_key(name))) for name in names]
    found = [index for index in indices if index is not None]
    knows_all = len(set(found)) == len(classes)
    if len(set(found)) < len(found) or (None in indices and (needs_all or not knows_all)):
        advice = "Fit it on the labels as they are in train, without encoding them."
        if knows_all:
            advice = "Fit it without the others, or have the set sealed with classes= naming them."
        raise InvalidPipeline(
            f"The model's classes are {names[:30]}, and the test set's are {classes[:30]}. "
            f"{advice}",
            cause="other_classes",
        )
    return indices


@dataclass(frozen=True)
class _Threshold:
    """A threshold classifier predicts `class_index` where `method` reaches `value`."""

    method: str
    value: float
    class_index: int


def _own_threshold(model: Any) -> _Threshold | None:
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
    return _Threshold(
        method, float(value), 1 if label is None else list(model.classes_).index(label)
    )
