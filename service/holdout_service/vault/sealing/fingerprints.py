"""Keyed digests that tell whether two sets have the same rows."""

import hashlib
from collections.abc import Iterator

import numpy as np
import polars as pl

from holdout_service import datasets, splits
from holdout_service.metrics import Values
from holdout_service.splits.stacks import by_column, stacks
from holdout_service.store.keys import fingerprint
from holdout_service.tables.cells.values import as_text


def labels_fingerprint(key: bytes, sealer: str, digest: bytes) -> bytes:
    """Bound to the sealer, or sealing a guess would test it against another's labels."""
    return fingerprint(key, "labels", sealer, digest)


def inputs_fingerprint(
    key: bytes, layout: datasets.Layout, inputs: pl.DataFrame | None, hidden_by: str | None = None
) -> bytes | None:
    """Digest the features' values, whatever the ids, the headers, the format and any order.

    Hidden inputs are bound to their sealer, as labels are.
    """
    if inputs is None or not (features := splits.without(inputs, layout.id_columns)).width:
        return None
    scope = ("hidden inputs", hidden_by) if hidden_by else ("inputs",)
    return fingerprint(key, *scope, *sorted(_digests(features)))


def _digests(features: pl.DataFrame) -> Iterator[bytes]:
    # How times and bytes are spelled depends on their whole column, so they are not stacked so.
    columns = (as_text(c) if c.dtype in (pl.Datetime, pl.Binary) else c for c in features)
    for places, stack in stacks(columns):
        ordered: list[Values]
        if stack.dtype.is_numeric():
            numbers = np.sort(by_column(stack.cast(pl.Float32), len(places)))
            ordered = [column[~np.isnan(column)] for column in numbers]
        else:
            texts, rows = as_text(stack).fill_null(""), features.height
            ordered = [texts.slice(at * rows, rows).sort() for at in range(len(places))]
        yield from (hashlib.sha256(datasets.canonical_bytes(each)).digest() for each in ordered)
