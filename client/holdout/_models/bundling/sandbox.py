"""What a model's bundle does in the runner's sandbox: the same fit and prediction as `evaluate`.

A job's pickles are loaded nowhere else.
"""

import json
import os
import pickle
import sys
import traceback
from importlib import import_module
from pathlib import Path
from typing import Any

from holdout._client.downloads import has_files
from holdout._client.errors import HoldoutError, InvalidPipeline
from holdout._client.replies import Json
from holdout._models.bundling.pickles import dump
from holdout._models.bundling.saved import saved_predictor
from holdout._models.bundling.writing import PICKLE, RECIPE
from holdout._models.estimators.fitting import fit_model
from holdout._models.estimators.paths import predict_files
from holdout._models.estimators.predictor import Predictor
from holdout._models.estimators.training import Training
from holdout._models.folds import Folds
from holdout._models.tables import Table
from holdout._models.uploads import as_upload

_FITTED = "fitted.pickle"


def main(step: str) -> None:
    """Run "fit" or "predict" in the current folder. The runner passes on a last `holdout:` line."""
    inputs, output = Path(os.environ["HOLDOUT_INPUT"]), Path(os.environ["HOLDOUT_OUTPUT"])
    try:
        if step == "fit":
            fit(Path.cwd(), inputs)
        else:
            predict(Path.cwd(), inputs, output)
    except (HoldoutError, ModuleNotFoundError) as error:
        if cause := error.__cause__:
            traceback.print_exception(cause)
        missing = next((e for e in (error, cause) if isinstance(e, ModuleNotFoundError)), None)
        message = _lacks(missing.name) if missing else " ".join(str(error).split())
        sys.exit(f"holdout: {message}")


def fit(bundle: Path, inputs: Path) -> None:
    recipe = json.loads((bundle / RECIPE).read_bytes())
    info, model = recipe["info"], _load(bundle / PICKLE, recipe["versions"])
    seed = json.loads((inputs / "pipeline.json").read_bytes()).get("seed")
    if is_reseeded := seed != recipe["seed"]:  # by a plan
        names = [name for name in model.get_params() if name.split("__")[-1] == "random_state"]
        model.set_params(**dict.fromkeys(names, seed))
    dev = _rows(inputs, "dev", info) if recipe["fit"] == "train+dev" else ()
    fitted = fit_model(
        model,
        info,
        _rows(inputs, "train", info),
        dev=dev if len(dev) else None,  # A job on the dev rows is given none of them.
        folds=recipe["folds"] and Folds(recipe["folds"]),
        features=recipe["features"],
        seed=seed if is_reseeded else 0,
    )
    dump(Predictor.of_fitted(fitted, info, recipe["threshold"]), bundle / _FITTED)


def predict(bundle: Path, inputs: Path, output: Path) -> None:
    recipe = json.loads((bundle / RECIPE).read_bytes())
    if recipe["kind"] == "function":
        info, function = recipe["info"], _load(bundle / PICKLE, recipe["versions"])
        table = _table(inputs, "inputs", info)
        values, sent = predict_files(info, function, table, recipe["columns"])
        return _write(output, as_upload(values, id_columns=info["columns"]["id"], **sent))
    rows = _rows(inputs, "inputs", recipe["info"])
    predictor = _predictor(bundle, recipe, rows)
    if (threshold := predictor.outputs.threshold) != recipe["frozen_threshold"]:
        raise InvalidPipeline(
            f"The model cuts its scores at {threshold}, which the spec did not freeze. Pass "
            f"threshold={threshold}."
        )
    predictions, ids = predictor.predict(rows)
    content = as_upload(
        predictions.values, ids=ids, id_columns=predictor.id_columns, columns=predictions.columns
    )
    return _write(output, content)


def _write(output: Path, content: Path | bytes) -> None:
    assert isinstance(content, bytes)
    (output / "predictions").write_bytes(content)


def _predictor(bundle: Path, recipe: Json, rows: Any) -> Predictor:
    if recipe["fit"]:
        fitted: Predictor = _load(bundle / _FITTED, {})
        return fitted
    info = recipe["info"]
    choices = {name: recipe[name] for name in ("features", "columns", "threshold")}
    if recipe["kind"] != "estimator":
        _require_same_sklearn(recipe["versions"])
        return saved_predictor(recipe["kind"], bundle / recipe["path"], info, rows, **choices)
    model, *training = _load(bundle / PICKLE, recipe["versions"])
    return Predictor.of(model, info, inputs=None, train=Training(*training), **choices)


def _rows(inputs: Path, part: str, info: Json) -> Any:
    return _table(inputs, part, info).to_pandas()


def _table(inputs: Path, part: str, info: Json) -> Table:
    table = Table(lambda suffix: (inputs / f"{part}.{suffix}").read_bytes(), info["tables"][part])
    table.folder = inputs if has_files(info["tables"][part]) else None
    return table


def _load(path: Path, versions: dict[str, str]) -> Any:
    _require_same_sklearn(versions)
    try:
        with path.open("rb") as file:
            return pickle.load(file)
    except HoldoutError:
        raise
    except Exception as error:
        others = [text for name in versions if (text := _other_version(name, versions[name]))]
        if not others and isinstance(error, ModuleNotFoundError):
            raise
        raise InvalidPipeline(
            f"The model could not be loaded ({type(error).__name__}: {error}). {' '.join(others)} "
            "Make it with the runner's versions, or name another with environment=."
        ) from None


def _require_same_sklearn(versions: dict[str, str]) -> None:
    """Another version may load the model, and yet predict otherwise."""
    if "sklearn" in versions and (other := _other_version("sklearn", versions["sklearn"])):
        raise InvalidPipeline(
            f"{other} Run `pip install scikit-learn=={sys.modules['sklearn'].__version__}` and "
            "make the model again, or name another environment with environment=."
        )


def _other_version(name: str, version: str) -> str | None:
    here = str(getattr(import_module(name), "__version__", version))
    library = "scikit-learn" if name == "sklearn" else name
    told = f"The model was made with {library} {version}, and the runner has {here}."
    return None if here == version else told


def _lacks(module: str | None) -> str:
    return (
        f"The runner's environment lacks the package of {module!r}. Ask the custodian to install "
        "it there, or name an environment that has it with environment=."
    )
