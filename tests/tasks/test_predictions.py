"""Each task's labels and predictions, in the shapes that people and libraries give them."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
import pytrec_eval

from holdout_service import datasets
from holdout_service.tasks.text.metrics import MAX_ANSWER_CHARACTERS
from tests.datasets.examples import rows
from tests.datasets.helpers import predict, refusal, saved, seal, value
from tests.support.messages import codes


def dumped(data):
    return json.dumps(data).encode()


def parquet(**columns):
    return saved(pl.DataFrame(columns).write_parquet)


MATRIX = [[0.7, 0.2, 0.1], [0.1, 0.6, 0.3], [0.25, 0.25, 0.5]]
ANIMALS = ["cat", "dog", "sea lion"]
BY_CLASS = pd.DataFrame(MATRIX, columns=ANIMALS, index=pd.Index(list("abc"), name="id"))


@pytest.mark.parametrize(
    "data",
    [
        BY_CLASS.iloc[::-1, ::-1].to_csv().encode(),
        BY_CLASS.add_prefix("prob_").assign(prediction="cat").to_csv().encode(),
        BY_CLASS.set_axis(["Cat", "DOG", "sea_lion"], axis=1).to_parquet(),
        BY_CLASS.rename_axis(None).to_csv().encode(),
        dumped(BY_CLASS.to_dict("index")),
        dumped([{"id": k, "scores": v} for k, v in BY_CLASS.to_dict("index").items()]),
    ],
    ids=range(6),
)
def test_probabilities_find_their_classes(data):
    predicted = predict(seal(rows("a,cat; b,sea lion; c,dog"), "log_loss"), data).predicted

    assert predicted.scores.tolist() == MATRIX
    assert predicted.values.tolist() == [0, 1, 2]


@pytest.mark.parametrize(
    "data",
    [
        BY_CLASS.to_csv(header=False).encode(),
        dumped(dict(zip("abc", MATRIX, strict=True))),
        parquet(id=list("abc"), p=MATRIX),
        pd.DataFrame({"id": list("abc"), "p": MATRIX}).to_csv(index=False).encode(),
    ],
    ids=range(4),
)
def test_probabilities_without_names_fit_only_classes_that_have_one_order(data):
    for labels in ("a,1; b,10; c,2", "a,A; b,C; c,B"):
        assert predict(seal(rows(labels), "log_loss"), data).predicted.scores.tolist() == MATRIX
    words = seal(rows("a,cat; b,sea lion; c,dog"), "log_loss")
    assert codes(refusal(predict, words, data)) == ["unnamed_class_columns"]


@pytest.mark.parametrize(
    ("data", "is_named"),
    [
        (saved(np.save, np.asfortranarray(MATRIX)), False),
        (saved(np.savetxt, MATRIX), False),
        (dumped(MATRIX), False),
        (pd.DataFrame(MATRIX).to_csv(index=False).encode(), True),
        (pd.DataFrame(MATRIX).iloc[:, ::-1].to_csv().encode(), True),
    ],
    ids=range(5),
)
def test_a_matrix_without_names_follows_the_class_list_with_a_note(data, is_named):
    predictions = predict(seal(b"0\n2\n1\n", "log_loss"), data)

    assert predictions.predicted.scores.tolist() == MATRIX
    assert codes(predictions.notes) == ([] if is_named else ["columns_by_order"])


@pytest.mark.parametrize(
    ("data", "code"),
    [
        (BY_CLASS.iloc[:, :2].to_csv(), "missing_class_columns"),
        (BY_CLASS.set_axis(range(3), axis=1).to_csv(), "missing_class_columns"),
        ((BY_CLASS * 0 + 1).to_csv(), "probability_sum"),
    ],
    ids=range(3),
)
def test_probabilities_that_do_not_cover_the_classes_are_refused(data, code):
    labels = seal(rows("a,cat; b,sea lion; c,dog"), "log_loss")

    assert codes(refusal(predict, labels, data.encode())) == [code]


def test_inflated_probabilities_gain_nothing():
    labels = seal(rows("a,cat; b,sea lion; c,dog"), "log_loss")

    inflated = value(labels, (BY_CLASS * 1.04).to_csv().encode())

    assert inflated == pytest.approx(-np.log([0.7, 0.3, 0.25]).mean())


def test_a_score_points_to_the_positive_class_even_if_it_sorts_first():
    labels = seal(rows("a,bad; b,good; c,good"), "roc_auc", "f1", positive="BAD")
    lone, pair = rows("a,.9; b,.6; c,.1"), rows("a,.1,.9; b,.4,.6; c,.9,.1", "id,good,bad")

    assert predict(labels, lone).predicted.values.tolist() == [0, 0, 1]
    assert predict(labels, lone, threshold=0.7).predicted.values.tolist() == [0, 1, 1]
    assert predict(labels, pair).digest == predict(labels, lone, threshold=0.7).digest
    assert value(labels, lone) == 1


def test_without_a_positive_class_a_lone_score_is_refused():
    labels = seal(rows("a,pear; b,fig"), "log_loss")

    assert codes(refusal(predict, labels, rows("a,.9; b,.1"))) == ["missing_class_columns"]


def test_the_check_notes_constant_predictions_and_hard_labels():
    labels = seal(rows("a,1; b,0; c,1"), "roc_auc")

    assert codes(predict(labels, rows("a,.3; b,.3; c,.3")).warnings) == ["constant_predictions"]
    assert codes(predict(labels, rows("a,1.0; b,0.0; c,0.0")).warnings) == ["hard_labels"]
    assert predict(labels, rows("a,1; b,0; c,.5")).warnings == []


MULTILABEL = [
    rows('a,"x y"; b,; c,y'),
    rows('a,"y, x"; b,; c,y'),
    rows("a,x|y; b,; c,y"),
    rows("a,\"['x', 'y']\"; b,[]; c,['y']"),
    rows("a,['x' 'y']; b,[]; c,['y']"),
    rows("a,1,1; b,0,0; c,1,0", "id,y,x"),
    rows("a,True,True; b,False,False; c,False,True", "id,x,y"),
    dumped({"a": ["x", "y"], "b": [], "c": ["y"]}),
    parquet(id=list("abc"), tags=[["x", "y"], [], ["y"]]),
]


@pytest.mark.parametrize("data", MULTILABEL, ids=range(len(MULTILABEL)))
def test_lists_and_indicator_columns_are_the_same_multilabel_rows(data):
    expected = [[True, True], [False, False], [False, True]]
    labels, plain = seal(data, task="multilabel"), seal(MULTILABEL[0], task="multilabel")

    assert labels.layout.classes == ("x", "y")
    assert labels.answers.truth.values.tolist() == expected
    assert labels.digest() == plain.digest()
    assert predict(plain, data).predicted.values.tolist() == expected


@pytest.mark.parametrize(
    "data",
    [
        b"0,2\n\n1\n",
        b"[[0, 2], [], [1]]",
        b"[[1, 0, 1], [0, 0, 0], [0, 1, 0]]",
        b"1,0,1\n0,0,0\n0,1,0\n",
        saved(np.save, np.array([[1, 0, 1], [0, 0, 0], [0, 1, 0]])),
    ],
    ids=range(5),
)
def test_multilabel_rows_without_ids_keep_their_empty_lists(data):
    labels = seal(data, task="multilabel")

    assert labels.answers.truth.values.tolist() == [[1, 0, 1], [0, 0, 0], [0, 1, 0]]
    assert value(seal(b"0 2\n\n1\n", task="multilabel"), data) == 1


def test_several_targets_match_by_name_or_else_in_order():
    labels = seal(rows("a,1,10; b,2,20", "id,low,high"), "mae", targets=("low", "high"))

    for data in (rows("b,21,3; a,11,2", "id,HIGH,low"), dumped({"a": [2, 11], "b": [3, 21]})):
        assert predict(labels, data).predicted.values.tolist() == [[2, 11], [3, 21]]
    assert codes(refusal(predict, labels, rows("a,1,2; b,1,2", "id,p,q"))) == ["missing_column"]


def test_every_kind_of_bad_number_is_named_in_one_reply():
    labels = seal(rows("a,1; b,2; c,3; d,4; e,5; f,6"), "rmsle")

    refused = refusal(predict, labels, rows("a,; b,12 kg; c,nan; d,1e31; e,-1; z,1"))

    assert [(problem.code, problem.lines) for problem in refused.problems] == [
        ("missing_ids", ()),
        ("unknown_ids", (7,)),
        ("empty_cell", (2,)),
        ("not_a_number", (3,)),
        ("not_finite", (4,)),
        ("too_large", (5,)),
        ("below_lowest", (6,)),
    ]


@pytest.mark.parametrize(
    "data",
    [
        dumped({"a": ["Paris", "City of Light"], "b": ["Rome"], "c": []}),
        dumped({"a": ["Paris", "City of Light"], "b": "Rome", "c": ""}),
        dumped(
            [
                {"id": "a", "answers": {"text": ["Paris", "City of Light"], "start": [1, 9]}},
                {"id": "b", "answers": {"text": ["Rome"], "start": [0]}},
                {"id": "c", "answers": {"text": [], "start": []}},
            ]
        ),
        rows("a,\"['Paris', 'City of Light']\"; b,['Rome']; c,[]"),
        rows("a,Paris,City of Light; b,Rome,; c,,", "id,one,two"),
    ],
    ids=range(5),
)
def test_a_text_may_have_several_references(data):
    targets = ("one", "two") if b"one" in data else ()
    labels = seal(data, "exact_match", targets=targets)

    assert labels.answers.truth.values.to_list() == [["Paris", "City of Light"], ["Rome"], [""]]
    assert labels.layout.classes is None
    assert value(labels, rows("a,City of Light; b,Oslo; c,")) == pytest.approx(2 / 3)


def test_one_answer_a_line_keeps_commas_quotes_brackets_and_empty_lines():
    answers = ["[Music] plays, softly", '"Yes," she said.', "", "one, two", ""]
    data = "".join(f"{answer}\n" for answer in answers).encode()
    labels = seal(data, "wer", separator="none", stray_rows="keep")

    assert labels.answers.truth.values.to_list() == [[answer] for answer in answers]
    assert predict(labels, data + b"\n\n").predicted.values.to_list() == answers


def test_a_null_answer_is_missing_and_an_endless_one_is_refused():
    labels = seal(rows("a,x; b,y"), "wer")

    refused = refusal(predict, labels, dumped({"a": None, "b": "x" * (MAX_ANSWER_CHARACTERS + 1)}))

    assert codes(refused) == ["empty_cell", "too_long"]


TAGS = [["B-PER", "I-PER", "O"], ["O", "B-LOC"]]


@pytest.mark.parametrize(
    "data",
    [
        b"B-PER I-PER O\nO B-LOC\n",
        b"-DOCSTART- O\n\nAda B-PER\nKing I-PER\n, O\n\nin O\nRome B-LOC\n",
        b"B-PER\nI-PER\nO\n\nO\nB-LOC\n",
        dumped(TAGS),
        parquet(tags=TAGS),
    ],
    ids=range(5),
)
def test_tag_sequences_are_read_by_sentence(data):
    labels = seal(data)

    assert labels.layout.task == "spans"
    assert labels.answers.truth.values.to_list() == TAGS
    assert predict(labels, data).predicted.values.to_list() == TAGS


def test_tags_must_be_named_and_as_many_as_the_tokens():
    labels = seal(rows("a,B-PER I-PER O; b,O B-LOC"))

    refused = refusal(predict, labels, rows("b,O O O; a,1 2 0"))

    assert [(p.code, p.lines) for p in refused.problems] == [
        ("not_a_tag", (3,)),
        ("tag_count", (2,)),
    ]


GRADES = {"q1": {"a": 2, "b": 0, "c": 1}, "q2": {"b": 1}}
JUDGMENTS = [
    b"q1 0 a 2\nq2 0 b 1\nq1 0 b 0\nq1 0 c 1\n",
    b"query-id\tcorpus-id\tscore\nq1\tc\t1\nq1\ta\t2\nq1\tb\t0\nq2\tb\t1\n",
    rows("q1,a,2; q1,b,0; q1,c,1; q2,b,1", "need,page,stars"),
    dumped(GRADES),
]
RUNS = [
    b"q1 Q0 a 2 0.5 run\nq1 Q0 c 1 0.9 run\nq2 Q0 b 1 3 run\nq9 Q0 b 1 3 run\n",
    rows("q1,a,2; q1,c,1; q2,b,1", "qid,doc_id,rank"),
    rows("q1,a,1,.5; q1,c,2,.9; q2,b,1,.1", "query,document,rank,score"),
    rows("q1,c; q1,a; q2,b", "query,document"),
    rows("q2,b; q1,c a c", "query,documents"),
    dumped({"q1": {"a": 0.5, "c": 0.9}, "q2": {"b": 3}}),
    dumped({"q1": ["c", "a"], "q2": ["b"]}),
    parquet(query=["q1", "q2"], documents=[["a", "c"], ["b"]], scores=[[0.5, 0.9], [1.0]]),
]


@pytest.mark.parametrize("data", JUDGMENTS, ids=range(len(JUDGMENTS)))
def test_judgments_are_gathered_by_query(data):
    labels = seal(data, "ndcg")

    judged = [{j["document"]: j["grade"] for j in js} for js in labels.answers.truth.values]
    assert dict(zip(labels.ids.frame().to_series(), judged, strict=True)) == GRADES
    assert labels.digest() == seal(JUDGMENTS[0]).digest()


@pytest.mark.parametrize("data", RUNS, ids=range(len(RUNS)))
def test_runs_become_ranked_lists(data):
    assert predict(seal(JUDGMENTS[0]), data).predicted.values.to_list() == [["c", "a"], ["b"]]


def test_a_run_has_every_query_even_if_it_found_nothing():
    labels, cut_short = seal(JUDGMENTS[0], "mrr"), b"q2 Q0 b 1 3 run\n"

    assert codes(refusal(predict, labels, cut_short)) == ["missing_queries"]
    assert value(labels, cut_short + b"q1 Q0 none 1 0 run\n") == 0.5
    assert value(labels, dumped({"q1": [], "q2": ["b"]})) == 0.5
    assert value(labels, rows("q1,,; q2,b,3", "query,document,score")) == 0.5
    assert codes(refusal(predict, labels, b"q7 Q0 b 1 3 run\n")) == ["unknown_ids"]
    assert datasets.template(labels.layout, labels.ids).rows() == [("q1", None), ("q2", None)]


@pytest.mark.parametrize(
    ("judged", "run", "expected"),
    [
        (["007"], ["10", "7"], 0.5),
        (["7"], ["010", "007"], 0.5),
        (["007"], ["7", "08", "007"], 1 / 3),
        (["007", "07"], ["7"], 0),
        (["7"], ["007", "7"], 0.5),
        (["0a"], ["a"], 0),
    ],
)
def test_documents_match_without_leading_zeros_that_one_side_has_lost(judged, run, expected):
    labels = seal(dumped({"q1": judged, "q2": judged}), "mrr")

    assert value(labels, dumped({"q1": run, "q2": run})) == pytest.approx(expected)


def test_tied_documents_are_ordered_as_trec_eval_orders_them():
    rng = np.random.default_rng(0)
    grades, run = (
        {
            f"q{q}": {f"d{d}": int(rng.integers(0, 3)) for d in rng.permutation(20)[:12]}
            for q in range(9)
        }
        for _ in range(2)
    )
    expected = pytrec_eval.RelevanceEvaluator(grades, {"ndcg"}).evaluate(run)

    found = value(seal(dumped(grades), "ndcg"), dumped(run))

    assert found == pytest.approx(np.mean([each["ndcg"] for each in expected.values()]), abs=1e-9)
