"""Filling a folder with a model, and with what `sandbox` needs to know to run it."""

import json
import os
import re
import shutil
from pathlib import Path
from typing import Any

from holdout._client.errors import InvalidPipeline
from holdout._client.files import local_path
from holdout._client.replies import Json
from holdout._models.describe.digests import describe_data

FIT, PREDICT = "python main.py fit", "python main.py predict"
RECIPE, PICKLE = "recipe.json", "model.pickle"

_MAIN = """\
import sys

try:
    from holdout._models.bundling.sandbox import main
except ImportError as error:
    sys.exit(
        f"holdout: The runner's environment lacks {error.name}. Ask the custodian to install "
        "holdout-vault[sklearn] there, or name another environment."
    )

if __name__ == "__main__":
    main(sys.argv[1])
"""
_MLFLOW_URIS = ("models:/", "runs:/")


def write_recipe(folder: Path, info: Json, recipe: Json) -> None:
    """Write the script and its settings, with only those facts of the set that never change."""
    facts = {key: info[key] for key in ("task", "value_type", "classes", "positive", "columns")}
    facts |= {
        "name": "The test set",
        "task_options": info["task_options"],
        "tables": {part: info["tables"].get(part) for part in ("train", "dev", "inputs")},
        "metric_details": [
            {"name": metric["name"], "takes": metric["takes"]} for metric in info["metric_details"]
        ],
        "split": info["split"] and {"rule": {"gap": info["split"]["rule"]["gap"]}},
    }
    (folder / "main.py").write_bytes(_MAIN.encode())
    (folder / RECIPE).write_bytes(json.dumps(recipe | {"info": facts}).encode())


def is_saved(model: Any) -> bool:
    return isinstance(model, str | os.PathLike)


def copy_saved(model: Any, folder: Path) -> tuple[Json, Json]:
    """Copy an ONNX file or an MLflow model into `folder`. Return its pipeline and its recipe."""
    target, source = folder / "model", local_path(model)
    if str(model).startswith(_MLFLOW_URIS):
        _download(str(model), target)
    elif (source / "MLmodel").is_file():
        shutil.copytree(source, target, copy_function=shutil.copyfile)
    elif source.is_file() and source.suffix.lower() == ".onnx":
        target.mkdir()
        shutil.copyfile(source, target / "model.onnx")
        # A large graph keeps its weights beside it, under a name that it holds.
        for name in (f"{source.name}.data", f"{source.name}_data"):
            if source.with_name(name).is_file():
                shutil.copyfile(source.with_name(name), target / name)
    else:
        raise InvalidPipeline(
            f"{str(model)[:200]!r} is neither an .onnx file nor an MLflow model. Load a pickle "
            "yourself and pass the model; for a folder of code, use run().",
            cause="not_a_model",
        )

    recipe: Json = {"kind": "onnx", "path": "model/model.onnx", "versions": {}}
    if (target / "MLmodel").exists():
        version = re.search(r"sklearn_version: '?([\w.]+)", (target / "MLmodel").read_text("utf-8"))
        versions = {"sklearn": version[1]} if version else {}
        recipe = {"kind": "mlflow", "path": "model", "versions": versions}
    return {"model": recipe["kind"], "weights": describe_data(target)["digest"]}, recipe


def _download(uri: str, target: Path) -> None:
    try:
        import mlflow.artifacts

        fetched = mlflow.artifacts.download_artifacts(
            uri, dst_path=str(target.with_name("fetched"))
        )
    except Exception as error:
        raise InvalidPipeline(f"MLflow could not fetch {uri}: {error}") from error
    Path(fetched).rename(target)
