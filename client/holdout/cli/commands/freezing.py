"""Pipelines, their hashes, and checks of their training data."""

import csv
import io
import re
import warnings
from typing import Annotated, Unpack

import typer

from holdout._client.files import local_path, save_file
from holdout._client.options import LeakOptions, Part
from holdout._client.replies import Json
from holdout._models.describe import read_pipeline_file, spec_hash
from holdout._views.blocks import Verbatim
from holdout._views.leaks import leak_check
from holdout.cli import views
from holdout.cli.connection import open_set
from holdout.cli.files import spec_named, upload, writable
from holdout.cli.options import SetName, VaultUrl, argument, number, option
from holdout.cli.replies import Reply, Status
from holdout.protocol.spreadsheets import text_cell
from holdout.protocol.wording import counted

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
    url: VaultUrl = None,
) -> Reply:
    """Register how predictions will be made, before you make them.

    It costs no look, and can be repeated. Any change to the pipeline makes a new spec.

    --train is checked for leaks too: a finding stays with the spec, and gives exit status 7.

    holdout freeze churn pipeline.yaml --name deep --dev-score roc_auc=0.91
    holdout freeze churn fixed.yaml --supersedes deep --reason 'wrong column'
    """
    content, declared = read_pipeline_file(local_path(pipeline)), _dev_scores(dev_scores or [])
    test_set = open_set(name, url)
    info = test_set.info
    with warnings.catch_warnings(record=True, action="always", category=UserWarning) as warned:
        spec = test_set.freeze(
            content,
            name=spec_name,
            note=note,
            dev_scores=declared or None,
            trials=trials,
            files=files or (),
            train=None if train is None else local_path(train),
            supersedes=spec_named(supersedes),
            reason=reason,
        )
    # The view shows findings itself, so the client's warnings matter only where it has none.
    found = spec.raw["leaks"]
    remarks = (
        []
        if found
        else [{"code": "not_checked", "message": str(warning.message)} for warning in warned]
    )
    return Reply(spec.raw, views.frozen(spec.raw, info, remarks), _status_of(found))


def leaks(
    name: SetName,
    train: Annotated[
        str, argument("TRAINING_FILE", "The rows that a model learns from, or a folder.")
    ],
    spec: Annotated[str | None, option("--spec", "SPEC", "Keep the findings with it.")] = None,
    on: Annotated[Part, option("--on", "test|dev", "Which rows to look for.")] = "test",
    out: Annotated[str | None, option("--out", "FILE", "Write all rows found, as CSV.")] = None,
    **options: Unpack[LeakOptions],
) -> Reply:
    """Look for test rows in training data, for free.

    It finds shared ids and groups, copied rows, images and audio, test texts inside other texts,
    and rows later than test rows. It never compares targets. A finding gives exit status 7.

    With --spec the finding stays for good, and a large one takes the rank of its score away.

    holdout leaks churn train.csv --out rows.csv
    """
    file = upload(train)
    path = writable(out, ".csv", beside=[train]) if out else None
    report = open_set(name).leaks(file, on=on, spec=spec_named(spec), **options)
    view = list(leak_check(report.raw))
    if path:
        found = sorted(
            (row, finding.code, *map(text_cell, finding.files[at : at + 1]))
            for finding in report.findings
            for at, row in enumerate(finding.rows)
        )
        header, text = ("row", "finding", "file")[: 3 if report.files else 2], io.StringIO()
        csv.writer(text, lineterminator="\n").writerows([header, *found])
        save_file(path, text.getvalue().encode())
        view += ["", f"Wrote {counted(len(report.rows), 'row')} to {path}, counted from 1."]
    elif any(finding.count > 10 for finding in report.findings):
        view += ["", "Add --out FILE to get all of those rows."]
    return Reply(report.raw, view, _status_of(report.raw))


def hash_pipeline(pipeline: PipelineFile, files: Files = None, train: Train = None) -> Reply:
    """Print the hash that freezing a pipeline would give it. Works offline.

    holdout hash pipeline.yaml
    """
    content = read_pipeline_file(local_path(pipeline))
    found = spec_hash(content, files=files or (), train=train and local_path(train))
    return Reply({"hash": found}, [Verbatim(found)])


def _status_of(report: Json | None) -> Status:
    return Status.LEAKS_FOUND if report and report["findings"] else Status.DONE


def _dev_scores(values: list[str]) -> dict[str, float]:
    """
    >>> _dev_scores(["f1=0,8, roc_auc = 0.91", "accuracy: 90%"])
    {'f1': 0.8, 'roc_auc': 0.91, 'accuracy': 0.9}
    """
    scores = {}
    for pair in (part for value in values for part in re.split(r",(?=\s*[^\d\s])", value)):
        try:
            metric, value = re.split("[=:]", pair)
            scores[metric.strip()] = number(value)
        except ValueError:
            message = f"write a metric and its value, as in roc_auc=0.91, not {pair!r}."
            raise typer.BadParameter(message, param_hint="--dev-score") from None
    return scores
