"""Which columns of a file hold a test set's ids."""

import polars as pl

from holdout_service.ids.respelling import comparable
from holdout_service.ids.row_ids import RowIds, id_text, keys_of
from holdout_service.tables import names
from holdout_service.tables.cells.values import are_row_numbers, as_text
from holdout_service.tables.faults import Findings, quoted
from holdout_service.tables.table import Table


def find_ids(table: Table, ids: RowIds, findings: Findings) -> tuple[tuple[str, ...], pl.DataFrame]:
    wanted, columns = ids.columns.columns, table.frame.columns
    by_name = [table.find(name) for name in wanted] if table.has_header else [[]]
    if table.is_keyed and len(wanted) == 1:
        found = columns[:1]
    elif wanted == ["query"] and by_name[0] and (qids := _query_ids(table, ids)):
        found = qids
    elif all(by_name):
        found = [table.column(name) for name in wanted]
    elif (index := _index_as_ids(table, ids)) is not None:
        return (), index
    else:
        found = _ids_by_content(table, ids)
    if not found:
        raise findings.refusal(
            "missing_id_column",
            f"Rows of this test set match by id, and the file has no column {quoted(wanted)}. "
            "Add it, as in the template.",
        )
    return tuple(found), id_text(table.frame, found)


def _query_ids(table: Table, ids: RowIds) -> list[str]:
    """Return the column `qid`, if it holds the ids. Beside it, `query` holds the words."""
    others = table.named(frozenset({"qid", "queryid"}))
    sealed = ids.columns.to_series()
    return [name for name in others[:1] if _holds_ids(as_text(table.frame[name]), sealed)]


def _index_as_ids(table: Table, ids: RowIds) -> pl.DataFrame | None:
    if table.index is None or ids.columns.width > 1:
        return None
    index = as_text(table.index)
    # Row numbers are no ids, even where the ids happen to be the same numbers.
    if are_row_numbers(index):
        return None
    return index.to_frame() if _holds_ids(index, ids.columns.to_series()) else None


def _ids_by_content(table: Table, ids: RowIds) -> list[str]:
    """Return the id columns under other names: they come first, or are called like ids."""
    columns, width = table.frame.columns, ids.columns.width
    if len(columns) <= width:
        return []
    choices = [[name] for name in columns if width == 1 and names.suggests_id(name)][:5]
    for choice in (*choices, columns[:width]):
        if all(map(_holds_ids, id_text(table.frame.head(1000), choice), ids.columns)):
            keys = keys_of(id_text(table.frame, choice))
            # A column of 0s and 1s is among the ids 0 to 99 too.
            if choice in choices or keys.n_unique() > min(len(keys), len(ids)) / 2:
                return choice
    return []


def _holds_ids(given: pl.Series, sealed: pl.Series) -> bool:
    head = given.head(1000)
    if head.is_in(sealed.implode()).sum() >= len(head) / 2:
        return True
    head, sealed = comparable(head, sealed)
    return head.is_in(sealed.implode()).sum() >= len(head) / 2
