"""Metrics on the entities that tag sequences mark, read as conlleval and seqeval read them."""

import numpy as np
import polars as pl

from holdout_service.metrics.arrays import Ints, Takes, Truth
from holdout_service.metrics.definition import SHARE, Better, Traits, metric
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


def _counts(sample: Sample) -> tuple[Ints, ...]:
    """Per row, the entities that are right, that are there, and that are predicted."""
    actual, predicted = _entities(sample.labels), _entities(sample.predictions)
    return tuple(
        np.bincount(entities["row"].to_numpy(), minlength=len(sample))
        for entities in (actual.join(predicted, on=actual.columns), actual, predicted)
    )


def _needs_entities(truth: Truth) -> str | None:
    return "needs at least one entity" if _entities(pl.Series(truth.values)).is_empty() else None


_TRAITS = Traits(takes=Takes.TAGS, better=Better.HIGHER, bounds=SHARE, check=_needs_entities)


@metric("entity_f1", **_TRAITS)
def entity_f1(sample: Sample) -> Measured:
    """F1 over entities; one is right if its kind and both its ends are."""
    hits, actual, predicted = sample.shared(_counts)
    return sample.ratio(2 * hits, actual + predicted)


@metric("entity_precision", **_TRAITS)
def entity_precision(sample: Sample) -> Measured:
    """The share of predicted entities that are right."""
    hits, _, predicted = sample.shared(_counts)
    return sample.ratio(hits, predicted)


@metric("entity_recall", **_TRAITS)
def entity_recall(sample: Sample) -> Measured:
    """The share of entities that are found."""
    hits, actual, _ = sample.shared(_counts)
    return sample.ratio(hits, actual)


METRICS = (entity_f1, entity_precision, entity_recall)
