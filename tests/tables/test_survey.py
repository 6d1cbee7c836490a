"""A real survey export: two header rows, blank answers, and bytes that are not UTF-8."""

import pytest

from holdout_service import datasets
from tests.datasets.helpers import LIMITS, refusal, seal, value

FAN = "Do you consider yourself to be a fan of the Star Wars film franchise?"


@pytest.mark.parametrize("header_rows", [2, None])
@pytest.mark.parametrize("target", ["#3", FAN.upper()])
def test_a_survey_with_two_header_rows_has_no_false_class(shared_data, header_rows, target):
    data = (shared_data / "star-wars" / "StarWars.csv").read_bytes()
    options = datasets.LabelOptions(
        targets=(target,), header_rows=header_rows, drop_unlabelled=True
    )

    labels = datasets.read_labels(data, options, LIMITS)
    inputs, _ = datasets.read_inputs(data, labels, options, LIMITS)

    assert (labels.layout.rows, labels.layout.classes) == (836, ("No", "Yes"))
    assert inputs.shape == (836, 37)
    assert FAN not in inputs.columns
    always_yes = "".join(f"{respondent},Yes\n" for respondent in inputs["RespondentID"])
    assert value(labels, always_yes.encode()) == pytest.approx(552 / 836)


def test_a_survey_with_blank_answers_says_how_to_leave_them_out(shared_data):
    data = (shared_data / "star-wars" / "StarWars.csv").read_bytes()

    (problem,) = refusal(seal, data, targets=("#3",)).problems

    assert (problem.code, problem.count, problem.lines[0]) == ("unlabelled", 350, 4)
    assert problem.options[0].name == "drop_unlabelled"
