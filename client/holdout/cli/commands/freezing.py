"""Pipelines and their hashes."""

import re
from typing import Annotated

import typer

from holdout._describe import read_pipeline_file, spec_hash
from holdout.cli.connection import open_set
from holdout.cli.options import SetName, argument, local_path, number, option, spec_named
from holdout.cli.replies import Reply
from holdout.cli.terminal import Verbatim
from holdout.cli.views import specs

PipelineFile = Annotated[str, argument("PIPELINE_FILE", "JSON, YAML or TOML.")]
SpecName = Annotated[str | None, option("--name", "NAME", "What to call the spec. Not hashed.")]
Files = Annotated[
    list[str] | None, option("--file", "PATH", "Hash this code or these weights too. Repeatable.")
]
Train = Annotated[str | None, option("--train", "FILE", "Hash the training data too.")]


def freeze(
    name: SetName,
    pipeline: PipelineFile,
    spec_name: SpecName = None,
    note: Annotated[str | None, option("--note", "TEXT", "A remark. Not hashed.")] = None,
    dev_scores: Annotated[
        list[str] | None, option("--dev-score", "M=V", "A score on dev data. Repeatable.")
    ] = None,
    trials: Annotated[int | None, option("--trials", "N", "Configurations tried.")] = None,
    files: Files = None,
    train: Train = None,
    supersedes: Annotated[
        str | None, option("--supersedes", "SPEC", "The spec with a bug that this one mends.")
    ] = None,
    reason: Annotated[str | None, option("--reason", "TEXT", "What that bug was.")] = None,
) -> Reply:
    """Register how predictions will be made, before you make them.

    It costs no look, and can be repeated. Any change to the pipeline makes a new spec.

    holdout freeze churn pipeline.yaml --name deep --dev-score roc_auc=0.91
    holdout freeze churn fixed.yaml --supersedes deep --reason 'wrong column'
    """
    content, declared = read_pipeline_file(local_path(pipeline)), _dev_scores(dev_scores or [])
    test_set = open_set(name)
    info = test_set.info
    spec = test_set.freeze(
        content,
        name=spec_name,
        note=note,
        dev_scores=declared or None,
        trials=trials,
        files=files or (),
        train=None if train is None else local_path(train),
        supersedes=None if supersedes is None else spec_named(supersedes),
        reason=reason,
    )
    return Reply(spec.raw, specs.frozen(spec.raw, info))


def hash_pipeline(pipeline: PipelineFile, files: Files = None, train: Train = None) -> Reply:
    """Print the hash that freezing a pipeline would give it. Works offline.

    holdout hash pipeline.yaml
    """
    content = read_pipeline_file(local_path(pipeline))
    found = spec_hash(content, files=files or (), train=train and local_path(train))
    return Reply({"hash": found}, [Verbatim(found)])


def _dev_scores(values: list[str]) -> dict[str, float]:
    """
    >>> _dev_scores(["f1=0,8, roc_auc = 0.91", "accuracy: 90%"])
    {'f1': 0.8, 'roc_auc': 0.91, 'accuracy': 0.9}
    """
    scores = {}
    for pair in (it for value in values for it in re.split(r",(?=\s*[^\d\s])", value)):
        try:
            metric, value = re.split("[=:]", pair)
            scores[metric.strip()] = number(value)
        except ValueError:
            message = f"write a metric and its value, as in roc_auc=0.91, not {pair!r}."
            raise typer.BadParameter(message, param_hint="--dev-score") from None
    return scores
