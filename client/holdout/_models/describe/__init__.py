"""From what a script holds to a pipeline: plain JSON whose hash changes only on a real edit."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

from holdout._client.errors import InvalidPipeline
from holdout._client.files import StrPath, local_path
from holdout._models.describe.digests import describe_data, describe_files
from holdout._models.describe.estimators import as_pipeline, is_estimator
from holdout._models.describe.values import Context, describe_value
from holdout.protocol.credentials import credential_path
from holdout.protocol.pipeline_files import parse_pipeline
from holdout.protocol.specs import canonical, hash_of

__all__ = ["describe", "read_pipeline_file", "spec_hash"]


def describe(obj: Any, *, files: Iterable[StrPath] = (), train: Any = None) -> dict[str, Any]:
    """Return the pipeline that freezing `obj` would record. Works offline.

    `obj` is a dict, an estimator, a dataclass, a pydantic model, an argparse namespace or a named
    function. Plain JSON passes through unchanged. `files` (files or folders) and `train` (a
    path, a frame, an array, or several of those) add digests of their content.

    >>> describe({"model": "knn", "params": {"k": 5, "radius": float("inf")}})
    {'model': 'knn', 'params': {'k': 5, 'radius': {'$float': 'inf'}}}
    """
    pipeline = _pipeline_of(obj)
    if path := credential_path(pipeline):
        raise InvalidPipeline(
            f"{path} looks like a credential, and a frozen pipeline is kept for good and shown to "
            "reviewers. Leave it out, or rename the key if it is no secret."
        )
    if digests := describe_files([files] if isinstance(files, str | os.PathLike) else files):
        _add(pipeline, "files", digests)
    if train is not None:
        _add(pipeline, "training_data", describe_data(train))
    return pipeline


def spec_hash(obj: Any, *, files: Iterable[StrPath] = (), train: Any = None) -> str:
    """Return the hash that freezing `obj` would give it. Works offline, like `describe`.

    >>> spec_hash({"seed": 1, "model": "knn"}) == spec_hash({"model": "knn", "seed": 1})
    True
    """
    return hash_of(canonical(describe(obj, files=files, train=train)))


def read_pipeline_file(path: StrPath) -> dict[str, Any]:
    """Return the pipeline in a JSON, YAML or TOML file."""
    file = local_path(path)
    try:
        pipeline = parse_pipeline(file.read_bytes(), file.name)
    except OSError as error:
        raise InvalidPipeline(f"Cannot read {str(file)!r}: {error.strerror}.") from None
    except ValueError as error:
        raise InvalidPipeline(str(error)) from None
    return describe(pipeline)


def _pipeline_of(obj: Any) -> dict[str, Any]:
    described = describe_value(obj, Context())
    if is_estimator(obj):
        return as_pipeline(obj, described)
    if not isinstance(described, dict):
        raise InvalidPipeline(
            f"A pipeline is a dict, an estimator or a configuration object, not a "
            f'{type(obj).__name__}. Put it under a key, as in {{"model": ...}}.'
        )
    if isinstance(obj, Mapping) or not callable(obj):
        return described
    return {"model": described}


def _add(pipeline: dict[str, Any], key: str, digests: dict[str, Any]) -> None:
    """Put digests under a known key, beside whatever the pipeline says there itself."""
    declared = pipeline.get(key, {})
    if not isinstance(declared, dict) or any(declared.get(k, v) != v for k, v in digests.items()):
        declared = {"declared": declared}
    pipeline[key] = declared | digests
