"""Stored fingerprints rest on these bytes. If one changes, no old submission replays."""

import struct
from hashlib import sha256

import polars as pl
import pytest

from holdout_service import datasets
from tests.datasets.examples import rows
from tests.datasets.helpers import predict, seal


def counts(*lengths):
    return b"%d:" % len(lengths) + struct.pack(f"<{len(lengths)}I", *lengths)


def texts(*words):
    return counts(*(len(word.encode()) for word in words)) + "".join(words).encode()


@pytest.mark.parametrize(
    ("metric", "data", "as_labels", "as_predictions"),
    [
        ("kappa", "b,x; a,é", texts("é", "x"), struct.pack("<2f", 0, 1)),
        ("mae", "b,1e20; a,-0", struct.pack("<2d", 0, 1e20), struct.pack("<2f", 1e20, 0)),
        ("wer", "b,x y; a,é", counts(1, 1) + texts("é", "x y"), texts("x y", "é")),
        (
            "mrr",
            "b,x z; a,é",
            counts(1, 2) + texts("é", "x", "z") + struct.pack("<3d", 1, 1, 1),
            counts(2, 1) + texts("x", "z", "é"),
        ),
    ],
    ids=range(4),
)
def test_a_digest_is_of_bytes_that_no_library_spells(metric, data, as_labels, as_predictions):
    labels = seal(rows(data), metric)

    assert labels.digest() == sha256(texts("a", "b") + as_labels).digest()
    assert predict(labels, rows(data)).digest == sha256(b"values" + as_predictions).digest()


def test_the_same_items_in_other_lists_are_other_bytes():
    lists = ([["a", "b"], []], [["a"], ["b"]], [["ab"], []], [[], ["a", "b"]])

    assert len({datasets.canonical_bytes(pl.Series(it)) for it in lists}) == len(lists)
