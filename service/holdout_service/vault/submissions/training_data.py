"""Reading training data in whatever shape it has, as columns that can be compared."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from holdout_service import datasets
from holdout_service.limits import Limits
from holdout_service.messages import FileRefused
from holdout_service.splits.arrays import Ints
from holdout_service.tables.reading import Expected, ValueType
from holdout_service.tasks import TASKS

_ROW = "\0row"


@dataclass(frozen=True, repr=False)
class TrainingData:
    frame: pl.DataFrame
    sources: Ints  # for each row of the files, its row in `frame`: tokens are joined by sentence


def read_training_data(
    shards: Sequence[bytes],
    layout: datasets.Layout,
    test: pl.DataFrame,
    limits: Limits,
    *,
    has_text: bool,
    dialect: datasets.Dialect,
) -> TrainingData:
    """Files without a header, such as one text a line, match the test inputs column by column."""
    read = partial(
        datasets.read_table,
        limits=limits,
        dialect=dialect,
    )
    names = (*test.columns, *layout.targets)
    task, as_lines = TASKS[layout.task], Expected(ValueType.TEXT, names)
    if task.value_type is ValueType.TEXT:  # Its own formats may put an id on each line.
        as_lines = datasets.for_task(as_lines, task)
    as_table = datasets.for_task(Expected(None, names, has_ids=bool(layout.id_columns)), None)
    is_prose = test.columns == ["value"] and test.dtypes == [pl.String]

    def table_of(data: bytes) -> datasets.Table:
        if is_prose or not has_text:
            return read(data, expected=as_lines if is_prose else as_table)
        try:
            table = read(data, expected=as_table)
        except FileRefused as refusal:
            try:  # a corpus, in which commas and quotes are only text
                return read(data, expected=as_lines)
            except FileRefused:
                raise refusal from None
        is_numbers = not any(column.dtype == pl.String for column in table.frame)
        is_named = any(map(table.find, test.columns)) or (table.has_header and _has_names(table))
        if is_numbers or (is_named and not _is_misread(table, layout, test)):
            return table
        lines = read(data, expected=as_lines)
        return task.without_labels(lines)

    tables = [table_of(data) for data in shards]
    limits.require("max_rows", sum(table.frame.height for table in tables), "rows in a file")
    joined = [_by_sentence(table, layout, test) for table in tables]
    table = datasets.join_tables([table for table, _ in joined])
    counts = np.concatenate([counts for _, counts in joined])

    frame = datasets.typed(table.frame, keep_text=[*layout.id_columns, layout.group or ""])
    if not table.has_header or frame.width == test.width == 1:
        # An array of features comes without the ids, and often without the group.
        features = [name for name in test.columns if name not in layout.id_columns]
        choices = (test.columns, features, [name for name in features if name != layout.group])
        frame.columns = next(
            (names for names in choices if len(names) == frame.width), frame.columns
        )
    return TrainingData(frame, np.repeat(np.arange(frame.height, dtype=np.int64), counts))


def _has_names(table: datasets.Table) -> bool:
    """Unlike the first line of a corpus, or the lone column of tags that CoNLL is read as."""
    names = table.frame.columns
    return names != ["tags"] and all(len(name.split()) <= 2 and len(name) <= 40 for name in names)


def _is_misread(table: datasets.Table, layout: datasets.Layout, test: pl.DataFrame) -> bool:
    """Whether it is in the task's own format, and its first line has passed for a header."""
    has_our_columns = any(map(table.find, test.columns))
    return not has_our_columns and TASKS[layout.task].without_labels(table) is not table


def _by_sentence(
    table: datasets.Table, layout: datasets.Layout, test: pl.DataFrame
) -> tuple[datasets.Table, Ints]:
    """A table of tokens as one of sentences, with the number of its rows that each was."""
    listed = [column.name for column in test if column.dtype == pl.List(pl.String)]
    ours = [table.frame[found] for name in listed for found in table.find(name)]
    has_tokens = any(
        cells.dtype == pl.String and not cells.str.contains(" ").any() for cells in ours
    )
    if has_tokens:
        numbered = table.frame.with_columns(pl.Series(_ROW, np.arange(table.frame.height)))
        joined = TASKS[layout.task].join_rows(replace(table, frame=numbered), layout.id_columns)
        if joined.frame.height < table.frame.height:
            counts = joined.frame[_ROW].list.len().to_numpy().astype(np.int64)
            return replace(joined, frame=joined.frame.drop(_ROW)), counts
    return table, np.ones(table.frame.height, np.int64)
