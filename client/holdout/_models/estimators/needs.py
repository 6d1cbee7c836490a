"""What a test set's metrics need of a model: classes, probabilities, scores or numbers."""

from collections.abc import Sequence
from typing import Any

from holdout._client.errors import InvalidPipeline
from holdout._client.replies import Json
from holdout._models.estimators.classes import own_cut, places_of
from holdout._models.estimators.outputs import DECISIONS, PROBABILITIES, TIE, ClassScores, Outputs
from holdout._models.estimators.training import Training


def outputs_for(
    model: Any,
    info: Json,
    training: Training,
    columns: Sequence[Any] | None,
    threshold: float | None,
) -> Outputs:
    task, classes, targets = info["task"], info["classes"], info["columns"]["target"]
    needs = {metric["takes"]: metric["name"] for metric in reversed(info["metric_details"])}
    if threshold is not None and task not in ("binary", "multilabel"):
        raise InvalidPipeline(f"A threshold has no meaning in a {task} task. Leave it out.")
    if task in ("binary", "multiclass"):
        # A spec's threshold may be the model's own, frozen by an earlier run.
        is_own = threshold is not None and own_cut(model) is not None
        if is_own and (own := _for_one_class(model, info, needs, None)).threshold == threshold:
            return own
        return _for_one_class(model, info, needs, threshold)

    named = training.target_names if columns is None else list(map(str, columns))
    names = named or (targets if len(targets) > 1 else classes)
    order = [] if named or len(targets) < 2 else targets
    if task != "multilabel" or (set(needs) == {"classes"} and threshold is None):
        return Outputs(model=model, names=names, target_order=order)
    method = _scoring_method(model, needs)
    if method == DECISIONS:
        order = []
        threshold = 0.0 if threshold is None and "classes" in needs else threshold
    return Outputs(model=model, method=method, names=names, threshold=threshold, target_order=order)


def _for_one_class(
    model: Any, info: Json, needs: dict[str, str], threshold: float | None
) -> Outputs:
    classes, known = info["classes"], getattr(model, "classes_", None)
    if set(needs) == {"classes"} and threshold is None:
        if known is not None:
            places_of(known, classes, needs_all=False)
        return Outputs(model=model)
    method = _scoring_method(model, needs)
    if known is None:
        raise InvalidPipeline(
            f"This {type(model).__name__} has no classes_ to say which score is for which class. "
            "Give it one, or send its predictions with submit(columns=...)."
        )
    places = places_of(known, classes, needs_all=True)
    positive = 1 if info["positive"] is None else classes.index(info["positive"])

    follows_predict = "classes" in needs and threshold is None
    if follows_predict and (cut := own_cut(model)):
        method = cut.method
        if method == DECISIONS and "probabilities" in needs:
            raise InvalidPipeline(
                f"The model cuts its {DECISIONS}(), but {needs['probabilities']} takes "
                f'probabilities. Fit it with response_method="{PROBABILITIES}".'
            )
        mirrored = 1 - cut.value if method == PROBABILITIES else -cut.value
        threshold = round(cut.value if places[cut.toward] == positive else mirrored, 12)
        if method == PROBABILITIES:
            threshold = min(threshold, 1 - TIE / 2)  # No probability is above 1.
    if info["positive"] is None and threshold is not None:
        if (method, threshold) not in ((PROBABILITIES, 0.5), (DECISIONS, 0)):
            raise InvalidPipeline(
                f"A threshold needs a positive class, and {info['name']} was sealed without one. "
                "Evaluate the model without its threshold."
            )
        threshold = threshold or None

    is_clashing = {name.casefold() for name in classes} & {
        name.casefold() for name in info["columns"]["id"]
    }
    return ClassScores(
        model=model,
        method=method,
        names=[f"p_{name}" for name in classes] if is_clashing else classes,
        threshold=threshold,
        classes=classes,
        places=places,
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
    asker = needs.get("probabilities") or needs.get("scores") or "A threshold"
    raise InvalidPipeline(
        f"{asker} needs probabilities, and this {type(model).__name__} has no {PROBABILITIES}(). "
        "Wrap a classifier in CalibratedClassifierCV, or choose one that has it."
    )
