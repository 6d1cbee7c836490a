import json

import pytest

from holdout_service import frames
from tests.frames.examples import EXAMPLES
from tests.frames.helpers import LIMITS, codes, predict, refusal, seal, value

FAN = "Do you consider yourself to be a fan of the Star Wars film franchise?"


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda example: example.name)
def test_each_example_gets_its_score_or_its_refusal(example):
    labels = seal(example.labels, example.metric, *example.also, **example.seal)
    options = {"threshold": example.threshold, "column": example.column}

    if example.value is None:
        refused = refusal(predict, labels, example.predictions, **options)
        assert tuple(codes(refused)) == example.problems
        assert all(words in refused.message for words in example.mentions)
    else:
        found = value(labels, example.predictions, **options)
        assert found == pytest.approx(example.value, abs=1e-6)
        assert example.note in [None, *codes(predict(labels, example.predictions, **options).notes)]


def test_public_files_give_the_reference_tools_values(shared_data):
    for case in json.loads((shared_data / "cases.json").read_text()):
        is_asah = case["name"].startswith("asah")
        options = {"targets": ("outcome",), "positive": "Poor"} if is_asah else {}
        labels = seal((shared_data / case["labels"]).read_bytes(), case["metric"], **options)
        column = case["name"].split("-")[1] if is_asah else None

        found = value(labels, (shared_data / case["predictions"]).read_bytes(), column=column)

        assert found == pytest.approx(case["expected"], abs=1e-9), case["name"]


@pytest.mark.parametrize("header_rows", [2, None])
@pytest.mark.parametrize("target", ["#3", FAN.upper()])
def test_a_survey_with_two_header_rows_has_no_false_class(shared_data, header_rows, target):
    data = (shared_data / "star-wars" / "StarWars.csv").read_bytes()
    options = frames.LabelOptions(targets=(target,), header_rows=header_rows, drop_unlabelled=True)

    labels = frames.read_labels(data, options, LIMITS)
    inputs, _ = frames.read_inputs(data, labels, options, LIMITS)

    assert (labels.layout.rows, labels.layout.classes) == (836, ("No", "Yes"))
    assert inputs.shape == (836, 37)
    assert FAN not in inputs.columns
    always_yes = "".join(f"{respondent},Yes\n" for respondent in inputs["RespondentID"])
    assert value(labels, always_yes.encode()) == pytest.approx(552 / 836)


def test_a_survey_with_blank_answers_says_how_to_leave_them_out(shared_data):
    data = (shared_data / "star-wars" / "StarWars.csv").read_bytes()

    (problem,) = refusal(seal, data, targets=("#3",), header_rows=2).problems

    assert (problem.code, problem.count, problem.lines[0]) == ("unlabelled", 350, 4)
    assert "--drop-unlabelled" in problem.message
