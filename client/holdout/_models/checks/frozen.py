"""Checking that `evaluate(spec=...)` is given the model and the data that the spec froze."""

import re
from collections.abc import Iterator
from itertools import chain
from typing import Any

from holdout._client.errors import InvalidPipeline
from holdout._client.replies import Json
from holdout._models.describe import describe
from holdout._models.describe.boosters import as_fitted_on_many_classes
from holdout._models.describe.digests import describe_data
from holdout._models.describe.estimators import is_estimator
from holdout._models.estimators.predictor import Predictor
from holdout._models.estimators.training import as_pandas, read_rows
from holdout._models.uploads.columns import is_frame
from holdout._models.uploads.splits import is_pair

FITS = ("train", "train+dev")

_CLASS_NAME = re.compile(r"(\w+\.)+[A-Z]\w*")
_ADVICE = "Leave out spec=, and it is frozen as a new spec."


def require_as_frozen(
    pipeline: Json, model: Any, predictor: Predictor, train: Any, fit: str | None
) -> None:
    """Refuse a model, a `fit` rule or training data that differ from the frozen `pipeline`."""
    frozen_fit = pipeline.get("fit") if pipeline.get("fit") in FITS else None
    # Learning from the dev rows has to be frozen, by that rule or by the rows' digest.
    is_allowed = frozen_fit is None and (fit == "train" or "training_data" in pipeline)
    if fit != frozen_fit and not is_allowed:
        raise InvalidPipeline(
            f"The spec froze fit={frozen_fit!r}, and this call has fit={fit!r}. {_ADVICE}",
            cause="other_fit",
        )
    if (threshold := predictor.outputs.threshold) not in (None, pipeline.get("threshold")):
        raise InvalidPipeline(
            f"The model cuts its scores at {threshold:g}, and the spec froze no threshold. "
            f"{_ADVICE}",
            cause="other_threshold",
        )
    if changed := _changed_keys(pipeline, model, predictor):
        raise InvalidPipeline(
            f"The model is not the one that was frozen: they differ in {', '.join(changed)}. "
            f"{_ADVICE}",
            cause="other_model",
            keys=changed,
        )
    if train is not None and isinstance(declared := pipeline.get("training_data"), dict):
        _require_same_data(declared, train)


def _changed_keys(pipeline: Json, model: Any, predictor: Predictor) -> list[str]:
    params = pipeline.get("params")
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
    return isinstance(steps, list) and all(
        isinstance(step, dict) and "step" in step for step in steps
    )


def _unseeded(described: Any) -> Any:
    if isinstance(described, dict):
        return {key: _unseeded(value) for key, value in described.items() if key != "random_state"}
    return list(map(_unseeded, described)) if isinstance(described, list) else described


def _require_same_data(declared: Json, train: Any) -> None:
    if declared.keys().isdisjoint(["digest", "parts"]):
        return
    given = describe_data(train)
    others = _other_forms(train) if _kind_of_data(given) != _kind_of_data(declared) else ()
    if any(digests.items() <= declared.items() for digests in chain([given], others)):
        return
    cause = "its rows, their order or its columns differ"
    if _kind_of_data(given) != _kind_of_data(declared):
        cause = f"it is {_kind_of_data(given)}, and the spec froze {_kind_of_data(declared)}"
    raise InvalidPipeline(
        f"train= is not the training data that was frozen: {cause}. Pass the same as to freeze(), "
        "or leave out spec= to freeze a new spec.",
        cause="other_data",
    )


def _other_forms(train: Any) -> Iterator[Json]:
    """Yield the digests that the same rows would have as a file, as a frame, or joined."""
    import pandas as pd

    if (read := read_rows(train)) is not None:
        yield describe_data(read)
    elif is_frame(train):
        for has_index in (False, True):
            yield describe_data(as_pandas(train).to_csv(index=has_index).encode())
    elif isinstance(train, list | tuple) and all(hasattr(part, "iloc") for part in train):
        yield describe_data(pd.concat(train, axis=1 if is_pair(train) else 0))


def _kind_of_data(digests: Json) -> str:
    if isinstance(parts := digests.get("parts"), list):
        files = sum("rows" not in part for part in parts)
        return f"{len(parts)} {'files' if files else 'parts in memory'}"
    return "data in memory" if "rows" in digests else "a file"
