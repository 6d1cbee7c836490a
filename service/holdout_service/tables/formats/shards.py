"""Several files as one table, as distributed inference writes them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from holdout_service.limits import Limits
from holdout_service.messages import FileRefused, refused
from holdout_service.tables import names
from holdout_service.tables.cells.lists import as_lists
from holdout_service.tables.cells.values import as_text, is_list
from holdout_service.tables.dialect import Dialect
from holdout_service.tables.faults import Lines, no_rows
from holdout_service.tables.formats.reader import read_table
from holdout_service.tables.reading import Expected, Reading
from holdout_service.tables.table import Table


def read_shards(
    files: Sequence[bytes | bytearray], limits: Limits, dialect: Dialect, expected: Expected
) -> Table:
    """The files' rows, one file after another. The limits hold for all of them together."""
    if len(files) == 1:
        return read_table(files[0], limits, dialect, expected=expected)
    limits.require("max_upload_bytes", sum(map(len, files)), "bytes in an upload")
    reading = Reading(limits, expected)
    tables: dict[int, Table] = {}
    rows = size = 0
    for number, data in enumerate(files, start=1):
        try:
            # No shard has all the rows, so their count says nothing about a header.
            table = read_table(data, limits, dialect, expected=replace(expected, rows=None))
        except FileRefused as refusal:
            if refusal.problems == no_rows().problems:  # a worker that got no rows
                continue
            problems = [replace(p, message=f"File {number}: {p.message}") for p in refusal.problems]
            raise FileRefused(problems) from None
        rows, size = rows + table.frame.height, size + int(table.frame.estimated_size())
        reading.require_shape(rows, table.frame.width)
        reading.require_size(size)
        tables[number] = table
    if not tables:
        raise no_rows()
    return _joined(tables)


def join_tables(tables: Sequence[Table]) -> Table:
    """The rows of several files, one after another, under the first one's names."""
    return tables[0] if len(tables) == 1 else _joined(dict(enumerate(tables, start=1)))


def _joined(tables: dict[int, Table]) -> Table:
    shards = list(tables.values())
    first = shards[0]
    aligned = [_aligned(table, first, number) for number, table in tables.items()]
    columns = zip(first.frame.columns, zip(*aligned, strict=True), strict=True)
    padded = {name for table in shards for name in table.unstripped}
    unstripped = {
        name: _stacked([table.unstripped.get(name, table.frame[name]) for table in shards])
        for name in padded
        if all(name in table.frame.columns for table in shards)
    }
    indexes = [table.index for table in shards if table.index is not None]
    lines = Lines(
        np.concatenate([table.lines.numbers for table in shards]),
        first.lines.unit,
        np.repeat(list(tables), [table.frame.height for table in shards]),
    )
    return replace(
        first,
        frame=pl.DataFrame({name: _stacked(parts) for name, parts in columns}),
        lines=lines,
        notes=tuple(dict.fromkeys(note for table in shards for note in table.notes)),
        has_nulls=all(table.has_nulls for table in shards),
        has_types=all(table.has_types for table in shards),
        doubtful_columns=frozenset().union(*(table.doubtful_columns for table in shards)),
        unstripped=unstripped,
        index=_stacked(indexes) if len(indexes) == len(shards) else None,
    )


def _aligned(table: Table, first: Table, number: int) -> list[pl.Series]:
    """A shard's columns in the first shard's order."""
    frame, wanted = table.frame, first.frame.columns
    is_unnamed = not table.has_header or table.is_keyed or frame.width == 1
    if frame.width == len(wanted) and (is_unnamed or not first.has_header or first.is_keyed):
        return frame.get_columns()
    if set(frame.columns) == set(wanted):
        return [frame[name] for name in wanted]
    by_name = {names.fold(cells.name): cells for cells in frame}
    if sorted(by_name) != sorted(map(names.fold, wanted)):
        raise refused(
            "shard_columns",
            f"File {number} has other columns than the first. Give every shard the same ones.",
        )
    return [by_name[names.fold(name)] for name in wanted]


def _stacked(parts: Sequence[pl.Series]) -> pl.Series:
    if len({part.dtype for part in parts}) == 1:
        return pl.concat(parts)
    if all(part.dtype.is_numeric() for part in parts):
        floats = pl.concat([part.cast(pl.Float64) for part in parts])
        if (floats.abs() < 2**53).all():  # No id is rounded.
            return floats
    return pl.concat(map(as_lists if any(map(is_list, parts)) else as_text, parts))
