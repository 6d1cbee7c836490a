"""A submitter's path: check, then submit."""

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Unpack

import typer

from holdout._client.errors import (
    AlreadyScored,
    HoldoutError,
    InvalidPipeline,
    LeakFound,
    NotFound,
    Unreachable,
    VerificationFailed,
)
from holdout._client.files import local_path
from holdout._client.options import Part, PredictionOptions
from holdout._client.replies import Json
from holdout._client.results import Result
from holdout._client.sets import TestSet
from holdout._client.unsent import keep_unsent, save_unsent
from holdout._models.sending import prediction_files
from holdout._views import results
from holdout._views.blocks import Heading, Notes, Verbatim
from holdout._views.leaks import leak_check
from holdout.cli import views
from holdout.cli.commands.freezing import SpecName
from holdout.cli.connection import open_set
from holdout.cli.files import looks_like_file, spec_named, uploads, writable
from holdout.cli.options import (
    SPEC_HELP,
    SetName,
    VaultUrl,
    argument,
    number_option,
    option,
    switch,
)
from holdout.cli.replies import Reply, Status, refusal
from holdout.cli.terminal import Block, command, next_step
from holdout.protocol.options import Option, as_flag
from holdout.protocol.specs import short
from holdout.protocol.wording import counted

Predictions = Annotated[
    list[str], argument("PREDICTIONS...", "One file, its shards, or - for standard input.")
]
Column = Annotated[str | None, option("--column", "COL", "The column to score, among several.")]
AcceptLeak = Annotated[
    str | None, option("--accept-leak", "REASON", "Score it despite a leak, without a rank.")
]


def check(
    name: SetName,
    predictions: Predictions,
    on: Annotated[Part, option("--on", "test|dev", "Which rows they are for.")] = "test",
    spec: Annotated[str | None, option("--spec", "SPEC", "Use this spec's threshold.")] = None,
    threshold: Annotated[float | None, number_option("--threshold", "Or try this one.")] = None,
    column: Column = None,
    accept_leak: AcceptLeak = None,
    **reading: Unpack[PredictionOptions],
) -> Reply:
    """Validate predictions as a submission would, for free.

    It sees no test label, and spends no look. Predictions for the dev rows are scored too.

    holdout check churn predictions.csv
    holdout check churn dev-predictions.csv --on dev
    """
    files, test_set = uploads(predictions), open_set(name)
    checked = test_set.check(
        files,
        on=on,
        spec=spec_named(spec),
        threshold=threshold,
        column=column,
        **reading,
        accept_leak=accept_leak,
    ).raw
    if checked.get("scores"):
        return Reply(checked, views.dev_check(checked))
    given: Json = {"column": column, **reading}
    given["read_as"] = ",".join(given.get("read_as") or ()) or None
    values = {key: value if isinstance(value, list) else [value] for key, value in given.items()}
    flags = [as_flag(Option(key, v)) for key in values for v in values[key] if v is not None]
    spec = spec or ("PIPELINE_FILE" if test_set.info["competition"] else "SPEC")
    scoring = " ".join([command("submit", name, *predictions, "--spec", spec), *flags])
    view = [
        Heading(f"{name} would take these predictions: {counted(checked['rows'], 'row')}."),
        Notes(checked["notes"]),
        *next_step("Score them, once", scoring),
    ]
    return Reply(checked, view)


def submit(
    name: SetName,
    predictions: Predictions,
    spec: Annotated[str, option("--spec", "SPEC", SPEC_HELP)],
    freeze: Annotated[bool, switch("--freeze", "Freeze the pipeline file if it is new.")] = False,
    spec_name: SpecName = None,
    receipt: Annotated[
        str | None, option("--receipt", "FILE", "Save the score's proof, as JSON.")
    ] = None,
    column: Column = None,
    accept_leak: AcceptLeak = None,
    url: VaultUrl = None,
    **reading: Unpack[PredictionOptions],
) -> Reply:
    """Score a frozen spec's predictions, once. It spends a look.

    The same predictions again replay the result for free, and a refused file costs nothing. On a
    shared set a new pipeline file needs --freeze, so that an edit never spends a look unasked.

    holdout submit churn predictions.csv --spec deep --receipt receipt.json
    holdout submit churn part-1.csv part-2.csv --spec pipeline.yaml --freeze
    """
    files = uploads(predictions)
    path = writable(receipt, flag="--receipt", beside=[spec, *predictions]) if receipt else None
    test_set = open_set(name, url)
    options: Json = {"column": column, "accept_leak": accept_leak, **reading}
    try:
        reply = _score(test_set, files, spec, options, path, freeze=freeze, spec_name=spec_name)
    except Unreachable as error:
        if "command" in error.document:
            raise
        named = spec_named(spec)
        reference = str(Path(named).absolute()) if freeze or isinstance(named, Path) else named
        flags = options | {"freeze": freeze, "name": spec_name, "receipt": path and path.absolute()}
        url, shards = test_set._connection.url, prediction_files(test_set, files)
        raise keep_unsent(error, url, name, reference, shards, flags) from None
    except HoldoutError as error:
        reply = refusal(error)
    is_scored = reply.status is Status.DONE or "look" in reply.document
    return reply if is_scored or not isinstance(files, bytes) else _keep_piped(files, reply)


def _score(
    test_set: TestSet,
    files: Any,
    spec: str,
    options: Json,
    receipt: Path | None,
    *,
    freeze: bool,
    spec_name: str | None,
) -> Reply:
    # Asked first, so that in an outage `submit` keeps the command whole, with its own flags.
    is_competition = test_set.info["competition"]
    wanted = spec_named(spec)
    freeze = freeze or (isinstance(wanted, Path) and is_competition)
    if freeze:
        wanted = _pipeline_file(spec)
    elif spec_name is not None:
        raise typer.BadParameter("it names a new spec, so it needs --freeze.", param_hint="--name")
    try:
        result = test_set.submit(wanted, files, freeze=freeze, name=spec_name, **options)
    except AlreadyScored as error:
        return refusal(error, _first_result(error.result.raw))
    except LeakFound as error:
        listing = command("leaks", test_set.name, "TRAINING_FILE", "--out", "rows.csv")
        found = leak_check(error.document["leaks"]) if error.findings else ()
        return refusal(error, ["", *found, *next_step("List all those rows", listing)])
    except NotFound as error:
        if isinstance(wanted, Path) and not freeze:
            return refusal(error, _not_frozen(test_set.name, spec))
        is_typo = isinstance(wanted, str) and looks_like_file(spec)
        return refusal(error, [f"Nor is there a file {spec}."] if is_typo else [])
    except VerificationFailed as error:
        if error.result is None:
            raise
        answered = results.result(error.result.raw, with_hash=True)
        return refusal(error, ["", *answered, *_keep_receipt(error.result, receipt)[1]])
    is_kept, remarks = _keep_receipt(result, receipt)
    view = [*results.result(result.raw, with_hash=True), *remarks]
    return Reply(result.raw, view, Status.DONE if is_kept else Status.FAILED)


def _keep_piped(predictions: bytes, refused: Reply) -> Reply:
    """Save refused predictions that came by a pipe: what filled it may have run for hours."""
    if not predictions:
        return refused
    try:
        path = save_unsent(predictions)
    except OSError as error:
        lost = f"The piped predictions could not be saved ({error.strerror})."
        return replace(refused, view=[*refused.view, "", lost])
    assert isinstance(refused.document, dict)
    view = [*refused.view, "", "The piped predictions are kept in:", Verbatim(str(path))]
    return Reply(refused.document | {"kept": str(path)}, view, refused.status)


def _keep_receipt(result: Result, path: Path | None) -> tuple[bool, list[Block]]:
    """Save the receipt, and return whether that worked. No failure here may hide the result."""
    if path is None:
        return True, []
    why = "none came"
    if result.receipt:
        try:
            return True, ["", f"Wrote the receipt to {result.receipt.save(path)}."]
        except OSError as error:
            why = str(error.strerror)
    again = command("receipt", result.test_set, short(result.spec), "--out", path)
    return False, list(next_step(f"The receipt was not saved ({why}). Fetch it for free", again))


def _pipeline_file(spec: str) -> Path:
    if not (looks_like_file(spec) or os.path.exists(spec)):  # noqa: PTH110
        raise InvalidPipeline(
            f"--freeze needs a pipeline file, and there is no file {spec[:200]!r}. "
            "For a spec that is frozen already, leave --freeze out."
        )
    return local_path(spec)


def _first_result(first: Json) -> Iterator[Block]:
    yield ""
    yield from results.result(first, with_hash=True)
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
