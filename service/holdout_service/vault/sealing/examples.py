"""The custodian's example inputs, on which jobs rehearse where a set has no dev rows."""

from dataclasses import replace

import polars as pl

from holdout.protocol.media import FILE_COLUMN
from holdout.protocol.options import Option
from holdout.protocol.wording import counted, listing
from holdout_service import datasets, splits
from holdout_service.datasets import RowIds, Table
from holdout_service.ids.row_ids import id_text, keys_of
from holdout_service.limits import Limits
from holdout_service.messages import about_file, refused
from holdout_service.metrics import Ints
from holdout_service.tables.cells.values import as_text
from holdout_service.tables.faults import sanitise_errors
from holdout_service.vault.sealing.choices import Choices
from holdout_service.vault.sealing.row_files import SIDES, NewFiles
from holdout_service.vault.sealing.serving import Tables
from holdout_service.vault.sealing.settings import SealSettings

_SAME_ROW = {
    "duplicate_rows",
    "shared_ids",
    "near_duplicate_text",
    "contained_text",
    "copied_files",
}


@sanitise_errors
def add_examples(tables: Tables, file: bytes, settings: SealSettings, limits: Limits) -> Tables:
    """Return the tables with the file's rows, in the columns and types of the test inputs."""
    inputs, layout = tables.inputs, tables.labels.layout
    if inputs is None:
        message = "Example inputs stand in for the test inputs, and this set has none."
        raise refused("no_inputs", message)
    if tables.dev:
        message = "Jobs rehearse on the dev rows. Leave out the example inputs, or the dev part."
        raise refused("examples_unused", message, options=[Option("dev", 0, "for no dev part")])
    ids = () if layout.has_neutral_ids else layout.id_columns
    wanted = [name for name in inputs.columns if name in ids or name not in layout.id_columns]
    with about_file("Example inputs"):
        if isinstance(tables.files, NewFiles):
            table = tables.files.examples(settings, file, ids, wanted)
        else:
            table = datasets.read_examples(file, layout, wanted, settings.label_options(), limits)
        rows = pl.DataFrame([_typed_like(inputs[name], table, name in ids) for name in wanted])
    if ids and (rows.select(ids).null_count().sum_horizontal().item() or _repeats(rows, ids)):
        raise refused("duplicate_ids", "Example inputs: give each row an id of its own.")
    ours = rows
    if isinstance(tables.files, NewFiles):
        copies = tables.files.copies(pl.concat([inputs[FILE_COLUMN], rows[FILE_COLUMN]]), Choices())
        ours = rows.with_columns(copies[inputs.height :])
        inputs = inputs.with_columns(copies[: inputs.height])
    _require_no_test_row(ours, inputs, ids, settings, FILE_COLUMN if tables.files else None)
    return with_examples(tables, rows)


def with_examples(tables: Tables, rows: pl.DataFrame) -> Tables:
    """Return the tables with these examples, without the columns that the inputs have lost."""
    if (inputs := tables.inputs) is None:
        return replace(tables, parts={k: v for k, v in tables.parts.items() if k != "examples"})
    layout, columns = tables.labels.layout, rows.to_dict()
    if layout.has_neutral_ids:
        columns[layout.id_columns[0]] = pl.Series([f"example-{n + 1}" for n in range(rows.height)])
    rows = pl.DataFrame({name: columns[name] for name in inputs.columns})
    of_test = tables.labels.ids.lengths
    if of_test is None:
        lengths = None
    elif of_test.ndim == 1:
        lengths = _token_counts(rows, inputs, of_test)
    else:  # Those are sizes of images.
        has_sizes = of_test.shape[1] == len(SIDES) and set(SIDES) <= set(rows.columns)
        lengths = rows[SIDES].fill_null(0).cast(pl.Int32).to_numpy() if has_sizes else None
    ids = RowIds(rows.height, id_text(rows, layout.id_columns), lengths)
    return replace(tables, parts=tables.parts | {"examples": rows}, example_ids=ids)


def _repeats(rows: pl.DataFrame, ids: tuple[str, ...]) -> bool:
    return keys_of(rows.select(ids)).n_unique() < rows.height


def _typed_like(test: pl.Series, table: Table, is_id: bool) -> pl.Series:
    name = table.column(test.name)
    cells = table.unstripped.get(name, table.frame[name]).alias(test.name)
    if is_id and test.dtype == pl.String:
        return id_text(table.frame, [name]).to_series().alias(test.name)
    if test.dtype == pl.String:
        return as_text(cells) if cells.dtype != pl.String else cells
    found = datasets.typed(cells.to_frame()).to_series()
    try:
        cast = found.cast(test.dtype)
        if not found.dtype.is_float() or test.dtype.is_float() or (cast == found).all():
            return cast
    except pl.exceptions.PolarsError:
        pass
    message = f"{test.name!r} holds another kind of value than it does in the test inputs."
    raise refused("wrong_type", message)


def _require_no_test_row(
    rows: pl.DataFrame,
    inputs: pl.DataFrame,
    ids: tuple[str, ...],
    settings: SealSettings,
    file: str | None,
) -> None:
    test = inputs.select(rows.columns)
    text = None if settings.text is False else splits.prose_column(splits.without(test, ids))
    leaks = splits.find_leaks(rows, test, splits.Columns(ids=ids, text=text, file=file))
    shared = {row for found in leaks.findings if found.code in _SAME_ROW for row in found.rows}
    # A leak check forgives a few equal rows as chance.
    if (copies := splits.same_inputs(splits.without(rows, ids), test)) is not None:
        shared.update((copies.nonzero()[0] + 1).tolist())
    if shared:
        raise refused(
            "test_rows_in_examples",
            f"Example inputs: {counted(len(shared), 'row')} with the id, the inputs or nearly the "
            f"text of a test row ({listing(map(str, sorted(shared)), 10)}). Every submitter gets "
            "the examples, so give other rows.",
        )


def _token_counts(rows: pl.DataFrame, inputs: pl.DataFrame, of_test: Ints) -> Ints:
    """Count the examples' tokens in the column that holds those of the test rows."""

    def counts(cells: pl.Series) -> Ints:
        found = cells.list.len() if cells.dtype == pl.List else cells.str.count_matches(r"\S+")
        return found.fill_null(0).cast(pl.Int64).to_numpy()

    for cells in inputs:
        if cells.dtype in (pl.List, pl.String) and (counts(cells) == of_test).all():
            return counts(rows[cells.name])
    message = "No input column has a token for each tag, so examples could not be checked."
    raise refused("missing_column", f"{message} Give the inputs a column of tokens.")
