"""Ranking: graded documents for each query, against a ranked list. Judgments are labels."""

import re
from dataclasses import replace

import numpy as np
import polars as pl

from holdout_service.frames import names
from holdout_service.frames.cells import as_text, flag_empty, is_list
from holdout_service.frames.faults import Findings, counted
from holdout_service.frames.layout import Layout
from holdout_service.frames.lists import are_records, as_lists, items_of
from holdout_service.frames.numbers import finite_numbers
from holdout_service.frames.pairing import UNKNOWN
from holdout_service.frames.tasks.definition import (
    LabelCells,
    LabelValues,
    Offer,
    TaskFiles,
    or_empty,
)
from holdout_service.metrics import Ints, Predicted, Values

_RANKED = "documents"


class Ranking(TaskFiles):
    blank_is_value = True
    gathers_rows = True

    def read_labels(self, cells: LabelCells) -> LabelValues:
        """The targets are a document and its grade, or else a list of relevant documents."""
        findings = cells.findings
        is_graded = cells.targets.width == 2
        documents, grades = cells.targets if is_graded else _unpacked(cells.lone(), findings)
        if grades is not None:
            entries = _entries(documents, grades, findings)
        else:
            entries = _listed(or_empty(as_lists(documents), [], cells.table, findings))
            entries = entries.with_columns(value=1.0)
        entries = _distinct(entries, cells.positions, findings, "grades")
        judged = pl.struct("document", grade="value")
        queries = int(cells.positions.max()) + 1
        return LabelValues(_gathered(entries.sort("document"), judged, queries))

    def read_predictions(self, offer: Offer) -> Predicted:
        findings, positions = offer.findings, offer.matched.positions
        if offer.layout.id_columns:
            _note_unmatched(offer)
        documents, order = _long_columns(offer)
        if order is not None:
            entries = _entries(documents, order, findings)
            if names.fold(order.name) in names.RANK:
                entries = entries.with_columns(-pl.col("value"))
            entries = _distinct(entries, positions, findings, "scores")
            # As in trec_eval: scores are float32, and of tied documents the later name wins.
            entries = entries.sort(pl.col("value").cast(pl.Float32), "document", descending=True)
        else:
            entries = _listed(or_empty(as_lists(documents), [], offer.table, findings))
            entries = _distinct(entries.with_columns(value=0), positions, findings, "places")
        findings.settle()
        return Predicted(_gathered(entries, pl.col("document"), offer.layout.rows))

    def label_columns(self, layout: Layout, values: Values) -> pl.DataFrame:
        judged = pl.Series(values).list
        fields = zip(layout.targets, ("document", "grade"), strict=False)
        return pl.DataFrame({name: judged.eval(pl.element().struct.field(f)) for name, f in fields})

    def prediction_columns(self, layout: Layout, predicted: Predicted) -> pl.DataFrame:
        return pl.DataFrame({_RANKED: predicted.values})

    def template_columns(self, layout: Layout) -> dict[str, pl.DataType]:
        return {_RANKED: pl.String()}


def _long_columns(offer: Offer) -> tuple[pl.Series, pl.Series | None]:
    """The documents, and the scores or ranks that order them if each has its own row."""
    table = offer.table
    others = [name for name in table.frame.columns if name not in offer.matched.id_columns]
    if offer.column is not None and len(others) > 1:
        documents = [name for name in table.named(names.DOCUMENT) if name in others]
        if documents and offer.columns != documents[:1]:
            return table.frame[documents[0]], table.frame[offer.columns[0]]
    if len(offer.columns) == 1:
        return _unpacked(offer.lone(), offer.findings)
    if places := _numbered_columns(others):
        lists = pl.DataFrame(map(as_text, offer.use(places))).select(pl.concat_list(pl.all()))
        return lists.to_series().list.drop_nulls(), None

    def first(wanted: frozenset[str]) -> str | None:
        return next((name for name in table.named(wanted) if name in others), None)

    order = first(names.SCORE) or first(names.RANK) or first(names.PREDICTION | names.GRADE)
    # PyTerrier's `docid` is a place in its index.
    document = first(frozenset({"docno"})) or first(names.DOCUMENT)
    document = document or first(frozenset({names.fold(offer.layout.targets[0])}))
    if len(others) == 2 and document is None:
        document = next(name for name in others if name != order)
    if len(others) == 2 and order is None and not table.has_header:
        order = others[1]
        if (as_text(table.frame[order]).str.contains(r"^\d+$")).all():
            if _count_up(table.frame[order], offer.matched.positions):
                return table.frame[others[0]], table.frame[order].alias("rank")
            order = document = None  # Other whole numbers could be ranks or scores.
    if document is None:
        raise offer.findings.refusal(
            "several_columns",
            "Name the columns: 'document' with 'score' or 'rank', or 'documents' for a ranked "
            "list. A TREC run is read too.",
        )
    if order is None or order == document:
        return offer.use([document]).to_series(), None
    used = replace(offer, column=None).use([document, order])
    return used[:, 0], used[:, 1]


def _unpacked(cells: pl.Series, findings: Findings) -> tuple[pl.Series, pl.Series | None]:
    """A lone column's documents and, from lists of records, their scores, ranks or grades."""
    if not (is_list(cells) and are_records(cells)):
        return cells, None
    fields = {names.fold(name): name for name in items_of(cells.head(0))[0].struct.fields}

    def field(*kinds: frozenset[str]) -> pl.Series | None:
        name = next((fields[it] for kind in kinds for it in fields if it in kind), None)
        return None if name is None else cells.list.eval(pl.element().struct[name]).alias(name)

    if (documents := field(names.DOCUMENT, frozenset({"id", "_id"}))) is None:
        message = "The documents are records without a field 'document' or 'id'. Add one."
        raise findings.refusal("missing_column", message)
    return documents, field(names.SCORE, names.GRADE, names.RANK)


def _numbered_columns(columns: list[str]) -> list[str]:
    """Columns such as `item_1, item_2, item_3`, which are the places of a ranked list."""
    parts = [it for name in columns if (it := re.fullmatch(r"(\D*)(\d{1,5})", name))]
    if len(parts) < len(columns) or len({it[1] for it in parts}) > 1 or parts[0][1] == "column_":
        return []
    return [it[0] for it in sorted(parts, key=lambda it: int(it[2]))]


def _count_up(numbers: pl.Series, queries: Ints) -> bool:
    """Whether each query's rows are numbered 1, 2, 3, as in a run for MS MARCO."""
    rows = pl.DataFrame({"query": queries, "number": as_text(numbers)})
    places = (pl.int_range(pl.len()).over("query") + 1).cast(pl.String)
    known = rows.filter(pl.col("query") != UNKNOWN)
    return known.select(pl.col("number") == places).to_series().all()


def _entries(documents: pl.Series, values: pl.Series, findings: Findings) -> pl.DataFrame:
    """A file's row, document and number, for each document that it names."""
    rows: Ints = np.arange(len(documents))
    if documents.dtype.is_nested() or values.dtype.is_nested():
        lists = as_lists(documents).fill_null([]), as_lists(values).fill_null([])
        uneven = lists[0].list.len() != lists[1].list.len()
        findings.flag(uneven, "uneven_lists", "The two lists differ in length", "Make them agree.")
        findings.settle()
        (documents, rows), (values, _) = map(items_of, lists)
    documents = as_text(documents).replace("", None)
    # A row with neither stands for a query without documents.
    is_entry = documents.is_not_null() | values.is_not_null()
    rows, documents = rows[is_entry.to_numpy()], documents.filter(is_entry)
    flag_empty(rows[documents.is_null().to_numpy()], findings)
    by_entry = replace(findings, lines=findings.lines.take(rows))
    numbers = finite_numbers(values.filter(is_entry).to_frame(), by_entry)[:, 0]
    return pl.DataFrame({"row": rows, "document": documents, "value": numbers.astype(np.float64)})


def _listed(lists: pl.Series) -> pl.DataFrame:
    documents, rows = items_of(lists)
    return pl.DataFrame({"row": rows, "document": documents}).filter(pl.col("document") != "")


def _distinct(
    entries: pl.DataFrame, positions: Ints, findings: Findings, what: str
) -> pl.DataFrame:
    """Each known query's documents, once."""
    entries = entries.with_columns(query=positions[entries["row"].to_numpy()])
    entries = entries.filter(pl.col("query") != UNKNOWN)
    distinct = entries.unique(["query", "document"], keep="first", maintain_order=True)
    if repeats := entries.height - distinct.height:
        differing = entries.filter(pl.col("value") != pl.first("value").over("query", "document"))
        findings.flag(
            differing["row"].to_numpy(),
            "repeated_documents",
            f"A query's document is repeated with different {what}",
            "Keep one row for each.",
        )
        findings.note(
            "repeats_collapsed",
            f"A query's document is repeated {counted(repeats, 'time')}. Each counts once.",
        )
    return distinct


def _gathered(entries: pl.DataFrame, item: pl.Expr, queries: int) -> pl.Series:
    lists = entries.group_by("query").agg(items=item)
    every = pl.DataFrame({"query": np.arange(queries)}).cast({"query": lists["query"].dtype})
    return every.join(lists, "query", "left", maintain_order="left")["items"].fill_null([])


def _note_unmatched(offer: Offer) -> None:
    matched, findings = offer.matched, offer.findings
    missing, shown = matched.missing()
    if missing == offer.layout.rows:
        matched.flag_unknown(findings)
    elif unknown := int(np.count_nonzero(matched.positions == UNKNOWN)):
        findings.note(
            "unknown_queries",
            f"Ignored {counted(unknown, 'row')} whose query is not in the test set.",
        )
    if missing:
        findings.note(
            "missing_queries",
            f"The file has no results for {counted(missing, 'query')} ({shown}). Each scores 0.",
        )
