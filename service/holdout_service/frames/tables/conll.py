"""CoNLL: a token a line with its tag last, and an empty line after each sentence."""

import re

import polars as pl

from holdout_service.frames.faults import Lines
from holdout_service.frames.tables.table import Reading, Table
from holdout_service.frames.tables.text import first_lines, split_lines
from holdout_service.metrics.arrays import Task

TAG = r"O|[BIESLU](?:-\S+)?"


def read(text: bytes, reading: Reading) -> Table | None:
    if reading.expected.task not in (Task.SPANS, None) or reading.expected.has_ids:
        return None
    rows = [line.split() for line in first_lines(text.strip()[: 2**16])[:-1]]
    tokens = [row for row in rows if row]
    if len(tokens) == len(rows) or not all(re.fullmatch(TAG, row[-1]) for row in tokens):
        return None
    if len({len(row) for row in tokens}) != 1 or not any("-" in row[-1] for row in tokens):
        return None
    if len(tokens[0]) > 1 and all(re.fullmatch(TAG, row[0]) for row in tokens):
        return None  # sentences of one length, one a line

    line = pl.col("line")
    sentences = (
        split_lines(text, reading)
        .to_frame()
        .with_row_index("number", offset=1)
        .with_columns(sentence=(line == "").cum_sum())
        .filter(line != "", ~line.str.starts_with("-DOCSTART-"))
        .group_by("sentence", maintain_order=True)
        .agg(pl.col("number").first(), tags=line.str.extract(r"(\S+)$"))
    )
    return Table(sentences.select("tags"), Lines(sentences["number"].to_numpy()))
