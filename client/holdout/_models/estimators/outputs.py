"""Calling a model, and arranging its outputs in the columns that the test set takes."""

from copy import deepcopy
from dataclasses import dataclass, field, replace
from typing import Any

from holdout._client.errors import InvalidPipeline
from holdout._models.libraries import is_a
from holdout._models.uploads.arrays import as_array, is_array

PROBABILITIES, DECISIONS = "predict_proba", "decision_function"
# Within float32's rounding of a probability, a score is on the threshold.
TIE = 2e-6


@dataclass(frozen=True)
class Predictions:
    values: Any
    columns: list[str] | None = None


@dataclass(frozen=True, kw_only=True)
class Outputs:
    """One method's outputs as they are: classes, numbers, or a column for each of `names`."""

    model: Any
    method: str = "predict"
    names: list[str] | None = None
    threshold: float | None = None
    target_order: list[str] = field(default_factory=list)
    """The targets, where it is only assumed that the outputs come in their order."""

    def predict(self, features: Any) -> Predictions:
        values = getattr(self.model, self.method)(features)
        if self.method == PROBABILITIES and isinstance(values, list):
            values = self._probability_per_label(values)
        if is_a(values, "pandas", "Series", "DataFrame"):
            values = values.to_numpy()
        values = as_array(values) if is_array(values) else values
        if self.names is None and getattr(values, "shape", ())[1:] == (1,):
            values = values[:, 0]  # CatBoost's classes, or a model fitted on a frame of one target.
        if getattr(values, "ndim", 1) == 1:
            return Predictions(values)
        if self.names is None or values.shape[1] != len(self.names):
            wanted = self.names or ["one value"]
            raise InvalidPipeline(
                f"The model's {self.method}() gives {values.shape[1]:,} values a row, and the "
                f"test set takes {len(wanted):,}: {', '.join(wanted[:30])}."
            )
        return Predictions(values, self.names)

    def _probability_per_label(self, matrices: list[Any]) -> Any:
        """Stack each label's probability of 1, which is 0 if it never applied in training."""
        import numpy as np

        pairs = zip(matrices, self.model.classes_, strict=True)
        return np.column_stack([p[:, np.asarray(known) == 1].sum(axis=1) for p, known in pairs])


@dataclass(frozen=True, kw_only=True)
class Risks(Outputs):
    """A survival model's outputs, of which it is known whether they are risks or times."""

    are_times: bool

    def predict(self, features: Any) -> Predictions:
        values = super().predict(features).values
        return Predictions(-values if self.are_times else values, ["risk"])


@dataclass(frozen=True, kw_only=True)
class ClassScores(Outputs):
    """A score for each class, moved from the model's order to the test set's."""

    classes: list[str]
    indices: list[int | None]
    positive: int
    follows_predict: bool
    """The vault will make classes of these scores, and they should be the model's own."""
    may_use_decisions: bool = False
    """No metric takes probabilities, so any scores that rank the rows will do."""

    def predict(self, features: Any) -> Predictions:
        # Each call gets a copy, since a step may work in place.
        predicted = self._predicted_classes(features)
        predictions, differing = self._scores(deepcopy(features), predicted)
        if differing and self.may_use_decisions:
            # An SVM's probabilities come from a second fit, and its classes from its decisions.
            by_decisions, still_differing = replace(self, method=DECISIONS)._scores(
                features, predicted
            )
            if not still_differing:
                return by_decisions
        if differing:
            advice = "Send the scores that you want judged with submit()"
            if len(self.classes) == 2:
                advice = "Pass the cut that makes the classes as threshold="
            raise InvalidPipeline(
                f"The test set takes its classes from the scores, and in {differing:,} of "
                f"{len(predicted):,} rows the model's {self.method}() and predict() disagree. "
                f"{advice}, or wrap the model in CalibratedClassifierCV."
            )
        return predictions

    def _scores(self, features: Any, predicted: Any) -> tuple[Predictions, int]:
        """Return the scores, and in how many rows they give another class than `predicted`."""
        import numpy as np

        raw = np.asarray(getattr(self.model, self.method)(features), dtype=float)
        if raw.ndim == 1 and self.method == DECISIONS:
            raw = np.column_stack([-raw, raw]) / 2  # The vault takes their difference.
        if raw.shape[1:] != (len(self.indices),):
            raise InvalidPipeline(
                f"The model's {self.method}() gives shape {raw.shape}, not a column for each "
                f"of its {len(self.indices)} classes."
            )
        # A class that the model never saw comes last in every row.
        lowest = 0 if self.method == PROBABILITIES else raw.min() - 1
        scores = np.full((len(raw), len(self.classes)), lowest, dtype=float)
        scores[:, np.array(self.indices)] = raw

        has_threshold = len(self.classes) == 2 and (
            self.method == PROBABILITIES or self.threshold is not None
        )
        if not has_threshold:
            differing = _break_argmax_ties(scores, predicted)
            return Predictions(scores, self.names), differing
        positive, negative = self.positive, 1 - self.positive
        if self.method == DECISIONS:
            scores[:, positive] -= scores[:, negative]
        differing = self._break_threshold_ties(scores[:, positive], predicted)
        if self.method == DECISIONS:
            return Predictions(scores[:, positive]), differing
        return Predictions(scores, self.names), differing

    def _predicted_classes(self, features: Any) -> Any:
        """Return the index of the class that `predict` gives each row, if that matters."""
        import numpy as np

        if not self.follows_predict:
            return None
        indices = dict(zip(np.asarray(self.model.classes_).tolist(), self.indices, strict=True))
        predicted = np.ravel(self.model.predict(deepcopy(features)))
        return np.array([indices[label] for label in predicted.tolist()])

    def _break_threshold_ties(self, scores: Any, predicted: Any) -> int:
        """Move scores on the threshold to the predicted side, and count the rows that still differ.

        The vault is positive above the threshold, and scikit-learn at it. Trees often land on it.
        """
        import numpy as np

        if predicted is None:
            return 0
        threshold = np.float32(0.5 if self.threshold is None else self.threshold)
        is_positive = predicted == self.positive
        differs = is_positive != (scores.astype(np.float32) > threshold)
        is_tie = differs & np.isclose(scores, threshold, rtol=TIE, atol=TIE)
        scores[is_tie] = np.where(
            is_positive[is_tie], np.nextafter(threshold, np.float32("inf")), threshold
        )
        return int((differs & ~is_tie).sum())


def _break_argmax_ties(scores: Any, predicted: Any) -> int:
    """Lift the predicted class's score where it ties, and count the rows that still differ.

    Among equal scores the vault takes the first class, in its own order of the classes.
    """
    import numpy as np

    if predicted is None:
        return 0
    rounded, rows = scores.astype(np.float32), np.arange(len(scores))
    best = rounded.max(axis=1)
    differs = rounded.argmax(axis=1) != predicted
    is_tie = differs & np.isclose(scores[rows, predicted], best, rtol=TIE, atol=TIE)
    scores[rows[is_tie], predicted[is_tie]] = np.nextafter(best[is_tie], np.float32("inf"))
    return int((differs & ~is_tie).sum())
