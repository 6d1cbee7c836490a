"""A job's request for a folder and its commands."""

import os
from typing import Any

from holdout._client.bundles import upload_bundle
from holdout._client.files import StrPath
from holdout._client.options import PredictionOptions, RunOptions
from holdout._client.replies import Json
from holdout._client.sets import TestSet
from holdout._client.specs import Spec, reference_to
from holdout._models.describe import describe, read_pipeline_file
from holdout._models.mlflow import active_run_id
from holdout._models.provenance import git_state
from holdout.protocol.jobs import Bundle

_FOR_A_NEW_SPEC = ("command", "fit", "name", "note", "supersedes", "reason")


def job_request(test_set: TestSet, path: StrPath | None, options: RunOptions) -> Json:
    """Upload the bundle, if one is given, and return what queues it."""
    if unknown := sorted(options.keys() - RunOptions.__optional_keys__):
        known = ", ".join(RunOptions.__annotations__)
        raise TypeError(f"There is no option {unknown[0]!r}. run() takes on, wait, {known}.")
    spec, command = options.get("spec"), options.get("command")
    of_output = ("column", "accept_leak", *PredictionOptions.__annotations__)
    request: Json = {name: options.get(name) for name in of_output}
    request["runs_in"] = options.get("environment")
    if path is None:
        if spec is None or any(map(options.get, _FOR_A_NEW_SPEC)):
            raise TypeError("run() takes a folder with its command, or else a frozen spec= alone.")
        return request | {"spec": reference_to(spec)}

    pipeline = _pipeline(test_set, spec)
    bundle = uploaded(test_set, path, command, options.get("fit"), options.get("quiet", False))
    return request | {
        **bundle.added_to({}),
        **{name: options.get(name) for name in ("name", "note", "reason")},
        "pipeline": pipeline,
        "supersedes": reference_to(options.get("supersedes")),
        "git": git_state(),
        "mlflow_run": active_run_id(),
    }


def uploaded(
    test_set: TestSet, path: Any, command: Any, fit: Any = None, quiet: bool = False
) -> Bundle:
    if not isinstance(path, str | os.PathLike):
        raise TypeError("A bundle is a path. For a model in memory, use evaluate(model, run=True).")
    if not (isinstance(command, str) and command.strip() and isinstance(fit, str | None)):
        raise TypeError('command= and fit= are shell commands, such as "python predict.py".')
    test_set.info  # noqa: B018  A mistyped name is refused before a long upload.
    return Bundle(upload_bundle(test_set._connection, path, quiet=quiet), command, fit or None)


def _pipeline(test_set: TestSet, spec: Any) -> Json:
    if isinstance(spec, Spec):
        return test_set.spec(spec).pipeline or {}
    if isinstance(spec, str | os.PathLike):
        return read_pipeline_file(spec)
    return {} if spec is None else describe(spec)
