"""Total and daily budgets, top-ups, and whom a look counts for."""

from datetime import UTC, datetime

import pytest

import holdout
from tests.support.clients import race
from tests.support.messages import codes, refused_with
from tests.support.queries import queries_for
from tests.vault.contest import answers, play


def test_a_team_shares_one_budget_and_rivals_have_their_own(host):
    contest = host(looks=2)
    (red, ada, bob), cy = contest.team(2), contest.user()

    results = [play(ada, 60), play(bob, 61), play(cy, 62)]

    assert [(it.entrant, it.look) for it in results] == [(red, 1), (red, 2), (cy.user, 1)]
    with pytest.raises(holdout.BudgetSpent) as refusal:
        play(ada, 63)
    assert (refusal.value.resets_at, cy.looks_left) == (None, 1)


def test_the_daily_budget_resets_at_midnight_utc_and_the_refusal_says_when(host_on_each, clock):
    clock.set("2031-03-02T00:30:00+02:00")  # still the first of March in UTC
    ada = host_on_each(looks_per_day=1).user()
    play(ada, 60)

    clock.set("2031-03-01T23:59:59.999999Z")
    with pytest.raises(holdout.BudgetSpent) as refusal:
        play(ada, 61)
    assert refusal.value.resets_at == datetime(2031, 3, 2, tzinfo=UTC)
    assert play(ada, 60).replayed
    assert ada.refresh()["looks_left_today"] == 0

    clock.advance(microseconds=1)
    assert play(ada, 61).look == 2
    with pytest.raises(holdout.BudgetSpent):
        play(ada, 62)


def test_a_result_says_how_many_looks_are_left_today(host, clock):
    clock.set("2031-03-01T10:00Z")
    ada = host(looks=5, looks_per_day=3).user()
    results = [play(ada, 60), play(ada, 61), play(ada, 62)]
    clock.advance(days=1)
    results.append(play(ada, 63))

    left = [(it.looks_left, it.raw["looks_left_today"]) for it in results]
    assert left == [(4, 2), (3, 1), (2, 0), (1, 1)]


def test_on_the_last_day_the_refusal_does_not_ask_to_come_back(host, clock):
    clock.set("2031-03-01T10:00Z")
    ada = host(looks=5, looks_per_day=1, closes_at="2031-03-01 18:00").user()
    play(ada, 60)

    with pytest.raises(holdout.BudgetSpent, match="and the set closes at 2031-03-01 18:00"):
        play(ada, 61)


def test_racing_teammates_cannot_overspend_a_day(host_on_each, clock):
    clock.set("2031-03-01T10:00Z")
    _, *members = host_on_each(looks_per_day=2).team(2)
    runs = [(members[n % 2], members[n % 2].freeze({"n": n}), answers(50 + n)) for n in range(6)]

    results, errors = race(lambda member, spec, file: member.submit(spec, file), runs)

    assert sorted(it.look for it in results) == [1, 2]
    assert [type(it) for it in errors] == [holdout.BudgetSpent] * 4


@pytest.mark.parametrize(
    ("rules", "looks"),
    [
        ({}, 20),
        ({"looks_per_day": 5, "opens_at": "2031-03-10", "closes_at": "2031-03-23"}, 70),
        ({"looks_per_day": 5, "opens_at": "2031-03-10", "closes_at": "2031-03-24 00:00"}, 70),
        ({"looks_per_day": 5, "opens_at": "2031-03-10 12:00", "closes_at": "2031-03-24 12:00"}, 75),
        ({"looks_per_day": 2, "opens_at": "2031-01-01", "closes_at": "2031-03-02 09:00"}, 4),
        ({"looks_per_day": 5, "looks": 7, "closes_at": "2031-04-01"}, 7),
        ({"looks_per_day": 30}, 30),
    ],
)
def test_the_default_total_fits_the_daily_budget_and_the_dates(host, clock, rules, looks):
    clock.set("2031-03-01T10:00Z")
    assert host(**rules).custodian.info["looks"] == looks


def test_a_refused_file_is_logged_and_neither_charged_nor_ranked(host):
    ada = host(looks=1, looks_per_day=1).user()

    with pytest.raises(holdout.InvalidFile):
        ada.submit(ada.freeze({"short": True}), {"r000": 1})

    assert [it["outcome"] for it in ada.log(action="submit")] == ["refused"]
    assert len(ada.leaderboard()) == 0
    assert play(ada, 60).look == 1


def test_budgets_hold_for_an_admin_and_are_per_test_set(host, sqlite_vault, name):
    first = host(looks=1).custodian
    second = sqlite_vault.seal(f"{name}-2", answers(100, 100), metrics="accuracy", looks=1)
    play(first, 60)

    with pytest.raises(holdout.BudgetSpent):
        play(first, 61)
    assert play(second, 61).look == 1


def test_the_list_of_sets_has_each_ones_own_budget_at_no_further_query(vault, name, new_user):
    ada = new_user(vault)

    def add(suffix, who, role="submitter", **rules):
        vault.seal(name + suffix, answers(100, 100), metrics="accuracy", **rules).grant(who, role)
        return ada.test_set(name + suffix)

    play(add("-shared", ada.name, looks=3), 60)
    for_one = queries_for(ada.test_sets)
    vault.teams.add(name, [ada.name])
    play(add("-bound", name, competition=True, looks=5), 60)
    vault.test_set(f"{name}-bound").grant(ada.name, "submitter")
    vault.teams.leave(name, ada.name)
    add("-fresh", ada.name, competition=True, looks=7)
    add("-reviewed", ada.name, "reviewer", competition=True, looks=9)

    left = [(it["looks"], it["looks_left"]) for it in ada.test_sets()]
    assert left == [(3, 2), (5, 4), (7, 7), (9, None)]
    assert queries_for(ada.test_sets) == for_one


def test_top_ups_reach_one_entrant_or_all_and_are_logged(host):
    contest = host(looks=1)
    (red, ada), bob = contest.team(), contest.user()

    reply = contest.custodian.top_up(2, entrant=red.upper(), reason="our template was wrong")
    contest.custodian.top_up(3, reason="one more week")

    assert f"{red} has 3 of 3 looks left." in [note["message"] for note in reply["notes"]]
    assert (ada.looks_left, bob.looks_left, contest.user().looks_left) == (6, 4, 4)
    assert [(it["entrant"], it["body"]) for it in ada.log(action="top_up")] == [
        (red, {"looks": 2, "reason": "our template was wrong"}),
        (None, {"looks": 3, "reason": "one more week"}),
    ]
    assert [it["body"]["looks"] for it in bob.log(action="top_up")] == [3]


def test_a_top_up_that_would_help_nobody_is_refused(host):
    contest = host()
    red, ada = contest.team()
    contest.custodian.grant(ada.user, "submitter")

    with refused_with(holdout.NotFound, cause="in_a_team", match=red):
        contest.custodian.top_up(1, entrant=ada.user, reason="x")
    with refused_with(holdout.NotFound, cause="no_entrant"):
        contest.custodian.top_up(1, entrant="nobody", reason="x")
    with pytest.raises(holdout.NotAllowed):
        ada.top_up(1, reason="please")
    contest.custodian.close()
    with pytest.raises(holdout.Closed):
        contest.custodian.top_up(1, reason="x")


def test_changing_teams_refills_no_budget(host):
    contest = host(looks=1)
    (red, ada), (blue, bob), teams = contest.team(), contest.team(), contest.vault.teams
    play(ada, 60)
    bob.freeze({"model": "of blue"})

    teams.leave(red, ada.user)
    with pytest.raises(holdout.NotFound):
        ada.refresh()
    teams.join(blue, ada.user)

    with pytest.raises(holdout.BudgetSpent):
        play(ada, 61)
    assert {spec.entrant for spec in ada.specs()} == {red}
    roster = {it["entrant"]: (it["users"], it["looks_left"]) for it in contest.custodian.entrants()}
    assert roster == {red: ([ada.user], 0), blue: ([bob.user], 1)}


def test_a_user_is_bound_at_their_first_freeze_and_not_before(host):
    contest = host()
    ada, bob = contest.users(2)
    (red,) = contest.team(0)
    assert sorted(it["entrant"] for it in contest.custodian.entrants()) == sorted(
        [ada.user, bob.user, red]
    )
    ada.freeze({"model": 1})
    bob.template().to_records()

    for member in (ada, bob):
        contest.vault.teams.join(red, member.user)

    assert (play(ada, 60).entrant, play(bob, 60).entrant) == (ada.user, red)


def test_submitting_a_teammates_spec_binds_too(host):
    contest = host()
    (red, ada, bob), (blue, _) = contest.team(2), contest.team()
    bob.submit(ada.freeze({"model": 1}), answers(60))

    contest.vault.teams.join(blue, bob.user)
    contest.vault.teams.leave(red, bob.user)

    assert play(bob, 61).entrant == red


def test_known_predictions_cost_nothing_even_on_a_spent_day(host):
    ada = host(looks_per_day=1).user()
    play(ada, 60)

    again = ada.submit(ada.freeze({"renamed": True}), answers(60))

    assert (again.look, "known_predictions" in codes(again)) == (1, True)
    assert ada.leaderboard()[0].looks_used == 1
