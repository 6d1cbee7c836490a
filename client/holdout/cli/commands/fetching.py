"""The tables that leave the vault."""

import os
from pathlib import Path
from typing import Annotated, Literal

from rich import filesize

from holdout._client.files import local_path
from holdout._client.options import format_of
from holdout._client.sets import TestSet
from holdout._client.specs import reference_to
from holdout.cli.connection import open_set
from holdout.cli.files import spec_named, writable
from holdout.cli.options import SetName, argument, option
from holdout.cli.replies import Reply
from holdout.protocol.media import TABLE_NAME

Table = Literal["train", "dev", "folds", "template", "examples", "inputs", "labels"]


def download(
    name: SetName,
    table: Annotated[
        Table, argument("TABLE", "train, dev, folds, template, examples, inputs or labels.")
    ],
    out: Annotated[
        str,
        option("--out", "FILE", "Ends in .csv or .parquet. A folder, to get the rows' files too."),
    ],
    spec: Annotated[str | None, option("--spec", "SPEC", "For inputs: the frozen spec.")] = None,
) -> Reply:
    """Fetch training rows, dev rows, a template, example inputs, test inputs or labels.

    A template is a prediction file with its ids filled in. On a shared set, inputs come only
    after a freeze. Labels come only once the set is retired.

    holdout download churn inputs --spec deep --out inputs.csv
    holdout download pets train --out train/
    """
    reference = reference_to(spec_named(spec)) if table == "inputs" else None
    path = local_path(out)
    may_be_folder = out.endswith(("/", os.sep)) or not path.suffix or os.path.isdir(path)  # noqa: PTH112
    saved = {"test_set": name, "table": table, "path": str(path)}
    if may_be_folder and (test_set := open_set(name))._has_files(table):
        test_set._save_folder(path, table, spec=reference)
        return Reply(
            saved, [f"Wrote the files into {path}, and their table to {path / TABLE_NAME}."]
        )
    path = writable(out, ".csv", ".parquet")
    save_table(open_set(name), table, path, spec=reference)
    return Reply(saved, [f"Wrote {path} ({filesize.decimal(path.stat().st_size)})."])


def save_table(test_set: TestSet, table: str, path: Path, *, spec: str | None = None) -> Path:
    """Save a table with one request, and so one log entry. `Table.save` may make two."""
    return test_set._save(path, table, format=format_of(path, "csv", "parquet"), spec=spec)
