"""A submitter's path: fetch, check, submit."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Literal

from holdout._errors import AlreadyScored, NotFound
from holdout._results import Json
from holdout._sets import TestSet
from holdout._specs import Spec
from holdout.cli.commands.freezing import SpecName
from holdout.cli.connection import open_set
from holdout.cli.options import (
    SPEC_HELP,
    Encoding,
    SetName,
    argument,
    local_path,
    option,
    spec_named,
    switch,
    uploads,
    writable,
)
from holdout.cli.replies import Reply, refusal
from holdout.cli.terminal import Block, command, heading, next_step
from holdout.cli.views import scores
from holdout.cli.views.words import counted, listed, notes
from holdout.protocol.specs import short

Predictions = Annotated[
    list[str], argument("PREDICTIONS...", "One file, its shards, or - for standard input.")
]
Column = Annotated[str | None, option("--column", "COL", "The column to score, among several.")]


def download(
    name: SetName,
    table: Annotated[
        Literal["template", "inputs", "labels"],
        argument("TABLE", "train, dev, template, inputs or labels."),
    ],
    out: Annotated[str, option("--out", "FILE", "Ends in .csv or .parquet.")],
    spec: Annotated[str | None, option("--spec", "SPEC", "For inputs: the frozen spec.")] = None,
) -> Reply:
    """Fetch training rows, dev rows, a template, the test inputs or the labels.

    A template is a prediction file with its ids filled in. On a shared set, inputs come only
    after a freeze. Labels come only once the set is retired.

    holdout download churn inputs --spec deep --out inputs.csv
    """
    path, test_set = writable(out, ".csv", ".parquet"), open_set(name)
    if table == "inputs":
        rows = test_set.inputs(None if spec is None else spec_named(spec))
    else:
        rows = getattr(test_set, table)()
    rows.save(path)
    saved = {"test_set": name, "table": table, "path": str(path), "columns": rows.columns}
    return Reply(saved, [f"Wrote the {table} of {name} to {path}: {listed(rows.columns, 8)}."])


def check(
    name: SetName,
    predictions: Predictions,
    spec: Annotated[
        str | None, option("--spec", "SPEC", "The spec whose threshold applies.")
    ] = None,
    column: Column = None,
    encoding: Encoding = None,
) -> Reply:
    """Validate predictions as a submission would, for free.

    It sees no test label, and spends no look.

    holdout check churn predictions.csv
    """
    checked = open_set(name).check(
        uploads(predictions),
        spec=None if spec is None else spec_named(spec),
        column=column,
        encoding=encoding,
    )
    options = [*_flag("--column", column), *_flag("--encoding", encoding)]
    scoring = command("submit", name, *predictions, "--spec", spec or "SPEC", *options)
    view = [
        heading(f"{name} would take these predictions: {counted(checked.rows, 'row')}."),
        *notes(checked.raw["notes"]),
        *next_step("Score them, once", scoring),
    ]
    return Reply(checked.raw, view)


def submit(
    name: SetName,
    predictions: Predictions,
    spec: Annotated[str, option("--spec", "SPEC", SPEC_HELP)],
    freeze: Annotated[bool, switch("--freeze", "Freeze the pipeline file if it is new.")] = False,
    spec_name: SpecName = None,
    column: Column = None,
    encoding: Encoding = None,
) -> Reply:
    """Score a frozen spec's predictions, once. It spends a look.

    The same predictions again replay the result for free, and a refused file costs nothing. On a
    shared set a new pipeline file needs --freeze, so that an edit never spends a look unasked.

    holdout submit churn predictions.csv --spec deep
    holdout submit churn part-1.csv part-2.csv --spec pipeline.yaml --freeze
    """
    files, test_set = uploads(predictions), open_set(name)
    digits = test_set.info["digits"]
    frozen = _frozen(test_set, spec, freeze=freeze, name=spec_name)
    try:
        result = test_set.submit(frozen, files, column=column, encoding=encoding)
    except AlreadyScored as error:
        return refusal(error, _first_result(error.result.raw, digits))
    except NotFound as error:
        if not isinstance(frozen, Path):
            raise
        return refusal(error, _not_frozen(name, spec))
    return Reply(result.raw, scores.result(result.raw, digits))


def _frozen(test_set: TestSet, spec: str, *, freeze: bool, name: str | None) -> Spec | Path | str:
    named = spec_named(spec)
    if freeze or (isinstance(named, Path) and test_set.info["competition"]):
        return test_set.freeze(local_path(spec), name=name)
    return named


def _first_result(first: Json, digits: int | str) -> Iterator[Block]:
    yield ""
    yield from scores.result(first, digits)
    mend = ["--supersedes", short(first["spec"]), "--reason", "WHY"]
    yield from next_step(
        "After a real bug, spend another look and keep both scores",
        command("freeze", first["test_set"], "PIPELINE_FILE", *mend),
    )


def _not_frozen(name: str, pipeline: str) -> Iterator[Block]:
    yield ""
    yield (
        f"{pipeline} is new, or was edited since its freeze. If you mean to spend a look on it, "
        "add --freeze. If it was frozen with --file, --train or --supersedes, those are in its "
        "hash: give the spec's name or hash instead."
    )
    yield from next_step("See what is frozen", command("show", name))


def _flag(flag: str, value: str | None) -> list[str]:
    return [] if value is None else [flag, value]
