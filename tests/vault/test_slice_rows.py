"""Slices come with their numbers of rows, which tell nothing of which rows are private."""

import random

import pytest

from tests.support.data import predictions
from tests.support.scenes import table

SIZES = {"north": 200, "south": 180, "east": 90, "west": 80, "": 50}
REGIONS = [region for region, rows in SIZES.items() for _ in range(rows)]
LABELS = {f"r{row:03}": int(row % 3 == 0) for row in range(len(REGIONS))}


def scored(vault, name, usage=None, **rules):
    columns = {"id": LABELS, "y": LABELS.values(), "region": REGIONS}
    if usage:
        columns["usage"], rules["private"] = usage, "usage"
    test_set = vault.seal(
        name, table(**columns), target="y", metrics="accuracy", slices="region", **rules
    )
    return test_set, test_set.submit(test_set.freeze({"m": 1}), predictions(40, LABELS))


def drawn(seed):
    return random.Random(seed).choices(["Public", "Private"], [2, 3], k=len(REGIONS))


def test_each_slice_has_its_rows(sqlite_vault, name):
    _, result = scored(sqlite_vault, name)

    assert result.slice_rows == {"region": {it or "(empty)": rows for it, rows in SIZES.items()}}


@pytest.mark.parametrize("seed", range(2))
def test_the_counts_are_the_same_whichever_rows_are_private(sqlite_vault, name, seed):
    test_set, result = scored(sqlite_vault, name, drawn(seed), open_slices=True, release="now")
    # Nobody has this column, so its counts are news of the private rows.
    assert result.slices
    assert result.slice_rows is None

    test_set.close()
    test_set.reveal()

    counts = test_set.spec(result.spec).result.slice_rows
    assert counts == {"region": {"north": 200, "south": 180, "(other)": 220}}


def test_the_counts_of_an_input_need_not_wait(sqlite_vault, name):
    inputs = table(id=LABELS, region=REGIONS)

    _, result = scored(sqlite_vault, name, drawn(0), open_slices=True, release="now", inputs=inputs)

    assert result.slice_rows["region"]["north"] == 200
