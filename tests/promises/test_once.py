"""A spec is scored once, and no race overspends a budget."""

import io
import json

import numpy as np
import polars as pl
import pytest

import holdout
from tests.support.data import LABELS, predictions, score
from tests.support.messages import without_seconds


@pytest.fixture
def churn(vault, name):
    return vault.seal(name, LABELS, metrics=["accuracy"], looks=3)


def test_the_same_predictions_replay_in_any_order_and_format(vault, name):
    churn = vault.seal(name, LABELS, metrics=["log_loss"])
    spec = churn.freeze({"model": "a"})
    frame = pl.DataFrame({"id": list(LABELS), "p": np.random.default_rng(0).random(100)})
    first = churn.submit(spec, frame.write_csv().encode())

    as_float32 = io.BytesIO()
    frame.reverse().cast({"p": pl.Float32}).write_parquet(as_float32)
    again = churn.submit(spec, as_float32.getvalue())

    assert (first.replayed, again.replayed) == (False, True)
    assert (again.scores, again.look, again.scored_at) == (first.scores, 1, first.scored_at)
    assert churn.looks_left == 19


def test_other_predictions_are_refused_and_their_score_is_shown_nowhere(churn):
    first = score(churn, 10, name="deep")

    with pytest.raises(holdout.AlreadyScored) as refusal:
        churn.submit("deep", predictions(37))

    assert refusal.value.result == first
    for part in ("deep", "by admin", f"{first.scored_at:%Y-%m-%d}", "accuracy 0.900 (", "new spec"):
        assert part in str(refusal.value)
    told = [refusal.value.document, list(churn.log()), churn.leaderboard().raw]
    assert "0.63" not in without_seconds(json.dumps(told))
    assert churn.looks_left == 2


def test_a_replay_works_after_the_last_look_and_after_closing(churn):
    first, *_ = [score(churn, wrong) for wrong in (1, 2, 3)]
    with pytest.raises(holdout.BudgetSpent):
        score(churn, 4)
    assert score(churn, 1).replayed

    churn.close()

    assert score(churn, 1).scores == first.scores
    with pytest.raises(holdout.AlreadyScored):
        churn.submit(first.spec, predictions(5))
    with pytest.raises(holdout.Closed):
        churn.submit({"wrong": 4}, predictions(4))


def test_known_predictions_under_a_new_spec_cost_no_look_even_with_none_left(churn):
    first, *_ = [score(churn, wrong) for wrong in (1, 2, 3)]

    known = churn.submit(churn.freeze({"model": "renamed"}), predictions(1))

    assert (known.look, known.looks_left, known.replayed) == (1, 0, False)
    assert known.scores == first.scores
    assert "known_predictions" in [note.code for note in known.notes]


def test_the_same_probabilities_under_another_threshold_are_a_new_look(churn):
    chances = {key: 0.3 + 0.3 * label for key, label in LABELS.items()}

    middle = churn.submit(churn.freeze({"threshold": 0.5}), chances)
    high = churn.submit(churn.freeze({"threshold": 0.9}), chances)

    assert (middle.look, middle.scores["accuracy"].value) == (1, 1.0)
    assert (high.look, high.scores["accuracy"].value) == (2, 0.5)


def test_a_rename_or_a_new_note_buys_no_second_score(churn):
    first = churn.freeze({"b": 1, "a": 2.0}, name="first")
    churn.submit(first, predictions(1))

    again = churn.freeze({"a": 2, "b": 1}, name="second", note="new", dev_scores={"accuracy": 1})

    assert (again.hash, again.name) == (first.hash, "first")
    with pytest.raises(holdout.AlreadyScored):
        churn.submit(again, predictions(2))


def test_everyone_on_a_shared_set_has_one_score_and_one_budget(vault, churn, new_user):
    ada = new_user(vault)
    churn.grant(ada.name, "submitter")
    score(churn, 1)
    theirs = ada.test_set(churn.name)

    with pytest.raises(holdout.AlreadyScored):
        theirs.submit(theirs.freeze({"wrong": 1}), predictions(2))
    assert (score(theirs, 2).look, churn.looks_left) == (2, 1)


def test_a_pipeline_that_is_not_frozen_is_not_scored(churn):
    with pytest.raises(holdout.NotFound):
        churn.submit({"model": "unfrozen"}, predictions(1))
    assert churn.looks_left == 3


def test_a_fix_that_keeps_its_name_can_be_frozen_again(sqlite_vault, name):
    churn = sqlite_vault.seal(name, LABELS, metrics=["accuracy"])
    buggy = churn.freeze({"model": "a"}, name="deep")

    first, again = (
        churn.freeze({"model": "a"}, name="deep", supersedes="deep", reason="a bug") for _ in "12"
    )

    assert first.hash == again.hash == holdout.spec_hash({"model": "a", "supersedes": buggy.hash})
