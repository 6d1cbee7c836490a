"""Files as other tools and people habitually write them, each with the score its author expects."""

import json
import math

import numpy as np
import polars as pl
import pytest

from holdout_service import datasets
from holdout_service.vault.sealing.reading import options_of
from tests.datasets.examples import rows
from tests.datasets.helpers import LIMITS, predict, refusal, saved, seal, value
from tests.support.messages import codes


def lines(text):
    return rows(text, None)


def records(*each):
    return "\n".join(map(json.dumps, each)).encode()


FLAGS, PETS, ORDERED = rows("a,1; b,0; c,1"), rows("a,cat; b,dog; c,fox"), lines("1; 0; 1")
ONE_HOT = rows("a,0,1,0; b,0,0,1; c,1,0,0", "id,fox,cat,dog")
SURE = rows("a,.8,.1,.1; b,.1,.8,.1; c,.1,.1,.8", "id,cat,dog,fox")
LOSS = -math.log(0.8)
QRELS = lines("1 0 11 1; 1 0 12 0; 2 0 13 2")
HITS = {
    "1": [{"docid": 11, "score": 1}, {"docid": 12, "score": 2}],
    "2": [{"docid": 13, "score": 1}],
}

# fmt: off
HABITS = {
    "one-hot labels": (ONE_HOT, SURE, "log_loss", LOSS),
    "one-hot labels and classes": (ONE_HOT, rows("a,cat; b,fox; c,fox"), "kappa", 0.5),
    "one-hot predictions": (PETS, ONE_HOT, "accuracy", 1),
    "one-hot arrays": (saved(np.save, np.eye(3)), lines("0; 1; 1"), "accuracy", 2 / 3),
    "one-hot from savetxt": (saved(np.savetxt, np.eye(3)), lines("0; 1; 1"), "accuracy", 2 / 3),
    "a target like a pattern": (rows("a,1; b,0", "id,^y$"), rows("a,7,1; b,7,1", "id,x,^y$"),
                                "accuracy", 0.5),
    "classes like patterns": (rows("a,^a$; b,*"), rows("a,.8,.2; b,.2,.8", "id,^a$,*"),
                              "log_loss", LOSS),
    "keys like patterns": (rows("a,^a$; b,*"), records(
        {"id": "a", "p": {"^a$": 0.8, "*": 0.2}}, {"id": "b", "p": {"^a$": 0.2, "*": 0.8}}),
        "log_loss", LOSS),
    "Y and N": (rows("a,Y; b,N"), rows("a,.9; b,.2"), "roc_auc", 1),
    "a class with thousands": (rows('a,"1,000"; b,1; c,2'), rows("a,1000; b,2; c,1"),
                               "accuracy", 1 / 3),
    "amounts with thousands": (rows('a,"1,250"; b,980'), rows("a,1252; b,980"), "mae", 1),
    "an accountant's zero": (rows("a, $-  ; b, $  2.00 "), rows("a,0; b,2"), "mae", 0),
    "a column of decimal commas": (lines("Preis; 10,5; 21,25"), lines("10.5; 21.25"), "mae", 0),
    "R's vector": (ORDERED, lines('"x"; "1" 1; "2" 0; "3" 0'), "accuracy", 2 / 3),
    "R's names": (rows("a,so-so; b,not bad"), rows("a,.8,.2; b,.2,.8", "id,so.so,not.bad"),
                  "log_loss", LOSS),
    "tidymodels": (rows("a,1; b,2"), rows("a,0,1; b,0,4", "id,.pred_lower,.pred"), "mae", 1),
    "an index without a header": (ORDERED, lines("0,1; 1,0; 2,0"), "accuracy", 2 / 3),
    "a copy of the target": (FLAGS, rows("a,1,1; b,0,0; c,1,0", "id,y,y_pred"), "accuracy", 2 / 3),
    "PyCaret": (FLAGS, rows("a,1,.7; b,0,.9; c,1,.6", "id,prediction_label,prediction_score"),
                "roc_auc", 1),
    "Spark": (FLAGS, rows('a,"[0.2,0.8]",1; b,"[0.8,0.2]",0; c,"[0.2,0.8]",1',
                          "id,probability,prediction"), "log_loss", LOSS),
    "transformers' numbers": (ORDERED, lines("LABEL_1; LABEL_0; LABEL_0"), "accuracy", 2 / 3),
    "transformers' scores": (lines("1; 0"), json.dumps(
        [[{"label": n, "score": 0.8}, {"label": 1 - n, "score": 0.2}] for n in (1, 0)]).encode(),
        "log_loss", LOSS),
    "zero-shot": (lines("label; a; b"), records(
        *({"labels": list(it), "scores": [0.8, 0.2]} for it in ("ab", "ba"))), "log_loss", LOSS),
    "generated text": (lines("ref; a b; c d"), records(
        *([{"generated_text": it}] for it in ("a b", "c"))), "exact_match", 0.5),
    "fastText": (PETS, rows("a,__label__cat; b,__label__dog; c,__label__dog"), "accuracy", 2 / 3),
    "short texts": (rows("good film,1; bad film,0; fine,1", "text,label"), ORDERED, "accuracy", 1),
    "a list of images": (lines("1.jpg 7; 2.jpg 3; 3.jpg 7"), rows("2.jpg,3; 1.jpg,7; 3.jpg,3"),
                         "accuracy", 2 / 3),
    "a typed list": (lines("1. A; 2. C; 3. A"), lines("2) C; 1) A; 3) C"), "accuracy", 2 / 3),
    "paths for names": (rows("x1,1; x2,0"), rows("data/x2.png,0; data/x1.png,1"), "accuracy", 1),
    "ids from a batch": (FLAGS, rows(""""('a',)",1; "('b',)",0; "('c',)",1"""), "accuracy", 1),
    "months": (rows("2024-01,1; 2024-02,2"), rows("Feb-24,2; Jan-24,1"), "mae", 0),
    "series and day": (rows("A,2024-01-01,1; A,2024-01-02,2; B,2024-01-01,4", "unique_id,ds,y"),
                       rows("B,2024-01-01,4; A,2024-01-02,2; A,2024-01-01,1", "unique_id,ds,ETS"),
                       "mae", 0),
    "texts of many lines": (b'id,code\n1,"x\n\ny"\n2,"z\nw"\n', records({"2": "z", "1": "x\n\ny"}),
                            "exact_match", 0.5),
    "Kaldi": (lines("u1 a b; u2 c d"), lines("u2 c d; u1 a"), "wer", 0.25),
    "sclite": (lines("a b (u1); c d (u2)"), lines("c d (u2); a (u1)"), "wer", 0.25),
    "a row for each reference": (rows("1,a cat; 2,a dog; 1,one cat"), rows("1,one cat; 2,no"),
                                 "exact_match", 0.5),
    "CoNLL with comments": (b"# sent_id = 1\n1 EU B-ORG -\n2 # O -\n\n# id 2\n1 Bo B-PER -\n",
                            lines("B-ORG O; O"), "entity_f1", 2 / 3),
    "texts without a header": (lines("q1,Paris; q2,Rome"), lines("q2,Rome; q1,Oslo"), "em", 0.5),
    "texts under other names": (rows("a.wav,a b; b.wav,c d", "utt,words"),
                                rows("b.wav,c d; a.wav,a", "utt,words"), "wer", 0.25),
    "lists under other names": (rows("m1,x|y; m2,y", "movie,genres"),
                                rows("m2,y; m1,x", "movie,genres"), "subset_accuracy", 0.5),
    "a class beside its score": (FLAGS, rows("a,1,.7; b,0,.9; c,1,.6", "id,y,score"), "auc", 1),
    "one-hot lists": (b"[[1,0,0],[0,1,0],[0,0,1]]", lines("0; 1; 2"), "kappa", 1),
    "distances": (QRELS, rows("1,11,.9; 1,12,.1; 2,13,.3", "query,doc,distance"), "mrr", 0.75),
    "documents as floats": (QRELS, rows("1,12,11.0; 2,13,", "query,1,2"), "mrr", 0.75),
    "neighbours": (b"[[1], [5]]", saved(np.save, np.array([[2, 1, 3], [5, 6, 7]])), "mrr", 0.75),
    "MS MARCO": (QRELS, b"1\t12\t1\n1\t11\t2\n2\t13\t1\n", "mrr", 0.75),
    "PyTerrier": (QRELS, rows("1,7,12,2,a; 1,8,11,1,a; 2,9,13,5,b", "qid,docid,docno,score,query"),
                  "mrr", 0.75),
    "hits": (QRELS, records(*({"qid": q, "hits": it} for q, it in HITS.items())), "mrr", 0.75),
    "a column for each place": (QRELS, rows("1,12,11; 2,13,", "query,item_1,item_2"), "mrr", 0.75),
}
# fmt: on


@pytest.mark.parametrize("name", HABITS)
def test_a_habitual_file_gets_its_score(name):
    labels, predictions, metric, expected = HABITS[name]

    assert value(seal(labels, metric), predictions) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("labels", "predictions", "metric", "code"),
    [
        (rows("test/1.jpg,1; test/2.jpg,0"), rows("a/1.jpg,1; a/2.jpg,0"), "f1", "missing_ids"),
        (lines("1; 2; 3"), lines("LABEL_1; LABEL_2; LABEL_2"), "accuracy", "unknown_classes"),
        (lines("1; 2; 3"), lines("0,5; 1,25; 2,75"), "mae", "ambiguous_comma"),
        (rows("a,1; b,2"), rows("a,1,.9; b,2,.8", "id,guess,score"), "mae", "several_columns"),
        (QRELS, rows('1,"[(12, 2), (11, 1)]"', "query,documents"), "mrr", "not_documents"),
        (QRELS, b"1\t12\t9\n1\t11\t2\n2\t13\t4\n", "mrr", "several_columns"),
    ],
    ids=range(6),
)
def test_a_file_that_only_resembles_a_habit_is_refused(labels, predictions, metric, code):
    assert code in codes(refusal(predict, seal(labels, metric), predictions))


def test_a_column_of_usage_that_is_not_named_gets_a_note():
    data = rows("a,1,Public; b,0,Private", "id,Expected,Usage")

    assert "private_unused" in codes(seal(data, "f1").notes)
    assert "private_unused" not in codes(seal(data, "f1", private="Usage").notes)


@pytest.mark.parametrize(
    ("data", "options"),
    [(ONE_HOT, {}), (saved(np.save, np.eye(3)), {"classes": ("fox", "cat", "dog")})],
    ids=range(2),
)
def test_one_hot_labels_are_served_as_they_are_read_back(data, options):
    labels = seal(data, **options)
    layout = labels.layout
    served = datasets.write_table(datasets.labels_frame(layout, labels.ids, labels.answers), "csv")

    again = datasets.read_labels(served, options_of(layout, datasets.LabelOptions()), LIMITS)

    assert (layout.task, again.digest()) == ("multiclass", labels.digest())
    assert datasets.template(layout, labels.ids).columns[-1] == "prediction"


def test_a_row_of_one_hot_labels_needs_one_mark():
    data = rows("a,1,1,0; b,0,0,1; c,0,0,0", "id,p,q,r")

    assert refusal(seal, data, task="multiclass").problems[0].lines == (2, 4)


def test_a_last_row_that_is_only_near_the_mean_is_not_skipped():
    data = rows("; ".join(f"w{n},{n % 2}.5" for n in range(400)) + "; average,1.9")

    assert seal(data, "mae", stray_rows="keep").layout.rows == 401
    assert codes(refusal(seal, data, "mae")) == ["stray_rows"]


def test_inputs_keep_the_rows_that_look_like_asides_if_the_labels_need_them():
    data = rows("x,1; # y,2; Total,3", "word,n")

    inputs, _ = datasets.read_inputs(data, seal(ORDERED), datasets.LabelOptions(), LIMITS)

    assert inputs["n"].to_list() == [1, 2, 3]


def test_a_wide_table_is_typed_as_its_columns_are_singly():
    cells = ["1", "-0", "2.5", "1e3", "007", "9" * 19, "NA", "true", "1,5", "٣", None]
    pairs = [[a, b] for n, a in enumerate(cells) for b in cells[n:]]
    frame = pl.DataFrame({f"c{n}": pl.Series(it, dtype=pl.String) for n, it in enumerate(pairs)})

    wide, singly = (
        datasets.typed(frame),
        pl.DataFrame([datasets.typed(c.to_frame())[:, 0] for c in frame]),
    )

    assert (wide.schema, wide.rows()) == (singly.schema, singly.rows())
