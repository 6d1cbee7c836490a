"""Making a test set: from labels, or from a whole table."""

from functools import partial
from pathlib import Path
from typing import Annotated, Unpack

import typer

from holdout._client.files import local_path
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
Files = Annotated[
    str | None, option("--files", "DIR", "The images or audio that the rows name. May be zipped.")
]


def seal(
    name: NewName,
    labels: Annotated[
        str, argument("LABELS", "CSV, Parquet, Excel, JSON, a value a line, a folder of classes...")
    ],
    inputs: Annotated[
        str | None, option("--inputs", "FILE", "The test rows that models predict from.")
    ] = None,
    history: Annotated[
        str | None, option("--history", "FILE", "For forecasts: each series' earlier values.")
    ] = None,
    files: Files = None,
    example_inputs: Examples = None,
    **options: Unpack[SealOptions],
) -> Reply:
    """Seal a file of labels as a test set, and become its custodian.

    Its rows, metrics and rounding never change. COL is a header, or '#3' for the third column.

    holdout seal churn labels.csv --target churned --metric roc_auc,f1
    holdout seal cup labels.csv --competition --private 70% --looks-per-day 5
    """
    rows = None if inputs is None else upload(inputs)
    past = None if history is None else upload(history)
    examples = None if example_inputs is None else upload(example_inputs)
    send = partial(
        connect().seal,
        name,
        upload(labels),
        inputs=rows,
        history=past,
        files=files,
        example_inputs=examples,
    )
    info = answering(send, options).info
    return Reply(info, views.sealed(info))


def split(
    name: NewName,
    data: Annotated[
        list[str],
        argument("DATA...", "One table with its labels, its shards, or a folder of classes."),
    ],
    out: Annotated[
        str | None, option("--out", "DIR", "Where train and dev go. Default: NAME, or NAME-parts.")
    ] = None,
    test_data: Annotated[
        str | None, option("--test-data", "FILE", "A test part that is already cut.")
    ] = None,
    files: Files = None,
    example_inputs: Examples = None,
    **options: Unpack[SplitOptions],
) -> Reply:
    """Cut a table into train, dev and test rows, and seal the test rows.

    The parts are stratified. Rows that share a --group, duplicates and near-duplicate texts stay
    on one side. With --time the parts follow one another.

    holdout split churn data.csv --target churned --group customer --out parts
    holdout split sales data.csv --target units --time day --gap 7d
    holdout split pets images/ --out parts
    """
    tables, test_part = uploads(data), None if test_data is None else upload(test_data)
    wanted = {"train": True, "dev": options.get("dev") != 0, "folds": options.get("folds")}
    sources = [*data, *filter(None, [test_data, example_inputs])]
    folders = [path.resolve() for path in map(local_path, filter(None, [*data, test_data]))]
    if out is None:
        out = f"{name}-parts" if local_path(name).resolve() in folders else name
    folder = local_path(out)
    for source in filter(Path.is_dir, folders):
        if folder.resolve().is_relative_to(source):
            message = f"the parts would be written into {source}. Name a folder outside it."
            raise typer.BadParameter(message, param_hint="--out")
    paths = {
        part: writable(str(Path(out, f"{part}.csv")), beside=sources)
        for part in wanted
        if wanted[part]
    }
    examples = None if example_inputs is None else upload(example_inputs)
    send = partial(
        connect().split,
        name,
        tables,
        test_data=test_part,
        files=files,
        example_inputs=examples,
        quiet=True,
    )
    test_set = answering(send, options)
    info = test_set.info
    written = [
        test_set._save_folder(folder / part, part)
        if test_set._has_files(part)
        else save_table(test_set, part, paths[part])
        for part in paths
        if part in info["tables"]
    ]
    return Reply(info, views.split_made(info, written))
