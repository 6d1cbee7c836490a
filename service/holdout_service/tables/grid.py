"""Finding the table in a grid of text cells, as a CSV file or a sheet gives it."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from holdout.protocol.options import Option
from holdout.protocol.wording import counted
from holdout_service.messages import FileRefused
from holdout_service.tables.arrays import Ints
from holdout_service.tables.cells.values import are_row_numbers, is_empty
from holdout_service.tables.faults import Findings, Lines, no_rows
from holdout_service.tables.header import DEEPEST_HEADER, Head, Row, find_header
from holdout_service.tables.reading import Expected, Reading, ValueType
from holdout_service.tables.stray_rows import is_ruled_line, without_comments, without_footer
from holdout_service.tables.table import Table, unnamed, with_header


@dataclass(frozen=True, eq=False, repr=False)
class Grid:
    """Every row of a file as stripped text, with null for an empty cell."""

    cells: pl.DataFrame
    lines: Lines
    # Of a delimited file only: its separator, and how many cells each of its first rows has.
    separator: str | None = None
    widths: Ints | None = None


def find_table(grid: Grid, reading: Reading) -> Table:
    """Return the grid's rows of data, under the names in its header if it has one."""
    expected = reading.expected

    # 1. Leave out what is empty.
    positions = _filled_rows(grid.cells)
    reading.require_rows_for_set(len(positions))
    reading.require_short_cells(grid.cells.head(DEEPEST_HEADER))
    table = Table(grid.cells, grid.lines, has_nulls=False)
    table = table.take(positions) if len(positions) < grid.cells.height else table
    table = replace(table, frame=_filled_columns(table.frame))
    if len(positions) == 1 and _is_row_of_values(row := table.frame.row(0), expected):
        return Table.of_rows(pl.DataFrame([pl.Series(row)]), has_header=False)

    # 2. Cut off the title and the header.
    findings = Findings(table.lines)
    head = Head(table.frame, positions, expected)
    start, end = find_header(head, reading, findings)
    if end >= len(positions):
        raise no_rows()
    header: list[Row] = list(table.frame[start:end].rows())
    body = table.slice(end)
    gaps = int(positions[-1] - positions[end]) + 1 - body.frame.height
    if gaps and body.frame.width == 1:
        findings.note("empty_rows_skipped", f"Skipped {counted(gaps, 'empty row')} among the rest.")

    # 3. Drop stray rows. A file with just the test set's rows has none.
    is_complete = body.frame.height == expected.rows
    may_drop = reading.dialect.stray_rows != "keep"
    if may_drop and not is_complete:
        body = without_comments(body, reading, findings)
    if header:
        body = _without_repeated_header(body, header[0])
    # Without ids, a total could pass for the prediction that the file lacks.
    if may_drop and (expected.is_by_position or not is_complete):
        body = without_footer(body, reading, findings)

    # 4. Name the columns.
    body = replace(body, notes=tuple(findings.notes))
    if not header:
        return _without_header(body, expected)
    if grid.widths is not None and positions[start] < len(grid.widths):
        header = _aligned(header, body, grid.widths[positions[start]], grid.separator)
    body = _named(body, header)
    if head.is_sure_header(start):
        return body
    if body.frame.width == 1 and reading.dialect.header_rows is None:
        body = replace(body, frame=body.frame.select(value=pl.first()), has_header=False)
    return replace(body, is_header_sure=False)


def _filled_rows(cells: pl.DataFrame) -> Ints:
    """Return the positions of the rows that are neither empty nor a ruled line near the top."""
    if all(cells.null_count().row(0)):
        positions = _has_values(cells).arg_true().to_numpy()
    else:
        positions = np.arange(cells.height, dtype=np.uint32)
    if not len(positions):
        raise no_rows()
    ruled = [n for n, row in enumerate(cells[positions[:4]].rows()) if is_ruled_line(row)]
    if cells.width > 1 and 0 < len(ruled) < len(positions):
        return np.delete(positions, ruled)
    return positions


def _filled_columns(frame: pl.DataFrame) -> pl.DataFrame:
    return pl.DataFrame([cells for cells in frame if not is_empty(cells)])


def _has_values(frame: pl.DataFrame) -> pl.Series:
    return frame.select(pl.any_horizontal(pl.all().is_not_null())).to_series()


def _is_row_of_values(row: Row, expected: Expected) -> bool:
    """Whether a file's only row is a column that was written on one line."""
    if expected.has_ids or len(row) < 3 or any(map(expected.is_column, filter(None, row))):
        return False
    if len(row) == expected.rows:
        return True
    has_repeats = len(set(row)) < len(row)  # which a header has not
    return has_repeats and not expected.columns and expected.value_type is not ValueType.SET


def _without_repeated_header(body: Table, header: Row) -> Table:
    """Drop the copies of the header that shards bring when they are joined with `cat`."""
    last = max(column for column, name in enumerate(header) if name is not None)
    if len(header) < 2 or not (body.frame[:, last] == header[last]).any():
        return body
    same = (cells.eq_missing(name) for cells, name in zip(body.frame, header, strict=True))
    return body.take(~np.logical_and.reduce([mask.to_numpy() for mask in same]))


def _without_header(body: Table, expected: Expected) -> Table:
    """Number the columns. Beside predictions that match by position, row numbers are an index."""
    frame, index = _filled_columns(body.frame), None
    if (
        expected.is_by_position
        and frame.height > 2
        and frame.width not in (1, len(expected.columns))
        and not any("#" in name for name in expected.columns)
        and are_row_numbers(frame.to_series())
    ):
        index, frame = frame.to_series(), frame[:, 1:]
    frame.columns = unnamed(frame.width)
    return replace(body, frame=frame, index=index, has_header=False)


def _aligned(header: list[Row], body: Table, width: int, separator: str | None) -> list[Row]:
    """Refuse cells beyond the header's `width`, unless the header lacks only R's row names."""
    beyond = _filled_columns(body.frame[[c for c in body.frame.columns if int(c) >= width]])
    if not beyond.width:
        return header
    if beyond.width == 1 and not beyond[:, 0].has_nulls() and _has_row_names(body.frame, separator):
        return [[None, *row[:-1]] for row in header]
    findings = Findings(body.lines)
    findings.flag(
        _has_values(beyond),
        "too_many_cells",
        f"There are more than the header's {counted(width, 'cell')}",
        "Put quotes around a cell that holds the separator, as a decimal comma does.",
        Option("separator", None, "if the file has another one, or none"),
    )
    raise FileRefused(findings.problems)


def _has_row_names(frame: pl.DataFrame, separator: str | None) -> bool:
    """Whether the first column is the one that R's write.table leaves out of its header."""
    first = frame.to_series()
    if separator == "\t":  # It never stands within a cell.
        return first.is_unique().all()
    is_decimal_comma = (
        frame[:, -1].str.contains(r"^\d+$").all() and frame[:, -2].str.contains(r"^-?\d+$").all()
    )
    numbers = pl.int_range(1, frame.height + 1, eager=True).cast(pl.String)
    return first.equals(numbers) and not is_decimal_comma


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
