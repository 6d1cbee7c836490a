"""Tags that come with a row for each token."""

import pytest

from holdout_service import datasets
from tests.datasets.examples import rows
from tests.datasets.helpers import LIMITS, predict, refusal, saved, seal, value
from tests.support.messages import codes

TAGS = [["B-PER", "I-PER", "O"], ["O", "O", "B-LOC"]]
TOKENS = rows(
    '1,Ada,B-PER; 1,King,I-PER; 1,",",O; 2,NA,O; 2,in,O; 2,Rome,B-LOC', "sentence_id,word,tag"
)
FILES = {
    "an id on every row": TOKENS,
    "an id on a sentence's first row": rows(
        "Sentence: 1,Ada,NNP,B-PER; ,King,NNP,I-PER; ,is,VBZ,O; "
        "Sentence: 2,We,PRP,O; ,saw,VBD,O; ,Rome,NNP,B-LOC",
        "Sentence #,Word,POS,Tag",
    ),
    "numbered tokens": rows(
        "0,1,B-PER; 1,1,I-PER; 2,1,O; 0,2,O; 1,2,O; 2,2,B-LOC", "token_id,sentence,labels"
    ),
    "empty lines": rows("Ada,B-PER; King,I-PER; is,O; ; We,O; saw,O; Rome,B-LOC", "word,tag"),
    "no header": rows("s1,B-PER; s1,I-PER; s1,O; s2,O; s2,O; s2,B-LOC", None),
    "parquet": saved(datasets.read_table(TOKENS, LIMITS).frame.write_parquet),
}


@pytest.mark.parametrize("metrics", [(), ("entity_f1",)])
@pytest.mark.parametrize("name", FILES)
def test_tokens_are_joined_by_sentence(name, metrics):
    labels = seal(FILES[name], *metrics)

    assert labels.answers.truth.values.to_list() == TAGS
    assert "tokens_gathered" in codes(labels.notes)
    assert predict(labels, FILES[name]).predicted.values.to_list() == TAGS


def test_predictions_may_come_by_token_or_by_sentence_in_any_order():
    labels, header = seal(TOKENS), "sentence_id,pred"
    by_token = rows("2,O; 2,O; 2,B-LOC; 1,O; 1,O; 1,O", header)

    assert value(labels, by_token) == pytest.approx(2 / 3)
    assert value(labels, rows("2,O O B-LOC; 1,O O O", header)) == pytest.approx(2 / 3)
    assert value(labels, by_token.replace(b"B-LOC", b"O")) == 0
    (problem,) = refusal(predict, labels, rows("2,O; 2,O; 2,O; 1,O; 1,O", header)).problems
    assert (problem.code, problem.lines) == ("tag_count", (5,))


def test_inputs_are_each_sentence_s_words_without_its_tags():
    inputs, _ = datasets.read_inputs(TOKENS, seal(TOKENS), datasets.LabelOptions(), LIMITS)

    assert inputs.rows() == [("1", ["Ada", "King", ","]), ("2", ["NA", "in", "Rome"])]


def test_what_holds_for_a_whole_sentence_stays_one_value():
    data = rows("1,x,B-PER; 1,x,O; 2,z,O; 2,z,B-LOC", "id,site,tag")

    assert seal(data, slices=("#2",)).answers.slices["site"].to_list() == ["x", "z"]


def test_a_metric_on_classes_scores_the_tokens_themselves():
    assert seal(TOKENS, "accuracy", targets=("tag",), ids=("word",)).layout.rows == 6
