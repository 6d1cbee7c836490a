import io
from datetime import date

import numpy as np
import polars as pl
import pytest

from holdout_service.splits import Columns, Rule, find_leaks, partition, same_inputs

COLUMNS = Columns(ids=("id",), targets=("y",), group="user", time="day", text="text")


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    return pl.DataFrame(
        {
            "id": [f"{n:04}" for n in range(200)],
            "user": np.arange(200) // 2,
            "day": pl.date_range(date(2024, 1, 1), date(2024, 7, 18), eager=True),
            "text": [rng.bytes(30).hex() for _ in range(200)],
            "x": rng.random(200),
            "count": rng.integers(0, 5, 200),
            "flag": rng.random(200) < 0.5,
            "y": rng.choice(["yes", "no"], 200),
        }
    )


def rows_by_code(train, test, columns=COLUMNS):
    return {finding.code: finding.rows for finding in find_leaks(train, test, columns).findings}


def test_a_split_made_here_passes_every_check(table):
    parts = partition(table, COLUMNS, Rule())
    leaks = find_leaks(table[parts.train], table[parts.test], COLUMNS)
    assert (leaks.findings, len(leaks.checked), leaks.notes) == ((), 6, ())


def test_each_kind_of_leak_names_the_caller_s_own_row(table):
    train, test = table[:100].clone(), table[150:]
    train[1, "id"] = test["id"][30]
    train[2, "user"] = test["user"][31]
    train[3, "text"] = test["text"][32].upper() + " x."
    train[4, "day"] = test["day"][1]
    train[5, "day"] = test["day"][0]
    assert rows_by_code(train, test) == {
        "shared_ids": (2,),
        "shared_groups": (3,),
        "near_duplicate_text": (4,),
        "later_than_test": (5,),
    }


@pytest.mark.parametrize(
    "resave",
    [
        lambda frame: pl.read_csv(io.StringIO(frame.write_csv()), infer_schema=False),
        lambda frame: (
            frame.rename(lambda name: f" {name.upper()}").select(pl.all().reverse()).reverse()
        ),
        lambda frame: frame.cast({"id": pl.Float64, "user": pl.String, "count": pl.Float64}),
        lambda frame: frame.cast({"x": pl.Float32, "flag": pl.Int8, "text": pl.Categorical}),
        lambda frame: frame.with_columns(pl.col("day").dt.to_string("%d/%m/%Y"), extra=1),
        lambda frame: frame.drop("x", "y"),
    ],
)
def test_copies_are_found_however_the_file_was_saved(table, resave):
    found = rows_by_code(resave(table[:152]), table[150:])
    assert found["duplicate_rows"] == found["shared_ids"] == found["shared_groups"] == (151, 152)


def test_findings_do_not_depend_on_any_target(table):
    train, test = table[:160], table[150:]
    guesses = [train.with_columns(y=pl.lit(guess)) for guess in ("yes", "no")]
    for columns in COLUMNS, Columns(targets=("y",), group="y", text="y"):
        assert len({find_leaks(frame, test, columns) for frame in (train, *guesses)}) == 1


def test_long_ids_are_not_rounded_and_composite_ids_match_whole():
    test = pl.DataFrame({"a": ["9007199254740993", "1"], "b": ["x", "y"]})
    train = pl.DataFrame({"a": [9007199254740992, 1, 9007199254740993], "b": ["x"] * 3})
    assert rows_by_code(train, test, Columns(ids=("a", "b"))) == {"shared_ids": (3,)}
    assert rows_by_code(train, test[:1], Columns()) == {"duplicate_rows": (3,)}


def test_a_check_that_cannot_run_says_so(table):
    leaks = find_leaks(pl.DataFrame({"day": ["soon"], "x": [0.5]}), table, COLUMNS)
    assert leaks.checked == ("duplicate_rows", "contained_text")
    assert {note.code for note in leaks.notes} == {
        "shared_ids_not_checked",
        "near_duplicate_text_not_checked",
        "shared_groups_not_checked",
        "later_than_test_not_checked",
        "some_inputs_compared",
    }


def test_training_dates_settle_the_order_of_a_short_test_period():
    train = pl.DataFrame({"day": ["11/30/2024", "12/05/2024"]})
    test = pl.DataFrame({"day": ["12/01/2024", "12/02/2024"]})
    assert rows_by_code(train, test, Columns(time="day")) == {"later_than_test": (2,)}


def test_equal_rows_of_few_values_are_no_leak(table):
    few = table.select("count", "flag")
    leaks = find_leaks(few[:150], few[150:], Columns())
    assert (leaks.findings, leaks.notes[0].code) == ((), "duplicate_rows_not_checked")
    assert same_inputs(few[150:], few[:150]) is None


def test_overlap_counts_new_rows_by_the_part_they_were_in(table):
    old = {"train": table[:100], "dev": table[100:120].drop("x"), "test": table[190:]}
    new = table[90:130].with_columns(id=pl.lit("new"), y=pl.lit("other"))
    counts = {part: same_inputs(COLUMNS.inputs(new), rows).sum() for part, rows in old.items()}
    assert counts == {"train": 10, "dev": 20, "test": 0}


@pytest.mark.parametrize(
    "dtype",
    [
        pl.Null,
        pl.Binary,
        pl.Time,
        pl.Duration,
        pl.Decimal(9, 2),
        pl.List(pl.Int64),
        pl.UInt64,
        pl.Datetime("ns", "Asia/Tokyo"),
    ],
)
def test_columns_of_any_parquet_type_can_be_split_and_compared(table, dtype):
    cells = {pl.Null: [None] * 200, pl.List: [[n] for n in range(200)]}
    odd = pl.Series(cells.get(dtype.base_type(), range(200))).cast(dtype)
    table = table.hstack([odd.alias("*")])
    doubled = pl.concat([table, table])
    assert len(partition(doubled, Columns(), Rule()).test) == 40
    assert rows_by_code(table[:151], table[150:], Columns()) == {"duplicate_rows": (151,)}
    assert rows_by_code(table[:0], table, COLUMNS) == {}


@pytest.mark.parametrize(
    "day",
    ["25/03/2024", "3/25/24", "25.03.2024", "2024/03/25", "25 Mar 2024", "March 25, 2024", 45376],
)
def test_a_copy_is_found_however_its_date_is_spelt(day):
    test = pl.DataFrame({"day": ["2024-03-24", "2024-03-25"], "x": [1.51234, 2.51234]})
    train = pl.DataFrame({"day": [day, day], "x": [1.51234, 2.51234]})
    found = find_leaks(train, test, Columns(time="day")).findings
    assert {finding.code: finding.rows for finding in found} == {
        "duplicate_rows": (2,),
        "later_than_test": (1, 2),
    }
