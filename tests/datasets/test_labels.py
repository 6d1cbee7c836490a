"""What sealing infers, what it refuses, and what it keeps from the inputs."""

import gzip

import numpy as np
import pytest

from holdout_service import datasets
from tests.datasets.examples import rows
from tests.datasets.helpers import LIMITS, refusal, seal
from tests.support.messages import codes


def column(cells):
    return rows("; ".join(f"r{n},{cell}" for n, cell in enumerate(cells)))


def inputs_of(data, labels, **options):
    return datasets.read_inputs(data, labels, datasets.LabelOptions(**options), LIMITS)


@pytest.mark.parametrize(
    ("cells", "metrics", "task"),
    [
        (["yes", "No", "no"], (), "binary"),
        ([1, 0, "1.0"], (), "binary"),
        (list(range(40)) * 3, (), "multiclass"),
        ([1, 2, 3], ("mae",), "regression"),
        ([1.5, 2, 3], (), "regression"),
        (range(100, 900, 7), (), "regression"),
        (["['a']", "[]"], (), "multilabel"),
        (["B-X O", "O"], (), "spans"),
        (["a", "b"], ("bleu",), "text"),
    ],
)
def test_the_task_is_inferred_where_it_is_plain(cells, metrics, task):
    assert seal(column(cells), *metrics).layout.task == task


@pytest.mark.parametrize(
    "cells", [[f"answer {n}" for n in range(30)], list(range(0, 300, 7)) * 3], ids=range(2)
)
def test_a_task_that_is_not_plain_is_asked_for(cells):
    assert codes(refusal(seal, column(cells))) == ["task"]


def test_classes_are_sorted_numbers_as_numbers_and_may_be_given():
    assert seal(column([10, 9, 2, 9]), "accuracy").layout.classes == ("2", "9", "10")

    labels = seal(column(["Cat", "cat", "dog"]), classes=("fox", "dog", "cat"))

    assert labels.layout.classes == ("cat", "dog", "fox")
    assert labels.answers.truth.values.tolist() == [0, 0, 1]
    assert labels.take(np.array([0, 1])).layout.classes == labels.layout.classes


def test_weights_groups_slices_and_the_private_part_follow_their_rows():
    data = rows(
        "a,1,2,s,Public; b,,1,n,Public; c,0,0.5,n,PRIVATE; a,1,2,s,Public", "id,y,w,site,usage"
    )

    labels = seal(
        data, weight="W", group="site", slices=("#4",), private="usage", drop_unlabelled=True
    )

    answers = labels.answers
    assert labels.source_rows.tolist() == [0, 2]
    assert (answers.truth.weights.tolist(), answers.truth.groups.tolist()) == ([2, 0.5], [1, 0])
    assert (answers.slices["site"].to_list(), answers.private.tolist()) == (["s", "n"], [0, 1])


def test_every_fault_of_a_labels_file_comes_in_one_reply():
    data = rows("a,1,1,Public; a,0,1,Public; ,1,1,Public; c,,1,Public; d,0,-1,Both", "id,y,w,u")

    refused = refusal(seal, data, weight="w", private="u")

    assert {problem.code: problem.lines for problem in refused.problems} == {
        "repeated_ids": (3,),
        "empty_id": (4,),
        "unlabelled": (5,),
        "weight": (6,),
        "private": (6,),
    }


def test_the_digest_follows_the_labels_and_not_the_file():
    digest = seal(rows("a,true; b,false")).digest()

    assert seal(b'{"b": false, "a": true}').digest() == digest
    assert seal(rows("a,false; b,true")).digest() != digest
    assert seal(b"1\n0\n").digest() != seal(b"0\n1\n").digest()


UNIQUE = [f"secret{n}" for n in range(300)]


@pytest.mark.parametrize(
    ("data", "options"),
    [
        (b"secret\nother\nsecret\n", {"targets": ("y",)}),
        (b"alice,secret,x\nbob,other,yy\ncarol,other,z\n", {}),
        (b"alice,secret\nbob,other\ncarol,other\n", {"ids": ("nope",)}),
        (b"r1,secret,1\nr2,other,2\n", {}),
        (b"The secret of it\n\nid,y\na,\nb,1\n", {}),
        (b"id,y,z\n,secret,secret\na,1,2\nb,1,2\n", {"header_rows": 2}),
        (column(UNIQUE), {"task": "multiclass"}),
        (column(UNIQUE), {"task": "multilabel"}),
        (column(UNIQUE), {"task": "regression"}),
        (column(UNIQUE), {"classes": ("a", "b")}),
        (column(["secret", "other"]), {"positive": "nope"}),
        (rows("secret,1; secret,0"), {}),
        (b'{"a": "secret", }', {}),
        (b"1 0 secret 1\n1 0 secret 2\n", {"task": "ranking"}),
    ],
    ids=range(14),
)
def test_no_refusal_of_labels_quotes_a_cell(data, options):
    refused = refusal(seal, data, **options)

    assert "secret" not in repr((refused, refused.problems))


def test_a_guessed_header_is_not_published():
    labels = seal(rows("secret; " + "1; 0; " * 20 + "1", None))

    assert "secret" not in repr((labels.layout, labels.notes, labels, labels.answers))


def test_a_target_cannot_be_shown_as_an_id_or_a_slice():
    assert codes(refusal(seal, rows("a,1; b,0"), targets=("y",), slices=("Y",))) == [
        "column_reused"
    ]


def test_served_inputs_never_hold_the_target():
    labels = seal(
        rows("02,1,1,Public; 01,0,2,Private", "id,y,w,usage"), weight="w", private="usage"
    )

    inputs, notes = inputs_of(rows("01,5,0,1,x; 03,7,1,1,x; 02,6,1,1,x", "ID,x,Y,w,usage"), labels)

    assert inputs.rows(named=True) == [{"id": "02", "x": 6}, {"id": "01", "x": 5}]
    assert codes(notes) == ["inputs_unlabelled", "labels_removed"]


def test_an_unnamed_copy_of_the_target_is_left_out_too():
    inputs, _ = inputs_of(rows("a,1.5,1; b,2.5,0", None), seal(rows("a,1; b,0")))

    assert inputs.rows() == [("a", 1.5), ("b", 2.5)]


def test_inputs_without_ids_follow_the_labelled_rows():
    data = rows("1,a b,1; 2,a b,; 3,c,0", "x,text,y")
    options = datasets.LabelOptions(targets=("y",), drop_unlabelled=True)
    table = datasets.read_table(data, LIMITS)
    labels = datasets.labels_from_table(table, options)

    assert datasets.inputs_from_table(table, labels).rows() == [(1, "a b"), (3, "c")]
    assert inputs_of(data, labels)[0].rows() == [(1, "a b"), (3, "c")]
    assert codes(refusal(inputs_of, b"x\n1\n", labels)) == ["row_count"]


@pytest.mark.parametrize("packed", [bytes, gzip.compress])
def test_inputs_may_be_one_text_a_line(packed):
    texts = ["Well, that went badly", 'He said "no"', "Fine, fine, fine"]

    inputs, _ = inputs_of(packed("\n".join(texts).encode()), seal(b"1\n0\n1\n"))

    assert inputs.to_series().to_list() == texts


def test_inputs_need_a_row_for_every_label():
    refused = refusal(inputs_of, rows("a,1", "id,x"), seal(rows("a,1; b,0")))

    assert codes(refused) == ["missing_ids"]
