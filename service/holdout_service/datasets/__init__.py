"""Files as typed columns, and predictions matched to a test set's rows. Nothing touches a disk."""

from holdout_service.datasets.digests import canonical_bytes
from holdout_service.datasets.expected import for_task
from holdout_service.datasets.exports import labels_frame, predictions_frame, template
from holdout_service.datasets.labels import Answers, Labels
from holdout_service.datasets.predictions import Predictions, read_predictions
from holdout_service.datasets.sealing.inputs_file import (
    inputs_beside_labels,
    inputs_from_table,
    read_examples,
    read_inputs,
)
from holdout_service.datasets.sealing.labels_file import (
    labels_from_table,
    read_labelled_table,
    read_labels,
)
from holdout_service.datasets.stored import (
    pack_answers,
    pack_frame,
    pack_ids,
    pack_predicted,
    unpack_answers,
    unpack_frame,
    unpack_ids,
    unpack_predicted,
)
from holdout_service.ids.row_ids import RowIds, public_order
from holdout_service.tables.cells.types import typed
from holdout_service.tables.dialect import Dialect
from holdout_service.tables.formats.reader import read_table
from holdout_service.tables.formats.shards import join_tables
from holdout_service.tables.formats.writer import write_table
from holdout_service.tables.reading import Expected
from holdout_service.tables.table import Table
from holdout_service.tasks.base.layout import LabelOptions, Layout

__all__ = [
    "Answers",
    "Dialect",
    "Expected",
    "LabelOptions",
    "Labels",
    "Layout",
    "Predictions",
    "RowIds",
    "Table",
    "canonical_bytes",
    "for_task",
    "inputs_beside_labels",
    "inputs_from_table",
    "join_tables",
    "labels_frame",
    "labels_from_table",
    "pack_answers",
    "pack_frame",
    "pack_ids",
    "pack_predicted",
    "predictions_frame",
    "public_order",
    "read_examples",
    "read_inputs",
    "read_labelled_table",
    "read_labels",
    "read_predictions",
    "read_table",
    "template",
    "typed",
    "unpack_answers",
    "unpack_frame",
    "unpack_ids",
    "unpack_predicted",
    "write_table",
]
