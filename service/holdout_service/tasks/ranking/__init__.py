"""Ranking: graded documents for each query, against a ranked list. Judgments are labels."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from holdout.protocol.options import Option
from holdout.protocol.wording import counted
from holdout_service.ids.pairing import UNKNOWN
from holdout_service.messages import Problem
from holdout_service.metrics import Ints, Predicted, Takes, Values
from holdout_service.tables import names
from holdout_service.tables.cells.lists import as_lists, items_of
from holdout_service.tables.cells.numbers import finite_numbers
from holdout_service.tables.cells.values import as_text, flag_empty
from holdout_service.tables.faults import Findings
from holdout_service.tables.formats.text import require_known_encoding
from holdout_service.tables.reading import ValueType
from holdout_service.tables.table import Table
from holdout_service.tasks.base.label_cells import LabelCells, LabelValues, or_empty
from holdout_service.tasks.base.layout import LabelOptions, Layout
from holdout_service.tasks.base.prediction_file import PredictionFile
from holdout_service.tasks.base.task import Columns, Task
from holdout_service.tasks.ranking import trec
from holdout_service.tasks.ranking.columns import (
    GRADE,
    QUERY,
    RANK,
    judgment_columns,
    run_columns,
    unpacked,
)
from holdout_service.tasks.ranking.metrics import ALIASES, METRICS, REWRITES, most_relevant

_RANKED = "documents"


class Ranking(Task):
    name = "ranking"
    value_type = ValueType.MAPPING
    metrics, metric_aliases, metric_rewrites = METRICS, ALIASES, REWRITES
    default_metrics = ("ndcg@10", "map", "mrr")
    plug_in_takes = (Takes.RANKING,)
    readers = telltale_readers = (trec.read,)
    row_noun = "queries"
    prediction_rows = "Ranked documents for each of the {} test queries"
    gathers_rows = True

    def recognises_columns(self, table: Table, options: LabelOptions) -> bool:
        parts = (QUERY, names.DOCUMENT, GRADE - {"label", "rating", "score"})
        return not options.targets and table.frame.width == 3 and all(map(table.named, parts))

    def find_columns(
        self, table: Table, options: LabelOptions, ids: Columns, targets: Columns, free: list[str]
    ) -> tuple[Columns, Columns]:
        return judgment_columns(table, ids, targets, free)

    def unlabelled(self, targets: pl.DataFrame, table: Table, options: LabelOptions) -> pl.Series:
        return pl.repeat(False, targets.height, eager=True)  # A query may have no judgments.

    def metric_names(
        self, asked: Columns, labels: LabelValues, options: LabelOptions, findings: Findings
    ) -> Columns:
        if options.is_settled:
            return asked
        judged = pl.Series(labels.values)
        return tuple(self._unambiguous(name, asked, judged, findings) for name in asked)

    def _unambiguous(self, name: str, asked: Columns, judged: pl.Series, findings: Findings) -> str:
        """Return `name`, or for a `map@k` with two meanings the one that is `asked` beside it."""
        cut = re.fullmatch(r"map@(\d+)", self.respelled(name))
        if (
            not cut
            or re.search("(?i)trec|cut", name)
            or most_relevant(judged) <= (k := int(cut[1]))
        ):
            return name
        kaggle, trec = f"kaggle_map@{k}", f"map_cut_{k}"
        if answer := next((other for other in asked if other in (kaggle, trec)), None):
            return answer
        findings.ask(
            "ambiguous_metric",
            f"A query has more than {k} relevant documents, so map@{k} has two definitions.",
            Option("metrics", kaggle, f"to divide by at most {k}, as Kaggle does"),
            Option("metrics", trec, "to divide by them all, as trec_eval does"),
        )
        return name

    def read_labels(self, cells: LabelCells) -> LabelValues:
        """Read a document and its grade, or else a list of relevant documents."""
        findings = cells.findings
        is_graded = cells.targets.width == 2
        documents, grades = cells.targets if is_graded else unpacked(cells.lone(), findings)
        if grades is not None:
            entries = _entries(documents, grades, findings)
        else:
            entries = _listed(or_empty(as_lists(documents), [], cells.table, findings))
            entries = entries.with_columns(value=1.0)
        entries = _distinct(entries, cells.positions, findings, "grades")
        judged = pl.struct("document", grade="value")
        queries = int(cells.positions.max()) + 1
        return LabelValues(_gathered(entries.sort("document"), judged, queries))

    def read_predictions(self, file: PredictionFile) -> Predicted:
        findings, positions = file.findings, file.matched.positions
        if file.layout.id_columns:
            _check_queries(file)
        documents, order = run_columns(file)
        if order is not None:
            entries = _entries(documents, order, findings)
            if names.fold(order.name) in RANK:
                entries = entries.with_columns(-pl.col("value"))
            entries = _distinct(entries, positions, findings, "scores")
            # As in trec_eval: scores are float32, and of tied documents the later name wins.
            entries = entries.sort(pl.col("value").cast(pl.Float32), "document", descending=True)
        else:
            entries = _listed(or_empty(as_lists(documents), [], file.table, findings))
            entries = _distinct(entries.with_columns(value=0), positions, findings, "places")
        findings.settle()
        return Predicted(_gathered(entries, pl.col("document"), file.layout.rows))

    def label_columns(self, layout: Layout, values: Values) -> pl.DataFrame:
        judged = pl.Series(values).list
        fields = zip(layout.targets, ("document", "grade"), strict=False)
        return pl.DataFrame({name: judged.eval(pl.element().struct.field(f)) for name, f in fields})

    def prediction_columns(self, layout: Layout, predicted: Predicted) -> pl.DataFrame:
        return pl.DataFrame({_RANKED: predicted.values})

    def template_columns(self, layout: Layout) -> dict[str, pl.DataType]:
        return {_RANKED: pl.String()}

    def as_file(self, layout: Layout, frame: pl.DataFrame) -> pl.DataFrame:
        is_graded = len(layout.targets) == 2
        return frame.explode(layout.targets, empty_as_null=True) if is_graded else frame

    def correct(self, layout: Layout, old: Values, new: Values) -> tuple[Values, dict[str, Any]]:
        """Put each corrected judgment in place of the old one. A query's others stay."""
        if len(layout.targets) == 1:
            return new, {}
        both = pl.DataFrame({"old": old, "new": new}).select(pl.concat_list("new", "old"))
        document = pl.element().struct.field("document")
        merged = both.to_series().list.eval(pl.element().filter(document.is_first_distinct()))
        return merged.list.eval(pl.element().sort_by(document)), {}

    def amended_question(self, problem: Problem, old: Layout, changes: LabelOptions) -> Problem:
        """List the other metrics in an answer about `map@k`, as an amendment needs."""
        if problem.code != "ambiguous_metric":
            return problem

        def with_others(option: Option) -> Option:
            answer = str(option.value)
            asked = "map@" + answer.replace("@", "_").rpartition("_")[2]
            listed = [answer if name == asked else name for name in changes.metrics or old.metrics]
            return replace(option, value=",".join(listed))

        return replace(problem, options=tuple(map(with_others, problem.options)))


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
    require_known_encoding(entries["document"], findings)
    entries = entries.with_columns(query=positions[entries["row"].to_numpy()])
    if entries["document"].str.ends_with(".0").any():  # pandas pads short lists with NaN, a float
        entries = entries.with_columns(pl.col("document").str.replace(r"^(\d+)\.0$", "$1"))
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


def _check_queries(file: PredictionFile) -> None:
    matched, findings = file.matched, file.findings
    missing, shown = matched.missing()
    if missing == file.layout.rows:
        matched.flag_unknown(findings)
    elif unknown := int(np.count_nonzero(matched.positions == UNKNOWN)):
        findings.note(
            "unknown_queries",
            f"Ignored {counted(unknown, 'row')} whose query is not in the test set.",
        )
    if 0 < missing < file.layout.rows:
        # A run that was cut short looks just like one whose search found nothing.
        file.flag_mistake(
            "missing_queries",
            f"The file lacks {counted(missing, 'query')} ({shown}). If the search found nothing, "
            "give each an empty list, or in a TREC run a document that does not exist.",
        )


TASK = Ranking()
