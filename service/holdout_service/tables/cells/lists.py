"""Columns of any type as lists, however people write them."""

import json
from contextlib import suppress

import numpy as np
import polars as pl

from holdout_service.tables.arrays import Ints
from holdout_service.tables.cells.literals import as_json
from holdout_service.tables.cells.numbers import as_numbers
from holdout_service.tables.cells.values import as_text, is_empty, is_list
from holdout_service.tables.memory import reserve_items
from holdout_service.tables.names import literal

TEXT_LIST = pl.List(pl.String)

_SET_OR_TUPLE = r"(?s)^(?:(?:set)?\((.*)\)|\{(.*)\})$"


def are_bracketed(cells: pl.Series) -> bool:
    """Whether every cell is written as a list."""
    if cells.dtype != pl.String or is_empty(cells):
        return False
    return cells.drop_nulls().str.contains(r"(?s)^(\[.*\]|)$").all()


def as_lists(cells: pl.Series, *, marks: str = ",;|", spaces: bool = True) -> pl.Series:
    """Cells as lists of text. Null stays null.

    Unless the cells are JSON or Python lists, they are split at the first of `marks` that any
    of them holds, or else at `spaces`.

    >>> as_lists(pl.Series(["a b", ""])).to_list(), as_lists(pl.Series(["['a b', 2]"])).to_list()
    ([['a', 'b'], []], [['a b', '2']])
    """
    if is_list(cells):
        lists = cells.arr.to_list() if isinstance(cells.dtype, pl.Array) else cells
        reserve_items(cells.name, lists.list.len())
        return lists.list.eval(_item_as_text(lists).str.strip_chars()).cast(TEXT_LIST)
    text = as_text(cells)
    if text.drop_nulls().str.contains(_SET_OR_TUPLE).all():
        text = text.str.replace(_SET_OR_TUPLE, "[${1}${2}]")
    mark = next((m for m in marks if text.str.contains(m, literal=True).any()), None)
    reserve_items(cells.name, text.str.count_matches(mark or " ", literal=True) + 1)
    if are_bracketed(text):
        parsed = [None if cell is None else _parse_list(cell) for cell in text]
        return pl.Series(cells.name, parsed, dtype=TEXT_LIST)
    if mark is None and spaces:
        return text.str.extract_all(r"\S+")
    items = text.str.split(mark or "\n").list.eval(pl.element().str.strip_chars())
    return items.list.filter(pl.element() != "")


def _item_as_text(lists: pl.Series) -> pl.Expr:
    text = pl.element().cast(pl.String)
    return text.str.strip_suffix(".0") if items_of(lists.head(1))[0].dtype.is_float() else text


def _parse_list(cell: str) -> list[str]:
    inner = cell[1:-1]
    if "'" in inner or '"' in inner:
        for respell in (str, as_json):
            with suppress(ValueError):
                return [str(item).strip() for item in json.loads(respell(cell), strict=False)]
    return [item.strip() for item in inner.split("," if "," in inner else None) if item.strip()]


def items_of(lists: pl.Series) -> tuple[pl.Series, Ints]:
    """Every item of every list, and the row that each came from."""
    lengths = lists.list.len().fill_null(0).to_numpy()
    items = lists.explode(empty_as_null=False, keep_nulls=False)
    return items, np.repeat(np.arange(len(lists)), lengths)


def are_records(cells: pl.Series) -> bool:
    """Whether `spread` takes its names from the cells, rather than counting the parts."""
    return (cells.dtype.inner if isinstance(cells.dtype, pl.List) else cells.dtype) == pl.Struct


def spread(cells: pl.Series) -> pl.DataFrame | None:
    """A column of records, or of equally long lists of numbers, as one column for each part."""
    if isinstance(cells.dtype, pl.Struct):
        return pl.DataFrame({literal(part.name): part for part in cells.struct.unnest()})
    if are_records(cells):
        return _scores_by_label(cells)
    if not is_list(cells) and not (are_bracketed(cells.head(1)) and are_bracketed(cells)):
        return None
    lists = cells.arr.to_list() if isinstance(cells.dtype, pl.Array) else cells
    lists = lists if is_list(lists) else as_lists(lists)
    lengths = lists.list.len()
    if lengths.has_nulls() or lengths.n_unique() > 1 or not lengths[0]:
        return None
    items = lists.explode()
    numbers = as_numbers(items)
    if numbers.null_count() > items.null_count():
        return None
    return pl.DataFrame(numbers.to_numpy().reshape(len(cells), -1), orient="row")


def paired(labels: pl.Series, scores: pl.Series) -> pl.Series:
    """Two columns of lists as one of `{"label": ..., "score": ...}` records."""
    (names, rows), (numbers, score_rows) = items_of(labels), items_of(scores)
    if not np.array_equal(rows, score_rows) or len(np.unique(rows)) < len(labels):
        return pl.Series(dtype=pl.Null)
    long = pl.DataFrame({"row": rows, "label": names, "score": numbers})
    return long.group_by("row", maintain_order=True).agg(pl.struct("label", "score"))[:, 1]


def _scores_by_label(cells: pl.Series) -> pl.DataFrame | None:
    """A list of `{"label": ..., "score": ...}` for each row, as pipelines return it."""
    items, rows = items_of(cells)
    if set(items.struct.fields) != {"label", "score"}:
        return None
    long = items.struct.unnest().with_columns(row=rows, label=as_text(items.struct.field("label")))
    if not len(items) == long.n_unique(["row", "label"]) == len(cells) * long["label"].n_unique():
        return None
    by_label = long.partition_by("label")
    return pl.DataFrame({literal(str(part["label"][0])): part["score"] for part in by_label})
