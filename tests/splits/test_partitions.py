import os
import subprocess
import sys
from datetime import date, timedelta
from itertools import pairwise

import numpy as np
import polars as pl
import pytest
from sklearn.model_selection import PredefinedSplit

from holdout_service.messages import FileRefused
from holdout_service.splits import Columns, Rule, partition, private_rows

Y = Columns(targets=("y",))
BY_TIME = Columns(targets=("y",), time="day")


def days(offsets):
    return [date(2024, 1, 1) + timedelta(int(offset)) for offset in offsets]


def table_of(labels, **more):
    return pl.DataFrame({"x": np.arange(len(labels)), "y": labels, **more})


def sizes(parts):
    return len(parts.train), len(parts.dev), len(parts.test)


def note_codes(parts):
    return [note.code for note in parts.notes]


def messy_table(rng):
    """Short-lived groups, copies that cross groups, and texts that differ by a letter."""
    rows = int(rng.integers(300, 600))
    day = np.sort(rng.integers(0, 200, rows))
    source = np.where(rng.random(rows) < 0.1, np.maximum(np.arange(rows) - 3, 0), np.arange(rows))
    topic = np.where(rng.random(rows) < 0.05, np.maximum(np.arange(rows) - 2, 0), np.arange(rows))
    texts = [rng.bytes(30).hex() for _ in range(rows)]
    texts = [texts[t] if t == row else texts[t].upper() + "z!" for row, t in enumerate(topic)]
    table = pl.DataFrame({"x": rng.random(rows), "day": days(day), "text": texts})[source]
    table = table.with_columns(
        id=np.arange(rows),
        y=rng.integers(0, 3, rows),
        group=day // 3 * 9 + rng.integers(0, 4, rows),
    )
    return table, source, topic[source]


def assert_never_straddle(keys, sides):
    side_of = {}
    for side, rows in enumerate(sides):
        assert all(side_of.setdefault(key, side) == side for key in np.asarray(keys)[rows])


@pytest.mark.parametrize("given_test", [False, True])
@pytest.mark.parametrize("text", [None, "text"])
@pytest.mark.parametrize("time", [None, "day"])
@pytest.mark.parametrize("group", [None, "group"])
def test_parts_and_folds_are_disjoint_complete_and_keep_units_whole(group, time, text, given_test):
    for seed in range(4):
        rng = np.random.default_rng(seed)
        table, copies, topics = messy_table(rng)
        table = table if group else table.drop("group")
        columns = Columns(ids=("id",), targets=("y",), group=group, time=time, text=text)
        gap = seed if time else 0
        rule = Rule(test=0.2, dev=0.15, folds=3, seed=seed, gap=f"{gap}d" if time else None)
        test_rows = rng.random(table.height) < 0.2 if given_test else None

        parts = partition(table, columns, rule, test_rows=test_rows)

        every = np.concatenate([parts.train, parts.dev, parts.test, parts.left_out])
        assert sorted(every) == list(range(table.height))
        assert time or not len(parts.left_out)
        cut = [parts.train, parts.dev] if given_test else [parts.train, parts.dev, parts.test]
        marks = parts.folds.to_numpy()
        folds = [parts.train[marks == k] for k in range(-1 if time else 0, 3)]
        assert sum(map(len, folds)) + parts.folds.null_count() == len(parts.train)
        for sides in cut, folds:
            assert all(map(len, sides))
            for keys in copies, table[group] if group else copies, topics if text else copies:
                assert_never_straddle(keys, sides)
            for earlier, later in pairwise(sides) if time else ():
                assert (table["day"][later].min() - table["day"][earlier].max()).days > gap
        if given_test:
            assert parts.test.tolist() == np.flatnonzero(test_rows).tolist()
        else:
            assert len(parts.test) / table.height == pytest.approx(0.2, abs=0.03)


def test_every_class_keeps_its_share_to_within_a_row_or_two():
    rng = np.random.default_rng(0)
    for seed in range(20):
        labels = rng.permutation(np.repeat(np.arange(12), rng.integers(10, 300, 12)))
        parts = partition(table_of(labels), Y, Rule(test=0.2, dev=0.1, seed=seed))
        for rows, share in (parts.test, 0.2), (parts.dev, 0.1):
            assert abs(len(rows) - share * len(labels)) <= 1
            assert np.abs(np.bincount(labels[rows]) - share * np.bincount(labels)).max() < 2


def test_classes_of_one_row_are_pooled_and_reach_every_part():
    parts = partition(table_of(["big"] * 100 + [f"rare{n}" for n in range(100)]), Y, Rule())
    assert [(rows >= 100).sum() for rows in (parts.train, parts.dev, parts.test)] == [80, 10, 10]


def test_a_regression_target_is_stratified_by_quantile():
    target = np.random.default_rng(0).lognormal(size=1000)
    parts = partition(table_of(target), Y, Rule(), continuous=True)
    counts, _ = np.histogram(target[parts.test], np.quantile(target, np.linspace(0, 1, 11)))
    assert counts.tolist() == [10] * 10


def test_a_rare_label_among_several_reaches_every_part():
    labels = [["common", "rare"]] * 10 + [["common"]] * 150 + [[]] * 40
    for seed in range(5):
        parts = partition(table_of(labels), Y, Rule(seed=seed))
        assert [(rows < 10).sum() for rows in (parts.train, parts.dev, parts.test)] == [8, 1, 1]


def test_several_targets_stratify_as_their_combination():
    table = table_of([0, 1] * 100, z=[0] * 100 + [1] * 100)
    parts = partition(table, Columns(targets=("y", "z")), Rule())
    assert table[parts.test].group_by("y", "z").len()["len"].to_list() == [5] * 4


@pytest.mark.parametrize("groups", [30, 100, 3000])
def test_sizes_and_balance_stay_close_with_groups_of_very_different_sizes(groups):
    chosen = set()
    for seed in range(5):
        rng = np.random.default_rng(0)
        group = rng.permutation(np.repeat(np.arange(groups), 1 + 3000 // np.arange(1, groups + 1)))
        labels = rng.random(len(group)) < rng.uniform(0.1, 0.5, groups)[group]
        columns = Columns(targets=("y",), group="g")
        parts = partition(table_of(labels, g=group), columns, Rule(test=0.2, seed=seed))
        assert np.array(sizes(parts)) / len(group) == pytest.approx([0.7, 0.1, 0.2], abs=0.01)
        assert labels[parts.test].mean() == pytest.approx(labels.mean(), abs=0.04)
        chosen.add(parts.test.tobytes())
    assert len(chosen) > 2


def test_three_groups_give_each_part_one_with_a_note():
    parts = partition(table_of([0, 1] * 15, g=[*"abc"] * 10), Columns(group="g"), Rule())
    assert sizes(parts) == (10, 10, 10)
    assert "uneven_parts" in note_codes(parts)


def test_rows_without_a_group_or_without_inputs_are_not_one_unit():
    table = pl.DataFrame({"t": ["", None] * 50, "g": [None, " "] * 50, "y": [0, 1] * 50})
    parts = partition(table, Columns(targets=("y",), group="g", text="t"), Rule())
    assert (sizes(parts), note_codes(parts)) == ((80, 10, 10), ["missing_group"])


def test_a_table_of_three_booleans_splits_as_rows_with_a_note():
    table = pl.DataFrame(np.random.default_rng(0).random((200, 4)) < 0.5, schema=[*"abcy"])
    parts = partition(table, Y, Rule())
    assert (sizes(parts), note_codes(parts)) == ((160, 20, 20), ["few_distinct_rows"])


def test_a_table_pasted_five_times_is_not_taken_for_one_of_few_values():
    rng = np.random.default_rng(0)
    for inputs in (
        {"a": rng.random(30), "b": rng.random(30)},
        {"t": [rng.bytes(20).hex() for _ in range(30)]},
    ):
        parts = partition(pl.concat([pl.DataFrame(inputs)] * 5), Columns(), Rule())
        assert_never_straddle(np.arange(150) % 30, [parts.train, parts.dev, parts.test])


def test_cut_offs_open_their_parts_and_the_gap_is_taken_from_the_earlier_side():
    table = table_of([0] * 100, day=[f"{day:%d/%m/%Y}" for day in days(range(100))])
    parts = partition(
        table, BY_TIME, Rule(dev_from="01/03/2024", test_from="2024-04-01", gap="1 week")
    )
    assert parts.train.tolist() == list(range(53))
    assert parts.dev.tolist() == list(range(60, 84))
    assert parts.test.tolist() == list(range(91, 100))
    assert (parts.notes[0].code, parts.notes[0].message.split()[0]) == ("left_out_in_gap", "14")


@pytest.mark.parametrize(
    ("times", "start", "gap"),
    [
        (range(100), "90", "2"),
        (range(1925, 2025), "2015", "2y"),
        (range(1925, 2025), "2015-01-01", "2 years"),
    ],
)
def test_steps_and_years_take_cut_offs_and_gaps_of_their_kind(times, start, gap):
    parts = partition(
        table_of([0] * 100, day=times), BY_TIME, Rule(dev=0, test_from=start, gap=gap)
    )
    assert sizes(parts) == (88, 0, 10)


def test_folds_are_a_predefined_split_and_keep_the_class_balance():
    labels = np.array([0] * 200 + [1] * 50)
    parts = partition(table_of(labels), Y, Rule(folds=5))
    splits = PredefinedSplit(parts.folds.to_numpy()).split()
    assert [np.bincount(labels[parts.train][held]).tolist() for _, held in splits] == [[32, 8]] * 5


def test_excluded_rows_are_in_no_part():
    rows = np.arange(100)
    parts = partition(table_of([0, 1] * 50), Y, Rule(), test_rows=rows >= 82, excluded=rows < 2)
    assert parts.left_out.tolist() == [0, 1]
    assert sorted([*parts.train, *parts.dev]) == list(range(2, 82))


@pytest.mark.parametrize(
    ("columns", "rule", "code", "says"),
    [
        (Y, Rule(test=20), "bad_fraction", "such as 0.2"),
        (Y, Rule(test=float("nan")), "bad_fraction", "such as 0.2"),
        (Y, Rule(test=0.5, dev=0.5), "bad_fraction", "under 1"),
        (Y, Rule(folds=1), "bad_folds", "between 2"),
        (Y, Rule(folds=50), "impossible_split", "fewer folds"),
        (Y, Rule(gap="7d"), "no_time_column", "needs times"),
        (Columns(group="y"), Rule(), "impossible_split", "groups of .* join the rows"),
        (Columns(group="y", time="day"), Rule(), "impossible_split", "where it begins"),
        (Columns(time="y"), Rule(), "impossible_split", "2 distinct times"),
        (Columns(time="partly"), Rule(), "missing_time", "Fill in"),
        (BY_TIME, Rule(test_from="2030-01-01"), "impossible_split", "cut-offs within"),
        (BY_TIME, Rule(test_from="2024-01-20", dev_from="2024-02-01"), "impossible_split", "dev's"),
        (BY_TIME, Rule(test_from="soon"), "bad_cutoff", "a date such as"),
        (BY_TIME, Rule(gap="7"), "bad_gap", "7d"),
        (BY_TIME, Rule(gap="5ms"), "bad_gap", "7d"),
        (BY_TIME, Rule(gap="1y"), "impossible_split", "shorten the gap"),
        (BY_TIME, Rule(gap="999999y"), "bad_gap", "7d"),
    ],
)
def test_an_impossible_request_is_refused_with_its_cure(columns, rule, code, says):
    table = table_of([0, 1] * 20, day=days(range(40)), partly=[None, *range(39)])
    with pytest.raises(FileRefused, match=says) as refusal:
        partition(table, columns, rule)
    assert [problem.code for problem in refusal.value.problems] == [code]


def test_a_seed_gives_the_same_rows_in_any_process_and_release():
    script = (
        "import polars as pl; from holdout_service.splits import *;"
        "table = pl.DataFrame({'g': [f'p{n % 23}' for n in range(60)], 'y': [*'abc'] * 20});"
        "print(partition(table, Columns(targets=('y',), group='g'), Rule(seed=7)).test.tolist(),"
        "partition(table, Columns(ids=('g',), targets=('y',)), Rule(seed=7)).test.tolist())"
    )
    environment = os.environ | {"PYTHONHASHSEED": "random", "POLARS_MAX_THREADS": "3"}
    printed = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
    # Recorded, not derived: if these change, every user's seed has changed its meaning.
    assert printed.strip() == "[2, 6, 25, 29, 48, 52] [5, 16, 19, 27, 41, 45]"


def test_private_rows_keep_each_stratum_s_share_and_depend_on_the_seed():
    labels = pl.Series([0] * 970 + [1] * 30)
    first, second = (
        private_rows(1000, 0.7, seed, strata=labels, groups=None) for seed in (1, 2**200)
    )
    assert (first[:970].sum(), first[970:].sum()) == (679, 21)
    assert (first != second).mean() > 0.3


def test_private_rows_take_numeric_strata_by_quantile():
    private = private_rows(200, 0.5, 0, strata=pl.Series(np.arange(200) ** 2.0), groups=None)
    assert private.reshape(10, 20).sum(axis=1).tolist() == [10] * 10


def test_private_rows_take_whole_groups_and_need_two():
    groups = np.random.default_rng(0).integers(0, 40, 500)
    private = private_rows(500, 0.7, 0, strata=None, groups=groups)
    assert not set(groups[private]) & set(groups[~private])
    assert private.mean() == pytest.approx(0.7, abs=0.02)
    with pytest.raises(FileRefused, match="two groups"):
        private_rows(5, 0.7, 0, strata=None, groups=np.array(["a"] * 5, object))


def test_a_given_test_part_needs_no_dev_part():
    table = table_of([0, 1] * 50, g=np.arange(100) // 4)
    parts = partition(table, Columns(group="g"), Rule(dev=0), test_rows=np.arange(100) >= 80)
    assert sizes(parts) == (80, 0, 20)
