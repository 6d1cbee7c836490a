"""Metrics on ranked documents, as trec_eval computes them. A row is a query."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from holdout_service.messages import Note
from holdout_service.metrics.arrays import Floats, Ints, Takes, Truth
from holdout_service.metrics.definition import SHARE, Better, Family, Metric, metric
from holdout_service.metrics.sample import Measured, Sample, divide

_PADDED = r"^0+([0-9]+)$"


@dataclass(frozen=True, eq=False, repr=False)
class _Relevant:
    """The relevant documents of a ranking, by query and then by rank."""

    query_count: int
    query: Ints
    rank: Floats  # from 1
    grade: Floats

    def total(self, amounts: Floats | float, cut: float = math.inf) -> Floats:
        """Each query's sum of the documents' amounts, down to rank `cut`."""
        within = amounts * (self.rank <= cut)
        return np.bincount(self.query, within, self.query_count).astype(np.float64)


def _places(query: Ints) -> Floats:
    """Each entry's place within its query, from 1. The entries are sorted by query."""
    sizes = np.bincount(query)
    return np.arange(1.0, len(query) + 1) - (np.cumsum(sizes) - sizes)[query]


def _entries(lists: pl.Series, name: str) -> pl.DataFrame:
    rows = lists.to_frame(name).with_row_index("query")
    return rows.filter(pl.col(name).list.len() > 0).explode(name)


def _judged(labels: pl.Series) -> pl.DataFrame:
    return _entries(labels, "judged").unnest("judged")


def _relevant_documents(judged: pl.DataFrame) -> pl.DataFrame:
    return judged.filter(pl.col("grade") > 0).cast({"grade": pl.Float64})


def _has_leading_zeros(entries: pl.DataFrame) -> bool:
    documents = entries["document"]
    return documents.filter(documents.str.starts_with("0")).str.contains(_PADDED).any()


def _without_leading_zeros(entries: pl.DataFrame) -> pl.DataFrame:
    """Strip the documents' leading zeros, unless two documents would become one.

    No note tells of this, since it would show how the judged documents are spelled.
    """
    bare = entries["document"].str.replace(_PADDED, "$1")
    is_one_to_one = bare.n_unique() == entries["document"].n_unique()
    return entries.with_columns(bare) if is_one_to_one else entries


def _rankings(sample: Sample) -> tuple[_Relevant, _Relevant]:
    """The submitted ranking and the best possible one."""
    judged = _judged(sample.labels)
    listed = _entries(sample.predictions.cast(pl.List(pl.String)), "document")
    if _has_leading_zeros(judged) != _has_leading_zeros(listed):
        judged, listed = map(_without_leading_zeros, (judged, listed))
    best = _relevant_documents(judged).sort("query", "grade", descending=[False, True])
    found = (
        listed.with_columns(rank=_places(listed["query"].to_numpy()))
        .join(best, on=["query", "document"])
        .sort("query", "rank")
        .unique(["query", "document"], keep="first", maintain_order=True)
    )
    best = best.with_columns(rank=_places(best["query"].to_numpy()))

    def relevant(frame: pl.DataFrame) -> _Relevant:
        query, rank, grade = (frame[name].to_numpy() for name in ("query", "rank", "grade"))
        return _Relevant(len(sample), query, rank, grade)

    return relevant(found), relevant(best)


def _average_precision(found: _Relevant, best: _Relevant, cut: float) -> Floats:
    return divide(found.total(_places(found.query) / found.rank, cut), best.total(1))


def _capped_average_precision(found: _Relevant, best: _Relevant, cut: float) -> Floats:
    return divide(found.total(_places(found.query) / found.rank, cut), best.total(1, cut))


def _reciprocal_rank(found: _Relevant, best: _Relevant, cut: float) -> Floats:
    return found.total((_places(found.query) == 1) / found.rank, cut)


def _ndcg(found: _Relevant, best: _Relevant, cut: float) -> Floats:
    gain, ideal = (each.total(each.grade / np.log2(each.rank + 1), cut) for each in (found, best))
    return divide(gain, ideal)


def _precision(found: _Relevant, best: _Relevant, cut: float) -> Floats:
    return found.total(1, cut) / cut


def _recall(found: _Relevant, best: _Relevant, cut: float) -> Floats:
    return divide(found.total(1, cut), best.total(1))


def _hit(found: _Relevant, best: _Relevant, cut: float) -> Floats:
    return np.minimum(found.total(1, cut), 1)


def _needs_relevant_documents(truth: Truth) -> str | None:
    if _relevant_documents(_judged(pl.Series(truth.values))).is_empty():
        return "needs at least one document that is judged relevant"
    return None


def most_relevant(labels: pl.Series) -> int:
    """The largest number of relevant documents that any query has."""
    queries = _relevant_documents(_judged(labels))["query"].to_numpy()
    return int(np.bincount(queries).max(initial=0))


def _unanswered(sample: Sample) -> Note | None:
    if not (count := int((sample.predictions.list.len().fill_null(0) == 0).sum())):
        return None
    subject = (
        "1 query has no results and scores"
        if count == 1
        else f"{count:,} queries have no results and score"
    )
    return Note("queries_without_results", f"{subject} 0.")


def _define(
    per_query: Callable[[_Relevant, _Relevant, float], Floats],
    title: str,
    name: str,
    cut: float = math.inf,
) -> Metric:
    depth = "" if cut == math.inf else " in the first k results, for any k"

    @metric(
        name,
        description=f"{title}{depth}.",
        takes=Takes.RANKING,
        better=Better.HIGHER,
        bounds=SHARE,
        counts_hits=per_query is _hit,
        check=_needs_relevant_documents,
    )
    def mean_of_queries(sample: Sample) -> Measured:
        measured = sample.mean(per_query(*sample.shared(_rankings), cut))
        return replace(measured, note=_unanswered(sample))

    return mean_of_queries


_map = partial(_define, _average_precision, "Mean average precision")
_kaggle_map = partial(
    _define, _capped_average_precision, "Kaggle's mean average precision, which divides by up to k,"
)
_mrr = partial(_define, _reciprocal_rank, "Mean reciprocal rank of the first relevant document")
_gain = partial(_define, _ndcg, "Normalised discounted cumulative gain")

METRICS: tuple[Metric | Family, ...] = (
    _map("map"),
    Family("map@{}", _map, (10,)),
    Family("kaggle_map@{}", _kaggle_map, (10,)),
    _mrr("mrr"),
    Family("mrr@{}", _mrr, (10,)),
    _gain("ndcg"),
    Family("ndcg@{}", _gain, (10,)),
    Family("precision@{}", partial(_define, _precision, "Precision"), (10,)),
    Family("recall@{}", partial(_define, _recall, "Recall"), (100,)),
    Family(
        "hit@{}", partial(_define, _hit, "The share of queries with a relevant document"), (10,)
    ),
)

ALIASES = {"map": "mean_average_precision", "mrr": "recip_rank mean_reciprocal_rank"}
REWRITES = (
    (r"^trec_map", "map"),
    (r"^(hits?|hit_?rate|hit_?ratio|hr|success)[@_](?=\d)", "hit@"),
    (r"^p[@_](?=\d)", "precision@"),
    (r"^(r@|recall_)(?=\d)", "recall@"),
)
