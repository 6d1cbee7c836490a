"""Finding the table in a grid of text cells, as a CSV file or a sheet gives it."""

from dataclasses import replace

import numpy as np
import polars as pl

from holdout.protocol.options import Option
from holdout.protocol.wording import counted
from holdout_service.tables.arrays import Ints
from holdout_service.tables.asides import footer_rows, is_rule, without_comments
from holdout_service.tables.cells.values import are_row_numbers
from holdout_service.tables.faults import Findings, Lines
from holdout_service.tables.header import Row, Top
from holdout_service.tables.table import (
    Reading,
    Table,
    ValueType,
    no_rows,
    unnamed,
    with_header,
)


def find_table(
    grid: pl.DataFrame,
    lines: Lines,
    reading: Reading,
    widths: Ints | None = None,
    *,
    may_cut_cells: bool = True,
) -> Table:
    """The rows below any title and header. `widths` counts the cells of a CSV file's first rows.

    `may_cut_cells` says that the separator is one that also stands within cells.
    """
    table, kept = _without_empty_rows(Table(grid, lines, has_nulls=False))
    table, kept = _without_rules(table, kept)
    if table.frame.height == 1 and (column := _row_as_column(table.frame.row(0), reading)):
        return column
    findings = Findings(table.lines)
    after_gap = [False, *(np.diff(kept[:100]) > 1).tolist()]
    used = [cells.name for cells in table.frame if cells.null_count() < len(cells)]
    top = Top(table.frame.select(used), after_gap, reading.expected)

    start, count = _header_span(top, reading, findings)
    if start:
        above = table.lines.describe(np.arange(start))
        findings.note("title_skipped", f"What stands above the table ({above}) was skipped.")
    if start + count >= table.frame.height:
        raise no_rows()
    header: list[Row] = list(top.grid.slice(start, count).rows())
    body = _sliced(replace(table, frame=top.grid), start + count)

    if body.frame.width == 1 and (
        gaps := int(kept[-1] - kept[start + count]) + 1 - body.frame.height
    ):
        findings.note("empty_rows_skipped", f"Skipped {counted(gaps, 'empty row')} among the rest.")

    # Where the file has just the test set's rows, none of them is an aside.
    is_complete = body.frame.height == reading.expected.rows
    keeps_all = reading.dialect.stray_rows == "keep"
    body = body if is_complete or keeps_all else without_comments(body, reading, findings)
    if count:
        body = _without_repeated_header(body, header[0])
    # Without ids, a total could pass for the prediction that the file lacks.
    is_by_position = reading.expected.are_predictions and not reading.expected.has_ids
    if not keeps_all and (is_by_position or not is_complete):
        body = _sliced(body, 0, body.frame.height - footer_rows(body, reading, findings))
    if count:
        if widths is not None and kept[start] < len(widths):
            header = _align(header, body, int(widths[kept[start]]), may_cut_cells)
        body = _named(body, header)
    else:
        frame = pl.DataFrame([c for c in body.frame if c.null_count() < len(c)])
        if _starts_with_index(frame, reading):
            body, frame = replace(body, index=frame.to_series()), frame[:, 1:]
        frame.columns = unnamed(frame.width)
        body = replace(body, frame=frame, has_header=False)
    if count and not top.is_sure_header(start):
        body = replace(body, is_header_sure=False)
        if body.frame.width == 1 and reading.dialect.header_rows is None:
            body = replace(body, frame=body.frame.select(value=pl.first()), has_header=False)
    return replace(body, notes=(*findings.notes, *body.notes))


def _header_span(top: Top, reading: Reading, findings: Findings) -> tuple[int, int]:
    """The header's first row, and how many it has."""
    start, header_rows = top.title_rows(), reading.dialect.header_rows
    numbers, are_labels = findings.lines.numbers, reading.expected.are_labels
    if reading.dialect.stray_rows == "keep" and not top.is_sure_header(start):
        start = 0
    if are_labels and reading.dialect.stray_rows != "skip" and (above := top.data_above(start)):
        reading.ask(
            "rows_above_header",
            "A row above the header looks like data. If it is, move the header to the top.",
            Option("stray_rows", "skip", "to leave it out"),
            lines=numbers[above].tolist(),
        )
    if header_rows is not None:
        # Rows of group names look like a title, and users may count either.
        is_counted = start < header_rows and not top.is_second_header(start + 1)
        return (0 if is_counted and header_rows > 1 else start), header_rows
    if top.is_sure_header(start):
        if not top.is_second_header(start + 1):
            return start, 1
        findings.note("header_inferred", "The header was read as two rows.")
        return start, 2
    is_header = top.is_likely_header(start)
    # In any other file, a wrong guess leaves a row too many or too few, and is refused for that.
    if are_labels and (not top.is_plain_header(start) if is_header else top.may_be_header(start)):
        reading.ask_header(numbers[start])
    elif is_header:
        first = findings.lines.describe(np.array([start]))
        findings.note("header_inferred", f"The first row ({first}) was read as a header.")
    return start, int(is_header)


def _starts_with_index(frame: pl.DataFrame, reading: Reading) -> bool:
    """Whether predictions that match by position stand beside a data frame's row numbers."""
    expected = reading.expected
    if not expected.are_predictions or expected.has_ids or frame.height < 3:
        return False
    if frame.width in (1, len(expected.columns)) or any("#" in it for it in expected.columns):
        return False
    return are_row_numbers(frame.to_series())


def _without_empty_rows(table: Table) -> tuple[Table, Ints]:
    if not all(table.frame.null_count().row(0)):
        kept = np.arange(table.frame.height, dtype=np.uint32)
    else:
        is_filled = table.frame.select(pl.any_horizontal(pl.all().is_not_null())).to_series()
        kept = is_filled.arg_true().to_numpy()
        lines = table.lines.take(kept)
        table = replace(table, frame=table.frame.filter(is_filled), lines=lines)
    if not len(kept):
        raise no_rows()
    return table, kept


def _without_rules(table: Table, kept: Ints) -> tuple[Table, Ints]:
    rules = [at for at, row in enumerate(table.frame.head(4).rows()) if is_rule(row)]
    if not rules or table.frame.width < 2 or len(rules) == table.frame.height:
        return table, kept
    rest = np.delete(np.arange(len(kept)), rules)
    return table.take(rest), kept[rest]


def _row_as_column(row: Row, reading: Reading) -> Table | None:
    """Values that were all written on one line. A header alone names no column twice."""
    cells, expected = [cell for cell in row if cell is not None], reading.expected
    if expected.has_ids or len(cells) < 3 or any(map(expected.is_column, cells)):
        return None
    if len(cells) == expected.rows or (
        expected.value_type is not ValueType.SET
        and not expected.columns
        and len(set(cells)) < len(cells)
    ):
        return Table.of_rows(pl.DataFrame([pl.Series(cells)]), has_header=False)
    return None


def _sliced(table: Table, start: int, end: int | None = None) -> Table:
    lines = replace(table.lines, numbers=table.lines.numbers[start:end])
    index = None if table.index is None else table.index[start:end]
    return replace(table, frame=table.frame[start:end], lines=lines, index=index)


def _align(header: list[Row], body: Table, width: int, may_cut_cells: bool) -> list[Row]:
    """Refuse cells beyond the header's, unless the header lacks only R's row names."""
    beyond = [cells for cells in body.frame if int(cells.name) >= width]
    if not any(cells.null_count() < len(cells) for cells in beyond):
        return header
    has_names = _has_row_numbers(body) if may_cut_cells else body.frame[:, 0].is_unique().all()
    if len(beyond) == 1 and not beyond[0].has_nulls() and has_names:
        return [[None, *row[:-1]] for row in header]
    findings = Findings(body.lines)
    findings.flag(
        pl.DataFrame(beyond).select(pl.any_horizontal(pl.all().is_not_null())).to_series(),
        "too_many_cells",
        f"There are more than the header's {counted(width, 'cell')}",
        "Put quotes around a cell that holds the separator, as a decimal comma does.",
        Option("separator", None, "if the file has another one, or none"),
    )
    findings.settle()
    return header


def _has_row_numbers(body: Table) -> bool:
    """R's write.table numbers the rows from 1, in a column that its header leaves out."""
    numbers = pl.int_range(1, body.frame.height + 1, eager=True).cast(pl.String)
    first = body.frame.to_series()
    # Otherwise these are ids, and a decimal comma has cut the last cell in two.
    is_cut = (
        body.frame[:, -1].str.contains(r"^\d+$").all()
        and body.frame[:, -2].str.contains(r"^-?\d+$").all()
    )
    return first.equals(numbers) and not is_cut


def _named(body: Table, header: list[Row]) -> Table:
    """Name each column by the top row, and by the rows below where a name spans several."""
    top = [cell or "" for cell in header[0]]
    top[0] = top[0].removeprefix("# ")  # numpy.savetxt writes the header as a comment
    if len(header) == 1:
        return with_header(body, top)
    names, spellings, spanning = [], {}, ""
    for column, name in enumerate(top):
        parts = [cell for row in header[1:] if (cell := row[column])]
        spanning = name or spanning
        is_alone = name and top[column + 1 : column + 2] != [""]
        names.append(name if is_alone else ": ".join(filter(None, [spanning, *parts])))
        spellings[names[-1]] = [name, *parts]
    return with_header(replace(body, spellings=spellings), names)


def _without_repeated_header(body: Table, header: Row) -> Table:
    """Shards joined with `cat` each bring their header."""
    last = max(at for at, name in enumerate(header) if name is not None)
    if len(header) < 2 or not (body.frame[:, last] == header[last]).any():
        return body
    same = (cells.eq_missing(name) for cells, name in zip(body.frame, header, strict=True))
    return body.take(~np.logical_and.reduce([mask.to_numpy() for mask in same]))
