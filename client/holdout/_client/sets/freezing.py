"""Registering a pipeline, with all that is recorded beside it."""

import os
import sys
import warnings
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from typing import Any, TypedDict, Unpack

from holdout._client.errors import NotFound
from holdout._client.files import StrPath
from holdout._client.leaks import parse_findings
from holdout._client.replies import Json, Score
from holdout._client.requests import given
from holdout._client.sets.parts import Parts
from holdout._client.specs import Spec, SpecLike, reference_to
from holdout._models.describe import describe, provenance, read_pipeline_file, spec_hash
from holdout._models.describe.boosters import as_fitted_on_many_classes
from holdout._models.describe.estimators import cv_as_dev_score, search_record
from holdout._models.evaluate.checks import leaked_step
from holdout._models.evaluate.learned import wide_fits
from holdout._models.evaluate.training import training_rows
from holdout._models.mlflow import active_run_id
from holdout.protocol.fits import LEAKED_TRANSFORM


class FreezeOptions(TypedDict, total=False):
    # Hashed.
    train: Any  # a path, a frame, an array or (X, y)
    files: Iterable[StrPath]
    supersedes: SpecLike | None  # a spec that had a bug

    # Recorded at the first freeze.
    name: str | None
    note: str | None
    reason: str | None  # why it supersedes that spec
    dev_scores: Mapping[str, float | Score] | None
    trials: int | None


class Freezing(Parts):
    def freeze(self, pipeline: Any, **options: Unpack[FreezeOptions]) -> Spec:
        """Register how predictions will be made. It costs no look, and can be repeated.

        `pipeline` is whatever `holdout.describe` takes, or the path of a JSON, YAML or TOML file.
        `files` and `train` put digests in it, and `train` is checked for leaks, as are a fitted
        model's transforms. `supersedes` names a spec that had a bug, for a `reason`. `name`,
        `note`, `dev_scores` and `trials` are recorded at the first freeze, and are not hashed.
        """
        request, train = freeze_request(pipeline, options), options.get("train")
        if step := leaked_step(pipeline, self.info, train, request.get("wide_fits", [])):
            request = as_leaked(request, step)
        spec = self._with_leak_check(self._freeze(request), train)
        if step:
            warnings.warn(
                f"A leak stays on record with spec {spec}: {step} was fitted on other rows than "
                "train. Fit it on those alone, or pass just the rows and values that it had.",
                stacklevel=2,
            )
        if train is not None and spec.raw["leaks"]:
            for finding in parse_findings(spec.raw["leaks"]):
                warnings.warn(f"A leak stays on record with spec {spec}: {finding}", stacklevel=2)
        return spec

    def _freeze(self, request: Json) -> Spec:
        return Spec._parse(self._send("POST", "specs", body=self._as_sent(request)))

    def _as_sent(self, request: Json) -> Json:
        if "xgboost" in sys.modules and self.task == "multiclass":
            request = self._as_frozen_before(request)
        return request | provenance()

    def _as_frozen_before(self, request: Json) -> Json:
        """A vault may hold a multiclass XGBoost model under the objective that its fit wrote."""
        stored = as_fitted_on_many_classes(request["pipeline"])
        if stored != request["pipeline"]:
            with suppress(NotFound):
                self._send("GET", "specs", spec_hash(stored))
                return request | {"pipeline": stored}
        return request


def freeze_request(pipeline: Any, options: FreezeOptions, refitted: Collection[Any] = ()) -> Json:
    """`refitted` are the transforms that get a better check than a count of their rows."""
    if unknown := sorted(options.keys() - FreezeOptions.__optional_keys__):
        known = ", ".join(FreezeOptions.__annotations__)
        raise TypeError(f"There is no option {unknown[0]!r}. A freeze takes {known}.")
    if isinstance(pipeline, str | os.PathLike):
        pipeline = read_pipeline_file(pipeline)
    train, supersedes = options.get("train"), options.get("supersedes")
    described = describe(pipeline, files=options.get("files") or (), train=train)

    search = search_record(pipeline)
    dev_scores = cv_as_dev_score(search) | dev_values(options.get("dev_scores"))
    return search | given(
        pipeline=described,
        name=options.get("name"),
        note=options.get("note"),
        dev_scores=dev_scores or None,
        trials=options.get("trials"),
        supersedes=None if supersedes is None else reference_to(supersedes),
        reason=options.get("reason"),
        wide_fits=wide_fits(pipeline, training_rows(train), refitted) or None,
        mlflow_run=active_run_id(),
    )


def as_leaked(request: Json, step: str) -> Json:
    """A spec of its own, since an honest fit of the same settings has the other's hash."""
    name = request.get("name")
    pipeline = request["pipeline"] | {LEAKED_TRANSFORM: step}
    return request | {"pipeline": pipeline, "name": name and f"{name[:90]}-leaked"}


def dev_values(scores: Mapping[str, float | Score] | None) -> dict[str, float]:
    return {
        metric: score.value if isinstance(score, Score) else float(score)
        for metric, score in (scores or {}).items()
    }
