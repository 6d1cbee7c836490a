"""Honest tables are never refused, and copies are found however they were changed."""

import numpy as np
import polars as pl
import pytest
from sklearn import datasets

from holdout.protocol.leaks import most_leaked
from holdout_service.splits import Columns, Rule, find_leaks, partition
from tests.leaks.exam import heavy_but


def survey(rng, rows, columns, choices, noise):
    """Answers that all follow one opinion."""
    latent = rng.normal(size=(rows, 1)) + noise * rng.normal(size=(rows, columns))
    return np.clip((latent + 2) * choices / 4, 0, choices - 1).astype(int)


def census(rng, rows):
    school = rng.binomial(15, 0.6, rows)
    job = (school + rng.poisson(1.5, rows)) % 14
    hours = np.where(rng.random(rows) < 0.5, 40, rng.integers(10, 70, rows))
    gain = np.where(rng.random(rows) < 0.92, 0, rng.integers(1, 90, rows) * 100)
    land = np.minimum(rng.zipf(3, rows), 40)
    return np.column_stack([rng.integers(18, 70, rows), school, school * 2, job, hours, gain, land])


TABLES = {
    "three flags": lambda rng: rng.integers(0, 2, (600, 3)),
    "twelve flags": lambda rng: rng.integers(0, 2, (600, 12)),
    "twenty flags": lambda rng: rng.integers(0, 2, (3000, 20)),
    "a survey": lambda rng: survey(rng, 1500, 10, 5, 0.4),
    "a survey out of 20": lambda rng: survey(rng, 1500, 6, 20, 0.15),
    "a census": lambda rng: census(rng, 8000),
    "one-hot": lambda rng: np.hstack([np.eye(6)[rng.integers(0, 6, 1000)] for _ in range(5)]),
    "one measure": lambda rng: rng.normal(size=(1000, 1)).round(3),
    "two measures": lambda rng: rng.normal(size=(2000, 2)).round(2),
    "iris": lambda rng: datasets.load_iris().data,
}
MEASURES = {
    "wine": lambda rng: datasets.load_wine().data,
    "cancer": lambda rng: datasets.load_breast_cancer().data,
    "diabetes": lambda rng: datasets.load_diabetes(scaled=False).data,
    "normal": lambda rng: rng.normal(size=(1000, 5)),
}
QUICK = ("three flags", "a survey out of 20", "iris", "diabetes")


def dealt(make, seed):
    rng = np.random.default_rng(seed)
    rows = rng.permutation(make(rng))
    cut = int(len(rows) * rng.uniform(0.1, 0.4))
    return rng, rows[cut:], rows[:cut]


def leaks_of(train, test, **options):
    return find_leaks(frame(train), frame(test), Columns(), **options)


def frame(rows):
    return pl.DataFrame(rows, orient="row")


def standardised(rows):
    return (rows - rows.mean(axis=0)) / np.maximum(rows.std(axis=0), 1e-9)


HABITS = {
    "as it is": lambda rng, rows: rows,
    "resampled": lambda rng, rows: rng.choice(rows, 2 * len(rows)),
    "without duplicates": lambda rng, rows: np.unique(rows, axis=0),
    "a few rows": lambda rng, rows: rows[:20],
    "rounded": lambda rng, rows: rows.round(1),
    "standardised": lambda rng, rows: standardised(rows),
}


@pytest.mark.parametrize("seeds", [range(1), pytest.param(range(1, 41), marks=pytest.mark.heavy)])
@pytest.mark.parametrize("table", heavy_but(QUICK, TABLES | MEASURES))
def test_rows_that_are_alike_by_chance_are_never_refused(table, seeds):
    refused = []
    for seed in seeds:
        rng, train, test = dealt((TABLES | MEASURES)[table], seed)
        for habit, change in HABITS.items():
            leaked = leaks_of(change(rng, train), test).leaked
            refused += [(seed, habit, leaked)] if leaked > most_leaked(len(test)) else []
    assert refused == []


@pytest.mark.parametrize("table", heavy_but(QUICK, TABLES | MEASURES))
def test_a_splits_own_parts_never_leak_and_its_whole_table_always_does(table):
    rows = frame((TABLES | MEASURES)[table](np.random.default_rng(0)))
    parts = partition(rows, Columns(), Rule(stratify=False))
    test, given = rows[parts.test], rows[np.concatenate([parts.train, parts.dev])]

    def leaked(train):
        return find_leaks(train, test, Columns(), given=given).leaked

    assert leaked(rows[parts.train]) == leaked(given) == leaked(given[:, :2]) == 0
    assert leaked(pl.concat([given, given[:50]])) == 0
    assert leaked(rows) == test.height


@pytest.mark.parametrize(
    "table", heavy_but(QUICK, [*MEASURES, "iris", "twenty flags", "two measures", "a census"])
)
def test_all_rows_are_found_without_a_split(table):
    _, train, test = dealt((TABLES | MEASURES)[table], 0)
    assert leaks_of(np.vstack([train, test]), test).leaked == len(test)


def printed(rows, pattern):
    return np.char.mod(pattern, rows).astype(float)


@pytest.mark.parametrize("table", heavy_but(QUICK, MEASURES))
@pytest.mark.parametrize(
    "change",
    [
        lambda rows: rows,
        lambda rows: rows.round(2),
        lambda rows: printed(rows, "%.2f"),
        lambda rows: printed(rows, "%.3g"),
        lambda rows: rows.astype(np.float16).astype(np.float32),
    ],
)
def test_even_a_few_copies_are_found_however_they_were_rounded(table, change):
    _, train, test = dealt(MEASURES[table], 0)
    (finding,) = leaks_of(change(np.vstack([test[:3], train])), test).findings
    assert finding.rows == (1, 2, 3)


@pytest.mark.parametrize("table", heavy_but(QUICK, [*MEASURES, "iris"]))
@pytest.mark.parametrize(
    "change",
    [
        standardised,
        lambda rows: ((rows - rows.min(axis=0)) / np.ptp(rows, axis=0)).astype(np.float32),
        lambda rows: standardised(rows).round(4),
    ],
)
def test_rescaled_copies_are_found(table, change):
    _, train, test = dealt(MEASURES.get(table, TABLES["iris"]), 0)
    if table != "iris":  # Its few, coarse columns need the set's own rows to find the scale by.
        assert leaks_of(change(np.vstack([train, test])), test).leaked == len(test)
    one_more = change(np.vstack([train, test[:1]]))
    assert leaks_of(one_more, test, given=frame(train)).leaked == 1


@pytest.mark.heavy
@pytest.mark.parametrize("change", [lambda rows: rows, standardised])
def test_rounded_copies_are_found_among_many_close_values(change):
    rows = np.random.default_rng(0).normal(size=(20_000, 6))
    assert leaks_of(change(rows).round(4), rows[:4000]).leaked == 4000


@pytest.mark.filterwarnings("error")
def test_gaps_infinities_and_constants_hide_no_copy():
    _, train, test = dealt(MEASURES["wine"], 0)
    rows = np.vstack([test, train])
    rows[::7, 0], rows[:, 1], rows[:, 2], rows[-1, 3], rows[-2, 4] = (
        np.nan,
        5,
        np.nan,
        np.inf,
        1e300,
    )
    for changed in rows, 3 * rows + 1:
        assert leaks_of(changed, rows[: len(test)]).leaked == len(test)


@pytest.mark.parametrize("kind", [pl.lit(None), pl.col("kind").rank("dense")])
def test_a_column_that_was_emptied_or_encoded_hides_no_copy(kind):
    rows = frame(datasets.load_wine().data).with_columns(kind=pl.Series(["red", "white"] * 89))
    leaks = find_leaks(rows.with_columns(kind=kind), rows[:30], Columns())
    assert (leaks.leaked, [note.code for note in leaks.notes]) == (30, ["some_inputs_compared"])


def test_a_trend_is_no_rescaled_copy_of_its_past():
    steps = np.arange(1000.0)
    rows = np.column_stack([steps, 2.5 * steps, 7 - steps, np.sin(steps * np.pi / 50).round(6)])
    assert not leaks_of(rows[:500], rows[500:]).findings


def ids_leaked(train, test, pattern="{}", inputs=(None, None)):
    sides = [
        pl.DataFrame({"id": list(map(pattern.format, ids))} | ({} if x is None else {"x": x}))
        for ids, x in zip((train, test), inputs, strict=True)
    ]
    return find_leaks(*sides, Columns(ids=("id",))).leaked


@pytest.mark.parametrize("pattern", ["{}", "q{}", "img_{:04}.jpg"])
@pytest.mark.parametrize("start", [0, 1])
def test_ids_that_both_count_from_the_start_are_no_leak(pattern, start):
    rng, test = np.random.default_rng(0), range(start, 200)
    for train in range(start, 900), range(start, 50), rng.choice(900, 90, replace=False):
        assert ids_leaked(train, test, pattern) == 0
    assert ids_leaked(range(start, 900), range(700, 900), pattern) == 200
    assert ids_leaked(range(start, 900), rng.choice(range(1, 900), 200, False), pattern) == 200
    assert ids_leaked([*range(200, 900), 5, 6, 7], test, pattern) == 3


def test_inputs_tell_whether_equal_numbers_are_the_same_rows():
    rng = np.random.default_rng(0)
    flags, measures, some = rng.integers(0, 4, 900), rng.random(900), rng.choice(900, 200, False)
    assert ids_leaked(range(900), range(200), inputs=(flags, flags[:200])) == 200
    assert ids_leaked(range(900), range(200), inputs=(flags, flags[700:])) == 0
    assert ids_leaked(range(900), some, inputs=(np.log(measures), measures[some])) == 200
    assert ids_leaked(range(900), some, inputs=(measures, rng.random(200))) == 0


def test_steps_of_series_are_no_leak_but_parts_of_documents_are():
    def rows(series, steps):
        pairs = [(f"s{name}", step) for name in series for step in range(1, steps(name))]
        return pl.DataFrame(pairs, schema=["series", "step"], orient="row")

    columns = Columns(ids=("series", "step"))
    past, future = rows(range(9), lambda _: 70), rows(range(9), lambda _: 9)
    assert find_leaks(past, future, columns).leaked == 0
    every, some = (rows(range(0, 40, step), lambda name: 4 + name % 5) for step in (1, 7))
    assert find_leaks(every, some, columns).leaked == some.height


def test_what_a_sets_own_rows_share_with_its_test_rows_is_no_leak():
    table = pl.DataFrame({"user": np.arange(300) % 20, "day": np.arange(300) * 7 % 300})
    test, given, columns = table[:50], table[50:], Columns(group="user", time="day")
    assert find_leaks(given, test, columns).leaked == 50
    leaks = find_leaks(given, test, columns, given=given)
    assert (leaks.leaked, [note.code for note in leaks.notes][-1]) == (0, "parts_overlap")


def test_one_late_row_is_a_leak_of_one_row():
    test = pl.DataFrame({"day": range(1000, 1400)})
    for late, leaked in ([5000], 1), (range(2000, 3000), 400):
        train = pl.DataFrame({"day": [*range(900), *late]})
        assert find_leaks(train, test, Columns(time="day")).leaked == leaked


def test_counts_do_not_tell_which_rows_or_how_many_are_in_a_hidden_group():
    test = pl.DataFrame({"id": list("abcdefgh"), "kind": ["cat"] * 6 + ["dog"] * 2})
    columns = Columns(ids=("id",), group="kind")
    asked = [pl.DataFrame({"id": [key], "kind": [kind]}) for key in "ah" for kind in ("cat", "dog")]
    assert len({find_leaks(row, test, columns, hides_groups=True) for row in asked}) == 1
