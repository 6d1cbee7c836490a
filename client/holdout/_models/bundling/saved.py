"""Models that come as files, ONNX's and MLflow's, behind scikit-learn's conventions."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from holdout._client.errors import InvalidPipeline
from holdout._client.replies import Json
from holdout._models.estimators.dtypes import feature_matrix
from holdout._models.estimators.features import Features
from holdout._models.estimators.outputs import DECISIONS, PROBABILITIES, Outputs
from holdout._models.estimators.predictor import Predictor
from holdout._models.estimators.training import Training
from holdout.protocol.classes import class_key

# MLflow's flavours that load as estimators. `pyfunc` would give their classes alone.
_ESTIMATOR_FLAVOURS = ("sklearn", "xgboost", "lightgbm", "catboost")
_NUMPY_TYPES = {"float": "float32", "double": "float64", "string": "object"}


def saved_predictor(
    kind: str,
    path: Path,
    info: Json,
    rows: Any,
    *,
    features: str | Sequence[str] | None,
    columns: Sequence[Any] | None,
    threshold: float | None,
) -> Predictor:
    """Load an "onnx" file or an "mlflow" folder, to predict `rows`."""
    try:
        model = _onnx(path, info, features) if kind == "onnx" else _mlflow(path)
    except Exception as error:
        message = f"The model could not be loaded. It raised {type(error).__name__}: {error}"
        raise InvalidPipeline(message) from error
    taken = Features.of(model, info, dict(info["tables"]["inputs"]), Training(), features)
    if isinstance(model, _OnnxClassifier):
        model.name_scores(taken.take(rows.head(100)))
    if not isinstance(model, _Plain) or info["value_type"] not in ("class", "set"):
        choices: Json = {"features": features, "columns": columns, "threshold": threshold}
        return Predictor.of(model, info, inputs=None, train=None, **choices)
    # These may be classes, probabilities or scores. The vault tells by the values.
    names = list(map(str, columns or info["classes"]))
    outputs = Outputs(model=model, names=names, threshold=threshold)
    return Predictor(taken, outputs, info["columns"]["id"])


class _Plain:
    """A model with one output, which `call` gives."""

    def __init__(self, call: Any, inputs: Json) -> None:
        self._call = call
        vars(self).update(inputs)

    def predict(self, features: Any) -> Any:
        import numpy as np

        values = self._call(features)
        if isinstance(values, dict) and len(values) == 1:
            (values,) = values.values()
        values = np.asarray(values)
        return values[:, 0] if values.shape[1:] == (1,) else values


def _mlflow(folder: Path) -> Any:
    import mlflow

    saved = mlflow.models.Model.load(str(folder))
    for flavour in _ESTIMATOR_FLAVOURS:
        if flavour in saved.flavors:
            model = getattr(mlflow, flavour).load_model(str(folder))
            if hasattr(model, "get_params"):
                return model
    call, schema = mlflow.pyfunc.load_model(str(folder)).predict, saved.get_input_schema()
    if schema is None:
        return _Plain(call, {})
    if schema.is_tensor_spec():
        dtype = schema.inputs[0].type
        return _Plain(lambda rows: call(feature_matrix(_frame(rows)).astype(dtype)), {})
    if not schema.has_input_names():
        return _Plain(call, {})
    # MLflow refuses a double for a float, and a whole number for a double.
    types = dict(zip(schema.input_names(), schema.numpy_types(), strict=True))
    floats = {name: dtype for name, dtype in types.items() if dtype.kind == "f"}
    return _Plain(lambda rows: call(rows.astype(floats)), {"feature_names_in_": list(types)})


def _onnx(path: Path, info: Json, features: str | Sequence[str] | None) -> Any:
    import onnxruntime

    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    nodes, outputs = session.get_inputs(), session.get_outputs()
    # Converters turn "monthly fee" into "monthly_fee".
    spelt = {re.sub(r"\W", "_", name): name for name in info["tables"]["inputs"]}
    names = [spelt.get(node.name, node.name) for node in nodes]
    inputs: Json = {}
    if len(nodes) > 1 and features is None:
        inputs["feature_names_in_"] = names
    elif len(nodes) == 1 and len(nodes[0].shape) <= 2:
        width = (nodes[0].shape[1:] or [1])[0]
        inputs = {"n_features_in_": width} if isinstance(width, int) else {}

    def call(rows: Any) -> Any:
        frame = _frame(rows)
        parts = [frame] if len(nodes) == 1 else [frame[[name]] for name in frame]
        feed = {node.name: _tensor(part, node) for node, part in zip(nodes, parts, strict=True)}
        return session.run(None, feed)

    if info["value_type"] == "class" and len(outputs) == 2:
        return _OnnxClassifier(call, inputs, info["classes"], "string" in outputs[0].type)
    takes_classes = {metric["takes"] for metric in info["metric_details"]} == {"classes"}
    place = 1 if info["value_type"] == "set" and len(outputs) == 2 and not takes_classes else 0
    return _Plain(lambda rows: call(rows)[place], inputs)


def _frame(rows: Any) -> Any:
    import pandas as pd

    return pd.DataFrame(rows)


def _tensor(frame: Any, node: Any) -> Any:
    element = node.type.removeprefix("tensor(").removesuffix(")")
    if element == "string":
        frame = frame.astype(object).fillna("").astype(str)
    array = feature_matrix(frame).astype(_NUMPY_TYPES.get(element, element))
    return array.reshape(len(array), *(n if isinstance(n, int) else -1 for n in node.shape[1:]))


class _OnnxClassifier:
    """A graph that gives a label and a score for each class, as converted classifiers do."""

    def __init__(self, call: Any, inputs: Json, classes: list[str], has_text_labels: bool) -> None:
        self._call = call
        vars(self).update(inputs)
        # The scores follow scikit-learn's order of the classes. `_scores` checks that.
        self.classes_ = sorted(classes, key=None if has_text_labels else _number)

    def predict(self, features: Any) -> Any:
        import numpy as np

        known = {class_key(name): name for name in self.classes_}
        labels = [str(label) for label in np.ravel(self._call(features)[0]).tolist()]
        if unknown := sorted({label for label in labels if class_key(label) not in known}):
            raise InvalidPipeline(
                f"The model predicts {unknown[:30]}, and the test set's classes are "
                f"{self.classes_[:30]}. Fit it on the labels as they are in train."
            )
        return np.array([known[class_key(label)] for label in labels])

    def name_scores(self, features: Any) -> None:
        """Offer the scores as probabilities, or as decisions like an SVM's, by their values."""
        import numpy as np

        scores = self._scores(features)
        are_shares = scores.ndim == 2 and scores.min() >= 0 and np.allclose(scores.sum(1), 1, 1e-3)
        setattr(self, PROBABILITIES if are_shares else DECISIONS, self._scores)

    def _scores(self, features: Any) -> Any:
        import numpy as np

        scores = self._call(features)[1]
        if isinstance(scores, list):  # a dict for each row
            keys = {class_key(str(label)): label for label in scores[0]}
            labels = [keys.get(class_key(name)) for name in self.classes_]
            return np.array([[row.get(label, 0.0) for label in labels] for row in scores])
        if scores.shape[1:] == (len(self.classes_),):
            best = np.array(self.classes_)[scores.argmax(axis=1)]
            if (best != self.predict(features)).mean() > 0.5:
                raise InvalidPipeline(
                    f"The model's scores are not in the order {self.classes_[:30]}. Export it "
                    "with a ZipMap, which names their classes."
                )
        return scores[:, 0] if scores.shape[1:] == (1,) else scores


def _number(name: str) -> float:
    try:
        return float(name)
    except ValueError:
        return float(name.casefold() == "true")
