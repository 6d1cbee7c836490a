"""Holding `evaluate(spec=...)` to what that spec froze, as far as its pipeline can be compared."""

import re
import warnings
from typing import Any

from holdout._describe import describe
from holdout._describe.boosters import as_fitted_on_many_classes
from holdout._describe.digests import describe_data
from holdout._describe.estimators import is_estimator
from holdout._errors import InvalidPipeline
from holdout._evaluate import Predictor
from holdout._replies import Json

_CLASS_NAME = re.compile(r"(\w+\.)+[A-Z]\w*")
_FREEZE_ANEW = "Leave out spec=, and it is frozen as a new spec."


def require_as_frozen(pipeline: Json, predictor: Predictor, train: Any) -> None:
    if (threshold := predictor.outputs.threshold) not in (None, pipeline.get("threshold")):
        raise InvalidPipeline(
            f"The model cuts its scores at {threshold:g}, and the spec froze no threshold. "
            f"{_FREEZE_ANEW}"
        )
    if changed := _changed_keys(pipeline, predictor):
        raise InvalidPipeline(
            f"The model is not the one that was frozen: they differ in {', '.join(changed)}. "
            f"{_FREEZE_ANEW}"
        )
    if train is not None and isinstance(declared := pipeline.get("training_data"), dict):
        _require_same_data(declared, train)


def _changed_keys(pipeline: Json, predictor: Predictor) -> list[str]:
    model, params = predictor.outputs.model, pipeline.get("params")
    if not is_estimator(model) or not isinstance(params, dict):
        return []
    described, pipeline = map(as_fitted_on_many_classes, (describe(model), pipeline))
    if described["params"].keys() != params.keys():
        # Written by hand, with only some of the parameters, or else described from another class.
        return ["model"] if _names_another_class(pipeline, described["model"]) else []

    if "features" in pipeline:
        described["features"] = predictor.features.names
    if _has_described_steps(pipeline):
        described.setdefault("preprocessing", [])
    if pipeline.get("seed") != params.get("random_state"):
        # A plan gives an arm its seed beside the parameters, and the run puts it in them.
        described, pipeline = _unseeded(described), _unseeded(pipeline)
    return [key for key, value in described.items() if pipeline.get(key) != value]


def _names_another_class(pipeline: Json, name: str) -> bool:
    frozen = str(pipeline.get("model"))
    is_class = "model_source" in pipeline or bool(_CLASS_NAME.fullmatch(frozen))
    return is_class and frozen.rpartition(".")[2] != name.rpartition(".")[2]


def _has_described_steps(pipeline: Json) -> bool:
    steps = pipeline.get("preprocessing")
    return isinstance(steps, list) and all(isinstance(it, dict) and "step" in it for it in steps)


def _unseeded(described: Any) -> Any:
    if isinstance(described, dict):
        return {key: _unseeded(it) for key, it in described.items() if key != "random_state"}
    return list(map(_unseeded, described)) if isinstance(described, list) else described


def _require_same_data(declared: Json, train: Any) -> None:
    if declared.keys().isdisjoint(["digest", "parts"]):
        return
    given = describe_data(train)
    if given.items() <= declared.items():
        return
    if _form(given) != _form(declared):
        # The same rows have one digest as a file, and another as a frame.
        warnings.warn(
            f"train= is {_form(given)}, and the spec froze {_form(declared)}, so it was not "
            "checked that they are the same rows.",
            stacklevel=4,
        )
        return
    raise InvalidPipeline(
        "train= is not the training data that was frozen: its rows, their order or its columns "
        "differ. Pass the same as to freeze(), or leave out spec= to freeze a new spec."
    )


def _form(digests: Json) -> str:
    if isinstance(parts := digests.get("parts"), list):
        files = sum("rows" not in part for part in parts)
        return f"{len(parts)} {'files' if files else 'parts in memory'}"
    return "data in memory" if "rows" in digests else "a file"
