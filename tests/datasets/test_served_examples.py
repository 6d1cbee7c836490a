"""The examples and the public files get their values from a real server."""

import json

import pytest

import holdout
from tests.datasets.examples import EXAMPLES, rows
from tests.support.messages import codes


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda example: example.name)
def test_each_example_gets_its_score_or_its_refusal(sqlite_vault, name, example):
    metrics = [example.metric, *example.also]
    test_set = sqlite_vault.seal(
        name, example.labels, metrics=metrics, digits="full", **example.seal
    )
    rule = {} if example.threshold is None else {"threshold": example.threshold}
    spec = test_set.freeze({"model": "any", **rule})

    if example.value is None:
        with pytest.raises(holdout.InvalidFile) as refused:
            test_set.submit(spec, example.predictions, column=example.column)
        assert tuple(codes(refused.value)) == example.problems
        assert all(words in str(refused.value) for words in example.mentions)
        assert test_set.looks_left == 20
    else:
        result = test_set.submit(spec, example.predictions, column=example.column)
        assert result.scores[example.metric].value == pytest.approx(example.value, abs=1e-6)
        assert example.note in [None, *codes(result.notes)]


def test_public_files_give_the_reference_tools_values(sqlite_vault, name, shared_data):
    for case in json.loads((shared_data / "cases.json").read_text()):
        is_asah = case["name"].startswith("asah")
        test_set = sqlite_vault.seal(
            f"{name}-{case['name'].replace('@', '-')}",
            shared_data / case["labels"],
            metrics=case["metric"],
            digits="full",
            **({"target": "outcome", "positive": "Poor"} if is_asah else {}),
        )

        result = test_set.submit(
            test_set.freeze({"model": "published"}),
            shared_data / case["predictions"],
            column=case["name"].split("-")[1] if is_asah else None,
        )

        score = result.scores[case["metric"]]
        assert score.value == pytest.approx(case["expected"], abs=1e-9), case["name"]
        assert score.low < score.value < score.high


def test_served_inputs_never_hold_the_target(sqlite_vault, name):
    inputs = rows("a,5,1; b,6,0", "id,x,y")
    test_set = sqlite_vault.seal(name, rows("a,1; b,0"), inputs=inputs)

    served = test_set.inputs(test_set.freeze({"model": "any"}))

    assert served.to_records() == [{"id": "a", "x": 5}, {"id": "b", "x": 6}]


def test_the_free_check_notes_a_slip(sqlite_vault, name):
    test_set = sqlite_vault.seal(name, rows("a,1; b,0; c,1"), metrics="roc_auc")

    assert codes(test_set.check(rows("a,1.0; b,0.0; c,0.0")).notes) == ["hard_labels"]
    assert codes(test_set.check(rows("a,.3; b,.3; c,.3")).notes) == ["constant_predictions"]
    assert test_set.looks_left == 20


def test_an_entrant_sees_only_the_public_score_until_the_reveal(sqlite_vault, name, new_user):
    labels = rows("a,1,Public; b,0,Public; c,1,Private; d,0,Private", "id,y,usage")
    hosted = sqlite_vault.seal(name, labels, metrics="accuracy", competition=True, private="usage")
    ada = new_user(sqlite_vault)
    hosted.grant(ada.name, "submitter")
    entered = ada.test_set(name)
    spec, predictions = entered.freeze({"model": "any"}), rows("a,1; b,0; c,0; d,0")

    result = entered.submit(spec, predictions)

    assert (result.scores["accuracy"].value, result.private_scores) == (1, None)
    assert entered.template().columns == ["id", "y"]
    hosted.close()
    hosted.reveal()
    assert entered.submit(spec, predictions).private_scores["accuracy"].value == 0.5
