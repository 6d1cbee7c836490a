"""Tables as people have them, and what a split must make of each."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris

from tests.splitting.tables import parts_of, people
from tests.support.messages import codes, refused_with

TABLE = people(200)
TEXTS = [f"word{row % 195} again" for row in range(200)]
VISITS = TABLE.assign(id=TABLE.street).drop(columns="street")


@pytest.fixture
def split(sqlite_vault, name):
    return lambda data, **options: sqlite_vault.split(name, data, quiet=True, **options)


@pytest.mark.parametrize(
    ("data", "options", "ids", "inputs"),
    [
        (pd.DataFrame({"text": TEXTS, "label": [0, 1] * 100}), {}, [], ["text"]),
        ((TEXTS, [0, 1] * 100), {}, [], ["value"]),
        (
            TABLE[["day", "churned"]].assign(n=range(200)),
            {"target": "churned", "time": "day"},
            [],
            ["day", "n"],
        ),
        (
            TABLE[["income", "churned"]].set_axis(pd.to_datetime(TABLE.day.to_numpy())),
            {"target": "churned", "time": "index"},
            [],
            ["index", "income"],
        ),
        ((TABLE.set_index("id")[["income"]], TABLE.churned), {}, ["id"], ["id", "income"]),
        (TABLE[["income", "churned"]].set_axis([0, 1], axis=1), {"target": 1}, [], ["0"]),
        (
            TABLE[["id", "income", "churned"]].set_axis(["fold", "a.*", "*"], axis=1),
            {"target": "*", "id": "fold", "folds": 2},
            ["fold"],
            ["fold", "a.*"],
        ),
        (
            TABLE[["age", "churned"]]
            .assign(pixels=[b"%d\xff" % n for n in range(200)])
            .iloc[:, ::-1],
            {"target": "churned"},
            [],
            ["pixels", "age"],
        ),
        (load_iris(), {}, [], ["x0", "x1", "x2", "x3"]),
    ],
    ids=[
        "two columns",
        "texts",
        "counts",
        "dates",
        "index",
        "numbered",
        "odd names",
        "bytes",
        "bunch",
    ],
)
def test_features_stay_features_and_no_row_is_lost(split, data, options, ids, inputs):
    test_set = split(data, **options)
    assert (test_set.info["columns"]["id"], test_set.info["columns"]["inputs"]) == (ids, inputs)
    assert sum(test_set.info["split"]["rows"].values()) == (150 if "x0" in inputs else 200)
    assert not test_set.leaks(test_set.train())


def test_an_id_that_recurs_can_be_the_group(split):
    parts = parts_of(split(VISITS, target="churned", group="id"))
    assert (sum(map(len, parts)), sum(part.id.nunique() for part in parts)) == (200, 40)


def test_an_id_that_recurs_may_be_an_input_and_no_visit_is_dropped(split):
    test_set = split(VISITS, target="churned", group=False)
    assert "groups_not_kept" in codes(test_set.notes)
    assert test_set.rows == 20


def test_two_rows_with_one_id_and_other_features_are_not_taken_for_one(split):
    again = pd.concat([TABLE, TABLE[:1].assign(age=200)])
    with refused_with("repeated_ids"):
        split(again, target="churned")


def test_a_column_that_is_left_out_is_named(split):
    notes = split(TABLE.assign(Churned=TABLE.age), target="churned").notes
    assert any("'Churned'" in note.message for note in notes if note.code == "labels_removed")


def test_dates_in_words_are_no_free_text(split):
    table = TABLE.assign(day=pd.to_datetime(TABLE.day).dt.strftime("%a %b %d %H:%M:%S PDT %Y"))
    test_set = split(table, target="churned")
    assert "near_duplicate_text" not in test_set.leaks(test_set.train()).checked


def test_only_the_test_part_needs_to_mark_private_rows(split):
    test = TABLE[100:].assign(Usage=["Public", "Private"] * 50)
    info = split(TABLE[:100], test_data=test, target="churned", private="Usage").info
    assert info["private_rows"] == 50
    assert "Usage" not in {*info["tables"]["train"], *info["tables"]["inputs"]}


@pytest.mark.parametrize(
    ("data", "test", "code"),
    [
        (TABLE[:100], TABLE[100:].assign(churned="-1"), "unlabelled"),
        (TABLE[:100], TABLE[100:].drop(columns="churned"), "missing_column"),
        (TABLE[:10].assign(churned=["yes", "no"] * 5), None, "impossible_split"),
    ],
)
def test_a_table_that_cannot_be_split_is_refused_with_the_cause(split, data, test, code):
    with refused_with(code):
        split(data, test_data=test, target="churned")


def test_only_its_host_can_repeat_a_competitions_draw(sqlite_vault, name, new_user):
    def drawn(user, suffix, **options):
        return user.split(name + suffix, TABLE, target="churned", **options).template()["id"]

    secret = drawn(sqlite_vault, "a", competition=True)
    assert secret == drawn(sqlite_vault, "b", competition=True)
    on_a_shared_set = drawn(sqlite_vault, "c")
    by_an_entrant = drawn(new_user(sqlite_vault), "d", competition=True)
    assert max(np.isin(secret, rows).mean() for rows in (on_a_shared_set, by_an_entrant)) < 0.7
