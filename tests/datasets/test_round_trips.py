"""Whatever the vault writes, it reads back."""

import csv
import io
import re

import numpy as np
import polars as pl
import pytest

from holdout_service import datasets
from holdout_service.limits import Limits
from tests.datasets.examples import rows
from tests.datasets.helpers import predict, seal, value

SIDES = {"group": "site", "weight": "w", "slices": ("site",), "private": "usage"}
# Labels, the options that seal them, and predictions.
SETS = {
    "binary": (
        rows("10,yes,n,1,Public; 9,no,s,2,private; 2,yes,s,.5,PRIVATE", "id,y,site,w,usage"),
        {"metrics": ("log_loss",), **SIDES},
        rows("10,.9; 9,.25; 2,.5"),
    ),
    "no positive": (
        rows("b,pear; a,fig"),
        {"metrics": ("log_loss",)},
        rows("a,.75,.25; b,.5,.5", "id,fig,pear"),
    ),
    "a class called id": (
        rows("b,en; a,id; c,fr"),
        {"metrics": ("log_loss",)},
        rows("a,.5,.25,.25; b,1,0,0; c,0,1,0", "id,p_en,p_fr,p_id"),
    ),
    "by position": (b"2\n0\n1\n", {}, b"2\n1\n1\n"),
    "two id columns": (
        rows("s,2,1.5,3; s,1,2.5,4", "shop,day,low,high"),
        {"ids": ("shop", "day"), "targets": ("low", "high")},
        rows("1,s,2,3; 2,s,1,1", "day,shop,low,high"),
    ),
    "lists": (rows('b,"x,z y"; a,'), {"task": "multilabel"}, rows("a,z y; b,")),
    "indicators": (
        rows("b,1,0; a,1,1; c,0,0", "id,y,x"),
        {"targets": ("y", "x"), "metrics": ("roc_auc",)},
        rows("a,.5,.1; b,.2,.3; c,0,1", "id,x,y"),
    ),
    "references": (b'{"b": ["x, y", "z"], "a": [""]}', {"task": "text"}, rows('a,; b,"x, y"')),
    "lines": (b'x, y\n\n"z"\n', {"task": "text"}, b'\nx, "y"\n\n'),
    "spans": (rows("b,B-X O; a,O"), {}, rows("a,B-X; b,B-X O")),
    "judgments": (
        b'{"2": {"a": 1, "b": 2}, "1": {"c": 1}, "3": {}}',
        {"task": "ranking"},
        b'{"2": ["b", "c d"], "1": [], "3": []}',
    ),
    "relevant lists": (
        rows("u2,a b; u1,c", "user,items"),
        {"task": "ranking"},
        b'{"u1": ["c"], "u2": []}',
    ),
    "quantiles": (
        rows("b,1; a,2"),
        {"metrics": ("pinball@0.9", "pinball@0.1")},
        rows("a,1,3; b,0,2", "id,p10,p90"),
    ),
    "quantiles of two targets, and their means": (
        rows("b,1,5; a,2,6", "id,x,z"),
        {"metrics": ("pinball@0.9", "mae"), "targets": ("x", "z")},
        rows("a,1,2,3,4; b,5,6,7,8", "id,z_q90,x,z,x_q90"),
    ),
    "answers that are printed lists": (
        rows("a,x; b,y"),
        {"task": "text"},
        b"""{"a": ["['x']"], "b": ["['y']"]}""",
    ),
}


@pytest.fixture(params=SETS)
def case(request):
    data, options, predictions = SETS[request.param]

    def seal_it(data):
        others = {name: option for name, option in options.items() if name != "metrics"}
        return seal(data, *options.get("metrics", ()), **others)

    return seal_it(data), seal_it, predictions


@pytest.mark.parametrize("file_format", ["csv", "parquet"])
def test_exported_labels_seal_the_same_set_again(case, file_format):
    labels, seal_it, predictions = case
    layout = datasets.Layout.model_validate_json(labels.layout.model_dump_json())
    answers = datasets.unpack_answers(bytearray(datasets.pack_answers(labels.answers)), layout)
    exported = datasets.labels_frame(layout, labels.ids, answers)

    again = seal_it(datasets.write_table(exported, file_format))

    assert again.layout == layout
    assert again.digest() == labels.digest()
    assert datasets.labels_frame(layout, again.ids, again.answers).equals(exported)
    assert value(again, predictions) == pytest.approx(value(labels, predictions))


@pytest.mark.parametrize("file_format", ["csv", "parquet"])
def test_exported_predictions_fill_the_template_and_read_back_the_same(case, file_format):
    labels, _, data = case
    first = predict(labels, data)
    template = datasets.template(labels.layout, labels.ids)
    filled = datasets.predictions_frame(labels.layout, labels.ids, first.predicted)

    again = predict(labels, datasets.write_table(filled, file_format))

    assert (filled.columns, filled.height) == (template.columns, template.height)
    assert again.digest == first.digest


def test_the_template_does_not_follow_the_labels_order():
    labels = seal(rows("10,no; b,no; 9,yes; a,yes; 100,yes"))

    template = datasets.template(labels.layout, labels.ids)

    assert template.rows() == [(name, None) for name in ("9", "10", "100", "a", "b")]


def test_inputs_keep_their_types_in_storage():
    frame = pl.DataFrame(
        {"x": [1.5, None], "tags": [["a"], []], "day": np.arange(2).astype("M8[D]")}
    )

    stored = datasets.unpack_frame(bytearray(datasets.pack_frame(frame)))

    assert stored.schema == frame.schema
    assert stored.equals(frame)


def test_a_part_of_a_set_stores_nothing_of_the_other_rows():
    labels = seal(rows("a,the first long answer; b,the second long answer"), task="text")

    stored = datasets.pack_answers(labels.take(np.array([1])).answers)

    assert b"second" in stored
    assert b"first" not in stored


def test_the_first_stored_form_still_opens():
    header = b"{'descr': '<f8', 'fortran_order': False, 'shape': (2,), }".ljust(117) + b"\n"
    array = b"\x93NUMPY\x01\x00\x76\x00" + header + np.array([0.25, 0.5], "<f8").tobytes()
    stored = b"HOLDOUT1" + b"scores".ljust(16) + b"npy".ljust(8) + b"\x90" + bytes(7) + array

    assert datasets.unpack_predicted(stored).scores.tolist() == [0.25, 0.5]


@pytest.mark.parametrize("seed", range(3))
def test_any_text_is_inert_in_a_csv_download_and_reads_back_the_same(seed):
    rng = np.random.default_rng(seed)
    texts = ["".join(rng.choice(list("=+-@'\"(|.,;1a \t\n"), 4)).strip() or "a" for _ in range(500)]
    frame = pl.DataFrame({"id": [f"r{n}" for n in range(500)], "y": texts})

    data = datasets.write_table(frame, "csv")

    assert datasets.read_table(data, Limits()).frame.equals(frame)
    for _, cell in csv.reader(io.StringIO(data.decode())):
        assert not re.match(r"=|[+-].*[^\d.,]|@.*[(|]", cell, re.DOTALL)
