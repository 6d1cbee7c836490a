"""The tables that the vault serves. Each is in public order, and can be read back."""

import polars as pl

from holdout_service.datasets.labels import Answers
from holdout_service.ids.row_ids import RowIds, public_order
from holdout_service.metrics import Predicted
from holdout_service.tasks import TASKS
from holdout_service.tasks.base.layout import Layout


def template(layout: Layout, ids: RowIds) -> pl.DataFrame:
    """The ids, beside empty columns for what the metrics take."""
    columns = TASKS[layout.task].template_columns(layout).items()
    empty = [pl.repeat(None, len(ids), dtype=t, eager=True).alias(name) for name, t in columns]
    return pl.DataFrame([*ids.take(public_order(ids)).columns, *empty])


def labels_frame(layout: Layout, ids: RowIds, answers: Answers) -> pl.DataFrame:
    """Return a retired set's labels, as a table that the same options would seal again."""
    columns = {cells.name: cells for cells in ids.columns}
    targets = TASKS[layout.task].label_columns(layout, answers.truth.values)
    columns |= targets.to_dict() | answers.slices
    if layout.group is not None and answers.group_values is not None:
        columns[layout.group] = answers.group_values
    if layout.weight is not None:
        columns[layout.weight] = pl.Series(answers.truth.weights)
    if answers.private is not None:
        usage = pl.Series(["Public", "Private"]).gather(answers.private.astype(int))
        columns[layout.private or _unused("usage", columns)] = usage
    return TASKS[layout.task].as_file(layout, pl.DataFrame(columns)[public_order(ids)])


def predictions_frame(layout: Layout, ids: RowIds, predicted: Predicted) -> pl.DataFrame:
    values = TASKS[layout.task].prediction_columns(layout, predicted)
    return pl.DataFrame([*ids.columns, *values])[public_order(ids)]


def _unused(name: str, columns: dict[str, pl.Series]) -> str:
    return _unused(f"{name}_", columns) if name in columns else name
