"""A split reads a table as sealing does."""

import numpy as np
import pandas as pd
import pytest

from holdout_service import datasets
from tests.datasets.helpers import LIMITS

ROWS = np.arange(60)
TABLE = pd.DataFrame({"id": ROWS, "x": ROWS / 7, "site": ROWS // 2, "y": ROWS % 2})


@pytest.mark.parametrize("odd", ["^.*$", "*"])
@pytest.mark.parametrize("column", TABLE.columns)
def test_a_name_that_polars_takes_for_a_pattern_can_have_any_part(sqlite_vault, name, column, odd):
    called = {it: odd if it == column else it for it in TABLE.columns}
    data = TABLE.rename(columns=called).to_csv(index=False).encode()

    test_set = sqlite_vault.split(
        name, data, id=called["id"], target=called["y"], group=called["site"]
    )

    columns = test_set.train().columns
    assert columns == [it.replace("$", "$_") for it in called.values()]
    spec = test_set.freeze({"model": "any"})
    ids = [int(it) for it in test_set.inputs(spec)[columns[0]]]
    truth = TABLE.iloc[ids][["id", "y"]].rename(columns=called).to_csv(index=False).encode()
    assert test_set.submit(spec, truth).scores["accuracy"].value == 1


def test_one_hot_columns_are_classes_and_stay_columns(sqlite_vault, name):
    marks = pd.get_dummies(np.take(["cat", "dog", "fox"], ROWS % 3), dtype=int)
    data = pd.concat([TABLE[["id", "x"]], marks], axis=1)

    test_set = sqlite_vault.split(name, data, target=list(marks))

    train = test_set.train().to_pandas()
    assert (test_set.task, list(test_set.classes)) == ("multiclass", list(marks))
    assert train[list(marks)].values.tolist() == marks.iloc[train["id"].astype(int)].values.tolist()
    assert train[list(marks)].sum().tolist() == [16, 16, 16]


@pytest.mark.parametrize("ids", [{"id": ROWS}, {}], ids=["by id", "by position"])
@pytest.mark.parametrize("held", [bytes, lambda it: {"bytes": it}], ids=["bare", "in records"])
def test_inputs_may_be_bytes_that_are_no_text(sqlite_vault, name, ids, held):
    images = [held(b"\x89PNG\xff%d" % row) for row in ROWS]
    data = pd.DataFrame({**ids, "picture": images, "y": ROWS % 2}).to_parquet()

    test_set = sqlite_vault.split(name, data, target="y")

    served = test_set.inputs(test_set.freeze({"model": "any"}))["picture"]
    assert len(served) == 6
    assert all(it in images for it in served)
    assert [it.count for it in test_set.leaks(data).findings if it.code == "duplicate_rows"] == [6]
    assert (
        datasets.write_table(datasets.read_table(data, LIMITS).frame, "csv").count(b"iVBOR") == 60
    )
