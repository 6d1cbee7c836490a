"""Validating a pipeline before it is frozen."""

from collections.abc import Mapping
from typing import Any

from holdout.protocol.codes import Code
from holdout.protocol.credentials import credential_path
from holdout.protocol.options import Option
from holdout.protocol.specs import canonical
from holdout_service.limits import Limits
from holdout_service.messages import Refusal

Pipeline = Mapping[str, Any]


def invalid(message: str, *options: Option) -> Refusal:
    return Refusal(Code.INVALID_PIPELINE, message, options=options)


def frozen_form(pipeline: Pipeline, limits: Limits) -> bytes:
    """Return the canonical JSON that is hashed, or refuse the pipeline."""
    if not pipeline:
        raise invalid('The pipeline is empty. Say how predictions are made: {"model": ...}.')
    limits.require("max_pipeline_depth", _depth(pipeline), "levels of nesting in a pipeline")
    try:
        text = canonical(pipeline)
    except ValueError:
        raise invalid(
            "The pipeline holds NaN, an infinity, an integer past 2**53 or broken text, which "
            "have no canonical JSON form. Write such values as strings, or freeze from Python."
        ) from None
    limits.require("max_pipeline_bytes", len(text), "bytes in a pipeline")
    if path := credential_path(pipeline):
        raise invalid(
            f"{path} looks like a credential. A pipeline is kept for good and shown to "
            "reviewers, so take it out."
        )
    return text


def threshold_of(pipeline: Pipeline) -> float | None:
    threshold = pipeline.get("threshold")
    if threshold is None:
        return None
    if isinstance(threshold, bool) or not isinstance(threshold, int | float):
        raise invalid(
            "The pipeline's threshold must be one number, such as 0.5: the vault turns scores "
            "into classes with it. Put any other rule under another key."
        )
    return float(threshold)


def _depth(pipeline: Pipeline) -> int:
    depth, level = 0, [pipeline.values()]
    while level:
        depth += 1
        level = [
            value.values() if isinstance(value, dict) else value  # type: ignore[misc]
            for values in level
            for value in values
            if isinstance(value, dict | list)
        ]
    return depth
