"""Reading a submission. Only the layout and the ids are seen here, so no reply can tell a label."""

import hashlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from holdout.protocol.options import Option
from holdout_service.datasets.digests import canonical_bytes
from holdout_service.datasets.expected import for_task
from holdout_service.ids.matching import match_rows, shuffled_index
from holdout_service.ids.repeats import collapse_repeats
from holdout_service.ids.row_ids import RowIds
from holdout_service.limits import Limits
from holdout_service.messages import FileRefused, Note, refused
from holdout_service.metrics import Predicted, Takes, Values
from holdout_service.tables.dialect import Dialect
from holdout_service.tables.faults import no_rows, sanitise_errors
from holdout_service.tables.formats.shards import read_shards
from holdout_service.tables.reading import Expected
from holdout_service.tables.table import Table
from holdout_service.tasks import TASKS
from holdout_service.tasks.base.layout import Layout
from holdout_service.tasks.base.prediction_file import PredictionFile

_HASHED_CELLS = 2**18


@dataclass(frozen=True, eq=False, repr=False)
class Predictions:
    layout: Layout
    predicted: Predicted  # in sealed row order
    notes: list[Note]

    @cached_property
    def digest(self) -> bytes:
        """SHA-256 of the predictions as float32, whatever their order, format or threshold."""
        given = _as_given(self.predicted)
        digest = hashlib.sha256(b"values" if self.predicted.scores is None else b"scores")
        if isinstance(given, pl.Series):
            digest.update(canonical_bytes(given))
            return digest.digest()
        step = max(1, _HASHED_CELLS // given[:1].size)
        for start in range(0, len(given), step):
            part = given[start : start + step].astype("<f4", order="C")
            part += 0  # −0 becomes 0
            digest.update(part.data)
        return digest.digest()

    @cached_property
    def warnings(self) -> list[Note]:
        """What is valid in the file, but surely not meant."""
        warnings = list(TASKS[self.layout.task].warnings(self.layout, self.predicted))
        given = _as_given(self.predicted)
        if isinstance(given, pl.Series):
            is_constant = given.n_unique() == 1
        else:
            is_constant = all((part == given[0]).all() for part in (given[:100], given))
        if is_constant and len(given) > 1:
            warnings.insert(0, Note("constant_predictions", "Every row has the same prediction."))
        return warnings


def _as_given(predicted: Predicted) -> Values:
    """Return the scores if there are any, since the classes follow from them and the threshold."""
    given = predicted.values if predicted.scores is None else predicted.scores
    assert given is not None
    return given


@sanitise_errors
def read_predictions(
    files: Iterable[bytes | bytearray],
    layout: Layout,
    ids: RowIds | Callable[[], RowIds],
    limits: Limits,
    *,
    column: str | None = None,
    dialect: Dialect | None = None,
    threshold: float | None = None,
) -> Predictions:
    """Read a file, or the shards of one, or refuse it with every kind of problem that it has.

    If `files` lets go of them and a function opens the `ids`, the two are never held together.
    """
    columns = (*layout.id_columns, *layout.targets, *([column] if column else []))
    has_ids = bool(layout.id_columns)
    task, dialect = TASKS[layout.task], dialect or Dialect()
    task.require_words(dialect.read_as)
    expected = Expected(
        columns=columns,
        classes=layout.classes or (),
        has_ids=has_ids,
        rows=layout.rows,
        set_rows=layout.rows,
        ids=layout.id_columns,
        are_predictions=True,
        has_samples=Takes.SAMPLES in layout.takes(),
    )
    try:
        table = read_shards(list(files), limits, dialect, for_task(expected, task))
    except FileRefused as refusal:
        if not (task.may_have_no_rows and refusal.problems == no_rows().problems):
            raise
        schema = dict.fromkeys(layout.id_columns, pl.String) | task.template_columns(layout)
        table = Table.of_rows(pl.DataFrame(schema=schema))
    table = task.tidy_predictions(table, layout)
    if not has_ids:
        table = _in_row_order(table, dialect)
    ids = ids() if callable(ids) else ids
    table = task.align_predictions(table, layout, ids)
    findings = table.findings()
    matched = match_rows(table, ids, findings)
    if not task.gathers_rows:
        matched.flag_missing(findings)
        matched.flag_unknown(findings)
    predicted = task.read_predictions(
        PredictionFile(table, layout, matched, findings, column, threshold, dialect.read_as)
    )
    del table  # A wide one is as large as the copy that reordering makes.
    if task.gathers_rows or matched.is_in_order:
        findings.settle()
        return Predictions(layout, predicted, findings.notes)
    collapse_repeats([_as_given(predicted)], *matched.repeats(), findings, "predictions")
    findings.settle()
    return Predictions(layout, predicted.take(matched.sources), findings.notes)


def _in_row_order(table: Table, dialect: Dialect) -> Table:
    """Return the rows in the set's order. Ask if they are numbered, and out of order."""
    if dialect.row_order == "file" or (index := shuffled_index(table)) is None:
        return table
    if dialect.row_order == "index":
        return table.take(index.arg_sort().to_numpy())
    ways = (
        Option("row_order", "index", "to sort them by their numbers"),
        Option("row_order", "file", "if they stand in the test set's order"),
    )
    message = "The file numbers its rows out of order, and this test set matches rows by position."
    raise refused("row_order", message, options=ways)
