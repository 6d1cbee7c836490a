import json
import statistics

import numpy as np
import pytest
from scipy import stats

import holdout
from tests.splitting.tables import on_one_database
from tests.support.clients import race
from tests.support.data import LABELS, predictions, score
from tests.support.messages import codes, refused_with

ARMS = {"small": {"depth": 2}, "large": {"depth": 8}}
WRONG = {"small": [31, 27, 35], "large": [13, 17, 11]}


@pytest.fixture
def test_set(vault, name):
    return vault.seal(name, LABELS, metrics="accuracy", looks=8)


def send(test_set, run):
    return test_set.submit(run.spec, predictions(WRONG[run.arm][run.seed]))


def all_that_is_told(test_set):
    told = [*test_set.log(), test_set.leaderboard().raw, *(it.raw for it in test_set.specs())]
    return json.dumps([*told, *(test_set.plan(it).raw for it in test_set.plans())], default=str)


def test_no_score_is_told_until_the_last_run_arrives(test_set):
    plan = test_set.make_plan(ARMS, seeds=range(3))
    assert plan.runs[1].spec == holdout.spec_hash({"depth": 2, "seed": 1})
    assert test_set.looks_left == 2

    results = [send(test_set, run) for run in plan.runs[:-1]]
    assert [(it.scores, it.looks_left) for it in results] == [(None, 2)] * 5
    assert '"low"' not in all_that_is_told(test_set)
    with refused_with("conflict", cause="no_score"):
        test_set.compare(plan.runs[0].spec, plan.runs[1].spec)
    # Nor do the same predictions under a spec outside the plan get one out.
    assert score(test_set, 31).scores is None

    assert send(test_set, plan.runs[-1]).scores["accuracy"].value == 0.89
    assert send(test_set, plan.runs[0]).scores["accuracy"].value == 0.69
    assert test_set.plan(plan).state == "complete"


def test_the_report_equals_an_independent_computation(sqlite_vault, name):
    test_set = sqlite_vault.seal(name, LABELS, metrics="accuracy", digits="full")
    plan = test_set.make_plan(ARMS, seeds=range(3), name="depth/2024")
    for run in plan.runs:
        send(test_set, run)
    report = test_set.plan("depth/2024")

    hits = {arm: np.arange(100) >= np.array(wrong)[:, None] for arm, wrong in WRONG.items()}
    for arm, mean in report.means.items():
        assert mean["accuracy"].value == pytest.approx(hits[arm].mean())
        assert mean["accuracy"].sd == pytest.approx(statistics.stdev(hits[arm].mean(1)), rel=5e-3)
    gaps = hits["large"].astype(float) - hits["small"]
    by_rows, by_seeds = (
        stats.sem(gaps.mean(axis)) * stats.t.ppf(0.975, gaps.shape[1 - axis] - 1) for axis in (0, 1)
    )
    gap = report.differences["large"]["accuracy"]
    assert gap.value == pytest.approx(gaps.mean())
    assert gap.high - gap.value == pytest.approx(np.hypot(by_rows, by_seeds), rel=0.01)


@pytest.mark.parametrize(("deadline", "most"), [("01T18:00", 1), ("02T00:00", 1), ("02T00:01", 3)])
def test_a_plan_must_fit_the_daily_budget_before_the_deadline(
    sqlite_vault, name, clock, deadline, most
):
    clock.set("2031-03-01T09:00Z")
    rules = {"looks": 20, "looks_per_day": 2, "closes_at": f"2031-03-{deadline}Z"}
    test_set = sqlite_vault.seal(name, LABELS, metrics="accuracy", **rules)
    score(test_set, 10)

    with pytest.raises(holdout.BudgetSpent):
        test_set.make_plan({"only": {}}, seeds=range(most + 1))
    assert len(test_set.make_plan({"only": {}}, seeds=range(most)).runs) == most


@on_one_database
def test_reserved_looks_cannot_be_spent_elsewhere(test_set):
    plan = test_set.make_plan(ARMS, seeds=range(3))
    outcomes, errors = race(lambda wrong: score(test_set, wrong), [(n,) for n in range(40, 45)])
    assert (len(outcomes), {type(it) for it in errors}) == (2, {holdout.BudgetSpent})

    results, errors = race(lambda run: send(test_set, run), [(run,) for run in plan.runs])
    assert sorted(it.look for it in results) == [3, 4, 5, 6, 7, 8]
    assert sum(it.scores is not None for it in results) == 1
    assert len(list(test_set.log(action="complete_plan"))) == 1


def test_abandoning_releases_nothing_and_refunds_only_unscored_runs(test_set):
    plan = test_set.make_plan(ARMS, seeds=range(3))
    for run in plan.runs[:2]:
        send(test_set, run)

    for _ in range(2):
        assert test_set.abandon_plan(plan, reason="out of memory").state == "abandoned"
        assert test_set.looks_left == 6
    first, repeat = test_set.log(action="abandon_plan")
    assert (first["body"]["refunded"], repeat["outcome"]) == (4, "replayed")
    test_set.close()
    test_set.reveal()
    assert '"low"' not in all_that_is_told(test_set)


@on_one_database
def test_a_small_plan_does_not_let_out_a_larger_ones_score(test_set):
    large = test_set.make_plan(ARMS, seeds=range(3))
    send(test_set, large.runs[0])
    (run,) = test_set.make_plan({"copy": {"depth": 3}}).runs

    assert test_set.submit(run.spec, predictions(31)).scores is None
    assert test_set.looks_left == 2


@on_one_database
def test_the_same_plan_again_replays_and_reserves_nothing_more(test_set):
    first, again = (test_set.make_plan(ARMS, seeds=[0, 1]) for _ in range(2))
    assert (first.name, again.raw["replayed"], test_set.looks_left) == (again.name, True, 4)


@pytest.mark.parametrize(
    ("arms", "seeds", "code", "told"),
    [
        (ARMS, range(10), "budget_spent", {"match": " 20 .* 19 "}),
        ({"one": {"x": 1}, "two": {"x": 1}}, (), "invalid_pipeline", {"match": "^one .* two "}),
        (ARMS, [1, 1], "invalid_pipeline", {"match": "small-seed-1 .* small-seed-1"}),
        ({"new": {"x": 1}, "seen": {"wrong": 5}}, (), "conflict", {"cause": "scored"}),
        (ARMS, range(501), "invalid_pipeline", {"match": "1,000"}),
    ],
)
def test_a_plan_that_cannot_be_made_freezes_nothing(sqlite_vault, name, arms, seeds, code, told):
    test_set = sqlite_vault.seal(name, LABELS)
    score(test_set, 5)
    with refused_with(code, **told):
        test_set.make_plan(arms, seeds=seeds)
    assert (len(test_set.specs()), test_set.plans(), test_set.looks_left) == (1, [], 19)


def test_a_plan_obeys_the_release_policy_and_stays_with_its_entrant(sqlite_vault, name, new_user):
    host = sqlite_vault.seal(name, LABELS, metrics="accuracy", competition=True)
    ada, bob = new_user(sqlite_vault), new_user(sqlite_vault)
    host.grant([ada.name, bob.name], "submitter")
    ours = ada.test_set(name)
    plan = ours.make_plan(ARMS, seeds=[0])
    for run in plan.runs:
        send(ours, run)

    assert (ours.plan(plan).state, ours.plan(plan).means) == ("complete", None)
    assert bob.test_set(name).plans() == []
    assert host.plan(plan, entrant=ada.name.upper()).state == "complete"
    with pytest.raises(holdout.NotFound):
        bob.test_set(name).abandon_plan(plan, reason="sabotage")
    host.close()
    host.reveal()
    assert ours.plan(plan).differences["large"]["accuracy"].value == 0.18


def test_a_plan_is_no_way_around_the_ladder(sqlite_vault, name):
    with refused_with("conflict", cause="ladder"):
        sqlite_vault.seal(name, LABELS, release="ladder").make_plan(ARMS)


def test_a_history_with_plans_verifies(sqlite_vault, name, tmp_path):
    test_set = sqlite_vault.seal(name, LABELS, metrics="accuracy", looks=7)
    given_up = test_set.make_plan(ARMS, seeds=range(3))
    send(test_set, given_up.runs[0])
    test_set.abandon_plan(given_up, reason="a bug")
    for run in test_set.make_plan(ARMS, seeds=[1, 2]).runs:
        send(test_set, run)

    test_set.export(tmp_path / "history.json")
    assert holdout.verify(tmp_path / "history.json", key=sqlite_vault.key())


@on_one_database
def test_another_plan_does_not_let_out_an_abandoned_ones_score(test_set):
    given_up = test_set.make_plan(ARMS, seeds=range(3))
    send(test_set, given_up.runs[0])
    test_set.abandon_plan(given_up, reason="to see one seed")
    (run,) = test_set.make_plan({"copy": {"depth": 3}}).runs

    assert test_set.submit(run.spec, predictions(31)).scores is None
    assert '"low"' not in all_that_is_told(test_set)


def test_nor_does_a_plan_on_a_successor(sqlite_vault, name):
    old = sqlite_vault.seal(name, LABELS, metrics="accuracy")
    send(old, old.make_plan(ARMS, seeds=range(3)).runs[0])
    new = old.amend({"r099": 1 - LABELS["r099"]}, name=f"{name}-2", reason="a typo")
    assert new.looks_left == 19
    (run,) = new.make_plan({"copy": {"depth": 3}}).runs

    assert new.submit(run.spec, predictions(31)).scores is None
    assert new.rescored()[0]["new_scores"] is None


def test_planning_again_after_abandoning_withholds_again(sqlite_vault, name):
    test_set = sqlite_vault.seal(name, LABELS, metrics="accuracy", looks=8)
    test_set.abandon_plan(test_set.make_plan(ARMS, seeds=[0]), reason="no GPU today")
    plan, repeat = (test_set.make_plan(ARMS, seeds=[0]) for _ in range(2))

    assert (plan.state, repeat.name, test_set.looks_left) == ("open", plan.name, 6)
    assert send(test_set, plan.runs[0]).scores is None
    test_set.abandon_plan(plan, reason="a bug")
    with refused_with("conflict", cause="scored"):
        test_set.make_plan(ARMS, seeds=[0])


def test_a_plan_tells_of_scores_that_were_known_beforehand(sqlite_vault, name):
    test_set = sqlite_vault.seal(name, LABELS, metrics="accuracy")
    plan = test_set.make_plan(ARMS, seeds=[0])
    score(test_set, 31)
    for run in plan.runs:
        send(test_set, run)

    report = test_set.plan(plan)
    assert report.differences["large"]["accuracy"].value == 0.18
    assert codes(report) == ["known_predictions"]


def test_a_plan_of_known_predictions_buys_no_comparison(sqlite_vault, name):
    test_set = sqlite_vault.seal(name, LABELS, metrics="accuracy")
    score(test_set, 31), score(test_set, 13)
    plan = test_set.make_plan(ARMS, seeds=[0])
    for run in plan.runs:
        send(test_set, run)

    report = test_set.plan(plan)
    assert (report.state, report.differences, test_set.looks_left) == ("complete", None, 18)
    assert codes(report) == ["known_predictions", "no_report"]
    assert [option.name for option in report.notes[1].options] == ["compare"]


def test_plans_share_no_name_or_run_and_end_only_once(sqlite_vault, name):
    test_set = sqlite_vault.seal(name, LABELS, metrics="accuracy")
    plan = test_set.make_plan(ARMS, seeds=[0], name="depth")
    with refused_with("conflict", cause="name_taken"):
        test_set.make_plan(ARMS, seeds=[1], name="depth")
    with refused_with("conflict", cause="in_a_plan"):
        test_set.make_plan(ARMS, seeds=[0, 1])

    for run in plan.runs:
        test_set.submit(run.spec, predictions(7))
    assert test_set.looks_left == 19
    with refused_with("conflict", cause="plan_complete"):
        test_set.abandon_plan(plan, reason="a poor score")


def test_an_abandoned_plans_unscored_specs_are_ordinary_ones(sqlite_vault, name):
    test_set = sqlite_vault.seal(name, LABELS, metrics="accuracy")
    plan = test_set.make_plan(ARMS, seeds=[0])
    test_set.abandon_plan(plan, reason="no time")

    result = send(test_set, plan.runs[0])
    assert (result.scores["accuracy"].value, result.looks_left) == (0.69, 19)
    test_set.close()
    with pytest.raises(holdout.Closed):
        test_set.make_plan({"large": ARMS["large"]}, seeds=[0])
