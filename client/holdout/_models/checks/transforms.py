"""Finding the transforms inside a model that learn from rows, each with the rows that reach it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from holdout._models.checks.matrices import are_close, take
from holdout._models.describe.estimators import is_estimator, is_search
from holdout._models.libraries import is_a


@dataclass(frozen=True)
class StepInputs:
    """The rows that reach one step. Each is a function, so that only what is needed is computed."""

    train: Callable[[], Any]
    targets: Callable[[], Any]
    scored: Callable[[], Any]
    train_and_dev: Callable[[], Any]
    """All the rows that the test set gives to learn from, or None."""
    is_exact: Callable[[], bool] = lambda: True
    """Whether a fit of the whole model would have given the step just this `train`."""
    is_declared: bool = True
    """Whether the caller says that the step was fitted on `train`."""
    is_frozen: bool = False
    is_frozen_alone: bool = False
    """It is frozen, and not as a part of a whole model, which may have had a part of `train`."""

    def map(self, change: Callable[[Any], Any]) -> "StepInputs":
        def changed(source: Callable[[], Any]) -> Callable[[], Any]:
            return cache(lambda: None if source() is None else change(take(source())))

        return replace(
            self,
            train=changed(self.train),
            scored=changed(self.scored),
            train_and_dev=changed(self.train_and_dev),
        )


def reached_transforms(model: Any) -> list[Any]:
    nothing = StepInputs(lambda: None, lambda: None, lambda: None, lambda: None)
    return [step for step, _ in transforms_in(model, nothing)]


def transforms_in(model: Any, rows: StepInputs) -> Iterator[tuple[Any, StepInputs]]:
    """Yield the transforms that learn, in the order in which they are applied, with their rows."""
    if not is_estimator(model):
        return
    if is_a(model, "sklearn.frozen", "FrozenEstimator"):
        yield from transforms_in(model.estimator, replace(rows, is_declared=False, is_frozen=True))
    elif is_a(model, "sklearn.pipeline", "Pipeline"):
        yield from _in_pipeline(model, rows)
    elif is_a(model, "sklearn.compose", "TransformedTargetRegressor"):
        targets = cache(lambda: _transformed_targets(model, rows.targets()))
        yield from transforms_in(model.regressor_, replace(rows, targets=targets))
    elif members := _fitted_on_all_rows(model):
        for member in members:
            yield from transforms_in(member, rows)
    elif is_a(model, "sklearn.calibration", "CalibratedClassifierCV"):
        # Its members each had a part of the rows, and share whatever is frozen.
        member = model.calibrated_classifiers_[0].estimator
        is_whole = model.ensemble is False and model.cv != "prefit"
        yield from transforms_in(member, replace(rows, is_declared=rows.is_declared and is_whole))


def _in_step(step: Any, rows: StepInputs) -> Iterator[tuple[Any, StepInputs]]:
    """Yield those in a step that feeds another, and so is a transform even if it can predict."""
    if is_a(step, "sklearn.frozen", "FrozenEstimator"):
        frozen = replace(rows, is_declared=False, is_frozen=True, is_frozen_alone=rows.is_declared)
        yield from _in_step(step.estimator, frozen)
    elif is_a(step, "sklearn.pipeline", "Pipeline"):
        yield from _in_pipeline(step, rows, ends_in_transform=True)
    elif is_a(step, "sklearn.pipeline", "FeatureUnion"):
        for _, part in step.transformer_list:
            yield from _in_step(part, rows)
    elif is_a(step, "sklearn.compose", "ColumnTransformer"):
        for _, part, columns in getattr(step, "transformers_", ()):
            yield from _in_step(part, rows.map(_picker(step, columns)))
    elif _learns(step):
        yield step, rows


def _in_pipeline(
    pipeline: Any, rows: StepInputs, *, ends_in_transform: bool = False
) -> Iterator[tuple[Any, StepInputs]]:
    for number, (_, step) in enumerate(pipeline.steps, 1):
        if hasattr(step, "fit_resample"):  # The later steps had other rows, and rightly.
            rows = replace(rows, is_declared=False)
        elif number == len(pipeline.steps) and not ends_in_transform:
            yield from transforms_in(step, rows)
        elif hasattr(step, "transform"):
            yield from _in_step(step, rows)
            rows = replace(rows.map(step.transform), is_exact=_exactness(step, rows))


def _exactness(step: Any, rows: StepInputs) -> Callable[[], bool]:
    """Return a test of whether the step hands on the same values in its fit as afterwards.

    A TargetEncoder, for one, does not.
    """

    def is_exact() -> bool:
        from sklearn.base import clone

        if not rows.is_exact():
            return False
        fresh = clone(step)
        if fresh is step or not hasattr(fresh, "fit_transform"):
            fresh, first = step, step.transform(take(rows.train()))
        else:
            first = fresh.fit_transform(take(rows.train()), take(rows.targets()))
        return are_close(first, fresh.transform(take(rows.train())), 1e-7)

    return cache(is_exact)


def _learns(step: Any) -> bool:
    if not (is_estimator(step) and hasattr(step, "transform") and hasattr(step, "fit")):
        return False
    if not type(step).__module__.startswith("sklearn."):
        return True
    from sklearn.utils import get_tags

    is_hashing = is_a(step, "sklearn.feature_extraction.text", "HashingVectorizer")
    return bool(get_tags(step).requires_fit) and not is_hashing


def _picker(transformer: Any, columns: Any) -> Callable[[Any], Any]:
    def pick(data: Any) -> Any:
        import numpy as np
        import pandas as pd
        from sklearn.utils import _safe_indexing

        chosen = columns
        if hasattr(data, "columns"):
            # Positions count the columns that it was fitted with, which may include the target.
            names = getattr(transformer, "feature_names_in_", data.columns)
            picked = _safe_indexing(pd.DataFrame([list(names)], columns=names), columns, axis=1)
            chosen = np.asarray(picked)[0]
            return data[chosen if isinstance(chosen, str) else list(chosen)]
        return _safe_indexing(data, chosen, axis=1)

    return pick


def _fitted_on_all_rows(model: Any) -> list[Any]:
    """Return the members of a meta-estimator that were each fitted on all of its rows."""
    if getattr(model, "cv", None) == "prefit":
        return []
    if is_search(model):
        return [model.best_estimator_]
    if is_a(model, "sklearn.model_selection._classification_threshold", "BaseThresholdClassifier"):
        is_refitted = getattr(model, "refit", True)
        return [getattr(model, "estimator_", model.estimator)] if is_refitted else []
    kinds = ("VotingClassifier", "VotingRegressor", "StackingClassifier", "StackingRegressor")
    return list(model.estimators_) if is_a(model, "sklearn.ensemble", *kinds) else []


def _transformed_targets(model: Any, targets: Any) -> Any:
    import numpy as np

    values = np.asarray(targets)
    return np.asarray(model.transformer_.transform(values.reshape(len(values), -1))).squeeze()
