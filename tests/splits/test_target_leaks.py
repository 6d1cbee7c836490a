from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from sklearn import datasets

from holdout_service.splits import find_dependent_columns
from holdout_service.vault.sealing.checks.target_leaks import (
    check_target_leaks,
    find_target_leaks,
    note_marked_private_rows,
    view_of,
)
from holdout_service.vault.sealing.choices import Choices
from holdout_service.vault.sealing.questions import Questions
from holdout_service.vault.sealing.rows import LabelledRows
from tests.datasets.helpers import seal
from tests.support.messages import codes

ROWS = 400
RNG = np.random.default_rng(0)
CODES = RNG.integers(0, 3, ROWS)
NOISE = RNG.random(ROWS)
LABELS = pl.Series("y", np.array(["heron", "otter", "stoat"])[CODES])
AMOUNTS = pl.Series("y", RNG.lognormal(size=ROWS))
HASHES = [RNG.bytes(6).hex() for _ in range(ROWS)]
BY_LABEL = CODES.argsort().argsort()
NO_IDS = pl.DataFrame()
SEALED = seal(LABELS.to_frame().write_csv().encode())


def questions(labels, inputs):
    rows = LabelledRows(labels, labels.ids.frame() if inputs is None else inputs, table=None)
    asked, view = Questions(), view_of(rows, time=None, time_format=None)
    check_target_leaks(find_target_leaks(view), view, Choices(), asked)
    return asked.problems


def warn(target, *, ids=None, continuous=False, **inputs):
    ids = NO_IDS if ids is None else pl.DataFrame({"id": ids})
    return find_dependent_columns([target], ids, pl.DataFrame(inputs), continuous=continuous)


@pytest.mark.parametrize(
    ("column", "says"),
    [
        (LABELS.str.to_uppercase(), "spells out the target."),
        (np.array([7, 2, 5])[CODES], "relabelling of the target."),
        (np.where(NOISE < 0.02, 0, CODES), "relabelling"),
        (CODES * 2 + (NOISE < 0.5), "relabelling"),
        (CODES + NOISE, "sorts the rows"),
        ([f"img/{h}_{label}7.jpg" for h, label in zip(HASHES, LABELS, strict=True)], "spells out"),
        ([f"{row}-{'QRS'[code]}.wav" for row, code in enumerate(CODES)], "stands for"),
        (LABELS.shift(1), "1 row further up"),
        (pl.Series(CODES).shift(-3), "3 rows further down"),
    ],
)
def test_an_input_that_gives_a_class_away_is_named_and_the_class_is_not(column, says):
    inputs = pl.DataFrame({"honest": NOISE, "leaky": column})
    (note,) = questions(SEALED, inputs)
    assert note.code == "input_reveals_target"
    assert "'leaky'" in note.message
    assert says in note.message
    assert not any(label in note.message.lower() for label in LABELS.unique())


@pytest.mark.parametrize(
    ("column", "says"),
    [
        (AMOUNTS.cast(pl.String), "copy"),
        (-AMOUNTS.log().round(2), "sorts the rows"),
        (AMOUNTS.shift(2) * 100, "2 rows further up"),
    ],
)
def test_an_input_that_gives_a_number_away_is_named(column, says):
    (found,) = warn(AMOUNTS, continuous=True, honest=AMOUNTS + NOISE, leaky=column)
    assert found.column == "leaky"
    assert says in found.how


def test_each_of_several_targets_is_tried_and_a_column_named_once():
    targets = pl.DataFrame({"a": NOISE, "b": AMOUNTS, "c": -AMOUNTS})
    labels = seal(targets.write_csv().encode(), "mae", targets=("a", "b", "c"))

    (note,) = questions(labels, pl.DataFrame({"honest": CODES, "leaky": AMOUNTS}))

    assert "'leaky' is a copy" in note.message


def test_only_the_column_that_marks_the_private_rows_is_named():
    inputs = pl.DataFrame({"b": NOISE, "a 'b' c": CODES == 0})

    labels = replace(SEALED, answers=replace(SEALED.answers, private=CODES == 0))

    (note,) = note_marked_private_rows(labels, inputs)

    assert """ by "a 'b' c".""" in note.message


@pytest.mark.parametrize(
    "ids",
    [
        BY_LABEL,
        [f"row{place}" for place in BY_LABEL],
        [f"{label}/{h}" for h, label in zip(HASHES, LABELS, strict=True)],
    ],
)
def test_ids_that_give_the_target_away_are_named(ids):
    labels = seal(pl.DataFrame({"id": ids, "y": LABELS}).write_csv().encode())
    assert codes(questions(labels, None)) == ["id_reveals_target"]


@pytest.mark.parametrize(("target", "continuous"), [(LABELS, False), (AMOUNTS, True)])
def test_a_sorted_file_leaks_only_where_rows_match_by_position(target, continuous):
    assert [leak.kind for leak in warn(target.sort(), continuous=continuous)] == ["order"]
    assert warn(target.sort(), ids=HASHES, continuous=continuous) == []


@pytest.mark.parametrize(
    "target",
    [
        LABELS,
        pl.Series(NOISE < 0.01),
        pl.Series([1] * ROWS),
        pl.Series(HASHES),
        LABELS.str.split("t"),
    ],
)
def test_unique_constant_and_free_text_columns_raise_no_alarm(target):
    ordinary = {
        "number": AMOUNTS,
        "zero": np.zeros(ROWS),
        "empty": pl.Series([None] * ROWS, dtype=pl.String),
        "prompt": [f"Is {h} a heron, an otter or a stoat?" for h in HASHES],
        "patient": CODES + 3 * (AMOUNTS.rank().to_numpy() % 40),
        "tokens": [[1, 2]] * ROWS,
    }
    assert warn(target, ids=np.arange(ROWS), **ordinary) == []


def test_a_wide_table_of_noise_raises_no_alarm_and_each_copy_is_named():
    noise = pl.DataFrame(np.random.default_rng(1).integers(0, 2, (20, 500)))
    assert find_dependent_columns([pl.Series([0, 1] * 10)], NO_IDS, noise, continuous=False) == []
    notes = questions(SEALED, pl.DataFrame({f"copy{n}": CODES for n in range(30)}))
    assert [note.options[0].value for note in notes] == [f"copy{n}" for n in range(30)]


@pytest.mark.parametrize("name", ["iris", "wine", "breast_cancer", "digits", "diabetes"])
def test_scikit_learn_s_data_sets_raise_no_alarm(name):
    inputs, target = getattr(datasets, f"load_{name}")(return_X_y=True)
    order = np.random.default_rng(0).permutation(len(target))
    frame, labels = pl.DataFrame(inputs[order]), pl.Series(target[order])
    assert find_dependent_columns([labels], NO_IDS, frame, continuous=name == "diabetes") == []


def test_asah_s_outcome_is_given_away_by_gos6_alone(shared_data):
    table = pl.read_csv(shared_data / "asah" / "aSAH.csv")
    inputs = table.drop("outcome")
    (found,) = find_dependent_columns([table["outcome"]], table[["id"]], inputs, continuous=False)
    assert found.column == "gos6"
