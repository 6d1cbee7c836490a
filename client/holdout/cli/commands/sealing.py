"""Making a test set."""

from typing import Annotated, Any

from holdout.cli.commands.seal_options import with_seal_options
from holdout.cli.connection import connect
from holdout.cli.options import argument, option, upload
from holdout.cli.replies import Reply
from holdout.cli.views import sets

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
    info = connect().seal(name, upload(labels), inputs=rows, **options).info
    return Reply(info, sets.sealed(info))
