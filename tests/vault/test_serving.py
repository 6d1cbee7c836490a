"""Whatever was sealed can be served."""

import numpy as np
import polars as pl
import pytest

from holdout_service.tables.formats import writer
from holdout_service.testing import temporary_vault
from tests.datasets.helpers import saved


def test_inputs_that_just_fit_when_sealed_can_be_downloaded(tmp_path):
    rows, rng = 2000, np.random.default_rng(0)
    ids = [f"r{row}" for row in range(rows)]
    inputs = pl.DataFrame({"id": ids, "embedding": rng.integers(0, 9, (rows, 800)).astype(float)})
    labels = dict(zip(ids, rng.integers(0, 2, rows).tolist(), strict=True))

    with temporary_vault(max_memory="450MB") as vault:  # 120 MB for a request, and these are 13
        test_set = vault.seal("large", labels, inputs=saved(inputs.write_parquet))
        test_set.freeze({"model": 1})
        served = test_set.inputs().save(tmp_path / "inputs.parquet")

    assert pl.read_parquet(served).sort("id").equals(inputs.sort("id"))


@pytest.mark.parametrize("rows", [0, 1, 16, 17, 100])
def test_a_csv_file_is_the_same_however_it_is_sliced(monkeypatch, rows):
    frame = pl.DataFrame({"=id": ["a", "=b"] * 50, "tags": [[n / 2] for n in range(100)]})[:rows]
    whole = writer.write_table(frame, "csv")
    monkeypatch.setattr(writer, "_SLICE_BYTES", 1)

    assert writer.write_table(frame, "csv") == whole
    assert len(whole.splitlines()) == rows + 1
