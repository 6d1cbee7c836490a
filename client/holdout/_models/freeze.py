"""Registering a pipeline: its description, what is recorded beside it, and its leak checks."""

import os
import sys
import warnings
from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import Any

from holdout._client.errors import InvalidFile, LeakFound, NotFound
from holdout._client.leaks import Leaks, parse_findings
from holdout._client.options import FreezeOptions
from holdout._client.replies import Json, Score
from holdout._client.requests import given
from holdout._client.sets import TestSet
from holdout._client.specs import Spec, reference_to
from holdout._models.checks.fit import leaked_step
from holdout._models.checks.learned import wide_fits
from holdout._models.describe import describe, read_pipeline_file, spec_hash
from holdout._models.describe.boosters import as_fitted_on_many_classes
from holdout._models.describe.estimators import cv_as_dev_score, search_record
from holdout._models.estimators.training import training_rows
from holdout._models.mlflow import active_run_id
from holdout._models.provenance import provenance
from holdout._views.leaks import leak_verdict
from holdout.protocol.fits import LEAKED_TRANSFORM


def freeze(test_set: TestSet, pipeline: Any, options: FreezeOptions) -> Spec:
    """Do what `TestSet.freeze` documents."""
    request, train = freeze_request(pipeline, options), options.get("train")
    leaks: list[object] = []
    if step := leaked_step(pipeline, test_set.info, train, request.get("wide_fits", [])):
        request = with_leaked_step(request, step)
        leaks.append(
            f"{step} was fitted on other rows than train. Fit it on those alone, or pass just the "
            "rows and values that it had."
        )
    spec = with_leak_check(test_set, send_freeze(test_set, request), train)
    if train is not None and spec.raw["leaks"]:
        leaks += parse_findings(spec.raw["leaks"])
    for leak in leaks:
        warnings.warn(f"A leak stays on record with spec {spec}: {leak}", stacklevel=3)
    return spec


def freeze_request(pipeline: Any, options: FreezeOptions, refitted: Collection[Any] = ()) -> Json:
    """Return the described pipeline with its declarations. It asks nothing of the vault.

    `refitted` are the transforms that get a better check than a count of their rows.
    """
    if unknown := sorted(options.keys() - FreezeOptions.__optional_keys__):
        known = ", ".join(FreezeOptions.__annotations__)
        raise TypeError(f"There is no option {unknown[0]!r}. A freeze takes {known}.")
    if isinstance(pipeline, str | os.PathLike):
        pipeline = read_pipeline_file(pipeline)
    train, search = options.get("train"), search_record(pipeline)
    return search | given(
        pipeline=describe(pipeline, files=options.get("files") or (), train=train),
        name=options.get("name"),
        note=options.get("note"),
        dev_scores=cv_as_dev_score(search) | score_values(options.get("dev_scores")) or None,
        trials=options.get("trials"),
        supersedes=reference_to(options.get("supersedes")),
        reason=options.get("reason"),
        wide_fits=wide_fits(pipeline, training_rows(train), refitted) or None,
        mlflow_run=active_run_id(),
    )


def with_leaked_step(request: Json, step: str) -> Json:
    """Return the request for a spec of its own: an honest fit of these settings has their hash."""
    name = request.get("name")
    pipeline = request["pipeline"] | {LEAKED_TRANSFORM: step}
    return request | {"pipeline": pipeline, "name": name and f"{name[:90]}-leaked"}


def score_values(scores: Mapping[str, float | Score] | None) -> dict[str, float]:
    return {
        metric: score.value if isinstance(score, Score) else float(score)
        for metric, score in (scores or {}).items()
    }


def send_freeze(test_set: TestSet, request: Json) -> Spec:
    return Spec._parse(test_set._send("POST", "specs", body=request_body(test_set, request)))


def request_body(test_set: TestSet, request: Json) -> Json:
    """Return a freeze as it is sent: with its provenance, and under the hash that it has there."""
    if "xgboost" in sys.modules and len(test_set.classes or ()) > 2:
        # A vault may hold such a model under the objective that its fit wrote.
        stored = as_fitted_on_many_classes(request["pipeline"])
        if stored != request["pipeline"]:
            with suppress(NotFound):
                test_set.spec(spec_hash(stored))
                request = request | {"pipeline": stored}
    return request | provenance()


def plan_body(arms: Mapping[str, Any]) -> Json:
    """Return a plan's described arms, with their provenance."""
    return given(arms={arm: describe(pipeline) for arm, pipeline in arms.items()}, **provenance())


def with_leak_check(test_set: TestSet, spec: Spec, train: Any) -> Spec:
    """Return the spec with what a check of `train` found. The vault acts on it at submission."""
    if train is None or (spec.result and spec.raw["leaks"]):
        return spec
    if (leaks := leaks_if_readable(test_set, train, spec=spec)) is None:
        return spec
    checked = test_set.spec(spec.hash).raw
    is_recorded = (checked["leaks"] or {}).get("too_large")
    if leaks.too_large and not (is_recorded or checked["result"]):  # The spec is somebody else's.
        message = f"{leak_verdict(leaks.raw)} Remove them, and freeze a spec of your own."
        raise LeakFound(message, {"leaks": leaks.raw})
    return Spec._parse(spec.raw | {key: checked[key] for key in ("leaks", "result")})


def leaks_if_readable(test_set: TestSet, train: Any, **options: Any) -> Leaks | None:
    """Return None, with a warning, for training data that is no table, such as images."""
    try:
        return test_set.leaks(train, **options)
    except InvalidFile as error:
        warnings.warn(f"The training data was not checked for leaks. {error}", stacklevel=5)
        return None
