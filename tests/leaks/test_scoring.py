"""What a leak does to a score, its rank, the finals, a ladder and a plan."""

import pandas as pd
import pytest
from sklearn.datasets import make_classification
from sklearn.tree import DecisionTreeClassifier

import holdout
from holdout._models.freeze import with_leak_check
from tests.leaks.exam import IDS, LABELS, Exam, predictions, training_file
from tests.support.messages import codes


def test_a_leak_past_the_limit_is_refused_unspent_and_scored_only_with_a_reason(vault, name):
    exam = Exam.seal(vault, name)
    assert exam.score("at the limit", 40, leaked=2).leak == holdout.Leak(2, 400, True, None, False)

    with pytest.raises(holdout.LeakFound) as refusal:
        exam.score("past it", 0, leaked=3)
    assert [option.name for option in refusal.value.options] == ["accept_leak"]
    assert [finding.rows for finding in refusal.value.findings] == [(601, 602, 603)]
    assert exam.test_set.spec("past it").result is None

    accepted = exam.score("past it", 0, accept_leak="A ceiling")
    assert (accepted.look, accepted.leak) == (2, holdout.Leak(3, 400, False, "A ceiling", False))
    assert exam.ranks() == [("at the limit", 1), ("past it", None)]
    assert exam.score("past it", 0).replayed


def test_a_reason_without_a_large_leak_costs_no_rank_and_an_empty_one_is_none(exam):
    assert exam.score("clean", 4, leaked=0, accept_leak="Just in case").leak is None
    with pytest.raises(holdout.HoldoutError) as refusal:
        exam.score("leaky", 0, leaked=9, accept_leak=" ")
    assert refusal.value.code == "invalid_request"
    assert exam.ranks() == [("clean", 1)]


def test_a_leak_that_is_found_while_the_file_is_scored_stops_it(sqlite_vault, name, while_scoring):
    exam = Exam(sqlite_vault.seal(name, LABELS, metrics="interrupted"))
    while_scoring(lambda: exam.find_later("racing", 50))
    with pytest.raises(holdout.LeakFound):
        exam.score("racing", 0)
    assert exam.ranks() == []


def test_the_largest_leak_stays_and_a_late_one_takes_the_rank_but_not_the_score(exam):
    exam.score("honest", 40)
    first = exam.score("leaky", 0, leaked=1)
    assert exam.ranks() == [("leaky", 1), ("honest", 2)]

    for leaked in (200, 3, 0):
        exam.find_later("leaky", leaked)

    spec = exam.test_set.spec("leaky")
    assert (spec.result.scores, spec.result.leak) == (
        first.scores,
        holdout.Leak(200, 400, False, None, True),
    )
    assert [found["count"] for found in spec.raw["leaks"]["findings"]] == [200]
    assert any("200 of 800" in note.message for note in spec.result.notes)
    assert exam.ranks() == [("honest", 1), ("leaky", None)]
    assert len(list(exam.test_set.log(action="mark_leak"))) == 1


def test_predictions_keep_their_leak_under_a_spec_whose_data_was_not_checked(exam):
    exam.score("before", 0)
    exam.score("leaky", 0, leaked=9, accept_leak="A ceiling")
    with pytest.raises(holdout.LeakFound):
        exam.score("renamed", 0)
    assert exam.score("as good, and clean", 0, leaked=0).leak is None
    assert exam.ranks() == [("as good, and clean", 1), ("before", None), ("leaky", None)]


def test_leaving_out_the_training_data_escapes_no_refusal(exam):
    test_set, model = exam.test_set, {"model": "tree"}
    with pytest.warns(UserWarning, match="A leak stays"):
        test_set.freeze(model, train=training_file(50))
    with pytest.raises(holdout.LeakFound):
        test_set.submit(model, predictions(0), freeze=True)

    assert test_set.submit({"model": "forest"}, predictions(9), freeze=True).leak is None
    cleaned = test_set.freeze(model, train=training_file(0))
    assert test_set.submit(cleaned, predictions(40)).leak is None
    assert not test_set.submit(model, predictions(0), freeze=True, accept_leak="Why").leak.ranked


def test_on_a_shared_set_nobody_marks_a_colleagues_spec(exam, new_user, sqlite_vault):
    users = [new_user(sqlite_vault) for _ in range(2)]
    exam.test_set.grant([user.name for user in users], "submitter")
    ada, bob = (Exam(user.test_set(exam.test_set.name)) for user in users)
    ada.score("scored", 10)
    waiting = ada.freeze("waiting")

    for name in ("scored", "waiting"):
        leaks = bob.test_set.leaks(training_file(50), spec=name)
        assert (leaks.leaked, leaks.raw["spec"]) == (50, None)
        assert "not_recorded" in codes(leaks.notes)
    with pytest.raises(holdout.LeakFound):
        with_leak_check(bob.test_set, waiting, training_file(50))
    ada.score("waiting", 20)
    assert exam.ranks() == [("scored", 1), ("waiting", 2)]

    ada.find_later("scored", 50)
    exam.find_later("waiting", 50)
    assert [rank for _, rank in exam.ranks()] == [None, None]


def test_a_leaked_score_is_no_final_and_does_not_stand_for_its_entrant(enter):
    host, ada, bo = enter(finals=1)
    ada.score("honest", 80)
    ada.score("leaky", 0, leaked=9, accept_leak="A ceiling")
    ada.score("found out", 8)
    ada.test_set.pick("found out")
    ada.find_later("found out", 9)
    bo.score("fair", 40)
    with pytest.raises(holdout.LeakFound):
        ada.test_set.pick("leaky")
    assert not ada.test_set.spec("found out").result.raw["final"]

    host.close()
    host.reveal()
    assert Exam(host).ranks() == [("fair", 1), ("honest", 2)]
    assert [spec.name for spec in host.specs() if spec.result.raw["final"]] == ["honest", "fair"]


def test_after_the_reveal_a_leak_frees_no_place_for_another_final(enter):
    host, ada, bo = enter(finals=1)
    ada.score("better", 0)
    ada.score("picked", 80)
    ada.test_set.pick("picked")
    bo.score("fair", 40)
    host.close()
    host.reveal()

    ada.find_later("picked", 9)
    assert Exam(host).ranks() == [("fair", 1), ("picked", None)]


def test_a_leak_is_no_way_to_see_more_of_a_ladder(enter):
    _, ada, _ = enter(release="ladder")
    assert ada.score("leaky", 0, leaked=9, accept_leak="A ceiling").scores is None
    assert ada.score("honest", 120).scores
    assert ada.score("found out", 40).scores
    ada.find_later("found out", 9)

    assert ada.score("between", 80).scores is None
    assert "leak_on_ladder" in codes(ada.test_set.spec("found out").result.notes)
    assert ada.ranks() == [("honest", 1)]


def test_a_plans_run_is_refused_too_and_its_means_tell_of_a_leak(exam):
    test_set = exam.test_set
    clean, leaky = test_set.make_plan({"clean": {"k": 1}, "leaky": {"k": 2}}, name="k").runs
    test_set.submit(clean.spec, predictions(40))
    test_set.leaks(training_file(9), spec=leaky.spec)
    with pytest.raises(holdout.LeakFound):
        test_set.submit(leaky.spec, predictions(0))
    assert test_set.plan("k").state == "open"

    test_set.submit(leaky.spec, predictions(0), accept_leak="A ceiling")
    plan = test_set.plan("k")
    assert [run.leak and run.leak.rows for run in plan.runs] == [None, 9]
    assert plan.means
    assert codes(plan.notes) == ["leak"]


def test_a_successor_inherits_leaks_and_refusals(exam, name):
    exam.score("leaky", 0, leaked=9, accept_leak="A ceiling")
    exam.freeze("unscored", leaked=9)
    fix = f"id,value\n{IDS[0]},{1 - LABELS[IDS[0]]}".encode()
    successor = Exam(exam.test_set.amend(fix, name=f"{name}-2", reason="A wrong label"))

    assert successor.ranks() == [("leaky", None)]
    with pytest.raises(holdout.LeakFound):
        successor.score("unscored", 4)


@pytest.fixture
def split(sqlite_vault, name):
    x, y = make_classification(500, 5, random_state=0)
    test_set = sqlite_vault.split(name, (x, y), metrics="accuracy", quiet=True)
    return test_set, (x, y)


def fitted(rows):
    x, y = rows.drop(columns="target"), rows["target"]
    return DecisionTreeClassifier(random_state=0).fit(x, y)


def test_evaluate_refuses_a_model_that_was_fitted_on_all_rows(split):
    test_set, (x, y) = split
    model = DecisionTreeClassifier(random_state=0).fit(x, y)
    with pytest.raises(holdout.LeakFound) as refusal:
        test_set.evaluate(model, train=(x, y))
    assert [refusal.value.document["leaks"][count] for count in ("leaked", "of")] == [50, 50]

    result = test_set.evaluate(model, train=(x, y), accept_leak="A ceiling")
    assert (result.look, result.scores["accuracy"].value, result.leak.ranked) == (1, 1, False)


def test_dev_rows_are_a_leak_for_a_dev_score_and_none_for_a_test_score(split):

    test_set, _ = split
    dev = test_set.dev().to_pandas()
    both = pd.concat([test_set.train().to_pandas(), dev])
    with pytest.raises(holdout.LeakFound, match="50 of 50 dev rows"):
        test_set.evaluate(fitted(both), train=both, on="dev")
    assert not list(test_set.log(action="check_dev"))
    accepted = test_set.evaluate(fitted(both), train=both, on="dev", accept_leak="A ceiling")
    assert "leak" in codes(accepted.notes)

    result = test_set.evaluate(fitted(both), train=both)
    assert result.leak is None
    assert test_set.spec(result.spec).raw["declared"]["dev_scores"] == {}
    with pytest.raises(holdout.LeakFound):
        test_set.check(dev["target"].tolist(), on="dev", spec=result.spec)
