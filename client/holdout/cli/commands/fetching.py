"""The tables that leave the vault."""

from typing import Annotated

from holdout.cli.connection import open_set
from holdout.cli.options import SetName, argument, one_of, option, spec_named, writable
from holdout.cli.replies import Reply
from holdout.cli.views.words import listed


def download(
    name: SetName,
    table: Annotated[str, argument("TABLE", "train, dev, template, inputs or labels.")],
    out: Annotated[str, option("--out", "FILE", "Ends in .csv or .parquet.")],
    spec: Annotated[str | None, option("--spec", "SPEC", "For inputs: the frozen spec.")] = None,
) -> Reply:
    """Fetch training rows, dev rows, a template, test inputs or labels.

    A template is a prediction file with its ids filled in. On a shared set, inputs come only
    after a freeze. Labels come only once the set is retired.

    holdout download churn inputs --spec deep --out inputs.csv
    """
    table = one_of(table, "TABLE", "train", "dev", "template", "inputs", "labels")
    path, test_set = writable(out, ".csv", ".parquet"), open_set(name)
    if table == "inputs":
        rows = test_set.inputs(None if spec is None else spec_named(spec))
    else:
        rows = getattr(test_set, table)()
    rows.save(path)
    saved = {"test_set": name, "table": table, "path": str(path), "columns": rows.columns}
    return Reply(saved, [f"Wrote {path}, with the columns {listed(rows.columns, 8)}."])
