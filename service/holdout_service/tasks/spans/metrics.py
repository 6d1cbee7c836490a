"""Metrics on the entities that tag sequences mark, read as conlleval and seqeval read them."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import polars as pl

from holdout_service.metrics.arrays import Ints, Takes, Truth
from holdout_service.metrics.definition import SHARE, Better, Metric, Traits, metric
from holdout_service.metrics.sample import Measured, Sample


def _entities(sequences: pl.Series) -> pl.DataFrame:
    """Each entity's row, first and last token, and kind, from IOB, IOBES, BILOU or bare tags."""
    tag, place, kind = pl.col("tag"), pl.col("place"), pl.col("kind")
    marked = tag.str.contains("^[BIESLU]([-_]|$)")
    continues = (
        place.is_in(["I", "E", "L"])
        & place.shift().is_in(["B", "I"])
        & (kind == kind.shift())
        & (pl.col("row") == pl.col("row").shift())
    ).fill_null(False)
    return (
        sequences.cast(pl.List(pl.String))
        .to_frame("tag")
        .lazy()
        .with_row_index("row")
        .filter(tag.list.len() > 0)
        .explode("tag")
        .with_row_index("token")
        .with_columns(tag.str.to_uppercase())
        .with_columns(
            place=pl.when(marked | (tag == "O")).then(tag.str.head(1)).otherwise(pl.lit("I")),
            kind=pl.when(marked).then(tag.str.slice(2)).otherwise(tag),
        )
        .with_columns(entity=(~continues).cum_sum())
        .filter(place != "O")
        .group_by("entity")
        .agg(pl.first("row", "kind"), first=pl.min("token"), last=pl.max("token"))
        .drop("entity")
        .collect()
    )


def _in_iobes(sequences: pl.Series) -> pl.Series:
    """Respell BMES and BMEWO tags, and those with their mark last, as `PER-B` has."""
    tag = pl.element().str.to_uppercase()
    moved = tag.str.replace("^(.+)[-_]([BIESLUMW])$", "${2}-${1}")
    tag = pl.when(tag.str.contains("^[BIESLUMW][-_]")).then(tag).otherwise(moved)
    tag = tag.str.replace("^M([-_]|$)", "I${1}").str.replace("^W([-_]|$)", "S${1}")
    return sequences.cast(pl.List(pl.String)).list.eval(tag)


def _metrics(version: int, respell: Callable[[pl.Series], pl.Series]) -> tuple[Metric, ...]:
    def counts(sample: Sample) -> tuple[Ints, ...]:
        """Per row, the entities that are right, that are there, and that are predicted."""
        actual, predicted = (_entities(respell(t)) for t in (sample.labels, sample.predictions))
        return tuple(
            np.bincount(entities["row"].to_numpy(), minlength=len(sample))
            for entities in (actual.join(predicted, on=actual.columns), actual, predicted)
        )

    traits = Traits(
        takes=Takes.TAGS, better=Better.HIGHER, version=version, bounds=SHARE, check=_needs_entities
    )

    @metric("entity_f1", **traits)
    def entity_f1(sample: Sample) -> Measured:
        """F1 over entities; one is right if its kind and both its ends are."""
        hits, actual, predicted = sample.shared(counts)
        return sample.ratio(2 * hits, actual + predicted)

    @metric("entity_precision", **traits)
    def entity_precision(sample: Sample) -> Measured:
        """The share of predicted entities that are right."""
        hits, _, predicted = sample.shared(counts)
        return sample.ratio(hits, predicted)

    @metric("entity_recall", **traits)
    def entity_recall(sample: Sample) -> Measured:
        """The share of entities that are found."""
        hits, actual, _ = sample.shared(counts)
        return sample.ratio(hits, actual)

    return entity_f1, entity_precision, entity_recall


def _needs_entities(truth: Truth) -> str | None:
    return "needs at least one entity" if _entities(pl.Series(truth.values)).is_empty() else None


def _has_other_marks(truth: Truth) -> bool:
    tags = pl.Series(truth.values)
    as_written, respelled = (_entities(each).sort(pl.all()) for each in (tags, _in_iobes(tags)))
    return not as_written.equals(respelled)


METRICS = (
    *_metrics(2, _in_iobes),
    *(replace(each, misreads=_has_other_marks) for each in _metrics(1, lambda tags: tags)),
)
