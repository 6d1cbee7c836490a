"""Making a test set: from labels, or from a whole table."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

from holdout._client.requests import given
from holdout.cli import views
from holdout.cli.commands.fetching import save_table
from holdout.cli.commands.seal_options import with_seal_options
from holdout.cli.connection import connect
from holdout.cli.files import upload, uploads, writable
from holdout.cli.options import (
    argument,
    fraction_option,
    option,
    switch,
)
from holdout.cli.questions import answering
from holdout.cli.replies import Reply

_CUT = "Cutting"

NewName = Annotated[str, argument("NAME", "A name for the new test set.")]


@with_seal_options
def seal(
    name: NewName,
    labels: Annotated[str, argument("LABELS", "CSV, Parquet, Excel, JSON, a value a line...")],
    inputs: Annotated[
        str | None, option("--inputs", "FILE", "The test rows that models predict from.")
    ] = None,
    **options: Any,
) -> Reply:
    """Seal a file of labels as a test set, and become its custodian.

    Its rows, metrics and rounding never change. COL is a header, or '#3' for the third column.

    holdout seal churn labels.csv --target churned --metric roc_auc,f1
    holdout seal cup labels.csv --competition --private 70% --looks-per-day 5
    """
    rows = None if inputs is None else upload(inputs)
    info = answering(partial(connect().seal, name, upload(labels), inputs=rows), options).info
    return Reply(info, views.sealed(info))


@with_seal_options
def split(
    name: NewName,
    data: Annotated[list[str], argument("DATA...", "One table with its labels, or its shards.")],
    out: Annotated[
        str | None, option("--out", "DIR", "Where train.csv and dev.csv go. Default: NAME.")
    ] = None,
    test: Annotated[
        float | None, fraction_option("--test", "Of the rows. Default: 0.1.", _CUT)
    ] = None,
    dev: Annotated[
        float | None, fraction_option("--dev", "0 for none. Default: 0.1.", _CUT)
    ] = None,
    folds: Annotated[
        int | None, option("--folds", "K", "Folds of the training rows, in folds.csv.", _CUT)
    ] = None,
    seed: Annotated[int | None, option("--seed", "N", "The same one cuts alike.", _CUT)] = None,
    no_stratify: Annotated[bool, switch("--no-stratify", "Ignore class balance.", _CUT)] = False,
    test_data: Annotated[
        str | None, option("--test-data", "FILE", "A test part that is already cut.", _CUT)
    ] = None,
    test_from: Annotated[
        str | None, option("--test-from", "TIME", "With --time: where test rows start.", _CUT)
    ] = None,
    dev_from: Annotated[
        str | None, option("--dev-from", "TIME", "With --time: where dev rows start.", _CUT)
    ] = None,
    gap: Annotated[
        str | None, option("--gap", "SPAN", "Left out before each cut, such as 7d.", _CUT)
    ] = None,
    **options: Any,
) -> Reply:
    """Cut a table into train, dev and test rows, and seal the test rows.

    The parts are stratified. Rows that share a --group, duplicates and near-duplicate texts stay
    on one side. With --time the parts follow one another.

    holdout split churn data.csv --target churned --group customer --out parts
    holdout split sales data.csv --target units --time day --gap 7d
    """
    files, test_part = uploads(data), None if test_data is None else upload(test_data)
    parts = ["train", *["dev"] * (dev != 0), *["folds"] * bool(folds)]
    sources = [*data, *filter(None, [test_data])]
    paths = {it: writable(str(Path(out or name, f"{it}.csv")), beside=sources) for it in parts}
    options |= given(test=test, dev=dev, folds=folds, seed=seed, gap=gap)
    options |= given(test_from=test_from, dev_from=dev_from, stratify=not no_stratify)
    send = partial(connect().split, name, files, test_data=test_part, quiet=True)
    test_set = answering(send, options)
    info = test_set.info
    written = [save_table(test_set, it, path) for it, path in paths.items() if it in info["tables"]]
    return Reply(info, views.split_made(info, written))
