"""The seed is public, and must not let a submitter repeat a draw that depends on the labels."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

from holdout_service.splits import Columns, Rule, partition
from holdout_service.testing import temporary_vault
from tests.support.messages import codes

ROWS = np.arange(1500)
RNG = np.random.default_rng(0)
X, Z = RNG.normal(size=(2, len(ROWS)))
NOISY = pd.DataFrame({"id": ROWS, "x": X, "y": RNG.integers(0, 2, len(ROWS))})


@pytest.fixture(scope="module")
def elsewhere():
    with temporary_vault() as vault:
        yield vault


def drawn(vault, name, table, **options):
    test_set = vault.split(name, table, target="y", seed=3, quiet=True, **options)
    return sorted(map(int, test_set.template()["id"])), test_set


def test_the_shown_seed_does_not_repeat_a_stratified_draw_even_given_every_label(
    sqlite_vault, name
):
    ids, test_set = drawn(sqlite_vault, name, NOISY)
    rule = Rule(seed=test_set.info["split"]["rule"]["seed"])
    repeated = partition(pl.from_pandas(NOISY), Columns(ids=("id",), targets=("y",)), rule)
    assert rule.seed == 3
    assert np.isin(ids, repeated.test).mean() < 0.25


def test_the_same_table_and_seed_give_the_same_parts_on_any_vault(sqlite_vault, elsewhere, name):
    ids, test_set = drawn(sqlite_vault, name, NOISY)
    assert drawn(elsewhere, name, NOISY.to_csv(index=False, sep=";").encode())[0] == ids
    assert "seed_keyed" not in codes(test_set.notes)

    # A guess at the test labels that is wrong in one row gives other parts altogether.
    guess = NOISY.assign(y=np.where(ids[0] == ROWS, 1 - NOISY.y, NOISY.y))
    assert np.isin(ids, drawn(elsewhere, f"{name}-2", guess)[0]).mean() < 0.25


@pytest.mark.parametrize(
    "table",
    [NOISY[:300], NOISY.assign(y=RNG.random(len(ROWS)) < 0.03), NOISY.assign(z=Z, y=X > Z)],
    ids=["few rows", "a rare class", "an easy task with running ids"],
)
def test_labels_that_could_be_guessed_are_cut_with_the_key(
    sqlite_vault, elsewhere, new_user, name, table
):
    ids, test_set = drawn(sqlite_vault, name, table)
    assert "seed_keyed" in codes(test_set.notes)
    assert drawn(sqlite_vault, f"{name}-again", table)[0] == ids
    for other in (elsewhere, new_user(sqlite_vault)):
        assert np.isin(ids, drawn(other, f"{name}-other", table)[0]).mean() < 0.5


def test_a_draw_that_ignores_the_labels_keeps_the_plain_seed(sqlite_vault, name):
    ids, _ = drawn(sqlite_vault, name, NOISY[:300], stratify=False)
    columns, rule = Columns(ids=("id",), targets=("y",)), Rule(seed=3, stratify=False)
    assert ids == partition(pl.from_pandas(NOISY[:300]), columns, rule).test.tolist()
