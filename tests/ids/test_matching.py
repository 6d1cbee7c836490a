"""Rows find their ids in any order, format and number of shards."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

from holdout.protocol.options import as_flag
from holdout_service import datasets
from tests.datasets.examples import rows
from tests.datasets.helpers import LIMITS, predict, refusal, saved, seal, value
from tests.support.messages import codes, refused_with


@pytest.mark.parametrize("seed", range(6))
def test_order_format_sharding_and_padding_change_nothing(seed):
    rng = np.random.default_rng(seed)
    count = int(rng.integers(2, 400))
    ids = [f"row-{n:x}" for n in rng.choice(10**6, count, replace=False)]
    frame = pl.DataFrame({"id": ids, "y": np.arange(count) % 2, "p": rng.random(count)})
    labels = seal(datasets.write_table(frame["id", "y"], "csv"), "log_loss")
    whole = predict(labels, datasets.write_table(frame["id", "p"], "csv"))
    order = rng.permutation([*range(count), *rng.integers(0, count, seed % 2 * 3)])
    shards = [
        datasets.write_table(frame[part]["p", "id"], rng.choice(["csv", "parquet"]))
        for part in np.array_split(order, seed // 2 + 1)
    ]

    sharded = predict(labels, *shards, b"id,p\n")

    assert sharded.predicted.scores.tolist() == frame["p"].to_list()
    assert sharded.digest == whole.digest


def test_shards_of_integers_and_floats_are_numbers_unless_one_would_be_rounded():
    def joined(*columns):
        files = (saved(pl.DataFrame({"x": cells}).write_parquet) for cells in columns)
        return datasets.join_tables([datasets.read_table(file, LIMITS) for file in files]).frame[
            "x"
        ]

    assert joined([1], [0.5]).to_list() == [1.0, 0.5]
    assert joined([2**53 + 1], [0.5]).to_list() == [str(2**53 + 1), "0.5"]


def test_the_digest_is_of_float32():
    labels = seal(rows("a,1; b,2"), "mae")
    digest = predict(labels, rows("a,0.1; b,0")).digest

    assert predict(labels, rows(f"a,{float(np.float32(0.1))}; b,-0.0")).digest == digest
    assert predict(labels, rows("a,0.1000001; b,0")).digest != digest
    assert predict(labels, rows("a,0; b,0.1")).digest != digest


def test_a_fault_in_a_shard_names_the_shard():
    labels = seal(rows("a,1; b,2; c,3"), "mae")

    assert "line 3 of file 2" in refusal(predict, labels, rows("a,1"), rows("b,1; c,x")).message
    assert "File 2" in refusal(predict, labels, rows("a,1"), rows("b,1,2", "id,p,q")).message


def test_missing_ids_are_listed_in_public_order():
    labels = seal(rows("30,1; 4,1; 100,0; 7,0"))

    assert "'4', '30', '100'" in refusal(predict, labels, rows("7,1")).message


@pytest.mark.parametrize(
    "data",
    [b"1\n0\n1\n", saved(np.save, np.array([1, 0, 1])), pd.Series([1, 0, 1]).to_csv().encode()],
    ids=["lines", "npy", "row numbers"],
)
def test_a_file_without_ids_is_never_matched_by_position(data):
    refused = refusal(predict, seal(rows("2,1; 0,0; 1,1")), data)

    assert codes(refused) == ["missing_id_column"]


def test_only_python_is_told_of_its_argument_for_ids(sqlite_vault, name):
    with refused_with("missing_id_column", match="ids=") as refused:
        sqlite_vault.seal(name, {"a": 1, "b": 0, "c": 1}).check([1, 0, 1])
    assert "ids=" not in refused.value.problems[0].describe(as_flag)


@pytest.mark.parametrize(
    "data",
    [
        rows("12,0; 7,1", "key,guess"),
        rows("0,12; 1,7", "guess,sample_id"),
        pd.Series([0, 1], index=[12, 7]).to_csv().encode(),
        pd.DataFrame({"id": [12.0, 7.0], "y": [False, True]}).to_parquet(),
        saved(np.savetxt, [[12, 0], [7, 1]]),
    ],
    ids=range(5),
)
def test_ids_are_found_under_other_names_and_types(data):
    assert value(seal(rows("7,1; 12,0")), data) == 1


def test_a_json_object_cannot_hide_a_repeated_id():
    refused = refusal(predict, seal(rows("a,1; b,0")), b'{"a": 1, "b": 0, "a": 0}')

    assert codes(refused) == ["repeated_ids"]


def test_long_whole_numbers_are_exact_ids():
    first, second = 2**63 + 1, 2**63 + 2
    data = f'[{{"id": {second}, "y": 0}}, {{"id": {first}, "y": 1}}]'.encode()

    assert value(seal(rows(f"{first},1; {second},0")), data) == 1
