"""Keyed digests that tell whether two sets have the same rows."""

import hashlib

import numpy as np
import polars as pl

from holdout_service import datasets, splits
from holdout_service.store.keys import fingerprint


def labels_fingerprint(key: bytes, sealer: str, digest: bytes) -> bytes:
    """Bound to the sealer, or sealing a guess would test it against another's labels."""
    return fingerprint(key, "labels", sealer, digest)


def inputs_fingerprint(
    key: bytes, layout: datasets.Layout, inputs: pl.DataFrame | None
) -> bytes | None:
    """Digest the features' values, whatever the ids, the headers, the format and any order."""
    if inputs is None or not (features := splits.without(inputs, layout.id_columns)).width:
        return None
    return fingerprint(key, "inputs", *sorted(map(_digest, features)))


def _digest(column: pl.Series) -> bytes:
    if column.dtype.is_numeric():
        numbers = column.cast(pl.Float32).fill_nan(None).drop_nulls().to_numpy()
        return hashlib.sha256(datasets.canonical_bytes(np.sort(numbers))).digest()
    texts = datasets.typed(column.to_frame(), keep_text=[column.name]).to_series()
    return hashlib.sha256(datasets.canonical_bytes(texts.fill_null("").sort())).digest()
