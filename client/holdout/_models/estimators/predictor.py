"""From a fitted model to a prediction file: its features going in, its outputs coming out."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

from holdout._client.errors import InvalidFile, InvalidPipeline, NotFound
from holdout._client.replies import Json
from holdout._models.describe import describe
from holdout._models.estimators.features import Features
from holdout._models.estimators.fitting import Fitted
from holdout._models.estimators.needs import outputs_for
from holdout._models.estimators.outputs import Outputs, Predictions
from holdout._models.estimators.steps import require_fitted
from holdout._models.estimators.training import Training, as_pandas
from holdout._models.uploads.columns import is_frame

__all__ = ["Predictor"]


@dataclass(frozen=True)
class Predictor:
    """A fitted model with the features that it takes and the outputs that the set needs."""

    features: Features
    outputs: Outputs
    id_columns: list[str]

    @classmethod
    def of(
        cls,
        model: Any,
        info: Json,
        *,
        inputs: Any,
        train: Any,
        features: str | Sequence[str] | None,
        columns: Sequence[Any] | None,
        threshold: float | None,
    ) -> Self:
        require_fitted(model)
        training = Training.of(train)
        return cls(
            Features.of(model, info, _input_columns(info, inputs), training, features),
            outputs_for(model, info, training, columns, threshold),
            info["columns"]["id"],
        )

    @classmethod
    def of_fitted(cls, fitted: Fitted, info: Json, threshold: float | None) -> Self:
        require_fitted(fitted.model)
        outputs = outputs_for(fitted.model, info, fitted.features.training, None, threshold)
        return cls(fitted.features, outputs, info["columns"]["id"])

    def additions(self) -> Json:
        """Return the pipeline's keys for what decides the predictions beside the parameters."""
        added: Json = {} if self.features.are_all else {"features": self.features.names}
        if self.outputs.threshold is not None:
            added["threshold"] = self.outputs.threshold
        return describe(added)

    def predict(self, rows: Any) -> tuple[Predictions, Any]:
        """Return the predictions, and their ids where the set has any."""
        frame = as_pandas(rows).rename(columns=str)
        given = self.features.take(frame)
        try:
            predictions = self.outputs.predict(given)
            self._require_target_order()
        except InvalidPipeline:
            raise
        except Exception as error:
            raise InvalidPipeline(
                f"The model failed to predict, and no look was spent. "
                f"{self.features.summary()} It raised {type(error).__name__}: {error}",
                cause="predict_failed",
            ) from error
        if len(predictions.values) != len(frame):
            raise InvalidPipeline(
                f"The model made {len(predictions.values):,} predictions for {len(frame):,} rows. "
                f"{self.features.summary()} "
                'If it takes one column of text, pass features="name".'
            )
        return predictions, frame[self.id_columns] if self.id_columns else None

    def _require_target_order(self) -> None:
        """Refuse a model whose outputs fit its training rows far better in another order."""
        names = self.outputs.target_order
        sample = self.features.training.sample([*self.features.names, *names]) if names else None
        if sample is None:
            return

        import numpy as np
        from scipy.optimize import linear_sum_assignment

        predicted = np.asarray(self.outputs.predict(self.features.take(sample)).values, float)
        actual = sample[names].to_numpy(float)
        errors = np.array([np.abs(actual - output[:, None]).mean(axis=0) for output in predicted.T])
        _, best = linear_sum_assignment(np.nan_to_num(errors))
        if errors[range(len(names)), best].sum() < errors.trace() / 2:
            raise InvalidPipeline(
                f"The model's outputs were taken as {names}, but they fit its training rows far "
                f"better as {[names[n] for n in best]}. Name their order in columns=.",
                cause="output_order",
            )


def _input_columns(info: Json, inputs: Any) -> dict[str, str]:
    """Return the kind of each column of the rows that will be predicted."""
    if inputs is None:
        if "inputs" not in info["tables"]:
            raise NotFound(
                f"{info['name']} was sealed without inputs. Get the test rows from its custodian, "
                "and pass them as inputs=.",
                cause="no_inputs",
            )
        return dict(info["tables"]["inputs"])
    if not is_frame(inputs):
        raise InvalidFile(f"inputs= takes a data frame, not a {type(inputs).__name__}.")
    kinds = {
        str(name): {"O": "text", "M": "time"}.get(dtype.kind, "number")
        for name, dtype in as_pandas(inputs).dtypes.items()
        if name not in info["columns"]["target"]
    }
    if missing := [name for name in info["columns"]["id"] if name not in kinds]:
        raise InvalidFile(f"inputs= has no column {missing[0]!r}. Give each row its id there.")
    return kinds
