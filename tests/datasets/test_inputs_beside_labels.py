"""One file with questions and answers: the questions are served, and nothing else is."""

import json

import pandas as pd
import pytest

import holdout
from tests.datasets.examples import rows
from tests.datasets.helpers import saved
from tests.support.messages import codes

QA = pd.DataFrame(
    {
        "id": ["q1", "q2"],
        "question": ["Where is the mill?", "When did it open?"],
        "explanation": ["It stands in Rome.", "That was in 1820."],
        "text": ["rome", "1820"],
        "answer": ["Rome", "in 1820"],
    }
)
FILES = {
    "JSON Lines": QA.to_json(orient="records", lines=True).encode(),
    "CSV": QA.to_csv(index=False).encode(),
    "Parquet": QA.to_parquet(),
    "xlsx": saved(QA.to_excel, index=False),
}


def served(test_set):
    return test_set.inputs(test_set.freeze({"model": "any"})).to_records()


@pytest.mark.parametrize("form", FILES)
def test_questions_are_served_and_the_other_columns_are_named(sqlite_vault, name, form):
    test_set = sqlite_vault.seal(name, FILES[form], metrics="exact_match")

    assert served(test_set) == QA[["id", "question"]].to_dict("records")
    (note,) = (note for note in test_set.notes if note.code == "columns_unused")
    assert "'explanation', 'text'" in note.message


def test_the_same_file_as_inputs_serves_all_but_the_labels(sqlite_vault, name):
    test_set = sqlite_vault.seal(name, FILES["CSV"], inputs=FILES["CSV"], metrics="exact_match")

    assert list(served(test_set)[0]) == ["id", "question", "explanation", "text"]


def test_a_pair_of_sentences_is_served_in_the_order_of_the_labels(sqlite_vault, name):
    data = rows("a b,c d,1; e f,g h,; i j,k l,0", "sentence1,sentence2,label")

    test_set = sqlite_vault.seal(name, data, drop_unlabelled=True)

    assert [tuple(row.values()) for row in served(test_set)] == [("a b", "c d"), ("i j", "k l")]


def test_answers_to_two_questions_are_not_the_references_of_one_id(sqlite_vault, name):
    data = rows("1,Who?,Ada; 1,When?,1820; 2,Where?,Rome", "id,question,answer")

    with pytest.raises(holdout.InvalidFile) as refused:
        sqlite_vault.seal(name, data, metrics="exact_match")

    assert codes(refused.value) == ["repeated_ids"]


def article(title, context, *questions):
    return {"title": title, "paragraphs": [{"context": context, "qas": list(questions)}]}


def test_squad_is_read_as_a_row_for_each_question(sqlite_vault, name):
    river = {"text": "the Blue River", "answer_start": 19}
    mill = article(
        "Mill",
        "The mill stands on the Blue River.",
        {"id": "q1", "question": "Where is it?", "answers": [river]},
        {"id": "q2", "question": "Who owns it?", "answers": [], "plausible_answers": [river]},
    )
    years = [{"text": "in 1820", "answer_start": 18}, {"text": "1820", "answer_start": 21}]
    bridge = article(
        "Bridge", "It opened in 1820.", {"id": "q3", "question": "When?", "answers": years}
    )
    data = json.dumps({"version": "2.0", "data": [mill, bridge]}).encode()

    test_set = sqlite_vault.seal(name, data, metrics="squad_exact_match", digits="full")
    spec = test_set.freeze({"model": "any"})
    result = test_set.submit(spec, {"q1": "Blue River", "q2": "", "q3": "1821"})

    assert result.scores["squad_exact_match"].value == pytest.approx(2 / 3)
    assert served(test_set)[2] == {"id": "q3", "context": "It opened in 1820.", "question": "When?"}


def test_gsm8k_keeps_its_questions(sqlite_vault, name, shared_data):
    file = shared_data / "gsm8k" / "test.jsonl"
    questions = [json.loads(line)["question"] for line in file.read_bytes().splitlines()]

    test_set = sqlite_vault.seal(name, file, metrics="exact_match")

    assert served(test_set) == [{"question": question} for question in questions]


def test_a_column_of_bytes_is_served_as_it_came(sqlite_vault, name):
    frame = pd.DataFrame({"id": ["a", "b"], "image": [b"\x89PNG\xff", b"\xfb\xff"], "y": [0, 1]})

    test_set = sqlite_vault.seal(name, frame[["id", "y"]], inputs=frame)

    assert served(test_set) == frame[["id", "image"]].to_dict("records")


def test_a_question_that_is_the_answer_is_asked_about(sqlite_vault, name):
    pets = [["cat", "dog", "fox"][(n * n + n // 7) % 3] for n in range(90)]
    frame = pd.DataFrame({"input": [pet.upper() for pet in pets], "label": pets})

    with pytest.raises(holdout.InvalidFile) as refused:
        sqlite_vault.seal(name, frame)

    assert codes(refused.value) == ["input_reveals_target"]
    assert sqlite_vault.seal(name, frame, drop="input").info["columns"]["inputs"] is None
