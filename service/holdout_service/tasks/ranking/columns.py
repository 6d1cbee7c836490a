"""Which columns of a ranking file hold the queries, the documents, and their grades or order."""

import re
from dataclasses import replace

import polars as pl

from holdout.protocol.options import Option
from holdout_service.ids.pairing import UNKNOWN
from holdout_service.messages import refused
from holdout_service.metrics import Ints
from holdout_service.tables import names
from holdout_service.tables.cells.lists import are_records, items_of
from holdout_service.tables.cells.values import as_text, is_list
from holdout_service.tables.faults import Findings
from holdout_service.tables.table import Table
from holdout_service.tasks.base.prediction_file import PredictionFile

QUERY = names.folded("query qid query_id topic topic_id user user_id")
GRADE = names.folded("grade relevance rel rating score label")
RANK = names.folded("rank position distance dist")  # the lowest comes first
SIMILARITY = names.folded("similarity sim cosine")


def judgment_columns(
    table: Table, ids: tuple[str, ...], targets: tuple[str, ...], free: list[str]
) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Return the query, and either a document with its grade or a list of documents."""

    def take(wanted: frozenset[str]) -> tuple[str, ...]:
        found = [name for name in table.named(wanted) if name in free][:1]
        return tuple(free.pop(free.index(name)) for name in found)

    if len(ids) > 1 and names.fold(ids[-1]) in names.DOCUMENT:  # as in query,document
        ids, targets = ids[:-1], (ids[-1], *targets)
    documents, grades = take(names.DOCUMENT), take(GRADE)
    ids = ids or take(QUERY) or take(names.ID)
    if ids and not documents and not targets and len(free) > 1:
        documents = take(frozenset(names.fold(name) for name in free if names.suggests_id(name)))
    if not ids and len(free) + len(documents + grades + targets) > 1 and free:
        ids = (free.pop(0),)
    if len(targets) == 1:
        is_grade = bool(documents) or (names.fold(targets[0]) in GRADE and len(free) == 1)
        targets = (*(documents or free), *targets) if is_grade else (*targets, *grades)
    elif not targets:
        targets = (*documents, *grades) if documents and grades else (*documents, *free, *grades)
    if len(targets) not in (1, 2):
        raise refused(
            "ambiguous_target",
            "It is not plain which columns hold the query, the document and the grade.",
            options=[
                Option("id", None, "for the query"),
                Option("target", None, "for the document and then the grade"),
            ],
        )
    return ids, targets


def run_columns(file: PredictionFile) -> tuple[pl.Series, pl.Series | None]:
    """The documents, and the scores or ranks that order them if each has its own row."""
    table = file.table
    others = [name for name in table.frame.columns if name not in file.matched.id_columns]
    if file.column is not None and len(others) > 1:
        documents = [name for name in table.named(names.DOCUMENT) if name in others]
        if documents and file.columns != documents[:1]:
            return table.frame[documents[0]], table.frame[file.columns[0]]
    if len(file.columns) == 1:
        return unpacked(file.lone(), file.findings)
    is_matrix = not table.has_header and not file.layout.id_columns
    if places := others if is_matrix else _numbered_columns(others):
        lists = pl.DataFrame(map(as_text, file.use(places))).select(pl.concat_list(pl.all()))
        return lists.to_series().list.drop_nulls(), None

    def first(wanted: frozenset[str]) -> str | None:
        return next((name for name in table.named(wanted) if name in others), None)

    order = first(names.SCORE | SIMILARITY) or first(RANK) or first(names.PREDICTION | GRADE)
    # PyTerrier's `docid` is a place in its index.
    document = first(frozenset({"docno"})) or first(names.DOCUMENT)
    document = document or first(frozenset({names.fold(file.layout.targets[0])}))
    if len(others) == 2 and document is None:
        document = next(name for name in others if name != order)
    if len(others) == 2 and order is None and not table.has_header:
        order = others[1]
        if (as_text(table.frame[order]).str.contains(r"^\d+$")).all():
            if _count_up(table.frame[order], file.matched.positions):
                return table.frame[others[0]], table.frame[order].alias("rank")
            order = document = None  # Other whole numbers could be ranks or scores.
    if document is None:
        raise file.findings.refusal(
            "several_columns",
            "Name the columns: 'document' with 'score' or 'rank', or 'documents' for a ranked "
            "list. A TREC run is read too.",
        )
    if order is None or order == document:
        return file.use([document]).to_series(), None
    used = replace(file, column=None).use([document, order])
    return used[:, 0], used[:, 1]


def unpacked(cells: pl.Series, findings: Findings) -> tuple[pl.Series, pl.Series | None]:
    """A lone column's documents and, from lists of records, their scores, ranks or grades."""
    if is_list(cells) and is_list(items_of(cells.head(0))[0]):  # [document, score]
        pairs = (cells.list.eval(pl.element().list.get(n, null_on_oob=True)) for n in range(2))
        return next(pairs), next(pairs).alias("score")
    if cells.dtype == pl.String and cells.head(100).str.contains(r"^\[\s*[\[({]").any():
        message = "The lists hold printed pairs or records. List documents alone, or send JSON."
        raise findings.refusal("not_documents", message)
    if not (is_list(cells) and are_records(cells)):
        return cells, None
    fields = {names.fold(name): name for name in items_of(cells.head(0))[0].struct.fields}

    def field(*kinds: frozenset[str]) -> pl.Series | None:
        name = next((fields[key] for kind in kinds for key in fields if key in kind), None)
        return None if name is None else cells.list.eval(pl.element().struct[name]).alias(name)

    if (documents := field(names.DOCUMENT, frozenset({"id", "_id"}))) is None:
        message = "The documents are records without a field 'document' or 'id'. Add one."
        raise findings.refusal("missing_column", message)
    return documents, field(names.SCORE | SIMILARITY, GRADE, RANK)


def _numbered_columns(columns: list[str]) -> list[str]:
    """Columns such as `item_1, item_2, item_3`, which are the places of a ranked list."""
    parts = [match for name in columns if (match := re.fullmatch(r"(\D*)(\d{1,5})", name))]
    if (
        len(parts) < len(columns)
        or len({part[1] for part in parts}) > 1
        or parts[0][1] == "column_"
    ):
        return []
    return [part[0] for part in sorted(parts, key=lambda part: int(part[2]))]


def _count_up(numbers: pl.Series, queries: Ints) -> bool:
    """Whether each query's rows are numbered 1, 2, 3, as in a run for MS MARCO."""
    rows = pl.DataFrame({"query": queries, "number": as_text(numbers)})
    places = (pl.int_range(pl.len()).over("query") + 1).cast(pl.String)
    known = rows.filter(pl.col("query") != UNKNOWN)
    return known.select(pl.col("number") == places).to_series().all()
