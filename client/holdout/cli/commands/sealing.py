"""Making a test set: from labels, or from a whole table."""

from functools import partial
from pathlib import Path
from typing import Annotated, Unpack

from holdout._client.options import SealOptions, SplitOptions
from holdout.cli import views
from holdout.cli.commands.fetching import save_table
from holdout.cli.connection import connect
from holdout.cli.files import upload, uploads, writable
from holdout.cli.options import argument, option
from holdout.cli.questions import answering
from holdout.cli.replies import Reply

NewName = Annotated[str, argument("NAME", "A name for the new test set.")]
Examples = Annotated[
    str | None, option("--example-inputs", "FILE", "Rows to rehearse jobs on, without a dev part.")
]


def seal(
    name: NewName,
    labels: Annotated[str, argument("LABELS", "CSV, Parquet, Excel, JSON, a value a line...")],
    inputs: Annotated[
        str | None, option("--inputs", "FILE", "The test rows that models predict from.")
    ] = None,
    example_inputs: Examples = None,
    **options: Unpack[SealOptions],
) -> Reply:
    """Seal a file of labels as a test set, and become its custodian.

    Its rows, metrics and rounding never change. COL is a header, or '#3' for the third column.

    holdout seal churn labels.csv --target churned --metric roc_auc,f1
    holdout seal cup labels.csv --competition --private 70% --looks-per-day 5
    """
    rows = None if inputs is None else upload(inputs)
    examples = None if example_inputs is None else upload(example_inputs)
    send = partial(connect().seal, name, upload(labels), inputs=rows, example_inputs=examples)
    info = answering(send, options).info
    return Reply(info, views.sealed(info))


def split(
    name: NewName,
    data: Annotated[list[str], argument("DATA...", "One table with its labels, or its shards.")],
    out: Annotated[
        str | None, option("--out", "DIR", "Where train.csv and dev.csv go. Default: NAME.")
    ] = None,
    test_data: Annotated[
        str | None, option("--test-data", "FILE", "A test part that is already cut.")
    ] = None,
    example_inputs: Examples = None,
    **options: Unpack[SplitOptions],
) -> Reply:
    """Cut a table into train, dev and test rows, and seal the test rows.

    The parts are stratified. Rows that share a --group, duplicates and near-duplicate texts stay
    on one side. With --time the parts follow one another.

    holdout split churn data.csv --target churned --group customer --out parts
    holdout split sales data.csv --target units --time day --gap 7d
    """
    files, test_part = uploads(data), None if test_data is None else upload(test_data)
    wanted = {"train": True, "dev": options.get("dev") != 0, "folds": options.get("folds")}
    sources = [*data, *filter(None, [test_data, example_inputs])]
    paths = {
        part: writable(str(Path(out or name, f"{part}.csv")), beside=sources)
        for part in wanted
        if wanted[part]
    }
    examples = None if example_inputs is None else upload(example_inputs)
    send = partial(
        connect().split, name, files, test_data=test_part, example_inputs=examples, quiet=True
    )
    test_set = answering(send, options)
    info = test_set.info
    written = [save_table(test_set, part, paths[part]) for part in paths if part in info["tables"]]
    return Reply(info, views.split_made(info, written))
