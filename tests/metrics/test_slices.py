import itertools

import numpy as np
import polars as pl
import pytest

from holdout_service.metrics import slice_rows


def columns_of(sizes):
    """From the number of rows that have each combination of values."""
    rows = [values for values, size in sizes.items() for _ in range(size)]
    return {f"c{n}": pl.Series(column) for n, column in enumerate(zip(*rows, strict=True))}


def sizes_of(slices):
    return [{value: len(rows) for value, rows in column.items()} for column in slices.values()]


def fewest_isolated(slices, rows):
    """By brute force, the fewest rows that any sum of slices with factors −1, 0 and 1 rests on."""
    parts = [np.isin(np.arange(rows), part) for by in slices.values() for part in by.values()]
    cells, sizes = np.unique(np.array(parts, dtype=int), axis=1, return_counts=True)
    sums = np.array(list(itertools.product((-1, 0, 1), repeat=len(parts)))) @ cells
    supports = (sums != 0) @ sizes
    return supports[supports > 0].min()


@pytest.mark.parametrize(
    ("sizes", "released"),
    [
        ({"b": 50, "a": 60}, {"a": 60, "b": 50}),
        ({"a": 60, "b": 49, "c": 1}, {"a": 60, "(other)": 50}),
        ({"a": 70, "b": 60, "c": 1}, {"a": 70, "(other)": 61}),
        ({"a": 60, "b": 3}, {"(other)": 63}),
        ({"a": 49}, {}),
        ({"a": 50, None: 30, "": 20}, {"(empty)": 50, "a": 50}),
        ({"(other)": 50, "a": 50, "b": 5}, {"a": 50, "(other)": 55}),
        ({2024: 50, 2025: 50}, {"2024": 50, "2025": 50}),
    ],
)
def test_no_slice_and_no_remainder_is_under_fifty_rows(sizes, released):
    column = pl.Series([name for name, size in sizes.items() for _ in range(size)]).shuffle(0)

    slices = slice_rows({"c": column})["c"]

    assert [(name, len(rows)) for name, rows in slices.items()] == list(released.items())
    assert sorted(row for rows in slices.values() for row in rows) in ([], list(range(len(column))))
    for name in slices.keys() - {"(other)", "(empty)"}:
        assert set(column[slices[name]].cast(str)) == {name}


@pytest.mark.parametrize(
    ("sizes", "last"),
    [
        ({"ax": 100, "bx": 1, "by": 100}, {"(other)": 201}),
        ({"ax": 100, "bx": 49, "by": 100}, {"(other)": 249}),
        ({"ax": 100, "bx": 50, "by": 100}, {"x": 150, "y": 100}),
        ({"ax": 100, "by": 100}, {"x": 100, "y": 100}),
        ({"ax": 30, "ay": 30, "bx": 30, "by": 30}, {"x": 60, "y": 60}),
        ({"ax": 60, "ay": 70, "bz": 80}, {"x": 60, "y": 70, "z": 80}),
        ({"ax": 60, "bx": 70, "cy": 80}, {"x": 130, "y": 80}),
        ({"ax": 200, "ay": 60, "ap": 5, "bz": 90, "bq": 45}, {"x": 200, "(other)": 200}),
        # No two of these columns isolate a row, but x − a − p does.
        (
            {"aqx": 100, "bpx": 100, "bqx": 1, "bqy": 100},
            {"(other)": 301},
        ),
    ],
)
def test_a_later_column_pools_just_the_values_that_would_isolate_a_few_rows(sizes, last):
    slices = slice_rows(columns_of(sizes))

    assert sizes_of(slices)[-1] == last
    assert fewest_isolated(slices, sum(sizes.values())) >= 50


@pytest.mark.parametrize("values", [(3, 4), (2, 3, 3)])
def test_no_sum_of_slices_rests_on_a_few_rows(values):
    rng, pooled = np.random.default_rng(0), 0
    for _ in range(40):
        combinations = list(itertools.product(*map(range, values)))
        sizes = rng.choice([0, 0, 0, 0, 0, 0, 2, 20, 60, 100], len(combinations))
        columns = columns_of(dict(zip(combinations, [100, *sizes[1:]], strict=True)))

        slices = slice_rows(columns)

        assert fewest_isolated(slices, len(columns["c0"])) >= 50
        alone = [sizes_of(slice_rows({name: column}))[0] for name, column in columns.items()]
        pooled += sizes_of(slices) != alone
    assert 5 < pooled < 35


def test_ordinary_columns_keep_all_their_slices():
    rng = np.random.default_rng(0)
    country = rng.choice(12, 3000, p=np.geomspace(1, 8, 12) / np.geomspace(1, 8, 12).sum())
    columns = {
        "continent": country // 4,
        "country": country,
        "gender": rng.integers(2, size=3000),
        "age": rng.integers(6, size=3000),
    }

    slices = slice_rows({name: pl.Series(column) for name, column in columns.items()})

    assert [len(column) for column in slices.values()] == [3, 12, 2, 6]


def test_rows_without_weight_do_not_fill_a_slice():
    columns = columns_of({"a": 60, "b": 70, "c": 80})
    weights = np.append(np.zeros(59), np.ones(151))

    slices = slice_rows(columns, weights)

    assert sizes_of(slices) == [{"c": 80, "(other)": 71}]
    assert set(columns["c0"][slices["c0"]["c"]]) == {"c"}
