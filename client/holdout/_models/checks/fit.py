"""Checking a model that the caller fitted against the rows that it is said to be fitted on."""

import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from itertools import accumulate, pairwise
from typing import Any

from holdout._client.errors import HoldoutError
from holdout._client.replies import Json
from holdout._models.checks.inputs import (
    require_fitting_order,
    require_matched_order,
    require_unscaled,
)
from holdout._models.checks.matrices import row_count, sample
from holdout._models.checks.refits import LeakedTransform, leaked_transform
from holdout._models.checks.transforms import StepInputs, reached_transforms
from holdout._models.describe.estimators import is_estimator
from holdout._models.estimators.dtypes import feature_matrix
from holdout._models.estimators.features import Form
from holdout._models.estimators.fitting import unwrapped
from holdout._models.estimators.predictor import Predictor
from holdout._models.estimators.training import as_pandas, read_rows
from holdout._models.libraries import installed, is_a
from holdout._models.uploads import are_shards
from holdout._models.uploads.arrays import is_array
from holdout._models.uploads.columns import is_frame
from holdout._models.uploads.splits import is_pair

_ROWS_FOR_ORDER = 200
_MOST_SHARDS = 4


@dataclass
class FitCheck:
    predictor: Predictor
    info: Json
    train: Any
    """As the caller gave it, or None."""
    scored: Any
    """The rows to be predicted, as a pandas frame."""
    fetch_parts: Callable[[], list[Any]]
    """The pandas frames that a model for the scored rows may learn from: train, and perhaps dev."""

    def require_same_inputs(self, *, is_order_given: bool) -> None:
        """Refuse a model that was fitted on rescaled columns, or on columns in another order."""
        if not installed("sklearn"):
            return
        features, named = self.predictor.features, self._named_training()
        is_guessed = features.form is Form.ARRAY and not is_order_given
        parts = [] if named is None else self._parts
        if named is not None and is_guessed and features.training.columns is None:
            same = [part for part in parts if len(part) == len(named)]
            require_matched_order(named, (*same, self.scored)[0], are_same_rows=bool(same))
        steps = reached_transforms(self.predictor.outputs.model)
        # With copy=False, it is the model's own fit that has rescaled the caller's rows.
        if named is not None and all(getattr(step, "copy", None) is not False for step in steps):
            require_unscaled(named, parts, self.scored, self.info["columns"]["id"])
        if is_guessed and len(features.names) > 1 and not is_array(features.training.x):
            self._require_fitting_order()

    def leaked_transform(self, *, only_frozen: bool) -> LeakedTransform | None:
        return self._leaked(lambda inputs: inputs.is_frozen or not only_frozen)

    def leaked_among_declared(self) -> LeakedTransform | None:
        """Find a leak without the rows to be scored, among the steps said to come from `train`."""
        if self._declared is None or not is_frame(self._declared[0]):
            return None
        on_training_rows = replace(self, scored=sample(self._declared[0], _ROWS_FOR_ORDER))
        return on_training_rows._leaked(lambda inputs: inputs.is_declared)

    def _leaked(self, among: Callable[[StepInputs], bool]) -> LeakedTransform | None:
        if not installed("sklearn"):
            return None
        model = unwrapped(self.predictor.outputs.model)
        rows = StepInputs(
            train=cache(lambda: self._features_of(self._training_rows[0])),
            targets=lambda: self._training_rows[1],
            scored=cache(lambda: self._features_of(self.scored)),
            train_and_dev=cache(
                lambda: self._features_of(self._parts[-1]) if self._parts else None
            ),
            is_declared=self._declared is not None,
        )
        find = partial(leaked_transform, model, parts=self._partial_ranges, among=among)
        leak = find(rows)
        # `train` may hold in double precision what the model was given in single.
        return None if leak and not leak.is_proven and not find(rows.map(_as_float32)) else leak

    @cached_property
    def _parts(self) -> list[Any]:
        """The set's train part, and then that with its dev part."""
        import pandas as pd

        parts = self.fetch_parts()
        return parts if len(parts) < 2 else [parts[0], pd.concat(parts, ignore_index=True)]

    @cached_property
    def _declared(self) -> tuple[Any, Any] | None:
        """The features and the targets in `train`, if it is in memory with the model's columns."""
        import pandas as pd

        features = self.predictor.features
        pair: Any = self.train if is_pair(self.train) else (self.train, None)
        x, y = pair
        if is_a(y, "polars", "Series", "DataFrame"):
            y = y.to_pandas()
        if features.training.is_column:
            return (x.to_pandas() if is_a(x, "polars", "Series") else x), y
        if is_frame(x) or (are_shards(x) and all(map(is_frame, x))):
            frame = as_pandas(x) if is_frame(x) else pd.concat(map(as_pandas, x))
            return self._labelled_frame(frame, y)
        is_plain = is_a(x, "numpy", "ndarray") or (isinstance(x, list) and not are_shards(x))
        # Which of an array's columns a model with names was given, nothing says.
        return (x, y) if is_plain and features.form is not Form.FRAME else None

    @cached_property
    def _training_rows(self) -> tuple[Any, Any]:
        """The declared features and targets, or else a file's, or else the set's train part."""
        if self._declared is not None:
            return self._declared
        read = read_rows(self.train)
        found = None if read is None else self._labelled_frame(read, None)
        return (
            found
            or (self._labelled_frame(self._parts[0], None) if self._parts else None)
            or (None, None)
        )

    def _labelled_frame(self, frame: Any, targets: Any) -> tuple[Any, Any] | None:
        frame, names = frame.rename(columns=str), self.info["columns"]["target"]
        if not set(self.predictor.features.names) <= set(frame):
            return None
        if targets is None and set(names) <= set(frame):
            targets = frame[names[0] if len(names) == 1 else names]
        return frame, targets

    def _features_of(self, rows: Any) -> Any:
        return self.predictor.features.take(rows) if is_a(rows, "pandas", "DataFrame") else rows

    def _named_training(self) -> Any:
        """Return the model's columns in `train` as a frame, with the ids if it has them."""
        import pandas as pd

        if self._declared is None:
            return None
        x, names = self._declared[0], self.predictor.features.names
        if is_a(x, "pandas", "DataFrame"):
            ids = [name for name in self.info["columns"]["id"] if name in x and name not in names]
            return x[[*ids, *names]]
        is_matrix = is_a(x, "numpy", "ndarray") and x.shape[1:] == (len(names),)
        return pd.DataFrame(x, columns=names) if is_matrix else None

    def _partial_ranges(self) -> list[range]:
        """Return the parts of `train` that a step may have had: a shard, or the train part."""
        rows = row_count(self._training_rows[0])
        is_sharded = (
            self._declared is not None and not is_pair(self.train) and are_shards(self.train)
        )
        ends = [0, *accumulate(len(as_pandas(part)) for part in self.train)] if is_sharded else []
        ranges = [range(start, end) for start, end in pairwise(ends)][:_MOST_SHARDS]
        if len(self._parts) == 2 and len(self._parts[1]) == rows:
            ranges.append(range(len(self._parts[0])))
        return [part for part in dict.fromkeys(ranges) if len(part) < rows]

    def _require_fitting_order(self) -> None:
        features, (rows, targets) = self.predictor.features, self._training_rows
        is_plain = self.info["value_type"] in ("class", "number")
        if not (is_plain and is_a(targets, "pandas", "Series") and is_frame(rows)):
            return
        model = self.predictor.outputs.model
        with warnings.catch_warnings(), suppress(ValueError):  # An encoder minds another column.
            warnings.simplefilter("ignore")
            require_fitting_order(
                sample(rows, _ROWS_FOR_ORDER)[features.names],
                sample(targets, _ROWS_FOR_ORDER),
                lambda inputs: model.predict(feature_matrix(inputs)),
            )


def leaked_step(model: Any, info: Json, train: Any, wide_fits: list[Json]) -> str | None:
    """Return the name of a step that had more rows than `train`, for `freeze`, or None.

    The caller makes the predictions, and may prepare or multiply `train` on its way to the model.
    So a step that counts its rows is a leak only if that count takes in just the test rows.
    """
    parts = (info["split"] or {}).get("rows", {})
    for fit in wide_fits:
        with_test = fit["training_rows"] + info["rows"]
        if fit["rows"] in (with_test, with_test + parts.get("dev", 0), sum(parts.values())):
            return str(fit["step"])
    if train is None or not is_estimator(model):
        return None
    try:
        predictor = Predictor.of(
            model, info, inputs=None, train=train, features=None, columns=None, threshold=None
        )
    except HoldoutError:  # It is not fitted, or does not take the set's inputs as they are.
        return None
    leak = FitCheck(predictor, info, train, None, list).leaked_among_declared()
    return leak.step if leak and not leak.counts_rows else None


def _as_float32(data: Any) -> Any:
    if is_a(data, "pandas", "DataFrame"):
        return data.astype(dict.fromkeys(data.select_dtypes("float64"), "float32"))
    return data.astype("float32") if getattr(data, "dtype", None) == "float64" else data
