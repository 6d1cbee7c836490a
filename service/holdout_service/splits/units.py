"""Units: sets of rows that must stay on one side, as one group or as copies of each other."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from holdout.protocol.options import Option
from holdout_service.messages import Note
from holdout_service.splits.arrays import Bools, Ints, first_equal_row, merge, renumber
from holdout_service.splits.cells import as_text, group_keys
from holdout_service.splits.images import SIMILAR_IMAGES
from holdout_service.splits.rules import Columns
from holdout_service.splits.similarity import clusters

# A column of text with more values than this, or longer ones, is not a category.
MOST_CATEGORIES = 100
LONGEST_CATEGORY = 30
# So many different texts that are all alike are made from a template, such as a prompt's.
TEMPLATE_SHARE, TEMPLATE_TEXTS = 0.2, 50


@dataclass(frozen=True)
class Units:
    """Each row's unit, numbered from 0, and what joined rows, each with what would undo it."""

    of_row: Ints
    ties: tuple[tuple[str, Option | None], ...]
    notes: tuple[Note, ...]


def find_units(table: pl.DataFrame, columns: Columns) -> Units:
    """Join rows by group, equal inputs and nearly equal text, and by any chain of those."""
    rows = np.arange(table.height)
    joined, notes, of_all = rows, [], f"of {table.height:,} rows"
    ties: list[tuple[str, Option | None]] = []

    def tie(first_rows: Ints, cause: str, cure: Option | None = None) -> int:
        nonlocal joined
        later = np.flatnonzero(first_rows != rows)
        if len(later):
            joined = merge(joined, later, first_rows[later]) if ties else first_rows
            ties.append((cause, cure))
        return len(later)

    if columns.group:
        groups = group_keys(table[columns.group])
        finer = Option("group", None, "to name smaller groups")
        tie(first_copies(groups.to_frame()), f"groups of {columns.group!r}", finer)
        if missing := groups.null_count():
            message = f"{columns.group!r} is empty in {missing:,} {of_all}. Each is its own group."
            notes.append(Note("missing_group", message))

    inputs = columns.inputs(table)
    copies = first_copies(inputs) if inputs.width else rows
    if columns.file:
        apart = Option("keep", SIMILAR_IMAGES, "if images that are so alike are different cases")
        if count := tie(first_copies(table.select(columns.file)), "copies of a file", apart):
            message = (
                f"{count:,} {of_all} have an earlier row's file, or a re-saved or resized copy. "
                "Such rows are kept in the same part."
            )
            notes.append(Note("duplicates_together", message))
    elif (copies != rows).any() and repeats_by_chance(inputs, among=table.height):
        message = (
            "The input columns take so few values that different cases have equal rows. "
            "They are not copies, and may be in different parts."
        )
        notes.append(Note("few_distinct_rows", message))
    elif count := tie(copies, "duplicate rows"):
        message = (
            f"{count:,} {of_all} repeat an earlier row's inputs. "
            "Such copies are kept in the same part."
        )
        notes.append(Note("duplicates_together", message))

    no_text = Option("text", False, "if texts that are so alike are different cases")
    if columns.text and (
        count := tie(near_duplicates(table[columns.text]), "near-duplicate texts", no_text)
    ):
        message = (
            f"{columns.text!r} is the same as an earlier one, or nearly, in {count:,} {of_all}. "
            "Such rows are kept in the same part."
        )
        notes.append(Note("near_duplicates_together", message))
    return Units(renumber(joined), tuple(ties), tuple(notes))


def near_duplicates(texts: pl.Series) -> Ints:
    """For each text, the index of the first that is like it, in more than a common template."""
    first_rows = clusters(texts)
    for first in np.flatnonzero(np.bincount(first_rows) > TEMPLATE_SHARE * len(texts)):
        rows = np.flatnonzero(first_rows == first)
        alike = as_text(texts.gather(rows))
        if alike.n_unique() < TEMPLATE_TEXTS:
            continue
        words = alike.str.to_lowercase().str.extract_all(r"\w+")
        uses = words.list.unique().explode(empty_as_null=False).alias("word").value_counts()
        template = uses.filter(pl.col("count") > len(rows) / 2)["word"].implode()
        own = words.list.filter(~pl.element().is_in(template)).list.join(" ")
        first_rows[rows] = rows[clusters(own)]
    return first_rows


def first_copies(frame: pl.DataFrame) -> Ints:
    """For each row, the index of the first equal one. A row of empty cells equals no other."""
    blank: Bools = np.ones(frame.height, np.bool_)
    for column in frame:
        blank &= (
            column.fill_null("") == "" if column.dtype == pl.String else column.is_null()
        ).to_numpy()
        if not blank.any():
            break
    return np.where(blank, np.arange(frame.height), first_equal_row(frame))


def repeats_by_chance(inputs: pl.DataFrame, *, among: int) -> bool:
    """Whether a row would expect its equal `among` so many, even with independent columns.

    Equal rows are then different cases, such as two men of 40, and no sign of a copy.
    """
    twins = among - 1.0
    for column in inputs:
        if _has_many_texts(column):
            return False
        counts = column.unique_counts().to_numpy().astype(np.float64)
        twins *= (counts * (counts - 1)).sum() / max(1, inputs.height * (inputs.height - 1))
        if twins <= 1 or (len(counts) > 1 and _is_content(column, len(counts))):
            return False
    return True


def _has_many_texts(column: pl.Series) -> bool:
    """Whether the first rows show that it is no category, which spares counting all its texts."""
    return column.dtype == pl.String and column.head(1000).n_unique() > MOST_CATEGORIES


def _is_content(column: pl.Series, distinct: int) -> bool:
    if column.dtype != pl.String:
        return column.dtype.is_nested() or column.dtype == pl.Binary
    length = column.str.len_chars().fill_null(0).to_numpy().mean()
    return distinct > MOST_CATEGORIES or bool(length > LONGEST_CATEGORY)
